/* A step says how far the elements of x move for finite differences. A direction is one random move of that size. */
#ifndef SEC_VERIFY_GRADIENT_STEP_H
#define SEC_VERIFY_GRADIENT_STEP_H

#include "verify/gradient/function.h"

/* Element i, for i from `first` up to `end`, moves by up to  size * max(|x[i]|, least_magnitude). */
typedef struct {
    double size;
    double least_magnitude; /* with 0, each element moves in proportion to itself, and zeros do not move */
    int64_t first;
    int64_t end;
    const double *signs; /* each element moves the way of its sign here; NULL for random ways */
    bool keeps_ties;     /* equal elements move equally */
    double tie_size;     /* with `keeps_ties`, their mean size; see sec_ties */
} sec_step;

/* Returns a step that moves every element of x, each in a random way. */
sec_step sec_step_of_all(const sec_function *function, double size, double least_magnitude);

/* Returns the size of step that balances rounding against truncation, for a smooth function of ordinary numbers. */
double sec_standard_step_size(const sec_function *function);

/* Returns whether a step is too short for the kernel's own x to follow, as a step of a wider reference may be. */
bool sec_is_step_below_rounding(const sec_function *function, const sec_step *step);

/* The equal elements of x. */
typedef struct {
    bool exist;

    /* How many elements share an element's value and its gradient, on average. Their roundings are the same, and add up
     * along a direction that keeps ties. */
    double size;
} sec_ties;

int sec_measure_ties(sec_function *function, sec_ties *ties);

/* Fills in the direction that a key chooses. An element stays well inside its domain, and does not move if it or its
 * gradient is not finite. */
void sec_draw_direction(const sec_function *function, const sec_step *step, uint64_t key, double *direction);

#endif
