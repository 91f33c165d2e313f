#!/bin/sh
# usage: run [--parts PART,...] [DIR [SUITE]]
# Proves the GPU code on this machine. Each part ends within 8 minutes, and `run --list` names them. The results go to
# DIR, or to secant-gpu-results, and to the archive DIR.tar.gz.
# It exits with 0 if all ran and passed, 1 if anything failed, 2 if there is no usable GPU, and 3 if a part is not proved.
set -u
bundle=$(cd "$(dirname "$0")" && pwd)
scripts=$bundle/share/secant/gpu

# The most telling come first.
ALL_PARTS='comparisons instructions plugins nccl python sweeps tf32 compile benchmark sanitizer'

# This leaves some of the 8 minutes for killing what is late, and for the archive.
PART_SECONDS=${SECANT_PART_SECONDS:-460}
ARCHIVE_EVERY_SECONDS=10

refuse() {
    echo "run: $1" >&2
    exit 2
}

parts=$ALL_PARTS
case ${1:-} in
--list) echo "$ALL_PARTS" && exit ;;
--parts) parts=$(echo "${2:-}" | tr ',' ' ') && shift $(($# > 1 ? 2 : 1)) ;;
-*) refuse 'usage: run [--parts PART,...] [DIR [SUITE]]' ;;
esac

[ -n "$parts" ] || refuse "--parts needs some of: $ALL_PARTS"
for part in $parts; do
    [ -f "$scripts/parts/$part.sh" ] || refuse "there is no part $part; the parts are: $ALL_PARTS"
done

mkdir -p -- "${1:-secant-gpu-results}" || exit 2
out=$(cd -- "${1:-secant-gpu-results}" && pwd)
suite=${2:-}
export bundle out suite

# shellcheck source=checks/gpu/libraries.sh
. "$scripts/libraries.sh"
# shellcheck source=checks/gpu/steps.sh
. "$scripts/steps.sh"

# archive DRAFT: replaces the archive at once, so that a whole one is there whenever the run is killed.
archive() {
    tar -czf "$out.$1" -C "$(dirname "$out")" -- "$(basename "$out")" 2>/dev/null
    # tar gives 1 for a file that has changed meanwhile.
    if [ $? -le 1 ]; then mv -f "$out.$1" "$out.tar.gz"; fi
}

keep_archiving() {
    while kill -0 $$ 2>/dev/null; do
        archive draft
        sleep $ARCHIVE_EVERY_SECONDS
    done
}

# Lists the devices, and exits unless a kernel can run on the first GPU.
find_devices() {
    within 60 "$secant" devices | tee "$out/devices.txt"
    within 60 "$secant" check linear --device cuda:0 --dtype f32 --shape n=3,i=4,o=5 >"$out/first.txt"
    first_status=$?

    cat "$out/first.txt"
    if [ $first_status = 2 ] || [ $first_status = "$INCONCLUSIVE" ]; then
        archive last
        exit 2
    fi
    record $first_status "a first kernel"
}

# A part's programs may outlive its timeout(1), whose number their process group has. They get five seconds for their
# last words, which belong in the archive and before the summary.
outlast_part() {
    for _ in $(seq 50); do
        kill -s 0 -- "-$running" 2>/dev/null || return 0
        sleep 0.1
    done
    kill -s KILL -- "-$running" 2>/dev/null
}

# The part runs in the background, so that a signal is heeded at once.
run_part() {
    echo "== $1"
    timeout -k 5 "$PART_SECONDS" sh "$scripts/parts/$1.sh" &
    running=$!
    wait $running
    record $? "$1"
    outlast_part
    running=''
}

# outcomes KIND: prints what has that outcome, with commas between.
outcomes() {
    sed -n "s/^$1 //p" "$out/outcomes.txt" | paste -s -d , - | sed 's/,/, /g'
}

finish() {
    kill "$archiver" 2>/dev/null
    wait "$archiver" 2>/dev/null
    rm -f "$out.draft"
    archive last
    echo "the results are in $out, and in $out.tar.gz"

    unproved=$(outcomes unproved)
    failed=$(outcomes failed)
    if [ -n "$unproved" ]; then echo "not proved: $unproved"; fi
    if [ -n "$failed" ]; then echo "FAILED: $failed" && exit "$FAILED"; fi
    if [ -n "$unproved" ]; then exit "$INCONCLUSIVE"; fi
    exit 0
}

# shellcheck disable=SC2317 # trap calls it
cut_short() {
    trap '' HUP INT TERM
    if [ -n "$running" ]; then
        kill "$running" 2>/dev/null
        wait "$running" 2>/dev/null
        outlast_part
    fi
    for part in $parts; do record "$INCONCLUSIVE" "$part (cut short)"; done
    finish
}

libraries=$(library_path)
export libraries
: >"$out/outcomes.txt"
find_devices

# A text to train on.
awk 'BEGIN { for (k = 0; k < 9000; k++) print k * k % 9973 }' >"$out/text"

running=''
keep_archiving >/dev/null 2>&1 &
archiver=$!
trap cut_short HUP INT TERM

# `parts` keeps those that have not ended.
for next in $parts; do
    run_part "$next"
    parts=${parts#*"$next"}
done
finish
