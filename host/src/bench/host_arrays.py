"""PyTorch's f32 product from host arrays to a host array. Prints its version, and each side's seconds."""

import json
import statistics
import sys
import time

import torch

rounds, *sides = map(int, sys.argv[1:])
torch.backends.cuda.matmul.allow_tf32 = False


def seconds(a: torch.Tensor, b: torch.Tensor) -> float:
    start = time.perf_counter()
    c = (a.cuda() @ b.cuda()).cpu()
    taken = time.perf_counter() - start
    del c
    return taken


def median(side: int) -> float:
    a, b = torch.randn(side, side), torch.randn(side, side)
    return statistics.median([seconds(a, b) for _ in range(2 * rounds)][rounds:])


print(json.dumps([torch.__version__, [median(side) for side in sides]]))
