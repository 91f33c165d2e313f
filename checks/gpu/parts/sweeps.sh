#!/bin/sh
# The check of each of Secant's kernels, and of cuDNN's LSTM.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

if [ -z "$suite" ]; then run_entries sweeps; fi
