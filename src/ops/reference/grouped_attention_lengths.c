/* The op grouped_attention, where sequence b has only its first lengths[b] keys. With `from_end`, its last query stands
 * at the last of those. */
#include "ops/reference/grouped_heads.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    return grouped_forward(call, call->in[3].data);
}

static int backward(const secant_call *call) {
    return grouped_backward(call, call->in[3].data);
}

/* secant new: end copy */

OP(grouped_attention_lengths,
   "q[b,h,t,d], k[b,g,s,d], v[b,g,s,d], lengths[b]>=0<=s -> y[b,h,t,d]; "
   "causal=0|1, from_end=0|1, window=0|2|100",
   .forward = forward, .backward = backward, .limits = "h%g", .workspace = workspace_size);
