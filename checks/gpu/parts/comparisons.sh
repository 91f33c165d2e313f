#!/bin/sh
# Training on the GPU against the CPU. A suite that the user names takes the place of this part's, and of the sweeps.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

has_cudnn || record "$INCONCLUSIVE" cuDNN

if [ -n "$suite" ]; then
    run_suite comparisons "$suite"
else
    run_entries comparisons
fi
