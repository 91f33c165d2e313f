/* What the pass of a result is worth. Where its resolution is far coarser than its dtype allows, this finds out why:
 * the result may be zero, the function ill-conditioned, or the reference's own formula noisy. */
#ifndef SEC_VERIFY_CHECKS_SHARPNESS_H
#define SEC_VERIFY_CHECKS_SHARPNESS_H

#include "verify/checks/noise_measurement.h"

typedef struct {
    sec_noise_measurement *measurement; /* with which the result was scored */
    const sec_operand *result;
    const double *got;

    /* The kernel's gradient is all zero, though the true one is well conditioned. It passed only because the
     * reference's formula loses that gradient too, in the kernel's arithmetic. */
    bool has_lost_gradient;
} sec_sharpness_study;

/* Gives the sharpness of a result that passed with a score. The study's first three fields must be filled in. */
int sec_study_sharpness(sec_sharpness_study *study, const sec_noise_score *score, sec_sharpness *sharpness);

#endif
