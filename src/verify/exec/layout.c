#include "verify/exec/layout.h"

enum { MOST_ROW_PADDING = 5, MOST_MISALIGNMENT = 3 }; /* elements */

/* Half of the broadcast tensors are broadcast along every axis, as the gradient of a sum is, and the rest along one. */
static bool is_broadcast_axis(int depth, int rank, uint64_t draw) {
    const bool along_every_axis = draw % 2;
    return along_every_axis || depth == (int)(draw / 2 % (uint64_t)rank);
}

void sec_layout_set_strides(secant_tensor *tensor, sec_layout layout, uint64_t draw, bool is_upstream_gradient) {
    const bool is_column_major = layout == SEC_PERMUTED && draw % 2;
    const bool is_broadcast = layout == SEC_BROADCAST && is_upstream_gradient;
    int64_t stride = layout == SEC_GAPS ? 2 + (int64_t)(draw % 2) : 1;

    /* Depth 0 is the axis whose elements lie closest together. */
    for (int depth = 0; depth < tensor->rank; depth++) {
        const int axis = is_column_major ? depth : tensor->rank - 1 - depth;
        if (is_broadcast && is_broadcast_axis(depth, tensor->rank, draw)) {
            tensor->stride[axis] = 0;
            continue;
        }

        tensor->stride[axis] = stride;
        stride *= tensor->shape[axis];
        if (layout == SEC_PITCHED && depth == 0) stride += 1 + (int64_t)(draw % MOST_ROW_PADDING);
    }
}

int sec_layout_misalignment(sec_layout layout, uint64_t draw) {
    if (layout != SEC_UNALIGNED) return 0;
    return 1 + (int)(draw % MOST_MISALIGNMENT);
}
