#!/bin/sh
# A plug-in with four kernels. "right" must pass, and each other must fail with its own name as the diagnosis.
set -u
# shellcheck source=checks/gpu/steps.sh
. "$(dirname "$0")/../steps.sh"

plugin=${SECANT_BUNDLE_PLUGIN:-$bundle/lib/secant/plugin.so}
within 400 "$secant" check "$plugin" --quick --format json >"$out/plugin.json" 2>"$out/plugin.log"
status=$?

right_passes='"name": "right", "verdict": "pass"'
fault_is_diagnosed='"name": "([a-z]*)", "verdict": "fail".*"diagnosis": "\1"'
as_expected=$(grep -Ec "$right_passes|$fault_is_diagnosed" "$out/plugin.json")
echo "$as_expected of 4 kernels are judged rightly"

if [ "$as_expected" = 4 ]; then
    status=0
elif [ $status -le "$INCONCLUSIVE" ]; then
    status=$FAILED
fi
record $status "planted faults"
