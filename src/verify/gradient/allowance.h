/* A measured error bar holds only what the stencil can see. This widens the bars of a direction set to what correct
 * rounding may hide from it, and says how large a slope could be hidden at all. */
#ifndef SEC_VERIFY_GRADIENT_ALLOWANCE_H
#define SEC_VERIFY_GRADIENT_ALLOWANCE_H

#include "verify/gradient/direction_set.h"

/* Widens the set's pooled bars, and fills in its `plausible_move` and `shows_slope`. */
int sec_widen_error_bars(sec_direction_set *set, const sec_test_plan *plan);

#endif
