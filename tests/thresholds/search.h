/* A change to the method may leave a witness behind. This finds another. */
#ifndef SEC_TESTS_THRESHOLDS_SEARCH_H
#define SEC_TESTS_THRESHOLDS_SEARCH_H

#include "tests/thresholds/witness.h"

/* Tries random scenarios for one that has a witness's consequence, and prints the first. */
bool search_for_scenario(const witness *old, int tries);

#endif
