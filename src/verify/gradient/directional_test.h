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

/* All but `moves_most_inputs` is zero if too few directions could be judged. */
typedef struct {
    double gap;      /* between the two sides: the RMS over the directions, in standard deviations */
    double signal;   /* the gap that a gradient of zero would have had; so a relative error r has a gap of r * signal */
    double coverage; /* the fraction of the plan's outputs that had any weight */
    bool moves_most_inputs;

    double best_factor;      /* the multiple of the true gradient that best explains backward's */
    double gap_after_factor; /* the gap that this leaves unexplained */
} sec_score;

typedef struct {
    sec_function *function;
    sec_direction_set set;
    sec_backward_noise noise;

    /* Of the latest direction that was judged. */
    double *upstream; /* v */
    double *gradient; /* backward(v) */
    double unit;      /* a typical error bar; an output with that bar gets a weight of about 1 */
} sec_directional_test;

int sec_directional_test_open(sec_directional_test *test, sec_function *function, sec_pool *pool);

/* Measures slopes along fresh directions, and scores the backward pass against them. */
int sec_directional_test_run(sec_directional_test *test, const sec_test_plan *plan, sec_score *score);

/* Scores the backward pass against the slopes of the latest run. The plan may name other outputs or fewer
 * directions. */
int sec_directional_test_rescore(sec_directional_test *test, const sec_test_plan *plan, sec_score *score);

#endif
