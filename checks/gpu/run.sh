#!/bin/sh
# Proves the GPU code on this machine within 8 minutes: run [DIR [SUITE]]. The results go to DIR, or ./secant-gpu-results.
set -u
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-secant-gpu-results} suite=${2:-gpu} status=0
deadline=$(($(date +%s) + 465))
mkdir -p "$out" || exit 2

# A toolkit comes first, then the libraries that a PyTorch installation brings.
find_libraries() {
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" /usr/local/cuda* /opt/cuda; do
        [ -z "$root" ] || printf '%s\n' "$root/lib64" "$root/lib"
    done
    for python in python3 python; do
        command -v $python >/dev/null && $python -c 'import glob, sys
for top in filter(None, sys.path):
    print(*glob.glob(top + "/nvidia/*/lib"), *glob.glob(top + "/torch/lib"), sep="\n")'
    done
    printf '%s\n' /usr/local/nvidia/lib64 /usr/local/nvidia/lib
}
found=$(find_libraries | while read -r folder; do
    for library in "$folder"/libcublas.so.* "$folder"/libcudnn.so.* "$folder"/libnccl.so.* "$folder"/libcuda.so.*; do
        [ -e "$library" ] && printf ':%s' "$folder" && break
    done
done)
libraries=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}$found

# within SECONDS COMMAND...: runs it for at most that long, and never past the deadline.
within() {
    left=$((deadline - $(date +%s)))
    [ "$left" -le "$1" ] || left=$1
    shift
    [ "$left" -gt 0 ] && timeout -k 5 "$left" env LD_LIBRARY_PATH="$libraries" "$@"
}
secant=$here/bin/secant

within 60 "$secant" devices | tee "$out/devices.txt"
within 30 "$secant" devices cuda:0 >/dev/null || exit 2

echo "== checks and comparisons"
within 300 "$secant" nightly "$suite" --out "$out" -j "$(nproc | awk '{ print ($1 > 8 ? 8 : $1) }')" || {
    echo "the suite failed, or ran out of time" >&2
    status=1
}

# lstm_time DEVICE BATCH: the milliseconds of the stack's forward and backward passes in a training step.
lstm_time() {
    within 20 "$secant" train --data "$out/text" --hidden "$hidden" --embed "$hidden" --layers 4 --unroll "$steps" \
        --batch "$2" --steps 13 --devices "$1" --profile 2>>"$out/benchmark.log" |
        awk '$2 == "lstm_stack4" { print $5, $6, $5 + $6 }'
}

echo "== benchmark"
hidden=512 steps=100
if grep -q simulated "$out/devices.txt"; then hidden=4 steps=2; fi
awk 'BEGIN { for (k = 0; k < 9000; k++) print k * k % 9973 }' >"$out/text"
{
    grep '^cuda:0' "$out/devices.txt"
    echo "4 layers, T=$steps, H=$hidden, f32: batch, kernels, forward ms, backward ms, both, speed as a multiple of cuDNN's"
    for batch in 64 4; do
        peer=$(lstm_time cudnn:0 $batch)
        recipe=0
        for name in naive +one-product +streams +fused-pointwise +transposed +over-time +wavefront +graph; do
            echo "$batch $name $(SECANT_CUDA_RECIPE=$recipe && export SECANT_CUDA_RECIPE && lstm_time cuda:0 $batch) ${peer##* }"
            recipe=$((recipe + 1))
        done
        echo "$batch cuDNN $peer ${peer##* }"
    done | awk -v timed=$((hidden == 512)) '{ printf "%3d  %-17s", $1, $2 }
        NF < 5 { print "did not run"; next }
        !timed { print "ran; a simulated GPU is not timed"; next }
        { printf "%9.2f %9.2f %9.2f %s\n", $3, $4, $5, (NF > 5 ? sprintf("%6.2f", $6 / $5) : "") }'
} | tee "$out/benchmark.txt"
if grep -v cuDNN "$out/benchmark.txt" | grep -q 'did not run'; then status=1; fi

echo "== compute-sanitizer"
sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || echo "it is not installed: skipped"
for tool in ${sanitizer:+memcheck racecheck synccheck}; do
    for task in text copy; do
        if [ $task = text ]; then set -- --data "$out/text" --layers 2; else set -- --dni aux; fi
        if within 40 "$sanitizer" --tool "$tool" --error-exitcode 1 "$secant" train --task $task "$@" --hidden 33 --batch 5 \
            --unroll 5 --steps 3 --devices cuda:0,cuda:0 >>"$out/sanitizer.log" 2>&1; then
            echo "PASS  $tool $task"
        else
            echo "FAIL  $tool $task: a finding, or no time was left; see $out/sanitizer.log"
            status=1
        fi
    done
done
echo "the results are in $out"
exit $status
