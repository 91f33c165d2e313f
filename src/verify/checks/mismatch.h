/* Comparing two runs of a kernel with each other, as the checks of the contract do. */
#ifndef SEC_VERIFY_CHECKS_MISMATCH_H
#define SEC_VERIFY_CHECKS_MISMATCH_H

#include "core/compare.h"
#include "verify/exec/case_run.h"

/* The elements of one result in which two runs differ. It starts as {.operand = ...}. */
typedef struct {
    const sec_operand *operand;
    int64_t count;
    int64_t first; /* the row-major position of the first of them */
} sec_mismatch;

/* Returns whether two values are within a bound of each other, or are both NaN. */
static inline bool sec_same_value(double a, double b, double bound) {
    return sec_agree(a, b, bound) || (isnan(a) && isnan(b));
}

/* Counts one more element. Positions must come in rising order. */
static inline void sec_mismatch_add(sec_mismatch *mismatch, int64_t position) {
    if (mismatch->count == 0) mismatch->first = position;
    mismatch->count++;
}

/* Finds the elements of an operand that differ between two runs by more than a bound. */
sec_mismatch sec_find_mismatch(const sec_operand *operand, const sec_arrays *a, const sec_arrays *b, double bound);

/* Returns whether two runs have just the same values in every result. */
bool sec_have_same_results(const sec_case_run *run, const sec_arrays *a, const sec_arrays *b);

/* Returns whether the kernel has declared that an operand may be rounded differently from one run to the next. */
bool sec_may_vary(const sec_case_run *run, const sec_operand *operand);

/* Returns how far an operand may differ between two runs that should agree: 0, unless it may vary. */
double sec_variation_bound(const sec_case_run *run, const sec_operand *operand, const double *values);

/* Starts a finding such as "y <predicate>, in 3 of 12 elements", at the first of those. Returns SEC_FOUND. */
int sec_report_mismatch(sec_finding *finding, const sec_mismatch *mismatch, sec_diagnosis diagnosis,
                        const char *predicate, const char *why);

/* Gives that finding the values of its element in two runs. */
void sec_report_mismatch_values(sec_finding *finding, const sec_mismatch *mismatch, const sec_arrays *got,
                                const sec_arrays *expected, double bound);

#endif
