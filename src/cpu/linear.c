/* The tuned linear layer:  y [N,O] = x [N,I] weight [O,I]^T + bias [O] */
#include "cpu/product.h"
#include "cpu/row_sum.h"

enum { IN_X, IN_WEIGHT, IN_BIAS };

static int forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t I = call->in[IN_X].shape[1];
    const int64_t O = call->in[IN_WEIGHT].shape[0];
    real *y = call->out[0].data;

    for (int64_t n = 0; n < N; n++) memcpy(y + n * O, call->in[IN_BIAS].data, bytes_of_reals(O));

    const matrix_product add_to_bias = {
        .m = N,
        .n = O,
        .k = I,
        .a = {.data = call->in[IN_X].data, .stride = I},
        .b = {.data = call->in[IN_WEIGHT].data, .stride = I, .transposed = true},
        .c = y,
        .c_stride = O,
        .accumulates = true,
    };
    return multiply_matrices(call->stream, add_to_bias);
}

/* dbias = sum_n dy[n,:]     dx = dy weight     dweight = dy^T x */
static int backward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t I = call->in[IN_X].shape[1];
    const int64_t O = call->in[IN_WEIGHT].shape[0];
    const real *dy = call->dout[0].data;

    sum_rows(call->stream, (row_matrix){.data = dy, .rows = N, .columns = O, .stride = O}, call->din[IN_BIAS].data);

    const matrix_product dx = {
        .m = N,
        .n = I,
        .k = O,
        .a = {.data = dy, .stride = O},
        .b = {.data = call->in[IN_WEIGHT].data, .stride = I},
        .c = call->din[IN_X].data,
        .c_stride = I,
    };
    SEC_TRY(multiply_matrices(call->stream, dx));

    const matrix_product dweight = {
        .m = O,
        .n = I,
        .k = N,
        .a = {.data = dy, .stride = O, .transposed = true},
        .b = {.data = call->in[IN_X].data, .stride = I},
        .c = call->din[IN_WEIGHT].data,
        .c_stride = I,
    };
    return multiply_matrices(call->stream, dweight);
}

DEFINE_KERNEL(linear, .forward = forward, .backward = backward);
