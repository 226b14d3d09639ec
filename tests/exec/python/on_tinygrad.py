"""A product with tinygrad, under its JIT, and a kernel of one's own."""
import sys

import numpy as np
from tinygrad import Tensor, TinyJit, UOp
from tinygrad.uop.ops import KernelInfo

mistake = sys.argv[1]


@TinyJit
def gram_sums(x):
    return (x @ x.T).contiguous().relu().sum(axis=1).realize()


def reverse(out, values):
    t = UOp.special(32, "lidx0")
    place = t // 2 if mistake == "two-threads-a-slot" else 31 - t
    return out[place].store(values[t]).sink(arg=KernelInfo(name="reverse", opts_to_apply=()))


is_right = True
for seed in range(4):
    a = np.random.default_rng(seed).normal(size=(32, 48)).astype(np.float32)
    sums = gram_sums(Tensor(a).realize())
    is_right &= np.allclose(sums.numpy(), np.maximum(a @ a.T, 0).sum(axis=1), rtol=1e-4)
reversed_sums = Tensor.empty(32).custom_kernel(sums, fxn=reverse)[0]
is_right &= (reversed_sums.numpy() == sums.numpy()[::-1]).all()  # two-threads-a-slot: race
print("right" if is_right else "wrong")
