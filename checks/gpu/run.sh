#!/bin/sh
# Proves the GPU code on this machine within 8 minutes: run [DIR [SUITE]]. The results go to DIR, or secant-gpu-results.
# It exits with 0 if all ran and passed, 1 if anything failed, 2 if there is no usable GPU, and 3 if a part is not proved.
set -u
here=$(cd "$(dirname "$0")" && pwd)
out=${1:-secant-gpu-results} suite=${2:-gpu} failed='' open=''
deadline=$(($(date +%s) + 465))
mkdir -p "$out" || exit 2

# A toolkit comes first, then the libraries that a PyTorch installation brings.
list_folders() {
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

# Folders with the cuBLAS of this build's CUDA go first, since cuDNN and NCCL have one name under every CUDA.
found=$(for pattern in "libcublas.so.$(cat "$here/share/secant/cuda-major")" 'libcudnn.so.*' 'libnccl.so.*' 'libcuda.so.*'; do
    list_folders | while read -r folder; do
        for library in "$folder"/$pattern; do [ -e "$library" ] && printf ':%s' "$folder" && break; done
    done
done)
libraries=$here/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}$found

# within SECONDS COMMAND...: runs it for at most that long, and never past the deadline. Running out of time gives 124.
within() {
    left=$((deadline - $(date +%s)))
    [ "$left" -le "$1" ] || left=$1
    shift
    [ "$left" -gt 0 ] || return 124
    timeout -k 5 "$left" env LD_LIBRARY_PATH="$libraries" "$@"
}
secant=$here/bin/secant

# note STATUS PART
note() {
    case $1 in
    0) ;;
    3 | 124) open="$open, $2" ;;
    *) failed="$failed, $2" ;;
    esac
}

within 60 "$secant" devices | tee "$out/devices.txt"
within 60 "$secant" check linear --device cuda:0 --dtype f32 --shape n=3,i=4,o=5
[ $? -lt 2 ] || exit 2
grep -q '^cudnn:0 .*cuDNN [0-9].* on ' "$out/devices.txt" && kinds='cudnn cuda' || kinds=cuda open="$open, cuDNN"

# lstm_time KIND BATCH: the milliseconds of the stack's forward and backward passes in a training step.
lstm_time() {
    within 20 "$secant" train --data "$out/text" --hidden "$hidden" --embed "$hidden" --layers 4 --unroll "$steps" \
        --batch "$2" --steps 13 --devices "$1:0" --profile 2>>"$out/benchmark.log" |
        awk -v kind="$1" '$2 == "lstm_stack4" && $4 == kind { print $5, $6, $5 + $6 }'
}

echo "== benchmark"
hidden=512 steps=100
if grep -q simulated "$out/devices.txt"; then hidden=4 steps=2; fi
awk 'BEGIN { for (k = 0; k < 9000; k++) print k * k % 9973 }' >"$out/text"
{
    grep '^cuda:0' "$out/devices.txt"
    echo "4 layers, T=$steps, H=$hidden, f32. cuDNN's times include copying the weights in, and their gradients out."
    echo "batch, kernels, forward ms, backward ms, both, speed as a multiple of cuDNN's"
    for batch in 64 4; do
        peer='' recipe=0
        [ "$kinds" = cuda ] || { peer=$(lstm_time cudnn $batch) && echo "$batch cuDNN $peer ${peer##* }"; }
        for name in naive +one-product +streams +fused-pointwise +transposed +over-time +wavefront +graph; do
            own=$(SECANT_CUDA_RECIPE=$recipe && export SECANT_CUDA_RECIPE && lstm_time cuda $batch)
            echo "$batch $name $own ${own:+${peer##* }}"
            recipe=$((recipe + 1))
        done
    done | awk -v timed=$((hidden == 512)) '{ printf "%3d  %-17s", $1, $2 }
        NF < 5 { print "did not run"; next }
        !timed { print "ran; a simulated GPU is not timed"; next }
        { printf "%9.2f %9.2f %9.2f %s\n", $3, $4, $5, (NF > 5 ? sprintf("%6.2f", $6 / $5) : "") }'
} | tee "$out/benchmark.txt"
if grep -q 'did not run' "$out/benchmark.txt"; then note 1 benchmark; fi

echo "== a plug-in, whose faulty kernels are named by their diagnoses"
within 60 "$secant" check "${SECANT_BUNDLE_PLUGIN:-$here/lib/secant/plugin.so}" --format json >"$out/plugin.json" 2>"$out/plugin.log"
grep -Ec '"name": "right", "verdict": "pass"|"name": "([a-z]*)", "verdict": "fail".*"diagnosis": "\1"' "$out/plugin.json" | grep -qx 4
note $? plug-ins

echo "== compute-sanitizer"
sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer) || note 3 compute-sanitizer
for tool in ${sanitizer:+memcheck racecheck synccheck}; do
    for task in text copy; do
        if [ $task = text ]; then set -- --data "$out/text" --layers 2; else set -- --dni aux; fi
        within 20 "$sanitizer" --tool "$tool" --error-exitcode 1 "$secant" train --task $task "$@" --hidden 33 \
            --batch 5 --unroll 5 --steps 3 --devices cuda:0,cuda:0 >>"$out/sanitizer.log" 2>&1
        note $? "$tool on $task"
    done
done

echo "== checks and comparisons"
within 465 "$secant" nightly "$suite" --out "$out" -j "${SECANT_JOBS:-$(nproc | awk '{ print ($1 > 8 ? 8 : $1) }')}"
note $? "the suite"
grep -qs 'sums by NCCL' "$out"/results.json || note 3 NCCL

echo "the results are in $out"
[ -z "$open" ] || echo "not proved:${open#,}"
[ -z "$failed" ] || { echo "FAILED:${failed#,}" && exit 1; }
[ -z "$open" ] || exit 3
