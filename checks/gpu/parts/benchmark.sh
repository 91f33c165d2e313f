#!/bin/sh
# Times Secant's LSTM, with each step of its recipe, beside cuDNN's and PyTorch's.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

hidden=512
steps=100
if is_emulated; then
    hidden=4
    steps=2
fi

# time_lstm BACK-END BATCH [VARIABLE=VALUE]: prints the milliseconds of the stack's forward pass, its backward pass, and
# both, in a training step. Prints nothing if that back end did not run it.
time_lstm() {
    within 30 ${3:+"$3"} "$secant" train --data "$out/text" --hidden $hidden --embed $hidden --layers 4 --unroll $steps \
        --batch "$2" --steps 13 --devices "$1:0" --profile >"$out/profile.txt" 2>>"$out/benchmark.log"
    status=$?

    times=$(awk -v backend="$1" '$2 == "lstm_stack4" && $4 == backend { print $5, $6, $5 + $6 }' "$out/profile.txt")
    if [ $status = 0 ] && [ -z "$times" ]; then status=$FAILED; fi
    record $status "timing $1 ${3:-} at batch $2"
    echo "$times"
}

# time_torch BATCH PRECISION: does the same for torch.nn.LSTM.
time_torch() {
    if is_emulated; then return; fi
    in_python 40 "$scripts/torch_lstm.py" cuda $steps "$1" $hidden "$2" 2>>"$out/benchmark.log"
    record $? "timing PyTorch in $2 at batch $1"
}

# time_batch BATCH: prints a row for each way to run the LSTM, with the batch, its name, and its three times.
time_batch() {
    echo "$1 PyTorch $(time_torch "$1" f32)"
    echo "$1 PyTorch,TF32 $(time_torch "$1" tf32)"
    if has_cudnn; then
        echo "$1 cuDNN $(time_lstm cudnn "$1")"
        echo "$1 cuDNN,TF32 $(time_lstm cudnn "$1" SECANT_TF32=1)"
    fi

    recipe=0
    for name in naive +one-product +streams +fused-pointwise +transposed +over-time +wavefront +graph; do
        echo "$1 $name $(time_lstm cuda "$1" SECANT_CUDA_RECIPE=$recipe)"
        recipe=$((recipe + 1))
    done
    echo "$1 +TF32 $(time_lstm cuda "$1" SECANT_TF32=1)"
}

# Lays out the rows of time_batch as a table.
format_times() {
    awk -v is_emulated="$(is_emulated && echo yes)" '{ printf "%3d  %-17s", $1, $2 }
        $2 == "PyTorch" { peer = $5 }
        NF < 5 { print "did not run"; next }
        is_emulated { print "ran; an emulated GPU is not timed"; next }
        { printf "%9.2f %9.2f %9.2f %s\n", $3, $4, $5, (peer ? sprintf("%6.2f", peer / $5) : "") }'
}

print_table() {
    grep '^cuda:0' "$out/devices.txt"
    echo "4 layers, T=$steps, H=$hidden, f32. cuDNN's times include copying the weights in, and their gradients out."
    echo "PyTorch's users get TF32 unless they turn it off."
    echo "batch, kernels, forward ms, backward ms, both, speed as a multiple of PyTorch's with TF32 off"
    format_times <"$out/times.txt"
}

# The table is written after each batch size, in case the time runs out.
: >"$out/times.txt"
for batch in 64 4; do
    time_batch $batch >>"$out/times.txt"
    print_table >"$out/benchmark.txt"
done
cat "$out/benchmark.txt"
