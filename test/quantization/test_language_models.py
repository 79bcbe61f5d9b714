"""Causal models of Hugging Face, with their KV cache as state."""

import json
import sys

import pytest
import torch
import transformers as hf

import tallow
from examples.chat.export_model import MODEL, export
from test.commands import build, cli, output_of
from test.quantization.support import cosine
from test.reports import kernels
from test.support import EXAMPLES, assert_close, compile_way

TINY = {"vocab_size": 300, "hidden_size": 96, "num_hidden_layers": 2, "num_attention_heads": 6}
MODELS = {
    "llama": lambda: hf.LlamaForCausalLM(
        hf.LlamaConfig(
            **TINY, num_key_value_heads=2, intermediate_size=128, tie_word_embeddings=True
        )
    ),
    "gpt2": lambda: hf.GPT2LMHeadModel(hf.GPT2Config(**TINY)),
}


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


@pytest.mark.full
def test_greedy_tokens_are_pytorchs_in_cpp_and_in_the_chat(tmp_path):
    script = EXAMPLES / "chat/export_model.py"
    output_of(sys.executable, script, tmp_path / "chat.tlw", "--quantize", "none")
    model = hf.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokenizer = hf.AutoTokenizer.from_pretrained(MODEL)
    prompt = tokenizer("Once upon a time, in a small", return_tensors="pt").input_ids
    expected = model.generate(prompt, max_new_tokens=48, do_sample=False)[
        0, prompt.shape[1] :
    ].tolist()
    generate = build(tmp_path / "generate", EXAMPLES / "chat/generate.cc", "-ltallow")
    printed = output_of(
        generate, tmp_path / "chat.tlw", "48", input=" ".join(map(str, prompt[0].tolist()))
    )
    assert list(map(int, printed.split())) == expected

    messages = []
    for question in ("What is the capital of France?", "And of Italy?"):
        messages.append({"role": "user", "content": question})
        ids = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_tensors="pt", return_dict=False
        )
        answer = model.generate(ids, max_new_tokens=24, do_sample=False)[0, ids.shape[1] :]
        messages.append(
            {"role": "assistant", "content": tokenizer.decode(answer, skip_special_tokens=True)}
        )
    questions, answers = ("".join(m["content"] + "\n" for m in messages[i::2]) for i in (0, 1))
    chat = [sys.executable, EXAMPLES / "chat/chat.py", tmp_path / "chat.tlw", "--most-tokens", "24"]
    assert output_of(*chat, input=questions) == answers
