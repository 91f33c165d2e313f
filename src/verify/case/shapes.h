/* Choosing dimensions that the signature, the kernel's limits and the user's constraints all allow. */
#ifndef SEC_VERIFY_CASE_SHAPES_H
#define SEC_VERIFY_CASE_SHAPES_H

#include "verify/case/constraints.h"

/* The sizes that each dimension is tried at, in rising order: small primes, and those around the powers of two. */
extern const int64_t sec_sweep_sizes[];
extern const int sec_sweep_size_count;

/* Returns the nearest size that a dimension's limits allow, rounding up where it can. */
int64_t sec_nearest_allowed_size(const sec_dim *dim, int64_t size);

typedef struct {
    const sec_signature *signature;
    const sec_constraints *constraints;
} sec_shape_rules;

enum { SEC_NO_DIM = -1 };

/* Sets a dimension of a case to the allowed size that is nearest to `size`, or to the size that the user fixed. */
void sec_resize_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size);

/* Grows dimensions until the case is valid, since an extent such as n-k+1 or d/4 may be empty at small sizes. It leaves
 * `kept_dim` alone, which may be SEC_NO_DIM. Returns whether the case is now valid. */
bool sec_grow_until_valid(const sec_shape_rules *rules, sec_case *test_case, int kept_dim);

/* Halves the largest dimension until the case has at most `budget` elements, or can get no smaller. */
void sec_shrink_to_budget(const sec_shape_rules *rules, sec_case *test_case, int64_t budget);

#endif
