#!/bin/bash
# Prints nsight.txt with fresh figures. Needs an H100, ncu, and warplab on PATH.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
cd "$(mktemp -d)"
cp "$here/banks.ptx" .

# In the order in which ncu prints them.
metrics=l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum,l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum
metrics+=,smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_ld.sum
metrics+=,smsp__sass_l1tex_data_pipe_lsu_wavefronts_mem_shared_op_st.sum

grep '^#' "$here/nsight.txt"
grep -v '^#' "$here/nsight.txt" | while IFS=: read -r _ command; do
    ncu --clock-control none --csv --metrics "$metrics" warplab $command --backend gpu >ncu.csv </dev/null
    figures=$(grep '\.sum"' ncu.csv | sed 's/.*,"\(.*\)"$/\1/; s/,//g')
    echo $figures:$command
done
