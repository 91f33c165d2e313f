#!/bin/sh
# usage: run [DIR [SUITE]]
# Proves the GPU code on this machine within 8 minutes. The results go to DIR, or to secant-gpu-results.
# It exits with 0 if all ran and passed, 1 if anything failed, 2 if there is no usable GPU, and 3 if a part is not proved.
set -u
bundle=$(cd "$(dirname "$0")" && pwd)
secant=$bundle/bin/secant
out=${1:-secant-gpu-results}
suite=${2:-gpu}

# Exit statuses: Secant's own, and that of timeout(1).
FAILED=1
INCONCLUSIVE=3
TIMED_OUT=124

# This leaves some of the 8 minutes for killing what is late, and for the summary.
TOTAL_SECONDS=465
deadline=$(($(date +%s) + TOTAL_SECONDS))

# The names of parts, each after a comma.
failed_parts=''
unproved_parts=''

# Prints the folders that may hold NVIDIA's libraries: those of a toolkit, then those that PyTorch brings.
candidate_folders() {
    for root in "${CUDA_HOME:-}" "${CUDA_PATH:-}" "${CONDA_PREFIX:-}" /usr/local/cuda* /opt/cuda; do
        if [ -n "$root" ]; then printf '%s\n' "$root/lib64" "$root/lib"; fi
    done

    for python in python3 python; do
        command -v $python >/dev/null || continue
        $python -c 'import glob, sys
for top in filter(None, sys.path):
    print(*glob.glob(top + "/nvidia/*/lib"), *glob.glob(top + "/torch/lib"), sep="\n")'
    done

    printf '%s\n' /usr/local/nvidia/lib64 /usr/local/nvidia/lib
}

# folders_with PATTERN: prints the candidate folders that hold such a file, each after a colon.
folders_with() {
    candidate_folders | while read -r folder; do
        for library in "$folder"/$1; do
            [ -e "$library" ] || continue
            printf ':%s' "$folder"
            break
        done
    done
}

# Folders with the cuBLAS of this build's CUDA go first, since cuDNN and NCCL have one name under every CUDA.
library_path() {
    printf '%s' "$bundle/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
    cuda_major=$(cat "$bundle/share/secant/cuda-major")
    for pattern in "libcublas.so.$cuda_major" 'libcudnn.so.*' 'libnccl.so.*' 'libcuda.so.*'; do
        folders_with "$pattern"
    done
}

# within SECONDS COMMAND...: runs a command for at most that long, and never past the deadline.
within() {
    seconds=$((deadline - $(date +%s)))
    if [ "$seconds" -gt "$1" ]; then seconds=$1; fi
    shift

    if [ "$seconds" -le 0 ]; then return $TIMED_OUT; fi
    timeout -k 5 "$seconds" env LD_LIBRARY_PATH="$libraries" "$@"
}

# record STATUS PART: keeps the outcome of a part for the summary.
record() {
    case $1 in
    0) ;;
    "$INCONCLUSIVE" | "$TIMED_OUT") unproved_parts="$unproved_parts, $2" ;;
    *) failed_parts="$failed_parts, $2" ;;
    esac
}

# Lists the devices, and exits unless a kernel can run on the first GPU.
find_devices() {
    within 60 "$secant" devices | tee "$out/devices.txt"
    within 60 "$secant" check linear --device cuda:0 --dtype f32 --shape n=3,i=4,o=5
    if [ $? -gt $FAILED ]; then exit 2; fi

    has_cudnn=true
    if ! grep -q '^cudnn:0 .*cuDNN [0-9].* on ' "$out/devices.txt"; then
        has_cudnn=false
        record $INCONCLUSIVE cuDNN
    fi

    is_simulated=false
    if grep -q simulated "$out/devices.txt"; then is_simulated=true; fi
}

# time_lstm BACK-END BATCH: prints the milliseconds of the stack's forward pass, its backward pass, and both, in a
# training step. Prints nothing if that back end did not run it.
time_lstm() {
    within 20 "$secant" train --data "$out/text" --hidden "$hidden" --embed "$hidden" --layers 4 --unroll "$steps" \
        --batch "$2" --steps 13 --devices "$1:0" --profile 2>>"$out/benchmark.log" |
        awk -v backend="$1" '$2 == "lstm_stack4" && $4 == backend { print $5, $6, $5 + $6 }'
}

