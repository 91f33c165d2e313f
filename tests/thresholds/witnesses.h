/* For each threshold of the checker, a scenario that goes wrong without it. */
#ifndef SEC_TESTS_THRESHOLDS_WITNESSES_H
#define SEC_TESTS_THRESHOLDS_WITNESSES_H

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

/* Ends with a row that has no name. */
extern const witness witnesses[];

#endif
