/* The tuned LSTM layer. With x [T,B,I], weight_ih [4H,I], weight_hh [4H,H] and bias [4H], each step computes
 *
 *     z [B,4H] = x[t] weight_ih^T + h weight_hh^T + bias, cut into four blocks z0 to z3
 *     i = sigmoid(z0)   f = sigmoid(z1)   g = tanh(z2)   o = sigmoid(z3)
 *     c' = f c + i g    y[t] = h' = o tanh(c')
 *
 * from h0 and c0 [B,H] on. A batch row is one sequence. Past its length it is padding: y is 0 and the state stays.
 *
 * The products that span all time steps are one call each. A recurrent step is one product with weights packed for the
 * micro-kernel, whose tiles go straight into the gate arithmetic. If x has few distinct rows, the product with
 * weight_ih and the gradient of weight_ih are taken over those alone.
 *
 * The kernel is spanwise, and a whole pass is the same code with one span. */
#include "cpu/lstm/backward.h"
#include "cpu/lstm/forward.h"
#include "cpu/lstm/layer.h"

static sec_spanwise_functions spanwise = {
    .forward = lstm_forward_span,
    .backward = lstm_backward_span,
    .parameter_gradients = lstm_parameter_gradients,
    .cache_bytes = lstm_cache_bytes,
};

#define LSTM_FUNCTIONS .forward = lstm_forward, .backward = lstm_backward, .workspace = lstm_workspace_bytes

DEFINE_KERNEL(lstm, LSTM_FUNCTIONS, .user = &spanwise);
DEFINE_KERNEL(lstm_lengths, LSTM_FUNCTIONS, .user = &spanwise);
