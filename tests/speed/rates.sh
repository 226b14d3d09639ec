#!/bin/bash
# Prints rates.txt with fresh figures. Needs an idle machine, and warplab on PATH.
set -euo pipefail
kept=$(dirname "$0")/rates.txt
TIMEFORMAT=%3R

grep '^#' "$kept"
grep -v '^#' "$kept" | while read -r _ kernel size flags; do
    seconds=$({ time taskset --cpu-list 0 warplab "$kernel" --size "$size" $flags --backend sim >/dev/null; } 2>&1)
    rate=$(awk "BEGIN { printf \"%.1e\", ${size//x/*} / $seconds }")
    echo "$rate" "$kernel" "$size" $flags
done
