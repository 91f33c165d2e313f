#!/bin/sh
# usage: demo.sh SECANT FOLDER
# Shows Secant from end to end: verifies the kernels, trains a model, and checks the result. It writes into FOLDER.
set -eu
PATH=$(cd "$(dirname "$1")" && pwd):$PATH
mkdir -p "$2"
cd "$2"

# step TITLE COMMAND...: prints the title and the command, and runs the command.
step() {
    printf '\n== %s\n' "$1"
    shift
    echo "\$ $*"
    "$@"
}

# Every Debian system has the licences, which are about 200 kB of English.
find /usr/share/common-licenses /usr/share/licenses -type f 2>/dev/null | sort | head -n 100 | xargs cat >text.txt

step "Verify the tuned kernels that training will use" secant check --device cpu --dtype f32 --quick
step "Train an LSTM on the licence texts of this machine" \
    secant train --task text --data text.txt --steps 1000 --lr 0.005 --out 'step%d.h5' --save-every 500
step "Let it write" secant sample step1000.h5 --prime "This License " --length 300 --temperature 0.6
echo
step "Check the gradients of the whole model at its trained weights" secant check step1000.h5
step "Look at the weights" secant ls step1000.h5 params
step "Scan both checkpoints for NaN, Inf and damage" secant scan step500.h5 step1000.h5

# diff exits with 1 when the files differ, and these must.
status=0
step "See how far the weights moved between them" secant diff step500.h5 step1000.h5 params || status=$?
[ "$status" = 1 ]
printf '\nThey differ, as they should. The files are in %s.\n' "$PWD"
