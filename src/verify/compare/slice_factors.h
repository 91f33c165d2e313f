/* Finds factors that show only over many elements together: one over the whole tensor that is smaller than the bounds,
 * or one for each place along an axis. */
#ifndef SEC_VERIFY_COMPARE_SLICE_FACTORS_H
#define SEC_VERIFY_COMPARE_SLICE_FACTORS_H

#include "verify/compare/comparison.h"
#include "verify/compare/factor.h"
#include "verify/compare/finding.h"

/* The elements that share a place along an axis are a slice, and so is a row. */
typedef struct {
    int axis;       /* or one of the two below */
    int64_t slices; /* how many there are */
    int64_t stride; /* the elements in a run of one slice */
} sec_slicing;

enum { SEC_WHOLE_TENSOR = -1, SEC_ROWS = -2 };

typedef struct {
    bool fits; /* the factors differ from 1 by more than chance, and leave only errors within the bounds */
    sec_slicing slicing;
    int64_t scaled_slices; /* those whose factor differs from 1 */
    int64_t clearest;      /* the slice in which that shows best, */
    sec_factor factor;     /* and its factor */
    double least_factor;
    double greatest_factor;
} sec_slice_factors;

/* Fits factors to all known elements by least squares, and returns the slicing that explains the errors best. */
sec_slice_factors sec_fit_slice_factors(const sec_comparison *comparison);

/* Gives a finding the diagnosis `scale`, and points it at the element that shows the factor best. */
void sec_report_slice_factors(const sec_comparison *comparison, const sec_slice_factors *factors, sec_finding *finding);

#endif
