"""The tests of `.ci/gpt2`. GPT2 names the program."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GPT2Config, GPT2LMHeadModel

DISTILGPT2 = "distilbert/distilgpt2"
# How far a logit may be off, as a share of the greatest.
TOLERANCE = {"f32": 1e-5, "bf16": 1e-2}


def run(*args: str | Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run([os.environ["GPT2"], *args], capture_output=True, encoding="utf-8")


def check(model: str, prompt: str, tokens: int, scratch: Path, element: str = "f32") -> None:
    tokenizer = AutoTokenizer.from_pretrained(model)
    reference = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    ids = tokenizer(prompt).input_ids
    for _ in range(tokens):
        expected = reference(torch.tensor([ids])).logits[0, -1].detach()
        ids.append(int(expected.argmax()))

    ran = run(prompt, "--model", model, "--tokens", str(tokens), "--type", element, "--logits", scratch / "logits")
    assert ran.returncode == 0, ran.stderr
    found = torch.tensor([float(line) for line in (scratch / "logits").read_text().split()])
    assert (found - expected).abs().max() < TOLERANCE[element] * expected.abs().max()
    assert element != "f32" or ran.stdout == tokenizer.decode(ids) + "\n"


@pytest.fixture(scope="module")
def small(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """A model with awkward sizes, weights that are far from their defaults, and a head of its own."""
    folder = tmp_path_factory.mktemp("small")
    torch.manual_seed(0)
    sizes = {"n_embd": 40, "n_head": 4, "n_inner": 72, "n_layer": 2, "n_positions": 150}
    model = GPT2LMHeadModel(GPT2Config(**sizes, tie_word_embeddings=False))
    for weights in model.parameters():
        weights.data.normal_(0, 0.3)
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(DISTILGPT2).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("model", [DISTILGPT2, "openai-community/gpt2"])
def test_a_real_model_gives_the_logits_and_the_text_of_transformers(model: str, tmp_path: Path) -> None:
    check(model, "Café, 東京 and  Rust's", 3, tmp_path)


def test_a_long_prompt_fills_the_context(small: Path, tmp_path: Path) -> None:
    check(str(small), " one two three" * 49, 3, tmp_path)


def test_bf16_is_close(small: Path, tmp_path: Path) -> None:
    check(str(small), "Hello there", 1, tmp_path, "bf16")


def refused(words: str, *args: str | Path) -> None:
    ran = run(*args)
    assert (ran.returncode, ran.stdout) == (1, "") and words in ran.stderr, ran.stderr


def test_a_prompt_that_is_too_long_is_refused(small: Path) -> None:
    refused("the prompt is too long: it has 150 tokens", " a" * 150, "--model", small)
    refused("too long for 150 more tokens", "a", "--model", small, "--tokens", "150")


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_damaged_or_missing_file_is_named(file: str, small: Path, tmp_path: Path) -> None:
    folder = shutil.copytree(small, tmp_path / "model")
    os.truncate(folder / file, (folder / file).stat().st_size // 2)
    refused("damaged", "a", "--model", folder)
    (folder / file).unlink()
    refused(file, "a", "--model", folder)


@pytest.mark.parametrize(
    "change, words",
    [
        ({"model_type": "bert"}, "runs only GPT-2"),
        ({"activation_function": "relu"}, "wants `relu`"),
        ({"n_layer": 3}, "it has no `h.2."),
        ({"n_embd": 48}, "config.json makes it"),
    ],
)
def test_a_model_of_another_kind_is_refused(change: dict, words: str, small: Path, tmp_path: Path) -> None:
    config = shutil.copytree(small, tmp_path / "model") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    refused(words, "a", "--model", config.parent)
