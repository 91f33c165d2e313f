/* The product of two quantised matrices, which the ops scaled_mm, scaled_mm_rowwise and scaled_mm_blockwise share. */
#ifndef SEC_OPS_REFERENCE_SCALED_PRODUCT_H
#define SEC_OPS_REFERENCE_SCALED_PRODUCT_H

#include "ops/reference/helpers.h"

/* A reference gets quantised tensors as real numbers. A plug-in from `secant new` has these two from its prologue. */
typedef real quantised;

static inline real dequantise(quantised x) {
    return x;
}

/* secant new: begin copy */
/* How many elements share one scale: so many rows of a or of b, and so many columns of both. */
typedef struct {
    int64_t a_rows;
    int64_t b_rows;
    int64_t columns;
} scale_blocks;

static inline int scaled_product(const secant_call *call, scale_blocks block) {
    const int64_t M = call->in[0].shape[0];
    const int64_t K = call->in[0].shape[1];
    const int64_t N = call->in[1].shape[0];
    const int64_t blocks = (K + block.columns - 1) / block.columns;
    const quantised *a = call->in[0].data; /* [M,K] */
    const quantised *b = call->in[1].data; /* [N,K] */
    const real *scale_a = call->in[2].data;
    const real *scale_b = call->in[3].data;
    real *c = call->out[0].data; /* [M,N] */

    clear(&call->out[0]);
    for (int64_t m = 0; m < M; m++) {
        for (int64_t n = 0; n < N; n++) {
            for (int64_t j = 0; j < blocks; j++) {
                const int64_t end = j + 1 < blocks ? (j + 1) * block.columns : K;
                real sum = 0;
                for (int64_t k = j * block.columns; k < end; k++)
                    sum += dequantise(a[m * K + k]) * dequantise(b[n * K + k]);

                c[m * N + n] += sum * scale_a[m / block.a_rows * blocks + j] * scale_b[n / block.b_rows * blocks + j];
            }
        }
    }
    return 0;
}

/* secant new: end copy */

#endif
