/* The op conv2d along one axis, as torch.nn.functional.conv1d computes it. */
#include "ops/reference/convolution.h"

/* secant new: begin copy */
static sliding_window window_of(const secant_call *call) {
    return one_row(axis_of(call, 2, call->in[1].shape[2], (int64_t)secant_attr(call, "dilation")));
}

static int forward(const secant_call *call) {
    return convolve(call, window_of(call));
}

static int backward(const secant_call *call) {
    return convolve_backward(call, window_of(call));
}

/* secant new: end copy */

OP(conv1d,
   "x[n,c,w], weight[o,c/groups,r], bias[o] -> y[n,o,(w+2*pad-dilation*(r-1)-1)/stride+1]; "
   "stride=1|2|3, pad=0|1|3, dilation=1|2, groups=1|2|3",
   .forward = forward, .backward = backward, .limits = "groups>=1, c%groups, o%groups, stride>=1, pad>=0, dilation>=1");
