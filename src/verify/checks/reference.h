/* Judges a kernel's results against a reference. Start here to see how values are judged:
 *
 *   1. The reference gives the expected values.
 *   2. perturbed_run.h      imitates correct kernels with it, and noise_measurement.h makes as many such runs as
 * needed.
 *   3. noise_model.h        turns their errors into the noise of each element.
 *   4. noise_score.h        holds the kernel's errors against that noise, and common_factor.h looks for a bias.
 *   5. sharpness.h          says what a result that passed is worth. */
#ifndef SEC_VERIFY_CHECKS_REFERENCE_H
#define SEC_VERIFY_CHECKS_REFERENCE_H

#include "verify/exec/case_run.h"

typedef enum { SEC_OUTPUTS_ONLY, SEC_OUTPUTS_AND_GRADIENTS } sec_judged_results;

/* Judges the results in the case's values. Gradients are judged only if the reference has a backward pass. */
int sec_check_against_reference(sec_case_run *run, sec_judged_results judged);

/* For a strided or unaligned case with no built-in reference: judges the results against those of the same kernel on
 * packed tensors. Agreeing with itself does not show that a kernel is right, so this records no resolution. */
int sec_check_against_packed(sec_case_run *run);

/* Judges results that the kernel gave for the case's arguments in other circumstances, against the built-in reference
 * or else against the kernel's usual ones. If they are wrong, it fills in `finding`. The case run stays as it is. */
int sec_check_other_results(const sec_case_run *run, const sec_arrays *results, sec_finding *finding);

#endif
