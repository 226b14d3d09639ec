#!/bin/bash
# Prints nsight.txt with fresh figures. Needs an H100, ncu, and warplab on PATH.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cd "$(mktemp -d)"
cp "$here/banks.ptx" .

sectors=l1tex__t_sectors_pipe_lsu_mem_global_op
wavefronts=smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op
# What each figure adds up, over all of a command's launches.
figures=("${sectors}_ld" "${sectors}_st" "${wavefronts}_ld ${wavefronts}_ldsm"
    "${wavefronts}_st ${wavefronts}_stsm ${wavefronts}_ldgsts" smsp__inst_executed)
metrics=$(printf '%s.sum,' ${figures[*]})

grep '^#' "$here/nsight.txt"
grep -v '^#' "$here/nsight.txt" | while IFS=: read -r _ command; do
    ncu --clock-control none --csv --metrics "${metrics%,}" warplab $command --backend gpu >ncu.csv </dev/null
    totals=()
    for names in "${figures[@]}"; do
        totals+=("$(grep -E "\"(${names// /|})\.sum\"" ncu.csv | sed 's/.*,"\(.*\)"$/\1/; s/,//g' | awk '{ all += $1 } END { print all }')")
    done
    echo "${totals[*]}:$command"
done
