/* The overview with which a diff of many tensors starts: what is frozen, what moved most, and what is new. */
#ifndef SEC_RUN_DIFF_OVERVIEW_H
#define SEC_RUN_DIFF_OVERVIEW_H

#include "run/diff/tally.h"

/* Puts the tallies into the fields of `top`. */
void sec_put_tallies(const sec_tallies *tallies, sec_result *top);

/* Puts the overview for people there too. */
void sec_put_overview(const sec_tallies *tallies, const char *const paths[2], bool has_bars, sec_result *top);

#endif
