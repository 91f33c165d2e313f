/* Choosing dimensions that the signature, the kernel's limits and the user's constraints all allow. */
#ifndef SEC_VERIFY_CASE_SHAPES_H
#define SEC_VERIFY_CASE_SHAPES_H

#include "verify/case/constraints.h"

/* The sizes that each dimension is tried at, in rising order: small primes, and those around the powers of two. */
extern const int64_t sec_sweep_sizes[];
extern const int sec_sweep_size_count;

typedef struct {
    const sec_signature *signature;
    const sec_constraints *constraints;
} sec_shape_rules;

enum { SEC_NO_DIM = -1 };

/* A set of dimensions, with one bit for each. */
typedef uint32_t sec_dim_set;

static inline sec_dim_set sec_dim_bit(int dim) {
    return (sec_dim_set)1 << dim;
}

/* Sets a dimension of a case to the allowed size that is nearest to `size`, or to the size that the user fixed. */
void sec_resize_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size);

/* Does the same for a dimension that is only to be short, and lengthens it as far as the kernel needs. */
void sec_shorten_dim(const sec_shape_rules *rules, sec_case *test_case, int dim, int64_t size);

/* Moves dimensions until the case is valid, since a limit may relate them, and an extent such as n-k+1 or d/4 may be
 * empty at small sizes. It leaves those in `kept` alone. Returns whether the case is now valid. */
bool sec_make_valid(const sec_shape_rules *rules, sec_case *test_case, sec_dim_set kept);

/* Returns about how long a case takes to check, in units of the time for one element. */
double sec_case_cost(const sec_signature *signature, const sec_case *test_case);

/* Halves the largest dimension until the case has at most that cost, or can get no smaller. */
void sec_shrink_to_cost(const sec_shape_rules *rules, sec_case *test_case, double cost);

/* Halves the largest dimension until the case has at most `budget` elements, or can get no smaller. */
void sec_shrink_to_budget(const sec_shape_rules *rules, sec_case *test_case, int64_t budget);

#endif
