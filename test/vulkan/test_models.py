"""Whole models give the CPU's answers."""

import os
from unittest import mock

import numpy as np
import pytest
import torch
from torch.utils._pytree import tree_leaves

import tallow
from test.reports import kernels
from test.support import assert_close
from test.tasks.support import PROSE, SMOL, said, save_model
from test.tasks.test_speech import HORSE, WHISPER, speak, words
from tools.bench.models import build
from tools.bench.suites import SUITES

pytestmark = pytest.mark.usefixtures("gpu")


def pretrained(source, portable=False, **options):
    """With `portable`, the CPU rounds no more than the file asks for, as the GPU does."""
    with mock.patch.dict(os.environ, TALLOW_PORTABLE=str(int(portable))):
        program = tallow.compile_pretrained(source, delegate="vulkan", progress=False, **options)
    # Whisper's spectrogram stays on the CPU.
    assert kernels(program.report()) in ([], ["fft", "copy"])
    return program


def check_chat(program, tolerance, tmp_path):
    cpu, gpu = (tallow.Chat(program, device=device) for device in ("cpu", "gpu"))
    tokens = tallow.Tokenizer(program).encode(PROSE[:400])[:70]
    np.testing.assert_allclose(gpu.score(tokens), cpu.score(tokens), atol=tolerance)
    assert said(gpu, "What is the capital of France?") == said(
        cpu, "What is the capital of France?"
    )
    gpu.save(tmp_path / "chat")
    expected = said(cpu, "And of Spain?")
    for chat in (gpu, cpu):
        chat.reset()
        chat.restore(tmp_path / "chat")
        assert said(chat, "And of Spain?") == expected
    assert (cpu.device.kind, gpu.device.kind) == ("cpu", "gpu")


@pytest.mark.parametrize(
    ("quantize", "cache_type", "tolerance"),
    [
        ("none", None, 1e-4),
        ("int4", "int8", 1e-4),
        pytest.param("int8-dynamic", None, 1e-4, marks=pytest.mark.full),
        pytest.param("fp16", None, 1e-2, marks=pytest.mark.full),
    ],
)
def test_a_small_chat(quantize, cache_type, tolerance, tmp_path):
    save_model(tmp_path, "llama", num_key_value_heads=2)
    check_chat(
        pretrained(tmp_path, True, quantize=quantize, cache_type=cache_type), tolerance, tmp_path
    )


@pytest.mark.full
def test_a_real_chat(tmp_path):
    check_chat(pretrained(SMOL, context=512), 1e-3, tmp_path)


@pytest.mark.full
@pytest.mark.parametrize("quantize", ["none", "int8-dynamic", "fp16"])
def test_whisper(quantize, tmp_path):
    program, samples = pretrained(WHISPER, quantize=quantize), speak(HORSE, tmp_path / "horse.wav")
    cpu, gpu = (tallow.Transcriber(program, device=device) for device in ("cpu", "gpu"))
    assert words(gpu.transcribe(samples)) == words(cpu.transcribe(samples)) == words(HORSE)
    assert gpu.device.kind == "gpu"


@pytest.mark.full
def test_an_embedder():
    program = pretrained("sentence-transformers/all-MiniLM-L6-v2")
    cpu, gpu = (tallow.Embedder(program, device=device) for device in ("cpu", "gpu"))
    texts = [HORSE, "", PROSE[:600]]
    np.testing.assert_allclose(gpu.embed(texts), cpu.embed(texts), atol=1e-5)
    assert gpu.device.kind == "gpu"


def difference(found, expected):
    pairs = zip(tree_leaves(found), tree_leaves(expected), strict=True)
    return max(((a - b).abs().max() / b.abs().max()).nan_to_num(1e9) for a, b in pairs)


@pytest.mark.full
@pytest.mark.parametrize("name", SUITES["all"])
def test_a_model_of_the_benchmarks(name):
    model, inputs = build(name)
    exported = torch.export.export(model, inputs)
    for quantize in ("none", "fp16"):
        program = tallow.compile(exported, delegate="vulkan", quantize=quantize)
        assert set(kernels(program.report())) <= {"lstm"}
        cpu, gpu = (tallow.Executor(program, device=device)(*inputs) for device in ("cpu", "gpu"))
        if quantize == "none":
            assert_close(gpu, cpu, 1e-4)
        elif difference(gpu, cpu) > 2e-2:
            # Where a model magnifies rounding so much, PyTorch's own float16 is the measure.
            with torch.no_grad():
                exact, halved = model(*inputs), model.half()(*(x.half() for x in inputs))
            assert difference(gpu, exact) < difference(halved, exact)
