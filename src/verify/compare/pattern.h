/* Names the pattern in which a tensor differs from what it should be. */
#ifndef SEC_VERIFY_COMPARE_PATTERN_H
#define SEC_VERIFY_COMPARE_PATTERN_H

#include "verify/compare/finding.h"

/* How much stands behind a pattern. */
enum { SEC_HINTED = 1, SEC_LIKELY, SEC_PLAIN };

typedef struct {
    const secant_tensor *shape;             /* packed */
    const double *got, *expected, *bound;   /* an infinite bound marks an element that is not known */
    double eps;                             /* of the dtype */
    int64_t blocks[SECANT_MAX_RANK];        /* the gates along an axis, if it has 2 or more */
    const char *axis_name[SECANT_MAX_RANK]; /* or NULL */
} sec_evidence;

typedef struct {
    int64_t known, wrong;
    double factor, tolerance; /* of a constant factor, and how well it is known */
} sec_tally;

/* Sets the finding's worst element, diagnosis, weight and reason. */
sec_tally sec_find_pattern(const sec_evidence *evidence, sec_finding *finding);

/* Whether the tensor is right but for the order of `blocks` equal blocks along an axis; if so, says it. */
bool sec_find_permutation(const sec_evidence *evidence, int axis, int blocks, sec_finding *finding);

/* Whether a dimension's name says that it counts time steps. */
bool sec_is_time(const char *name);

#endif