# time_batch BATCH: prints a row for cuDNN and one for each length of the recipe. A row has the batch, the name, the three
# times if there are any, and cuDNN's time for both passes if there is one.
time_batch() {
    cudnn_total=''
    if $has_cudnn; then
        times=$(time_lstm cudnn "$1")
        cudnn_total=${times##* }
        echo "$1 cuDNN $times $cudnn_total"
    fi

    recipe=0
    for name in naive +one-product +streams +fused-pointwise +transposed +over-time +wavefront +graph; do
        times=$(
            export SECANT_CUDA_RECIPE=$recipe
            time_lstm cuda "$1"
        )
        echo "$1 $name $times ${times:+$cudnn_total}"
        recipe=$((recipe + 1))
    done
}

# Lays out the rows of time_batch as a table.
format_times() {
    awk -v is_simulated="$is_simulated" '{ printf "%3d  %-17s", $1, $2 }
        NF < 5 { print "did not run"; next }
        is_simulated == "true" { print "ran; a simulated GPU is not timed"; next }
        { printf "%9.2f %9.2f %9.2f %s\n", $3, $4, $5, (NF > 5 ? sprintf("%6.2f", $6 / $5) : "") }'
}

run_benchmark() {
    echo "== benchmark"
    hidden=512
    steps=100
    if $is_simulated; then
        hidden=4
        steps=2
    fi

    {
        grep '^cuda:0' "$out/devices.txt"
        echo "4 layers, T=$steps, H=$hidden, f32. cuDNN's times include copying the weights in, and their gradients out."
        echo "batch, kernels, forward ms, backward ms, both, speed as a multiple of cuDNN's"
        for batch in 64 4; do time_batch $batch; done | format_times
    } | tee "$out/benchmark.txt"

    if grep -q 'did not run' "$out/benchmark.txt"; then record $FAILED benchmark; fi
}

# Of the plug-in's four kernels, "right" must pass, and each other must fail with its own name as the diagnosis.
check_plugin() {
    echo "== a plug-in, whose faulty kernels are named by their diagnoses"
    plugin=${SECANT_BUNDLE_PLUGIN:-$bundle/lib/secant/plugin.so}
    within 60 "$secant" check "$plugin" --format json >"$out/plugin.json" 2>"$out/plugin.log"

    right_passes='"name": "right", "verdict": "pass"'
    fault_is_diagnosed='"name": "([a-z]*)", "verdict": "fail".*"diagnosis": "\1"'
    as_expected=$(grep -Ec "$right_passes|$fault_is_diagnosed" "$out/plugin.json")
    if [ "$as_expected" != 4 ]; then record $FAILED plug-ins; fi
}

# sanitize TOOL TASK FLAG...: trains for a few steps under one of compute-sanitizer's tools.
sanitize() {
    tool=$1
    task=$2
    shift 2

    within 20 "$sanitizer" --tool "$tool" --error-exitcode 1 "$secant" train --task "$task" "$@" --hidden 33 \
        --batch 5 --unroll 5 --steps 3 --devices cuda:0,cuda:0 >>"$out/sanitizer.log" 2>&1
    record $? "$tool on $task"
}

run_sanitizer() {
    echo "== compute-sanitizer"
    if ! sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer); then
        record $INCONCLUSIVE compute-sanitizer
        return
    fi

    for checker in memcheck racecheck synccheck; do
        sanitize $checker text --data "$out/text" --layers 2
        sanitize $checker copy --dni aux
    done
}

run_suite() {
    echo "== checks and comparisons"
    cores=$(nproc)
    if [ "$cores" -gt 8 ]; then cores=8; fi

    within $TOTAL_SECONDS "$secant" nightly "$suite" --out "$out" -j "${SECANT_JOBS:-$cores}"
    record $? "the suite"
    if ! grep -qs 'sums by NCCL' "$out/results.json"; then record $INCONCLUSIVE NCCL; fi
}

mkdir -p "$out" || exit 2
libraries=$(library_path)
find_devices

# A text to train on.
awk 'BEGIN { for (k = 0; k < 9000; k++) print k * k % 9973 }' >"$out/text"

run_benchmark
check_plugin
run_sanitizer
run_suite

echo "the results are in $out"
if [ -n "$unproved_parts" ]; then echo "not proved:${unproved_parts#,}"; fi
if [ -n "$failed_parts" ]; then
    echo "FAILED:${failed_parts#,}"
    exit $FAILED
fi
if [ -n "$unproved_parts" ]; then exit $INCONCLUSIVE; fi
