#!/bin/sh
# NCCL, which one GPU would otherwise never load. Its sum over one rank must change nothing.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

rm -f "$out/without-nccl.h5" "$out/with-nccl.h5"
step without-nccl text_steps 120 --devices cuda:0,cuda:0 --out "$out/without-nccl.h5"

export SECANT_NCCL_ON_ONE_GPU=1
step with-nccl text_steps 120 --devices cuda:0,cuda:0 --out "$out/with-nccl.h5"
grep -q 'NCCL on one rank' "$out/with-nccl.txt" || record "$INCONCLUSIVE" NCCL
if [ -f "$out/without-nccl.h5" ] && [ -f "$out/with-nccl.h5" ]; then
    step same-with-nccl within 60 "$secant" diff "$out/without-nccl.h5" "$out/with-nccl.h5"
fi

grep -q '^cuda:1 ' "$out/devices.txt" || echo "there is one GPU, so no sum has crossed between two"
