/* The list of built-in ops, in the order of `secant check --list`. A new op is one ROW here, with the name that its
 * file in ops/reference gives to OP. Like the references, this file is compiled once for each precision. */
#include "ops/table.h"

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
    ROW(lstm_stack4) \
    ROW(rope) \
    ROW(swiglu) \
    ROW(geglu) \
    ROW(grouped_attention) \
    ROW(grouped_attention_lengths) \
    ROW(conv1d) \
    ROW(conv2d) \
    ROW(max_pool1d) \
    ROW(max_pool2d) \
    ROW(avg_pool1d) \
    ROW(avg_pool2d) \
    ROW(linear_cross_entropy) \
    ROW(scaled_mm) \
    ROW(scaled_mm_rowwise) \
    ROW(scaled_mm_blockwise)
/* clang-format on */

/* The list is expanded twice: to declare each op's descriptor, and to put its address in the table. */
#define DECLARE(name) extern const secant_kernel TYPED(op_##name);
#define ADDRESS(name) &TYPED(op_##name),

EACH_OP(DECLARE)

const secant_kernel *const TYPED(ops)[] = {EACH_OP(ADDRESS) NULL};
