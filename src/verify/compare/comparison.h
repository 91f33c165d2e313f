/* A tensor beside the values that it should have, and the questions that every search for a pattern asks of the two. */
#ifndef SEC_VERIFY_COMPARE_COMPARISON_H
#define SEC_VERIFY_COMPARE_COMPARISON_H

#include "core/compare.h"
#include "core/tensor.h"
#include "verify/compare/precision.h"

typedef struct {
    const secant_tensor *shape; /* with the strides of a packed tensor */
    const double *got;
    const double *expected;
    const double *bound; /* the largest error of a right element; infinite where the expected value is not known */
    sec_precision precision;
    int64_t gates[SECANT_MAX_RANK];         /* how many gate blocks lie along each axis, if there are 2 or more */
    const char *axis_name[SECANT_MAX_RANK]; /* the name of each axis's dimension, or NULL */
    bool is_time[SECANT_MAX_RANK];          /* the kernel is shown to carry a state along the axis */
    bool has_unnamed_gates;                 /* four gate blocks need not be those of an LSTM */
} sec_comparison;

/* Counts of elements, by the three questions below. */
typedef struct {
    int64_t known;
    int64_t wrong;
    int64_t informative;
    int64_t right; /* informative, and not wrong */
} sec_element_counts;

/* Returns whether there is an expected value for an element. */
static inline bool sec_is_known(const sec_comparison *comparison, int64_t i) {
    return comparison->bound[i] < INFINITY;
}

/* Returns whether an element is known, and lies outside its bound. */
static inline bool sec_is_wrong(const sec_comparison *comparison, int64_t i) {
    return sec_is_known(comparison, i) && !sec_agree(comparison->got[i], comparison->expected[i], comparison->bound[i]);
}

/* Returns whether an element says anything about a pattern. One that is expected to be about zero looks right under
 * most faults, so it does only if it is wrong. */
static inline bool sec_is_informative(const sec_comparison *comparison, int64_t i) {
    return sec_is_wrong(comparison, i) || fabs(comparison->expected[i]) > 2 * comparison->bound[i];
}

static inline sec_element_counts sec_count_elements(const sec_comparison *comparison) {
    const int64_t count = secant_count(comparison->shape);
    sec_element_counts counts = {0};
    for (int64_t i = 0; i < count; i++) {
        if (!sec_is_known(comparison, i)) continue;
        counts.known++;
        counts.wrong += sec_is_wrong(comparison, i);
        counts.informative += sec_is_informative(comparison, i);
    }

    counts.right = counts.informative - counts.wrong;
    return counts;
}

#endif
