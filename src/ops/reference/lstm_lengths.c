/* One LSTM layer over padded sequences. With z = weight_ih x + weight_hh h + bias, cut into four blocks:
 *
 *     i = sigmoid(z0)   f = sigmoid(z1)   g = tanh(z2)   o = sigmoid(z3)
 *     c' = f c + i g    h' = o tanh(c')
 *
 * Sequence b has lengths[b] steps, and past them y is 0. If `reverse` is set, it runs from the last of them. */
#include "ops/reference/lstm_sequence.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t B = call->in[0].shape[1];
    const int32_t *lengths = call->in[6].data; /* [B] */

    clear(&call->out[0]);
    for (int64_t b = 0; b < B; b++) sequence_forward(call, b, lengths[b]);
    return 0;
}

static int backward(const secant_call *call) {
    const int64_t B = call->in[0].shape[1];
    const int32_t *lengths = call->in[6].data; /* [B] */

    /* Every input has a gradient, except for the lengths. */
    for (int input = 0; input < 6; input++) clear(&call->din[input]);
    for (int64_t b = 0; b < B; b++) sequence_backward(call, b, lengths[b]);
    return 0;
}

/* secant new: end copy */

OP(lstm_lengths,
   "x[t,b,i], h0[b,h], c0[b,h], weight_ih[4*h,i], weight_hh[4*h,h], bias[4*h], lengths[b]<=t "
   "-> y[t,b,h], hn[b,h], cn[b,h]; reverse=0|1",
   .forward = forward, .backward = backward, .workspace = workspace_size, TRAITS(.is_recurrent = true));
