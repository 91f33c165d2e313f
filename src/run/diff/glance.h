/* A glance at two corners of a pair of large tensors, to tell whether a search for patterns is worth its cost. Most
 * tensors that differ, as after more training, have none. */
#ifndef SEC_RUN_DIFF_GLANCE_H
#define SEC_RUN_DIFF_GLANCE_H

#include "run/diff/pair.h"
#include "verify/compare/distance.h"

bool sec_may_have_pattern(const sec_diff_pair *pair, const sec_distance *distance);

#endif
