/* y is the largest of each window of `size` by `size` elements, in which padding never counts. At a tie, the gradient
 * goes to the first. */
#include "ops/reference/pooling.h"

/* secant new: begin copy */
static int forward(const secant_call *call) {
    return max_pool(call, window_in_2d(call));
}

static int backward(const secant_call *call) {
    return max_pool_backward(call, window_in_2d(call));
}

/* secant new: end copy */

OP(max_pool2d,
   "x[n,c,h,w] -> y[n,c,(h+2*pad-size)/stride+1,(w+2*pad-size)/stride+1]; size=2|3|5, stride=2|1|3, pad=0|1",
   .forward = forward, .backward = backward, .limits = "size>=1, stride>=1, pad>=0, 2*pad<=size",
   TRAITS(.selects = true));
