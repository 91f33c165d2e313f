/* Finds a constant factor between a tensor and the values that it should have. */
#ifndef SEC_VERIFY_COMPARE_FACTOR_H
#define SEC_VERIFY_COMPARE_FACTOR_H

#include "verify/compare/comparison.h"

/* The elements that a factor must explain. */
typedef enum { SEC_ALL_ELEMENTS, SEC_WRONG_ELEMENTS } sec_factor_scope;

typedef struct {
    bool fits;
    double value;       /* got = value * expected */
    double uncertainty; /* of the value; 0 for the exact factors 0 and -1 */
} sec_factor;

/* Fits a factor to the wrong elements by least squares, and tests it on the elements of the scope. */
sec_factor sec_fit_factor(const sec_comparison *comparison, sec_factor_scope scope);

#endif
