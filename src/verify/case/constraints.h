/* What the user has fixed about the test cases. The sweep chooses everything else. */
#ifndef SEC_VERIFY_CASE_CONSTRAINTS_H
#define SEC_VERIFY_CASE_CONSTRAINTS_H

#include "verify/case/test_case.h"

/* All zero fixes nothing. */
typedef struct {
    uint64_t seed;
    bool thorough;
    bool is_quick;                   /* the cases at the sizes of models are left out */
    double budget;                   /* the seconds for which further cases follow the sweep, counted from its start */
    double time_limit;               /* the seconds that the sweep is to take; or 0 */
    bool stops_at_first;             /* no further faults are looked for after a failure */
    sec_declared_precision declared; /* if it is set, it takes the place of the descriptor's */

    int64_t dim[SEC_MAX_DIMS];         /* 0 for a dimension that is swept */
    int64_t example_dim[SEC_MAX_DIMS]; /* a shape that the kernel is known to serve; or all 0 */

    /* Sizes that a kernel with unstated limits has been found to serve, where it declines the usual ones; or 0. */
    int64_t first_dim[SEC_MAX_DIMS]; /* of the first case */
    int64_t short_dim[SEC_MAX_DIMS]; /* beside a long dimension */

    bool has_attribute[SEC_MAX_ATTRIBUTES];
    double attribute[SEC_MAX_ATTRIBUTES];

    bool has_values; /* every case has the one kind `values` */
    sec_value_kind values;
    bool is_excluded[SEC_VALUE_KINDS]; /* otherwise, these are left out, and `values` is the first that is not */

    bool has_layout;
    sec_layout layout;
} sec_constraints;

/* Fixes the dimensions in a text such as "n=3,d=513", which may be NULL.
 * Returns SEC_UNSUPPORTED for a name that the signature lacks, since another kernel of the same file may have it. */
int sec_constrain_shape(const sec_signature *signature, sec_constraints *constraints, const char *text);

/* Takes the example's shape from such a text. */
int sec_constrain_example(const sec_signature *signature, sec_constraints *constraints, const char *text);

/* Fixes the attributes in a text such as "eps=1e-6", in the same way. */
int sec_constrain_attributes(const sec_signature *signature, sec_constraints *constraints, const char *text);

/* Chooses kinds of values by a list such as "ordinary,tiny", which may be NULL. A list such as "-large,-ties" chooses
 * all but those. */
int sec_constrain_values(sec_constraints *constraints, const char *text);

/* Returns the sizes that are fixed. Any other dimension is 0, and so is any other attribute. */
static inline sec_sizes sec_fixed_sizes(const sec_constraints *constraints) {
    return (sec_sizes){.dim = constraints->dim, .attribute = constraints->attribute};
}

/* Gives a case the attributes that are fixed. */
void sec_apply_fixed_attributes(const sec_signature *signature, const sec_constraints *constraints,
                                sec_case *test_case);

#endif
