#!/bin/sh
# The Python package on CUDA tensors, and on Triton's kernels.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

step binding in_python 450 "$scripts/binding.py" cuda
