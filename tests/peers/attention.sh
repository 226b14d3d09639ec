#!/bin/bash
# Times the entries that host/ops/src/attention/choice.rs chooses from. Needs an H100, PyTorch, and warplab
# on PATH.
#
# One head's queries make just so many tiles that each of the 132 SMs gets one, or two. Each is timed with two
# counts of keys, which gives the time of a step and what is left for the block.
set -euo pipefail
sizes=()
for queries_and_d in 25344x128 16896x128 8448x128 33792x64 16896x64 8448x64; do
    for keys in 1024 5120; do
        sizes+=(--size "1x1x1x${queries_and_d/x/x${keys}x}")
    done
done
warplab bench attention-pipelined --type bf16 "${sizes[@]}" "$@"
