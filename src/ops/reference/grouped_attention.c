/* y = softmax(q k^T / sqrt(D)) v, for H heads of T queries. Each H/G heads in a row share one of G heads of S keys.
 *
 * Query t stands at position t among the keys. If `from_end` is set, the last query stands at the last key instead.
 * If `causal` is set, it sees no later key. If `window` is not 0, it sees only keys that are less than so far away.
 * A query that sees no key gives 0. */
#include "ops/reference/grouped_heads.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    return grouped_forward(call, NULL);
}

static int backward(const secant_call *call) {
    return grouped_backward(call, NULL);
}

/* secant new: end copy */

OP(grouped_attention, "q[b,h,t,d], k[b,g,s,d], v[b,g,s,d] -> y[b,h,t,d]; causal=0|1, from_end=0|1, window=0|2|100",
   .forward = forward, .backward = backward, .limits = "h%g", .workspace = workspace_size);
