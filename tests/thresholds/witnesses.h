/* A witness for each threshold of the checker. */
#ifndef SEC_TESTS_THRESHOLDS_WITNESSES_H
#define SEC_TESTS_THRESHOLDS_WITNESSES_H

#include "tests/thresholds/witness.h"

/* Ends with a row that has no name. */
extern const witness witnesses[];

#endif
