#!/bin/sh
# The kernels that take products, in TF32. The sizes are large enough for the libraries to use the tensor cores.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

export SECANT_TF32=1
linear_shape=n=64,i=128,o=96
lstm_shape=t=5,b=16,i=64,h=64
if is_emulated; then
    linear_shape=n=4,i=8,o=6
    lstm_shape=t=3,b=2,i=4,h=4
fi

step tf32-linear within 100 "$secant" check linear --dtype f32 --shape $linear_shape --device cuda:0
step tf32-lstm within 170 "$secant" check lstm --dtype f32 --shape $lstm_shape --device cuda:0
if has_cudnn; then
    step tf32-cudnn within 170 "$secant" check lstm --dtype f32 --shape $lstm_shape --device cudnn:0
fi
