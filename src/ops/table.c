/* A new op is one row here. */
#include "ops/real.h"

/* clang-format off */
#define EACH_OP(ROW) \
    ROW(embedding) \
    ROW(linear) \
    ROW(lstm) \
    ROW(lstm_lengths) \
    ROW(cross_entropy) \
    ROW(clip) \
    ROW(sgd) \
    ROW(momentum) \
    ROW(adam) \
    ROW(matmul) \
    ROW(softmax) \
    ROW(log_softmax) \
    ROW(layer_norm) \
    ROW(rms_norm) \
    ROW(batch_norm) \
    ROW(relu) \
    ROW(gelu) \
    ROW(silu) \
    ROW(sigmoid) \
    ROW(tanh) \
    ROW(gru) \
    ROW(attention) \
    ROW(squared_error) \
    ROW(sigmoid_cross_entropy) \
    ROW(add_rows) \
    ROW(put_rows) \
    ROW(scan) \
    ROW(lstm_stack2) \
    ROW(lstm_stack3) \
    ROW(lstm_stack4)
/* clang-format on */

#define DECLARE(id) extern const secant_kernel TYPED(op_##id);
#define ADDRESS(id) &TYPED(op_##id),

EACH_OP(DECLARE)

const secant_kernel *const TYPED(ops)[] = {EACH_OP(ADDRESS) NULL};
