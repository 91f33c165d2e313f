/* The table of one variant's tuned kernels. A new kernel is a DEFINE_KERNEL in its own file, and one row here. */
#include "cpu/table.h"

#include "cpu/tier.h"

/* clang-format off */
#if defined(SEC_BF16_PRODUCTS)
#define EACH_KERNEL(ROW) ROW(linear) ROW(lstm) ROW(lstm_lengths)
#else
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
#endif
/* clang-format on */

#define DECLARE_KERNEL(op_name) extern const secant_kernel VARIANT_NAME(op_name);
#define KERNEL_ADDRESS(op_name) &VARIANT_NAME(op_name),

EACH_KERNEL(DECLARE_KERNEL)

const secant_kernel *const VARIANT_NAME(kernels)[] = {EACH_KERNEL(KERNEL_ADDRESS) NULL};
