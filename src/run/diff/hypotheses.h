/* The explanations of a difference that are tested element by element, and so on tensors of any size: that one tensor
 * is a multiple of the other, or the other rounded. */
#ifndef SEC_RUN_DIFF_HYPOTHESES_H
#define SEC_RUN_DIFF_HYPOTHESES_H

#include "run/diff/pair.h"
#include "verify/compare/distance.h"
#include "verify/compare/finding.h"
#include "verify/compare/precision.h"

/* f32, f16 and bf16. */
enum { SEC_NARROW_DTYPES = 3 };

/* Each starts out true, and becomes false at the first element that refutes it. All zero, none has been tested. */
typedef struct {
    secant_dtype a_dtype;
    secant_dtype b_dtype;
    double eps;

    /* A = factor * B */
    bool is_scaled;
    double factor;
    int64_t nonzero_count; /* of B; only these elements say anything about the factor */

    bool a_is_rounded_b[SEC_NARROW_DTYPES];
    bool b_is_rounded_a[SEC_NARROW_DTYPES];
} sec_hypotheses;

/* Returns the precision of the less precise tensor. */
sec_precision sec_diff_precision(const sec_distance *distance);

/* Returns hypotheses with the factor that fits the elements which a distance has seen. */
sec_hypotheses sec_hypotheses_for(const sec_distance *distance);

/* Tests those that still hold on some elements, and returns whether any is left. */
bool sec_test_hypotheses(sec_hypotheses *tested, const void *a, const void *b, int64_t count);

/* Keeps in `total` what also holds in a further part of the tensors. */
void sec_merge_hypotheses(sec_hypotheses *total, const sec_hypotheses *part);

/* Looks for a rounding or a constant factor, and returns whether it found one. If `tested`, which has seen all the
 * elements or is all zero, does not settle that, the tensors are read again until both are refuted. */
bool sec_diagnose_elementwise(const sec_diff_pair *pair, const sec_distance *distance, const sec_hypotheses *tested,
                              sec_finding *finding);

#endif
