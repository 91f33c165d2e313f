/* A direction set is the slopes of all outputs along a few random directions of one step. The error bars of an output
 * are pooled over the directions, since any one of them may be small by luck. */
#ifndef SEC_VERIFY_GRADIENT_DIRECTION_SET_H
#define SEC_VERIFY_GRADIENT_DIRECTION_SET_H

#include "verify/gradient/step.h"

enum { SEC_MOST_DIRECTIONS = 8 };

/* What one test of a gradient measures, and with how much care. */
typedef struct {
    sec_step step;
    int directions;
    int64_t first_output; /* the elements of y from here up to `end_output` get an upstream gradient */
    int64_t end_output;

    /* A first test is cheap, and can only raise a suspicion. A confirming one allows for everything that correct code
     * may do, at the cost of more calls and wider error bars, and it alone can fail a kernel. */
    bool is_confirming;
} sec_test_plan;

typedef struct {
    sec_function *function;
    uint64_t directions_drawn; /* by all sets so far, so that each set has fresh ones */
    double *direction;         /* the latest that was drawn */

    sec_slopes along[SEC_MOST_DIRECTIONS];
    sec_slopes at_shorter_step; /* for checking one of those */

    /* For each output. One that is constant along every direction in which it is not rough has a pooled bar too: the
     * most that it could have moved unseen. */
    double *pooled_bar;
    uint8_t *pooled_state; /* a sec_output_state */
} sec_direction_set;

int sec_direction_set_open(sec_direction_set *set, sec_function *function, sec_pool *pool);

/* Draws fresh directions, and measures the slopes along them. */
int sec_direction_set_measure(sec_direction_set *set, const sec_test_plan *plan);

/* Returns the random key of one of the latest set's directions. */
uint64_t sec_direction_set_key(const sec_direction_set *set, int direction);

/* Puts one of the latest set's directions in `direction` again. They are not kept, to save memory. */
void sec_direction_set_redraw(sec_direction_set *set, const sec_step *step, int direction);

/* Returns how uncertain an output's slope along a direction is: its own error bar, and at least the pooled one. */
static inline double sec_direction_set_bar(const sec_direction_set *set, int direction, int64_t output) {
    return SEC_MAX(set->along[direction].error_bar[output], set->pooled_bar[output]);
}

#endif
