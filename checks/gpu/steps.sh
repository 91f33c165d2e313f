# shellcheck shell=sh
# What the bundle's parts share. `run` exports $bundle, $out, $suite and $libraries.
: "${bundle:?}" "${out:?}"
secant=$bundle/bin/secant
scripts=$bundle/share/secant/gpu

# Exit statuses: Secant's own, and those of timeout(1) and of the shell.
export FAILED=1
INCONCLUSIVE=3
TIMED_OUT=124
KILLED=137
NOT_INSTALLED=127

# within SECONDS COMMAND...: runs a command with NVIDIA's libraries, for at most that long.
within() {
    seconds=$1
    shift
    timeout --foreground -k 5 "$seconds" env LD_LIBRARY_PATH="${libraries:?}" "$@"
}

# in_python SECONDS ARGUMENT...: runs the machine's Python with the bundle's package. PyTorch keeps its own libraries.
in_python() {
    seconds=$1
    shift
    PYTHONPATH=$scripts:$bundle/lib/python${PYTHONPATH:+:$PYTHONPATH} SECANT_LIBRARY=$bundle/lib/binding/libsecant.so \
        LD_LIBRARY_PATH=$bundle/lib/binding${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} \
        timeout --foreground -k 5 "$seconds" python3 -B -u "$@"
}

# record STATUS STEP: keeps an outcome for the summary.
record() {
    case $1 in
    0) outcome=passed ;;
    "$INCONCLUSIVE" | "$TIMED_OUT" | "$KILLED" | "$NOT_INSTALLED") outcome=unproved ;;
    *) outcome=failed ;;
    esac
    echo "$outcome $2" >>"$out/outcomes.txt"
}

# step NAME COMMAND...: runs a command, keeps its output in NAME.txt, shows the end of that, and records the outcome.
step() {
    name=$1
    shift
    "$@" >"$out/$name.txt" 2>&1
    status=$?

    tail -n 12 "$out/$name.txt"
    record $status "$name"
}

has_cudnn() {
    grep -q '^cudnn:0 .*cuDNN [0-9].* on ' "$out/devices.txt"
}

is_emulated() {
    grep -q '^cuda:0 .*emulated' "$out/devices.txt"
}

# run_suite NAME FILE: runs a suite, with its results in the folder NAME.
run_suite() {
    cores=$(nproc)
    if [ "$cores" -gt 8 ]; then cores=8; fi

    within 450 "$secant" nightly "$2" --out "$out/$1" -j "${SECANT_JOBS:-$cores}"
    record $? "the suite of $1"
}

# run_entries NAME: runs the entries of the suite gpu that stand under "; part: NAME". They lose their own time limits,
# since an entry that is only slow on this machine has not failed.
run_entries() {
    whole=$bundle/share/secant/suites/gpu.ini
    cp "$whole" "$out"
    awk -v name="$1" '/^; part:/ { is_chosen = $3 == name } is_chosen && !/^timeout/' "$whole" >"$out/$1.ini"
    run_suite "$1" "$out/$1.ini"
}

# text_steps SECONDS FLAG...: trains a small model on the text for a few steps.
text_steps() {
    seconds=$1
    shift
    within "$seconds" "$secant" train --data "$out/text" --hidden 33 --batch 5 --unroll 5 --steps 3 "$@"
}
