/* c[m,n] = scale_a[m] scale_b[n] sum_k a[m,k] b[n,k] */
#include "ops/reference/scaled_product.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const scale_blocks block = {.a_rows = 1, .b_rows = 1, .columns = call->in[0].shape[1]};
    return scaled_product(call, block);
}

/* secant new: end copy */

OP(scaled_mm_rowwise,
   "a[m,k]:f8e4m3, b[n,k]:f8e4m3, "
   "scale_a[m]:f32>0, scale_b[n]:f32>0 -> c[m,n]",
   .forward = forward);
