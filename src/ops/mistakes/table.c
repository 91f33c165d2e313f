#include "ops/mistakes/table.h"

/* clang-format off */
#define EACH_OP(ROW) \
    ROW(layer_norm) \
    ROW(rms_norm) \
    ROW(batch_norm) \
    ROW(attention) \
    ROW(softmax) \
    ROW(log_softmax) \
    ROW(cross_entropy) \
    ROW(sigmoid_cross_entropy) \
    ROW(gelu) \
    ROW(silu) \
    ROW(sigmoid) \
    ROW(tanh) \
    ROW(relu) \
    ROW(adam) \
    ROW(momentum) \
    ROW(clip) \
    ROW(linear) \
    ROW(lstm) \
    ROW(lstm_lengths) \
    ROW(gru)
/* clang-format on */

#define DECLARE(name) extern const sec_mistaken_op sec_mistaken_##name;
#define ADDRESS(name) &sec_mistaken_##name,

EACH_OP(DECLARE)

static const sec_mistaken_op *const mistaken_ops[] = {EACH_OP(ADDRESS) NULL};

const sec_mistaken_op *sec_mistakes_of(const char *op) {
    for (int k = 0; op && mistaken_ops[k]; k++)
        if (strcmp(mistaken_ops[k]->op, op) == 0) return mistaken_ops[k];
    return NULL;
}
