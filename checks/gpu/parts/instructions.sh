#!/bin/sh
# The emulator's tests of PTX instructions, on the card.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

step instructions-on-card within 400 env PYTHONPATH="$scripts" python3 -B -u -m instructions
