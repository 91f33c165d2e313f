/* Matrix products through cuBLAS, and the lanes that they run on. */
#ifndef SEC_CUDA_PRODUCT_H
#define SEC_CUDA_PRODUCT_H

#include "cuda/gpu.h"

namespace gpu {

/* Lane 0 is the call's stream. A lane is made at its first use, which must not be inside a capture. */
lane &lane_of(const secant_call *c, int index);
void close_lanes(context &gpu);

/* Makes a lane wait for what another has been given so far. */
void follow(const lane &follower, const lane &leader);

/* Row-major, with rows `stride` elements apart. */
template <class real> struct matrix {
    const real *data;
    int64_t stride;
    bool transposed;
};

/* c[m,n] = a[m,k] b[k,n], or with `adds` c += a b */
template <class real>
void multiply(const lane &on, int64_t m, int64_t n, int64_t k, matrix<real> a, matrix<real> b, real *c,
              int64_t c_stride, bool adds);

} // namespace gpu

#endif
