/* The kernel as a function y = f(x), where x is one chosen input and y is all the outputs that have gradients, end to
 * end. The other inputs stay as the test case has them. */
#ifndef SEC_VERIFY_GRADIENT_FUNCTION_H
#define SEC_VERIFY_GRADIENT_FUNCTION_H

#include "verify/exec/case_run.h"
#include "verify/gradient/stencil.h"

typedef struct {
    sec_case_run *run;
    bool has_user_inputs;
    double largest_input; /* the largest magnitude of any input, and at least 1 */

    /* Slopes come from the kernel's own forward pass, or from the user's reference, which has already been shown to
     * agree with the kernel. */
    bool uses_reference;
    sec_harness reference;
    sec_harness *forward; /* `reference`, or the case's harness */

    sec_outputs y;          /* it has a range for each of the case's `dout`, in the same order */
    double *typical_output; /* for each element of y, the typical magnitude of its tensor */
    double *rounding_scale; /* for each element of y; see checks/rounding_scale.h */

    /* The chosen input. */
    const sec_operand *din;
    int64_t count; /* of its elements */
    const double *x;
    const double *case_gradient; /* what backward gave for the case's own upstream gradients */
    sec_precision x_precision;   /* with which `forward` takes it */
    double largest_other_input;  /* the largest magnitude in the other inputs */
    bool may_lose_gradient;      /* backward is allowed a formula such as 1 - y y, even if that loses all of it */

    int64_t largest_count; /* of any input that can be chosen */
    double *moved_x;
    double *scaled_upstream;
    sec_stencil stencil;
    sec_pool pool;
} sec_function;

/* Returns whether to take slopes from the user's reference. That is for a kernel with few bits, and for one in f32 on
 * the user's inputs, where rounding may hide a slope and no other case will show it. In a sweep, an f32 kernel's own
 * forward pass is as sharp, and shares the roundings of its backward pass. */
bool sec_wants_slopes_from_reference(const sec_case_run *run);

/* Evaluates y at the case's inputs. A function must stay at its address, and is closed even if opening it failed. */
int sec_function_open(sec_function *function, sec_case_run *run, bool uses_reference);

void sec_function_close(sec_function *function);

/* Makes the input that has a given gradient the function's x. */
void sec_function_choose_input(sec_function *function, const sec_operand *din);

/* Returns the upstream gradient that goes with a range of y. */
static inline const sec_operand *sec_function_dout(const sec_function *function, int range) {
    return &function->run->dout.first[range];
}

/* Returns the coarsest eps among x and y, in the forward pass that gives the slopes. */
double sec_function_eps(const sec_function *function);

/* Returns the coarsest eps with which the kernel holds x and y. */
double sec_function_kernel_eps(const sec_function *function);

/* Returns whether the kernel's rounding can take it over a kink that the slopes, from a reference, stay short of. */
static inline bool sec_function_may_round_over_kink(const sec_function *function) {
    return function->uses_reference && function->din->precision.kind == SEC_LOW_PRECISION;
}

/* Gives y at x + multiple * direction. It is all NaN if the kernel declines that point or fails there. */
int sec_function_evaluate(sec_function *function, const double *direction, double multiple, double *y);

/* Gives the slopes of y along a direction, by the stencil. */
int sec_function_slopes(sec_function *function, const double *direction, const sec_stencil_options *options,
                        const sec_slopes *slopes);

/* Gives the kernel's gradient at x, for an upstream gradient that is laid out as y is. */
int sec_function_backward(sec_function *function, const double *upstream, double *gradient);

/* Gives the kernel's gradient at a point near x, or all NaN if the kernel declines that point or fails there. The
 * upstream gradient is multiplied by `gain` and the result divided by it, which changes only how backward rounds. */
int sec_function_backward_near(sec_function *function, const double *point, const double *upstream, double gain,
                               double *gradient);

#endif
