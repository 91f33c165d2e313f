/* Judges a kernel's results against a reference.
 *
 * The reference gives the expected values. Perturbed runs of it (perturbed_run.h) show how far a correct kernel may
 * fall from those, and the noise model (noise_model.h) turns that into a score. A result that comes near its bound is
 * scored again with better measured noise, and only that score can fail it. */
#ifndef SEC_VERIFY_CHECKS_REFERENCE_H
#define SEC_VERIFY_CHECKS_REFERENCE_H

#include "verify/exec/case_run.h"

/* Judges the results in the case's values against the built-in reference, or only the outputs against the user's. */
int sec_check_against_reference(sec_case_run *run);

/* For a strided or unaligned case with no built-in reference: judges the results against those of the same kernel on
 * packed tensors. Agreeing with itself does not show that a kernel is right, so this records no resolution. */
int sec_check_against_packed(sec_case_run *run);

#endif
