/* The well-known ways to get a built-in op wrong. A failure is diagnosed by running them beside the kernel.
 *
 * Each file in this folder computes one or more ops in f64, on packed tensors, and branches where a mistake makes a
 * difference. With SEC_NO_MISTAKE it gives what the op's reference does. The references themselves know nothing of
 * this, so they stay plain and quick. */
#ifndef SEC_OPS_MISTAKES_MISTAKE_H
#define SEC_OPS_MISTAKES_MISTAKE_H

#include <secant/kernel.h>
#include <stdbool.h>
#include <stddef.h>

enum { SEC_NO_MISTAKE = 0 };

typedef struct {
    int id; /* a constant of the file's enum */

    /* Completes "y is what the op gives if ...". For a fitted mistake, its value follows. */
    const char *description;
    bool is_in_backward; /* it leaves the outputs right */

    /* A fitted mistake is a wrong positive constant. The fit starts from `usual_value`, or else from this attribute. */
    double usual_value;
    const char *attribute;
    const char *if_zero; /* the description of the value 0; or NULL, if that is no likely mistake */

    const char *order; /* of the gates, for a mistake in that */
} sec_mistake;

/* What the `user` of a call points to. */
typedef struct {
    const sec_mistake *mistake;
    double value; /* of a fitted mistake */
} sec_mistake_choice;

typedef struct {
    const char *op;
    secant_function forward;
    secant_function backward; /* or NULL, if all the mistakes show in the outputs */
    size_t (*workspace)(const secant_call *call);
    const sec_mistake *mistakes; /* ends with an entry that is all zero, and stands for no mistake */
} sec_mistaken_op;

static inline bool sec_mistake_is_fitted(const sec_mistake *mistake) {
    return mistake->attribute || mistake->usual_value != 0;
}

static inline const sec_mistake_choice *sec_choice_of(const secant_call *call) {
    return call->user;
}

/* Returns whether a call is to make a mistake. */
static inline bool sec_makes(const secant_call *call, int id) {
    return sec_choice_of(call)->mistake->id == id;
}

/* Returns the fitted value if a call is to make a mistake, and otherwise the right value. */
static inline double sec_value_if(const secant_call *call, int id, double right_value) {
    return sec_makes(call, id) ? sec_choice_of(call)->value : right_value;
}

static inline void sec_clear_doubles(const secant_tensor *tensor) {
    memset(tensor->data, 0, (size_t)secant_count(tensor) * sizeof(double));
}

static inline double sec_dot_doubles(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t k = 0; k < count; k++) sum += a[k] * b[k];
    return sum;
}

#endif
