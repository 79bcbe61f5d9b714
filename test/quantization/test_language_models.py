"""Causal models of Hugging Face, as users export them with its static cache."""

import json

import pytest
import torch
import transformers as hf
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import tallow
from test.commands import cli
from test.quantization.support import cosine
from test.reports import kernels
from test.support import assert_close, compile_way

TINY = {"vocab_size": 300, "hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 6}
MODELS = {
    "llama": lambda: hf.LlamaForCausalLM(
        hf.LlamaConfig(
            **TINY, num_key_value_heads=2, intermediate_size=128, tie_word_embeddings=True
        )
    ),
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TINY)),
}


class LastRow(torch.nn.Module):
    """Only the last token's logits are needed, and the head is a fifth of a small model."""

    def __init__(self, head):
        super().__init__()
        self.head = head

    def forward(self, states):
        return self.head(states[:, -1:])


def export(model, cache_tokens):
    """The methods "prefill" and "decode". Each takes tokens and positions, and gives logits."""
    model.generation_config = hf.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": cache_tokens},
    )
    cached = TorchExportableModuleWithStaticCache(model.eval(), 1, cache_tokens)
    length = torch.export.Dim("length", max=cache_tokens - 1)

    def method(tokens, shapes):
        inputs = {
            "input_ids": torch.ones(1, tokens, dtype=torch.int64),
            "cache_position": torch.arange(tokens),
        }
        with torch.no_grad():
            return torch.export.export(cached, (), inputs, dynamic_shapes=shapes)

    head = model.lm_head
    model.lm_head = LastRow(head)
    try:
        return {
            "prefill": method(
                min(128, cache_tokens - 1),
                {"input_ids": {1: length}, "cache_position": {0: length}},
            ),
            "decode": method(1, None),
        }
    finally:
        model.lm_head = head


def feed(executor, tokens, first, last):
    method = "decode" if last - first == 1 else "prefill"
    return executor.run(method, tokens[:, first:last], torch.arange(first, last))


@pytest.fixture(scope="module", params=MODELS)
def tiny(request):
    torch.manual_seed(0)
    model, tokens = MODELS[request.param]().eval(), torch.randint(300, (1, 301))
    with torch.no_grad():
        return tokens, model(tokens, use_cache=False).logits, export(model, 300)


@pytest.mark.parametrize("way", ["default", "plain and portable"])
def test_the_cache_is_updated_in_place_until_it_is_full(tiny, way):
    tokens, expected, methods = tiny
    program = compile_way(methods, way)
    assert not {"expand", "less_equal"} & set(kernels(program.report()))
    cache_bytes = max(state["bytes"] for state in program.report()["state"])
    assert program.report()["methods"][1]["max_arena_bytes"] < cache_bytes / 4
    executor = tallow.Executor(program, threads=2)
    for first, last in ((0, 5), (5, 6), (6, 290), (290, 291), (291, 299), (299, 300)):
        assert_close(feed(executor, tokens, first, last), expected[:, last - 1 : last], 1e-4)
    for first in (300, 298):
        with pytest.raises(tallow.Error, match=r"(?s)cache.*no room.*it is full.*longer cache"):
            feed(executor, tokens, first, 301)
    assert_close(feed(executor, tokens, 0, 9), expected[:, 8:9], 1e-4)


def test_attention_works_only_on_the_tokens_held(tiny, tmp_path):
    tallow.compile(tiny[2]).save(tmp_path / "model.tlw")
    profile = json.loads(
        cli("bench", tmp_path / "model.tlw", "--method", "decode", "--profile", "--json").stdout
    )
    counts = [step["operations"] for step in profile["profile"] if "attention" in step["operator"]]
    assert counts == [4 * 96] * 2  # position 0 sees one key


@pytest.mark.parametrize(("mode", "least"), [("int8-dynamic", 0.999), ("int4", 0.97)])
def test_prefill_and_decode_share_quantized_weights(tiny, mode, least):
    tokens, expected, methods = tiny
    program, alone = (tallow.compile(m, quantize=mode) for m in (methods, methods["decode"]))
    assert program.report()["bytes"]["constants"] < 1.05 * alone.report()["bytes"]["constants"]
    executor = tallow.Executor(program)
    for first, last in ((0, 20), (20, 21)):
        assert cosine(feed(executor, tokens, first, last), expected[:, last - 1]) > least
