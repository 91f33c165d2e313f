/* A direction set is the slopes of all outputs along a few random directions of one step. The error bars of an output
 * are pooled over the directions, since any one of them may be small by luck. */
#ifndef SEC_VERIFY_GRADIENT_DIRECTION_SET_H
#define SEC_VERIFY_GRADIENT_DIRECTION_SET_H

#include "verify/gradient/score.h"
#include "verify/gradient/step.h"

/* What one test of a gradient measures. */
typedef struct {
    sec_step step;
    int directions;
    int64_t first_output; /* the elements of y from here up to `end_output` get an upstream gradient */
    int64_t end_output;
} sec_test_plan;

typedef struct {
    sec_function *function;
    uint64_t directions_drawn; /* by all sets so far, so that each set has fresh ones */
    double *direction;         /* the latest that was drawn */

    sec_slopes along[SEC_MOST_DIRECTIONS];
    sec_slopes spare; /* working memory */

    /* For each output. One that is constant along every direction in which it is not rough has a pooled bar too: the
     * most that it could have moved unseen. */
    double *pooled_bar;
    uint8_t *pooled_state;  /* a sec_output_state */
    double *curvature;      /* the largest second difference along any direction */
    double *plausible_move; /* the most that a slope which the stencil cannot see could move it in one step */

    bool shows_slope; /* of some output, plainly, before any allowance was made */

    /* What the first set for an input showed, which is that of the main pass. */
    const sec_operand *input;
    bool is_first;
    double *first_bar; /* of each output, which if it rounds coarsely may look constant at a shorter step */
    double first_steepness[SEC_MAX_TENSORS]; /* for each range of y, its largest slope over the size of the step */
} sec_direction_set;

int sec_direction_set_open(sec_direction_set *set, sec_function *function, sec_pool *pool);

/* Draws fresh directions, and measures the slopes along them. The pooled bars have yet to be widened. */
int sec_direction_set_measure(sec_direction_set *set, const sec_test_plan *plan);

/* Measures the latest set's directions again at a shorter step. A step that spans a period of the function can look
 * smooth by chance, so an output whose two slopes disagree becomes rough. If any does, the bars are pooled anew. */
int sec_direction_set_check_at_shorter_step(sec_direction_set *set, const sec_test_plan *plan, bool *has_changed);

/* Returns the random key of one of the latest set's directions. */
uint64_t sec_direction_set_key(const sec_direction_set *set, int direction);

/* Puts one of the latest set's directions in `direction` again. They are not kept, to save memory. */
void sec_direction_set_redraw(sec_direction_set *set, const sec_step *step, int direction);

/* Returns how uncertain an output's slope along a direction is: its own error bar, and at least the pooled one. */
static inline double sec_direction_set_bar(const sec_direction_set *set, int direction, int64_t output) {
    return SEC_MAX(set->along[direction].error_bar[output], set->pooled_bar[output]);
}

#endif
