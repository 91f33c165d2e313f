/* A witness is a scenario that goes wrong without one threshold of the checker. */
#ifndef SEC_TESTS_THRESHOLDS_WITNESS_H
#define SEC_TESTS_THRESHOLDS_WITNESS_H

#include "tests/thresholds/scenario.h"

/* What goes wrong. */
typedef enum {
    FALSE_ALARM, /* a correct kernel fails */
    WRONG_PASS,  /* a faulty kernel passes */
    NO_VERDICT,  /* a kernel that passed or failed is inconclusive */
    COARSER,     /* the resolution is at least twice as coarse */
    MORE_CALLS   /* the check calls forward more often */
} consequence;

typedef struct {
    const char *name;
    double *real; /* one of these two points to the threshold */
    int *integer;
    double taken_away; /* the value that takes the threshold away */
    consequence without;
    sec_verdict verdict; /* with the threshold as it is */
    scenario shown_by;
} witness;

typedef struct {
    sec_kernel_result with;
    sec_kernel_result without;
} witness_results;

/* Runs a witness's scenario with its threshold as it is, and again with it taken away. */
witness_results run_witness(const witness *row);

bool has_gone_wrong(consequence expected, const witness_results *results);

#endif
