/* Measures how a reference's own intermediate values round, without seeing its code.
 *
 * The reference runs three times on the same arguments: rounding to nearest, upwards and downwards. The results differ
 * by what its roundings do to them, through every cancellation and along every sum. To first order, the same formula in
 * a narrower type errs by that much times the ratio of the two types' roundings. */
#ifndef SEC_VERIFY_CHECKS_ROUNDING_PROBE_H
#define SEC_VERIFY_CHECKS_ROUNDING_PROBE_H

#include "verify/exec/case_run.h"

typedef struct {
    const sec_case_run *run;
    sec_harness *harness; /* of a reference in f64 */
    sec_operands results;
    double eps; /* of the kernel's arithmetic */

    sec_arrays errors; /* from the latest measurement: errors that the results could have in that arithmetic */
    sec_arrays nearest;
} sec_rounding_probe;

/* Allocates the arrays. The other fields must be filled in. */
int sec_rounding_probe_allocate(sec_rounding_probe *probe, sec_pool *pool);

/* Measures `errors` with the results of `scratch` as working memory. The arguments must use all the bits
 * of a double, since the products of narrower numbers are exact. */
int sec_rounding_probe_measure(sec_rounding_probe *probe, const sec_arrays *arguments, const sec_arrays *scratch);

#endif
