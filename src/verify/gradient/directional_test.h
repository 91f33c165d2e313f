/* The directional test holds the backward pass against measured slopes. For any direction d and upstream gradient v,
 *
 *     backward(v) . d  =  v . (the slopes of y along d)
 *
 * v is chosen after the slopes are measured: for each output, a random number of about 1, of either sign, over its
 * error bar. So every output counts by how well its slope is known, a tiny one as much as a huge one, and one on a kink
 * not at all. The gap between the two sides is measured in standard deviations, from the error bars and from the
 * rounding of x and of the gradient. */
#ifndef SEC_VERIFY_GRADIENT_DIRECTIONAL_TEST_H
#define SEC_VERIFY_GRADIENT_DIRECTIONAL_TEST_H

#include "verify/gradient/backward_noise.h"
#include "verify/gradient/direction_set.h"

typedef struct {
    sec_function *function;
    sec_direction_set set;
    sec_backward_noise noise;
    sec_identity along[SEC_MOST_DIRECTIONS];
    double unit; /* a typical error bar; an output with that bar gets a weight of about 1 */

    /* Of the latest direction that was evaluated. */
    double *upstream; /* v */
    double *gradient; /* backward(v) */
} sec_directional_test;

int sec_directional_test_open(sec_directional_test *test, sec_function *function, sec_pool *pool);

/* Measures slopes along fresh directions. */
int sec_directional_test_measure(sec_directional_test *test, const sec_test_plan *plan);

/* Checks those slopes at a shorter step, and says whether that changed any. */
int sec_directional_test_check_slopes(sec_directional_test *test, const sec_test_plan *plan, bool *has_changed);

/* Evaluates the identity along each direction, with the latest slopes. The plan may name other outputs or fewer
 * directions than the one that they were measured with. */
int sec_directional_test_evaluate(sec_directional_test *test, const sec_test_plan *plan);

/* Evaluates one direction again, and leaves its d, v and backward(v) in the test. */
int sec_directional_test_revisit(sec_directional_test *test, const sec_test_plan *plan, int direction);

/* Adds backward's noise to a direction that has been evaluated. It takes four to six backward passes. */
int sec_directional_test_add_noise(sec_directional_test *test, const sec_test_plan *plan, int direction);

/* Finds out whether backward, along an evaluated direction, is further from linear than any rounding explains. */
int sec_directional_test_is_nonlinear(sec_directional_test *test, const sec_test_plan *plan, int direction,
                                      bool *is_nonlinear);

/* Scores what has been evaluated. */
static inline sec_score sec_directional_test_score(const sec_directional_test *test, const sec_test_plan *plan) {
    return sec_score_of(test->along, plan->directions, 1);
}

/* Returns the relative error that a correct backward pass may have in each element of the gradient. */
double sec_relative_gradient_error(const sec_function *function);

#endif
