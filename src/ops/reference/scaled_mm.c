/* c = scale_a scale_b a b^T, with one scale for each tensor */
#include "ops/reference/scaled_product.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const scale_blocks block = {
        .a_rows = call->in[0].shape[0], .b_rows = call->in[1].shape[0], .columns = call->in[0].shape[1]};
    return scaled_product(call, block);
}

/* secant new: end copy */

OP(scaled_mm,
   "a[m,k]:f8e4m3, b[n,k]:f8e4m3, "
   "scale_a[]:f32>0, scale_b[]:f32>0 -> c[m,n]",
   .forward = forward);
