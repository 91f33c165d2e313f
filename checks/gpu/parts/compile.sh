#!/bin/sh
# Compiling .cu files for this GPU: a new plug-in, and those correct kernels of the CUDA zoo that use the most of CUDA.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
if ! command -v "${NVCC:-nvcc}" >/dev/null; then exit "$NOT_INSTALLED"; fi

cd "$out" || exit "$FAILED"
rm -f own.cu
step new-plugin within 20 "$secant" new own --cuda
step own-plugin within 100 "$secant" check own.cu --device cuda:0 --budget 2
if is_emulated; then exit 0; fi

for chosen in libraries:cub_block_scan products:mma_with_async_copies products:wmma_in_tf32 layer_norm:in_bf16; do
    kernel=${chosen#*:}
    step "$kernel" within 80 "$secant" check "$scripts/zoo/${chosen%:*}.cu" --kernel "$kernel" --device cuda:0 --quick
done
