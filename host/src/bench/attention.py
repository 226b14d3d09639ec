"""Times PyTorch's attention for `warplab bench`. A question is a line of JSON, and so is its answer."""

import json
import statistics
import sys
from collections.abc import Callable

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention

Call = Callable[[], torch.Tensor]

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "f16": torch.float16}
FLASH = {"FlashAttention-2": SDPBackend.FLASH_ATTENTION}
ALL = FLASH | {"cuDNN": SDPBackend.CUDNN_ATTENTION, "memory-efficient": SDPBackend.EFFICIENT_ATTENTION}
# For a few queries the plain formula can be the quickest.
PLAIN = {"math": SDPBackend.MATH}
MOST_PLAIN_SCORES = 1 << 24
# The GPU idles this long before the cache is overwritten, so that Python has queued the call by then.
HEAD_START_CYCLES = 200_000
CHECKED_QUERIES = 64

flush = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")


def seconds(call: Call, rounds: int) -> list[float]:
    taken = []
    for _ in range(rounds):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        torch.cuda._sleep(HEAD_START_CYCLES)
        flush.zero_()
        start.record()
        call()
        end.record()
        end.synchronize()
        taken.append(start.elapsed_time(end) / 1e3)
    return taken


def error(out: torch.Tensor, q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> float:
    """On queries from all over the last sequence."""
    (queries, d), keys = q.shape[2:], k.shape[2]
    rows = torch.arange(queries - 1, -1, -(queries // CHECKED_QUERIES | 1), device="cuda")
    k, v = (it[-1].repeat_interleave(q.shape[1] // it.shape[1], 0).double() for it in (k, v))
    scores = q[-1][:, rows].double() @ k.mT / d**0.5
    if causal:
        scores.masked_fill_(torch.arange(keys, device="cuda") > rows[:, None] + keys - queries, -torch.inf)
    reference = scores.softmax(-1).nan_to_num() @ v
    return ((out[-1][:, rows] - reference).norm() / reference.norm()).item()


def prepare(question: dict) -> tuple[Call, dict]:
    batch, heads, kv_heads, queries, keys, d = question["shape"]
    element, causal = TYPES[question["type"]], question["causal"]
    q = torch.randn(batch, heads, queries, d, dtype=element, device="cuda")
    k, v = (torch.randn(batch, kv_heads, keys, d, dtype=element, device="cuda") for _ in "kv")
    # A kernel that cannot share a head of K and V gets copies, which are not timed.
    forms = [(k, v), (k.repeat_interleave(heads // kv_heads, 1), v.repeat_interleave(heads // kv_heads, 1))]
    mask = causal_lower_right(queries, keys) if causal and queries != keys else None

    def with_backend(backend: SDPBackend, k: torch.Tensor, v: torch.Tensor) -> Call:
        def call() -> torch.Tensor:
            with sdpa_kernel(backend):
                is_causal, is_grouped = causal and mask is None, k.shape[1] < heads
                return scaled_dot_product_attention(q, k, v, mask, is_causal=is_causal, enable_gqa=is_grouped)

        return call

    is_small = batch * heads * queries * keys <= MOST_PLAIN_SCORES
    backends = FLASH if question["flash"] else ALL | PLAIN if is_small else ALL
    tried = []
    for name, backend in backends.items():
        for form in forms:
            call = with_backend(backend, *form)
            try:
                call()
            except RuntimeError:
                continue
            tried.append((statistics.median(seconds(call, 3)), name, call))
            break
    if not tried:
        raise RuntimeError("none of its kernels takes this shape")
    _, name, call = min(tried, key=lambda it: it[0])
    return call, {"name": name, "error": error(call(), q, k, v, causal)}


print(json.dumps({"Ok": torch.__version__}), flush=True)
for question in map(json.loads, sys.stdin):
    try:
        if "rounds" in question:
            answer = {"Ok": seconds(chosen, question["rounds"])}
        else:
            chosen, about = prepare(question)
            answer = {"Ok": about}
    except RuntimeError as failure:
        answer = {"Err": str(failure)}
    print(json.dumps(answer), flush=True)
