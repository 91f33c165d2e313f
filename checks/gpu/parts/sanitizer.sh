#!/bin/sh
# A few steps of training under compute-sanitizer. It instruments only Secant's kernels, which are in the namespace gpu.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
if ! command -v compute-sanitizer >/dev/null; then exit "$NOT_INSTALLED"; fi

# sanitize TOOL TASK FLAG...
sanitize() {
    tool=$1
    task=$2
    shift 2

    step "$tool-on-$task" within 70 compute-sanitizer --tool "$tool" --kernel-name kns=_ZN3gpu --error-exitcode 1 \
        "$secant" train --task "$task" "$@" --hidden 33 --batch 5 --unroll 5 --steps 3 --devices cuda:0,cuda:0
}

for checker in memcheck racecheck synccheck; do
    sanitize $checker text --data "$out/text" --layers 2
    sanitize $checker copy --dni aux
done
