/* The GPU kernels of a dense layer: linear, batch_norm and relu. */
#include "cuda/dense.h"

#include "cuda/launch.h"
#include "cuda/product.h"

namespace gpu {
namespace {

enum { IN_X, IN_WEIGHT, IN_BIAS };

/* y [N,O] = x [N,I] weight [O,I]^T + bias [O]
 *
 * The bias comes last, so that the product is not rounded at the bias's size. */
template <class real> void linear_forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t I = call->in[IN_X].shape[1];
    const int64_t O = call->in[IN_WEIGHT].shape[0];
    const real *x = data_of<real>(call->in[IN_X]);
    const real *weight = data_of<real>(call->in[IN_WEIGHT]);
    const real *bias = data_of<real>(call->in[IN_BIAS]);
    real *y = data_of<real>(call->out[0]);

    multiply(blas_stream_of(call, MAIN_STREAM), N, O, I, as_stored(x, I), transposed(weight, I), y, O, OVERWRITE);
    for_each_index(stream_of(call), N * O, [=] __device__(int64_t i) { y[i] += bias[i % O]; });
}

/* dx = dy weight     dweight = dy^T x     dbias = sum_n dy[n,:] */
template <class real> void linear_backward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t I = call->in[IN_X].shape[1];
    const int64_t O = call->in[IN_WEIGHT].shape[0];
    const real *x = data_of<real>(call->in[IN_X]);
    const real *weight = data_of<real>(call->in[IN_WEIGHT]);
    const real *dy = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[IN_X]);
    real *dweight = data_of<real>(call->din[IN_WEIGHT]);
    real *dbias = data_of<real>(call->din[IN_BIAS]);

    const blas_stream &blas = blas_stream_of(call, MAIN_STREAM);
    multiply(blas, N, I, O, as_stored(dy, O), as_stored(weight, I), dx, I, OVERWRITE);
    multiply(blas, O, I, N, transposed(dy, O), as_stored(x, I), dweight, I, OVERWRITE);
    sum_rows(stream_of(call), dy, N, O, dbias);
}

/* A column of x [N,D] as batch norm normalises it: element n is (x[n,d] - mean) / sqrt(variance + eps). */
template <class real> struct normalized_column {
    const real *x; /* the column's first element */
    int64_t D;
    real mean;
    real inverse_std;

    /* All the threads of a block must construct it together. */
    __device__ normalized_column(const shared_column &column, const real *matrix, int64_t width, real eps)
        : x(matrix + column.index), D(width) {
        mean = column.sum<real>([&](int64_t n) { return x[n * D]; }) / real(column.rows);
        const real squares = column.sum<real>([&](int64_t n) { return (x[n * D] - mean) * (x[n * D] - mean); });
        inverse_std = 1 / sqrt(squares / real(column.rows) + eps);
    }

    __device__ real operator[](int64_t n) const {
        return (x[n * D] - mean) * inverse_std;
    }
};

/* y [N,D] = weight [D] normalized + bias [D] */
template <class real> void batch_norm_forward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real eps = real(secant_attr(call, "eps"));
    const real *x = data_of<real>(call->in[IN_X]);
    const real *weight = data_of<real>(call->in[IN_WEIGHT]);
    const real *bias = data_of<real>(call->in[IN_BIAS]);
    real *y = data_of<real>(call->out[0]);

    for_each_column(stream_of(call), N, D, [=] __device__(shared_column column) {
        const int64_t d = column.index;
        const normalized_column<real> normalized(column, x, D, eps);
        column.for_own_rows([&](int64_t n) { y[n * D + d] = weight[d] * normalized[n] + bias[d]; });
    });
}

/* dbias   = sum_n dy
 * dweight = sum_n dy normalized
 * dx      = weight inverse_std (dy - (dbias + normalized dweight) / N) */
template <class real> void batch_norm_backward(const secant_call *call) {
    const int64_t N = call->in[IN_X].shape[0];
    const int64_t D = call->in[IN_X].shape[1];
    const real eps = real(secant_attr(call, "eps"));
    const real *x = data_of<real>(call->in[IN_X]);
    const real *weight = data_of<real>(call->in[IN_WEIGHT]);
    const real *dy = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[IN_X]);
    real *dweights = data_of<real>(call->din[IN_WEIGHT]);
    real *dbiases = data_of<real>(call->din[IN_BIAS]);

    for_each_column(stream_of(call), N, D, [=] __device__(shared_column column) {
        const int64_t d = column.index;
        const normalized_column<real> normalized(column, x, D, eps);
        const real dbias = column.sum<real>([&](int64_t n) { return dy[n * D + d]; });
        const real dweight = column.sum<real>([&](int64_t n) { return dy[n * D + d] * normalized[n]; });

        column.for_own_rows([&](int64_t n) {
            const real through_statistics = (dbias + normalized[n] * dweight) / real(column.rows);
            dx[n * D + d] = weight[d] * normalized.inverse_std * (dy[n * D + d] - through_statistics);
        });

        if (column.is_leader()) {
            dweights[d] = dweight;
            dbiases[d] = dbias;
        }
    });
}

/* y = max(x, 0), where a NaN stays a NaN */
template <class real> void relu_forward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[IN_X]);
    const real *x = data_of<real>(call->in[IN_X]);
    real *y = data_of<real>(call->out[0]);

    for_each_index(stream_of(call), count, [=] __device__(int64_t i) { y[i] = x[i] < 0 ? 0 : x[i]; });
}

/* dx = dy where x > 0, and 0 elsewhere */
template <class real> void relu_backward(const secant_call *call) {
    const int64_t count = secant_count(&call->in[IN_X]);
    const real *x = data_of<real>(call->in[IN_X]);
    const real *dy = data_of<real>(call->dout[0]);
    real *dx = data_of<real>(call->din[IN_X]);

    for_each_index(stream_of(call), count, [=] __device__(int64_t i) { dx[i] = x[i] > 0 ? dy[i] : 0; });
}

template <class real> void list_kernels(kernel_list &list) {
    const secant_dtype dtype = dtype_of<real>;
    add_kernel<linear_forward<real>, linear_backward<real>>(list, "linear", dtype).flags = SECANT_TF32;
    add_kernel<batch_norm_forward<real>, batch_norm_backward<real>>(list, "batch_norm", dtype);
    add_kernel<relu_forward<real>, relu_backward<real>>(list, "relu", dtype);
}

} // namespace

void list_dense_kernels(kernel_list &list) {
    list_kernels<float>(list);
    list_kernels<double>(list);
}

} // namespace gpu
