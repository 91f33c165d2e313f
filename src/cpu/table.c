/* A new tuned kernel is one row here. */
#include "cpu/tier.h"

/* clang-format off */
#define EACH_KERNEL(ROW) \
    ROW(embedding) \
    ROW(linear) \
    ROW(lstm) \
    ROW(lstm_lengths) \
    ROW(cross_entropy) \
    ROW(clip) \
    ROW(sgd) \
    ROW(momentum) \
    ROW(adam) \
    ROW(batch_norm) \
    ROW(relu) \
    ROW(squared_error) \
    ROW(sigmoid_cross_entropy) \
    ROW(add_rows) \
    ROW(put_rows) \
    ROW(scan)
/* clang-format on */

#define DECLARE(id) extern const secant_kernel TUNED(id);
#define ADDRESS(id) &TUNED(id),

EACH_KERNEL(DECLARE)

const secant_kernel *const TUNED(kernels)[] = {EACH_KERNEL(ADDRESS) NULL};
