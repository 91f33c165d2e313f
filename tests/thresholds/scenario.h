/* A scenario is one of the test functions as a kernel, perhaps with a planted fault, checked at one shape. */
#ifndef SEC_TESTS_THRESHOLDS_SCENARIO_H
#define SEC_TESTS_THRESHOLDS_SCENARIO_H

#include "verify/verdict.h"

typedef enum {
    FINITE_DIFFERENCES, /* with no reference */
    ON_USER_INPUTS,     /* the same, on inputs that are given as a user's would be */
    THOROUGH,           /* the same, under --thorough */
    USER_REFERENCE,
    USER_AUTOGRAD, /* the user's reference has a backward pass too */
    REFERENCE_ON_USER_INPUTS,
    BUILT_IN_REFERENCE,
    METHODS
} check_method;

typedef enum {
    NO_FAULT,
    GRADIENT_ZERO,
    GRADIENT_1_PERCENT,
    GRADIENT_30_PERCENT,
    LAST_GRADIENT_30_PERCENT, /* in the last element only */
    SHARED_GRADIENT_ERROR,    /* 0.1%, in the reference's backward pass too */
    MIDDLE_GRADIENT_LEAK,     /* a little of the first upstream gradient leaks into the middle element */
    OUTPUT_20_ROUNDINGS,
    OUTPUT_1_PERCENT,
    LAST_OUTPUT_100_ROUNDINGS,
    LAST_OUTPUT_PLUS_ONE,
    THIRD_CALL_DIFFERS,
    OVERWRITES_ACCUMULATOR,
    FAULTS
} planted_fault;

typedef struct {
    const char *function;
    secant_dtype dtype;
    check_method method;
    int64_t n;
    sec_value_kind values;
    uint64_t seed;
    planted_fault fault;
} scenario;

/* Checks the scenario's kernel, and returns the verdict. A failure is not shrunk. */
sec_kernel_result run_scenario(const scenario *chosen);

#endif
