/* Small functions of one vector, each written as a correct kernel might compute it, with the numerical habits that the
 * checker has to allow for: cancellation, kinks, poles, saturation, long sums and coarse arithmetic. */
#ifndef SEC_TESTS_THRESHOLDS_FUNCTIONS_H
#define SEC_TESTS_THRESHOLDS_FUNCTIONS_H

#include <secant/kernel.h>
#include <stdbool.h>

/* Both passes take and give doubles, and round each step to the dtype of the arithmetic that they imitate. */
typedef struct {
    secant_dtype arithmetic;
    secant_dtype storage;
    int64_t n;
    const double *x;
    double *y;
    const double *dy;
    double *dx;
    uint64_t call; /* counts the calls, for a function that imitates threads */
} vector_call;

typedef struct {
    const char *name;
    const char *signature; /* NULL for "x[n] -> y[n]" */
    const char *op;        /* the built-in op that it implements, or NULL */
    uint32_t flags;
    bool is_forward_only;
    bool takes_matrix; /* of n by n */

    /* An elementwise function has these two. `slope` is given the output as it was stored. */
    double (*value)(const vector_call *call, double x);
    double (*slope)(const vector_call *call, double x, double y);

    /* Any other has these two. */
    void (*forward)(const vector_call *call);
    void (*backward)(const vector_call *call);

    const char *exact; /* the function that is this one's reference, if that is not the function itself */
} test_function;

/* Ends with a row that has no name. */
extern const test_function test_functions[];

const test_function *test_function_named(const char *name);

#endif
