/* y[n,o,p,q] = bias[o] + sum_c sum_r sum_s weight[o,c,r,s] x[n,c',i,j]
 *
 * where i = p stride - pad + r dilation, and j likewise for q and s.
 *
 * The channels fall into `groups` equal parts, and c' is channel c of the part that o is in. The padding is 0. */
#include "ops/reference/convolution.h"

/* secant new: begin copy */
static sliding_window window_of(const secant_call *call) {
    const int64_t dilation = (int64_t)secant_attr(call, "dilation");
    const sliding_window window = {
        .down = axis_of(call, 2, call->in[1].shape[2], dilation),
        .across = axis_of(call, 3, call->in[1].shape[3], dilation),
    };
    return window;
}

static int forward(const secant_call *call) {
    return convolve(call, window_of(call));
}

static int backward(const secant_call *call) {
    return convolve_backward(call, window_of(call));
}

/* secant new: end copy */

OP(conv2d,
   "x[n,c,h,w], weight[o,c/groups,r,s], bias[o] "
   "-> y[n,o,(h+2*pad-dilation*(r-1)-1)/stride+1,(w+2*pad-dilation*(s-1)-1)/stride+1]; "
   "stride=1|2|3, pad=0|1|3, dilation=1|2, groups=1|2|3",
   .forward = forward, .backward = backward, .limits = "groups>=1, c%groups, o%groups, stride>=1, pad>=0, dilation>=1");
