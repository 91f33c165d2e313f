/* What is known of each element of a gradient that has failed, for the upstream gradient of the failed test's worst
 * direction. It starts with nothing known, and each function here adds to it. */
#ifndef SEC_VERIFY_GRADIENT_ELEMENT_GRADIENTS_H
#define SEC_VERIFY_GRADIENT_ELEMENT_GRADIENTS_H

#include "verify/gradient/directional_test.h"

/* An element or a group is wrong if it is off by more than so many standard deviations. */
enum { SEC_WRONG_ELEMENT_DEVIATIONS = 4 };

/* Each array has an element for each element of x. */
typedef struct {
    sec_directional_test *test; /* which holds that direction, its upstream gradient, and what backward gave */
    sec_function *function;
    const sec_test_plan *plan;
    int worst_direction;

    double *expected; /* the gradient by finite differences */
    double *bound;    /* infinite for an element that is not known */
    bool *was_tried;  /* it has been differenced alone */
    double *move;     /* working memory, for a direction */
    sec_pool pool;
} sec_element_gradients;

/* The plan and the score must be those of the test's latest run. The pool is to be freed even if this fails. */
int sec_element_gradients_open(sec_element_gradients *known, sec_directional_test *test, const sec_test_plan *plan,
                               const sec_score *score);

/* If each output depends on its own element of x alone, the test's slopes already give every element. Returns whether
 * they show that to be so. It calls nothing. */
bool sec_read_elementwise_gradients(sec_element_gradients *known);

/* Gives the change of  v . y  over one step along `move`, and its standard deviation, which is infinite if an output
 * with any weight is rough. It takes six forward passes. */
int sec_measure_weighted_change(sec_element_gradients *known, double *change, double *deviation);

/* Differences one element alone, unless that has been tried. */
int sec_difference_element(sec_element_gradients *known, int64_t element);

#endif
