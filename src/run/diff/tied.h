/* Tied weights, which one file stores under two names and another under one. */
#ifndef SEC_RUN_DIFF_TIED_H
#define SEC_RUN_DIFF_TIED_H

#include "run/diff/pair.h"

/* For a pair that one file lacks: returns a pair that both have, whose tensor in the other file is that same one; or
 * NULL. Two tensors are the same if they share their storage, or if they are an embedding and an output layer with
 * equal values. */
const sec_diff_pair *sec_find_tied_pair(const sec_diff_pair_list *list, const sec_diff_pair *lone);

#endif
