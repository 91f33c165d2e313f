#include "verify/exec/layout.h"

enum { MOST_ROW_PADDING = 5, MOST_MISALIGNMENT = 3 }; /* elements */

enum { CHANNEL_AXIS = 1 };

/* Half of the broadcast tensors are broadcast along every axis, as the gradient of a sum is, and the rest along one.
 * An expanded input has one such axis, which in a matrix is not the last. */
static bool has_stride_of_zero(sec_layout layout, int depth, int rank, uint64_t draw) {
    if (layout == SEC_EXPANDED) return rank == 1 ? draw % 2 : depth == 1 + (int)(draw % (uint64_t)(rank - 1));

    const bool along_every_axis = draw % 2;
    return along_every_axis || depth == (int)(draw / 2 % (uint64_t)rank);
}

static void swap_depths(int *axis_at_depth, int depth) {
    const int inner = axis_at_depth[depth];
    axis_at_depth[depth] = axis_at_depth[depth + 1];
    axis_at_depth[depth + 1] = inner;
}

/* The views that models make: of a matrix, of heads and positions, and of an image with its channels last. */
static void transpose(int *axis_at_depth, int rank, uint64_t draw) {
    enum { LAST_AXES, MIDDLE_AXES, CHANNELS_LAST, VIEWS };

    const int view = rank > 2 ? (int)(draw % VIEWS) : LAST_AXES;

    if (view == LAST_AXES) swap_depths(axis_at_depth, 0);
    if (view == MIDDLE_AXES) swap_depths(axis_at_depth, 1);
    if (view != CHANNELS_LAST) return;
    for (int depth = rank - 2 - CHANNEL_AXIS; depth >= 0; depth--) swap_depths(axis_at_depth, depth);
}

void sec_layout_set_strides(secant_tensor *tensor, sec_layout layout, uint64_t draw, bool may_overlap) {
    const int rank = tensor->rank;
    const bool is_column_major = layout == SEC_PERMUTED && draw % 2;

    /* Depth 0 is the axis whose elements lie closest together. */
    int axis_at_depth[SECANT_MAX_RANK];
    for (int depth = 0; depth < rank; depth++) axis_at_depth[depth] = is_column_major ? depth : rank - 1 - depth;
    if (layout == SEC_TRANSPOSED_VIEWS && rank > 1) transpose(axis_at_depth, rank, draw);

    int64_t stride = layout == SEC_GAPS ? 2 + (int64_t)(draw % 2) : 1;
    for (int depth = 0; depth < rank; depth++) {
        const int axis = axis_at_depth[depth];
        if (may_overlap && has_stride_of_zero(layout, depth, rank, draw)) {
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
