/* c[m,n] = sum_k scale_a[m,k/block] scale_b[n/block,k/block] a[m,k] b[n,k]
 *
 * So a has a scale for each `block` elements of a row, and b one for each square of that side. */
#include "ops/reference/scaled_product.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    const int64_t side = (int64_t)secant_attr(call, "block");
    const scale_blocks block = {.a_rows = 1, .b_rows = side, .columns = side};
    return scaled_product(call, block);
}

/* secant new: end copy */

OP(scaled_mm_blockwise,
   "a[m,k]:f8e4m3, b[n,k]:f8e4m3, "
   "scale_a[m,(k+block-1)/block]:f32>0, scale_b[(n+block-1)/block,(k+block-1)/block]:f32>0 -> c[m,n]; block=128|32",
   .forward = forward, .limits = "block>=1");
