/* Tells rounding noise from a small systematic error, such as that of a wrong constant or of a polynomial. Noise
 * changes erratically when the arguments move slightly, while a systematic error changes smoothly. */
#ifndef SEC_VERIFY_DIAGNOSE_SMALL_ERROR_H
#define SEC_VERIFY_DIAGNOSE_SMALL_ERROR_H

#include "verify/compare/comparison.h"
#include "verify/diagnose/probe.h"

/* Gives the finding the diagnosis `precision` if its small error is shown to be noise. Otherwise a finding with no
 * pattern is told what was seen. It calls the kernel three times, if it can. */
void sec_study_small_error(sec_probe *probe, const sec_comparison *comparison, sec_finding *finding);

#endif
