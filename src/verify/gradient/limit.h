/* Finds what keeps finite differences of an input from being sharper, for a verdict that is blunt or inconclusive. */
#ifndef SEC_VERIFY_GRADIENT_LIMIT_H
#define SEC_VERIFY_GRADIENT_LIMIT_H

#include "verify/gradient/step.h"

/* What the passes over an input have seen. */
typedef struct {
    double resolution;             /* the best of them */
    bool is_backward_noisy;        /* in the pass that gave that resolution */
    bool keeps_ties;               /* that pass moved equal elements together */
    bool has_lost_direction;       /* backward gave NaN or Inf for a test's upstream gradient */
    bool is_smoother_keeping_ties; /* more outputs had a slope when equal elements moved together */
} sec_limit_evidence;

/* Returns about the resolution that the dtype allows, for a smooth function of ordinary numbers. */
double sec_best_resolution(const sec_function *function);

/* `step` is that of the main pass. Where the check was blunt, this takes ten more forward passes. */
int sec_find_limit(sec_function *function, const sec_step *step, const sec_limit_evidence *evidence, sec_limit *limit);

#endif
