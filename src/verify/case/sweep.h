/* The cases that a kernel is tried on. */
#ifndef SEC_VERIFY_CASE_SWEEP_H
#define SEC_VERIFY_CASE_SWEEP_H

#include "verify/case/case.h"

/* What the user has fixed; all zero leaves everything to the sweep. */
typedef struct {
    uint64_t seed;
    bool thorough;
    int64_t dim[SEC_MAX_DIMS];
    int64_t usual[SEC_MAX_DIMS]; /* a target's own choice for `dim`, which the user may change */
    bool has_attribute[SEC_MAX_ATTRIBUTES], has_values, has_layout;
    double attribute[SEC_MAX_ATTRIBUTES];
    sec_values values;
    sec_layout layout;
} sec_plan;

/* plan.c. These read "n=3,d=513" or NULL, and give SEC_UNSUPPORTED for a name that the signature lacks. */
int sec_plan_shape(const sec_signature *signature, sec_plan *plan, const char *text);
int sec_plan_attributes(const sec_signature *signature, sec_plan *plan, const char *text);

/* The caller frees `cases`. The first has ordinary values and sizes that differ from each other. */
int sec_sweep(const sec_subject *subject, const sec_plan *plan, sec_case **cases, int64_t *count);

/* A case large enough to time, at the plan's dimensions where it has any. */
sec_case sec_timing_case(const sec_subject *subject, const sec_plan *plan);

/* The sizes that a dimension is tried at, rising, then 0. */
int64_t sec_ladder(int rung);

/* The nearest size that a dimension's limits allow, going up where there is one. */
int64_t sec_fit(const sec_dim *dim, int64_t size);

#endif
