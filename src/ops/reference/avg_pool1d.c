/* y is the mean of each window of `size` elements. Padding counts as 0 if `count_include_pad` is set, and
 * otherwise not at all. */
#include "ops/reference/pooling.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    return average_pool(call, window_in_1d(call), secant_attr(call, "count_include_pad") != 0);
}

static int backward(const secant_call *call) {
    return average_pool_backward(call, window_in_1d(call), secant_attr(call, "count_include_pad") != 0);
}

/* secant new: end copy */

OP(avg_pool1d,
   "x[n,c,w] -> y[n,c,(w+2*pad-size)/stride+1]; "
   "size=2|3|5, stride=2|1|3, pad=0|1, count_include_pad=1|0",
   .forward = forward, .backward = backward, .limits = "size>=1, stride>=1, pad>=0, 2*pad<=size");
