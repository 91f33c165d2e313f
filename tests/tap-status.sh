#!/bin/sh
# usage: tap-status.sh TEST
# Runs a test for `make check`, such that Automake's TAP driver counts each failure once.
#
# The driver counts every "not ok" line, and then a non-zero exit status as one more failure. Its --ignore-exit would
# stop that, but would also hide a crash or a leak that comes after the last line of TAP.

# A test exits with this when it ran to its end and has reported its failures. harness.py and tap.h have the same number.
failures_reported=10

"$@"
status=$?

# The driver counts a "Bail out!" as one failure, and then does not count the tests that never ran as another.
if [ "$status" != 0 ] && [ "$status" != "$failures_reported" ]; then
    printf '\nBail out! exited with status %d\n' "$status"
fi
