"""Times host/examples/gpt2 beside `torch.compile` under a CUDA graph, and prints docs/bench/h100-gpt2.json.

    python3 gpt2.py PROGRAM tokenizer.json

Both run GPT-2 small with the same random weights, for one sequence of 256 tokens, choosing greedily.
A figure is the most tokens a second of three runs. It needs a GPU and PyTorch.
"""

import json
import math
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch._inductor.config
import torch.nn.functional as F
from torch import Tensor

LAYERS, WIDTH, HEADS, WORDS, CONTEXT = 12, 768, 12, 50257, 1024
TOKENS, RUNS = 256, 3
TYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
# How far the two sides' first logits may lie apart, as a share of their norm.
AGREEMENT = {"f32": 1e-5, "bf16": 3e-2}
# In GPT-2's tokenizer, this is token 0.
PROMPT = "!"

Weights = dict[str, Tensor]
Step = Callable[[Tensor, Tensor], Tensor]


def draw() -> Weights:
    shapes = {"wte.weight": [WORDS, WIDTH], "wpe.weight": [CONTEXT, WIDTH], "ln_f.weight": [WIDTH], "ln_f.bias": [WIDTH]}
    parts = {"ln_1": [WIDTH], "attn.c_attn": [WIDTH, 3 * WIDTH], "attn.c_proj": [WIDTH, WIDTH]}
    parts |= {"ln_2": [WIDTH], "mlp.c_fc": [WIDTH, 4 * WIDTH], "mlp.c_proj": [4 * WIDTH, WIDTH]}
    for layer in range(LAYERS):
        for part, shape in parts.items():
            shapes |= {f"h.{layer}.{part}.weight": shape, f"h.{layer}.{part}.bias": shape[-1:]}
    gains = {name for name in shapes if "ln_" in name and name.endswith("weight")}
    return {name: torch.randn(shape, device="cuda") * 0.02 + float(name in gains) for name, shape in shapes.items()}


def save(weights: Weights, folder: Path) -> None:
    """As safetensors: the header's length, the header, and the values."""
    header, start = {}, 0
    for name, values in weights.items():
        end = start + 4 * math.prod(values.shape)
        header[name], start = {"dtype": "F32", "shape": values.shape, "data_offsets": [start, end]}, end
    with open(folder / "model.safetensors", "wb") as file:
        text = json.dumps(header).encode()
        file.write(len(text).to_bytes(8, "little") + text)
        for values in weights.values():
            file.write(values.cpu().numpy().data)
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2", "eos_token_id": None}))


def model(weights: Weights, element: torch.dtype) -> Step:
    """From a token and its position to the logits. A layer's matrices get a row for each output, as in `nn.Linear`."""
    w = {name: (it.t() if name.startswith("h.") else it).contiguous().to(element) for name, it in weights.items()}
    caches = [[torch.zeros(1, HEADS, TOKENS, 64, dtype=element, device="cuda") for _ in "kv"] for _ in range(LAYERS)]
    positions = torch.arange(TOKENS, device="cuda")

    def norm(x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (WIDTH,), w[f"{name}.weight"], w[f"{name}.bias"])

    def linear(x: Tensor, name: str) -> Tensor:
        return F.linear(x, w[f"{name}.weight"]) + w[f"{name}.bias"]

    def step(token: Tensor, position: Tensor) -> Tensor:
        x, mask = w["wte.weight"][token] + w["wpe.weight"][position], (positions <= position).view(1, 1, 1, TOKENS)
        for layer, (keys, values) in enumerate(caches):
            q, k, v = linear(norm(x, f"h.{layer}.ln_1"), f"h.{layer}.attn.c_attn").view(3, HEADS, 1, 64)
            keys[0, :, position], values[0, :, position] = k, v
            mixed = F.scaled_dot_product_attention(q[None], keys, values, attn_mask=mask).reshape(1, WIDTH)
            x = x + linear(mixed, f"h.{layer}.attn.c_proj")
            hidden = F.gelu(linear(norm(x, f"h.{layer}.ln_2"), f"h.{layer}.mlp.c_fc"), approximate="tanh")
            x = x + linear(hidden, f"h.{layer}.mlp.c_proj")
        return F.linear(norm(x, "ln_f"), w["wte.weight"])

    return step


def compiled(step: Step) -> Callable[[], float]:
    """A function that makes a sequence, and returns its tokens a second. It works while `step` lives."""
    choose = torch.compile(lambda token, position: step(token, position).argmax(-1), fullgraph=True)
    token, position = (torch.zeros(1, dtype=torch.long, device="cuda") for _ in range(2))

    def advance() -> None:
        token.copy_(choose(token, position))
        position.add_(1)

    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            advance()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        advance()

    def run() -> float:
        token.zero_()
        position.zero_()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(TOKENS):
            graph.replay()
        torch.cuda.synchronize()
        return TOKENS / (time.perf_counter() - start)

    return run


def ours(folder: Path, element: str, *flags: str) -> float:
    command = [sys.argv[1], PROMPT, "--model", str(folder), "--type", element, *flags]
    said = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stderr
    return float(said.splitlines()[-1].split()[0])


def race(weights: Weights, folder: Path, element: str) -> dict:
    step, first = model(weights, TYPES[element]), torch.zeros(1, dtype=torch.long, device="cuda")
    ours(folder, element, "--tokens", "1", "--logits", str(folder / "logits"))
    found = torch.tensor([float(line) for line in (folder / "logits").read_text().split()])
    expected = step(first, first)[0].float().cpu()
    difference = ((found - expected).norm() / expected.norm()).item()
    assert difference < AGREEMENT[element], difference
    peer = compiled(step)
    runs = [(ours(folder, element, "--tokens", str(TOKENS)), peer()) for _ in range(RUNS)]
    rate, peer_rate = map(max, zip(*runs))
    return {"type": element, "tokens_a_second": rate, "peer_tokens_a_second": peer_rate, "difference": difference}


def main() -> None:
    torch._inductor.config.coordinate_descent_tuning = True
    torch.set_grad_enabled(False)
    weights = draw()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(weights, folder)
        shutil.copy(sys.argv[2], folder / "tokenizer.json")
        rows = [race(weights, folder, element) for element in TYPES]
    print(json.dumps({"device": torch.cuda.get_device_name(), "pytorch": torch.__version__, "rows": rows}, indent=1))


if __name__ == "__main__":
    main()
