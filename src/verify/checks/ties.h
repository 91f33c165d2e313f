/* Gradients at elements of an input that tie. A maximum or a sort may share a gradient among tied elements in any way,
 * but the shares must add up. So where the reference's gradient jumps as ties are broken, a result is judged by a
 * measurement that keeps them, and a tie that the kernel breaks in its own way is merged: it is judged by its sum. */
#ifndef SEC_VERIFY_CHECKS_TIES_H
#define SEC_VERIFY_CHECKS_TIES_H

#include "verify/checks/noise_measurement.h"

/* Each is made when the first gradient needs it, and serves all. */
typedef struct {
    sec_noise_measurement breaking; /* its runs only break ties */
    sec_noise_measurement keeping;  /* the usual measurement, with ties kept */
} sec_tie_measurements;

void sec_tie_measurements_close(sec_tie_measurements *measurements);

/* The sums of the gradient over a merged tie. Where the input is negative, the gradient is subtracted. */
typedef struct {
    int64_t elements;
    bool has_both_signs;
    double got;
    double expected;
    double magnitude; /* of the expected shares */
} sec_tie_sums;

typedef struct {
    const sec_noise_measurement *usual;
    sec_tie_measurements *measurements;
    const sec_operand *gradient;
    const double *got;

    double typical;      /* the magnitude of the expected gradient */
    bool do_ties_matter; /* the rest is filled in only if they do */
    double *merged;      /* `got`, but in each merged tie the error of the sum is spread over the expected shares */
    const sec_tie_sums **sums_of; /* for each element, those of its tie; NULL if it is not merged */
    sec_tie_sums *next_sums;      /* room for those of further ties */
    int64_t merged_elements;
    double lost_elements; /* so many count for nothing, since shares of either sign cancel in a sum */
    sec_pool pool;
} sec_tie_study;

/* The study's first four fields must be filled in. Its pool is to be freed even if this fails. */
int sec_study_ties(sec_tie_study *study);

/* Returns the factor by which judging sums makes the resolution coarser. */
double sec_blunting_by_ties(const sec_tie_study *study);

/* Undoes the merging of ties whose expected gradient is within the elements' noise. A gradient that cancels, as a
 * norm's does for a constant upstream gradient, seems to jump wherever elements are equal. */
void sec_unmerge_ties_without_gradient(sec_tie_study *study, const double *noise);

/* Gives the merged ties their expected shares, and returns the element whose tie was the most wrong for its noise. */
int64_t sec_forgive_merged_ties(sec_tie_study *study, const double *noise);

/* Starts a finding that the shares of tied elements do not add up. Returns SEC_FOUND. */
int sec_report_wrong_shares(sec_finding *finding, const sec_operand *gradient);

/* The same, with the sums of the merged tie of an element. `bound` is that element's own. */
int sec_report_wrong_tie(sec_finding *finding, const sec_tie_study *study, int64_t position, double bound);

#endif
