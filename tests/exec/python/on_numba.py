"""Sums rows with Numba."""
import sys

import numpy as np
from numba import cuda, float32

mistake = sys.argv[1]


@cuda.jit
def row_sums(rows, sums, waits):
    partial = cuda.shared.array(64, float32)
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    partial[t] = rows[row, t]
    step = 32
    while step > 0:
        if waits:
            cuda.syncthreads()
        if t < step:
            partial[t] += partial[t + step]  # no-barrier: race
        step //= 2
    if t == 0:
        sums[row] = partial[0]


rows = np.arange(8 * 64, dtype=np.float32).reshape(8, 64)
stream = cuda.stream()
sums = cuda.device_array(8, np.float32)
blocks = 4 if mistake == "short-grid" else 8
row_sums[blocks, 64, stream](cuda.to_device(rows, stream), sums, mistake != "no-barrier")
result = sums.copy_to_host(cuda.pinned_array(8, np.float32), stream)  # short-grid: uninitialised
if mistake != "no-wait":
    stream.synchronize()
print("right" if (result == rows.sum(axis=1)).all() else "wrong")  # no-wait: unsynchronised
