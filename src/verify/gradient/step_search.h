/* Finds the step at which finite differences show the most of a function's slopes. */
#ifndef SEC_VERIFY_GRADIENT_STEP_SEARCH_H
#define SEC_VERIFY_GRADIENT_STEP_SEARCH_H

#include "verify/gradient/step.h"

/* A step, and what the stencil showed of a sample of the outputs with it. */
typedef struct {
    sec_step step;
    double quality;         /* what the search maximises; seeing all outputs counts for more than seeing some sharply */
    double bits;            /* how many bits of a slope were known, on average over the outputs that moved */
    double usable_fraction; /* of the outputs, those that were not rough */
    double clean_fraction;  /* those with an error bar that rounding alone explains */
} sec_rated_step;

/* Searches among steps that move small elements as far as typical ones. */
int sec_search_step(sec_function *function, sec_rated_step *best);

/* Searches among steps that move each element in proportion to itself, and so cross no kink or pole at zero. */
int sec_search_proportional_step(sec_function *function, sec_rated_step *best);

#endif
