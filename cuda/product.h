/* Matrix products through cuBLAS, and the streams that they run on. */
#ifndef SEC_CUDA_PRODUCT_H
#define SEC_CUDA_PRODUCT_H

#include "cuda/context.h"

namespace gpu {

/* The number of the BLAS stream that is the call's own stream. */
enum { MAIN_STREAM = 0 };

/* Returns one of the device's BLAS streams. It is made at its first use, which must not be inside a graph capture. */
const blas_stream &blas_stream_of(const secant_call *call, int number);

/* Destroys the BLAS streams that a device has made. */
void close_blas_streams(context &gpu);

/* Makes `waiter` wait for the work that `awaited` has been given so far. */
void make_wait(const blas_stream &waiter, const blas_stream &awaited);

/* A factor of a product. */
template <class real> struct matrix_factor {
    const real *data;
    int64_t stride;     /* between rows, as it lies in memory */
    bool is_transposed; /* the factor is the transpose of what lies in memory */
};

/* Returns a row-major matrix as a factor. */
template <class real> matrix_factor<real> as_stored(const real *data, int64_t stride) {
    return {data, stride, false};
}

/* Returns the transpose of a row-major matrix as a factor. */
template <class real> matrix_factor<real> transposed(const real *data, int64_t stride) {
    return {data, stride, true};
}

enum write_mode { OVERWRITE, ACCUMULATE };

/* Enqueues c [m,n] = a [m,k] b [k,n], or c += a b. It exists for float and double. */
template <class real>
void multiply(const blas_stream &blas, int64_t m, int64_t n, int64_t k, matrix_factor<real> a, matrix_factor<real> b,
              real *c, int64_t c_stride, write_mode mode);

} // namespace gpu

#endif
