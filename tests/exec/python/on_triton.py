"""A softmax and a product with Triton, and without torch."""
import sys

import numpy as np
import triton
import triton.language as tl
from numba import cuda

mistake = sys.argv[1]


@triton.jit
def softmax(x, out, columns, out_stride, BLOCK: tl.constexpr):
    row, column = tl.program_id(0), tl.arange(0, BLOCK)
    values = tl.load(x + row * columns + column, mask=column < columns, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + row * out_stride + column, powers / tl.sum(powers), mask=column < columns)  # rows-overlap: race


@triton.jit
def product(a, b, c, N: tl.constexpr):
    square = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    tl.store(c + square, tl.dot(tl.load(a + square), tl.load(b + square)))


class Tensor:
    def __init__(self, values):
        self.array, self.dtype = cuda.to_device(values), values.dtype.name

    def data_ptr(self):
        return self.array.__cuda_array_interface__["data"][0]


x = np.random.default_rng(0).normal(size=(4, 200)).astype(np.float32)
out = Tensor(np.zeros_like(x))
softmax[(4,)](Tensor(x), out, 200, 100 if mistake == "rows-overlap" else 200, BLOCK=256)
is_right = np.allclose(out.array.copy_to_host(), np.exp(x) / np.exp(x).sum(axis=1, keepdims=True))

a = (np.arange(64 * 64).reshape(64, 64) % 5).astype(np.float16)
c = Tensor(np.zeros((64, 64), np.float32))
product[(1,)](Tensor(a), Tensor(a), c, N=64)
is_right &= (c.array.copy_to_host() == a.astype(np.float32) @ a.astype(np.float32)).all()
print("right" if is_right else "wrong")
