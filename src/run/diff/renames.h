/* Guessing that a tensor which only one file has was renamed in the other. */
#ifndef SEC_RUN_DIFF_RENAMES_H
#define SEC_RUN_DIFF_RENAMES_H

#include "run/diff/pair.h"

/* Makes an array with an item for each pair. For a pair that lacks a side, the item may be a line that names the tensor
 * in the other file which it resembles. Every other item is NULL. */
int sec_diff_suggest_renames(const sec_diff_pair_list *list, sec_pool *pool, const char ***suggestions);

#endif
