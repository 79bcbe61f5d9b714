"""Each architecture gives the tokens and the probabilities that `transformers` does."""

import pytest
import torch
import transformers as hf

import tallow
from test.reports import kernels
from test.tasks.support import (
    PROSE,
    assistant,
    greedy_reply,
    log_probabilities,
    said,
    save_model,
    user,
)

GROUPED = {"num_key_value_heads": 2}
WINDOWED = GROUPED | {
    "head_dim": 32,
    "sliding_window": 20,
    "layer_types": ["sliding_attention", "full_attention"],
}
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 1e4,
    "short_factor": [1.5] * 8,
    "long_factor": [4.0] * 8,
}
CAUSAL = {
    "llama": GROUPED | {"tie_word_embeddings": True},
    "qwen3": GROUPED | {"head_dim": 48},
    "gemma2": WINDOWED | {"attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 8},
    "gemma3_text": WINDOWED,
    "phi3": {
        "max_position_embeddings": 1600,
        "original_max_position_embeddings": 400,
        "rope_parameters": LONG_ROPE,
    },
    "gpt2": {"scale_attn_by_inverse_layer_idx": True},
    "mixtral": GROUPED | {"num_local_experts": 4},
    "gptj": {"rotary_dim": 8},  # computes attention by itself
}
FURTHER = {
    "qwen3_moe": GROUPED
    | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
    "qwen2": {"num_key_value_heads": 1},
    "gemma": GROUPED | {"head_dim": 20},
    "phi": {},
    "mistral": GROUPED | {"sliding_window": 33},
    "bloom": {},
    "cohere": GROUPED,
    "falcon": {},
    "gpt_bigcode": {},
    "gpt_neox": {},
    "granite": GROUPED | {"logits_scaling": 2.0},
    "olmo2": GROUPED,
    "opt": {"ffn_dim": 96, "word_embed_proj_dim": 32},
    "smollm3": GROUPED | {"no_rope_layer_interval": 2},
    "stablelm": GROUPED,
    "starcoder2": GROUPED,
}
SEQ2SEQ = {
    "t5": {
        "d_kv": 16,
        "d_ff": 96,
        "max_position_embeddings": None,
        "num_hidden_layers": 3,
        "num_decoder_layers": 3,
    },
    "bart": {
        "decoder_layers": 3,
        "decoder_attention_heads": 2,
        "encoder_ffn_dim": 96,
        "decoder_ffn_dim": 96,
        "forced_eos_token_id": 0,
    },
}


@pytest.mark.parametrize(
    "kind", [*CAUSAL, *(pytest.param(x, marks=pytest.mark.full) for x in FURTHER)]
)
def test_causal(kind, tmp_path):
    model = save_model(tmp_path, kind, **(CAUSAL | FURTHER)[kind])
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path)
    program = tallow.compile_pretrained(tmp_path, progress=False)
    assert ("cached_attention" in kernels(program.report())) == (
        kind not in ("gptj", "bloom", "falcon")
    )
    chat, messages = tallow.Chat(program), []
    assert chat.info.context == 400
    for text in (PROSE[:500], "And then?"):
        expected = greedy_reply(model, tokenizer, [*messages, user(text)], 12)
        assert said(chat, text) == expected
        messages += [user(text), assistant(expected)]
    tokens = tokenizer(PROSE[:2000]).input_ids[:400]
    torch.testing.assert_close(
        torch.from_numpy(chat.score(tokens)), log_probabilities(model, tokens), atol=2e-4, rtol=0
    )


@pytest.mark.parametrize("kind", SEQ2SEQ)
def test_encoder_decoder(kind, tmp_path):
    model = save_model(
        tmp_path, kind, hf.AutoModelForSeq2SeqLM, decoder_start_token_id=0, **SEQ2SEQ[kind]
    )
    model.generation_config.update(no_repeat_ngram_size=2, forced_eos_token_id=None)
    model.generation_config.save_pretrained(tmp_path)
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path)
    program = tallow.compile_pretrained(tmp_path, context=320, progress=False)
    chat = tallow.Chat(program)
    for text in (PROSE[:550], "a", "One more."):
        written = model.generate(
            torch.tensor([tokenizer(text).input_ids]), max_new_tokens=16, do_sample=False
        )
        assert said(chat, text, 16) == tokenizer.decode(written[0], skip_special_tokens=True)
    # Each layer has four projections for itself, two for the source, and two in its MLP.
    report = program.report()
    [decode] = [method for method in report["methods"] if method["name"] == "decode"]
    assert sum("linear" in name for name in kernels(report | {"methods": [decode]})) <= 3 * 8 + 1
    with pytest.raises(tallow.Error, match=r"(?s)has \d+ tokens.*from 1 to 320"):
        chat.reply(PROSE[:5000])


@pytest.mark.full
@pytest.mark.parametrize(("mode", "most_error"), [("int4", 0.35), ("int8-dynamic", 0.06)])
@pytest.mark.parametrize("kind", SEQ2SEQ)
def test_a_quantized_encoder_decoder(kind, mode, most_error, tmp_path):
    """Random weights give near ties, and plain rounding to 4 bits moves a logit by about 0.13."""
    model = save_model(
        tmp_path, kind, hf.AutoModelForSeq2SeqLM, decoder_start_token_id=0, **SEQ2SEQ[kind]
    )
    model.generation_config.update(suppress_tokens=[0], forced_eos_token_id=None)  # 0 has no text
    model.generation_config.save_pretrained(tmp_path)
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path)
    chat = tallow.Chat(tallow.compile_pretrained(tmp_path, mode, 320, progress=False))
    for text in (PROSE[:550], "a", "One more."):
        source = torch.tensor([tokenizer(text).input_ids])
        with torch.no_grad():
            logits = model(source, decoder_input_ids=torch.tensor([[0]])).logits[0, 0]
        likeliest = tokenizer.batch_decode(
            (logits[1:] > logits[1:].max() - most_error).nonzero() + 1
        )
        assert said(chat, text, 1) in likeliest


@pytest.mark.parametrize(
    ("mode", "cache_type", "most_error"),
    [
        ("none", "float16", 0.003),
        ("none", "int8", 0.03),
        ("int8-dynamic", None, 0.06),
        ("int4", None, 0.35),
        ("bf16", None, 0.03),
    ],
)
def test_lower_precision(mode, cache_type, most_error, tmp_path):
    model = save_model(tmp_path, "gemma3_text", **WINDOWED)
    program = tallow.compile_pretrained(tmp_path, mode, 128, cache_type, progress=False)
    assert {state.type for state in program.states if state.name.endswith(".rows")} == {
        cache_type or "float16"
    }
    tokens = tallow.Tokenizer(program).encode(PROSE[:1000])[:128]
    errors = torch.from_numpy(tallow.Chat(program).score(tokens)) - log_probabilities(model, tokens)
    assert 0 < errors.abs().mean() < most_error


def test_a_large_model_stays_in_16_bits_until_it_is_rounded(tmp_path, monkeypatch):
    save_model(tmp_path, "llama", **GROUPED).bfloat16().save_pretrained(tmp_path)
    scores = []
    for most in (10**9, 0):
        monkeypatch.setattr("tallow._pretrained.weights.MOST_WIDENED", most)
        program = tallow.compile_pretrained(tmp_path, "int8-dynamic", 64, progress=False)
        scores.append(tallow.Chat(program).score(range(2, 60)).tolist())
    assert scores[0] == scores[1]


def test_what_is_refused(tmp_path):
    def refusal(folder, **options):
        with pytest.raises(tallow.Error) as caught:
            tallow.compile_pretrained(tmp_path / folder, progress=False, **options)
        return str(caught.value)

    assert "cannot load the configuration" in refusal("missing")
    save_model(tmp_path / "recurrent", "lfm2", layer_types=["conv", "full_attention"], **GROUPED)
    assert "KV cache" in refusal("recurrent")
    save_model(tmp_path / "labels", "llama", hf.AutoModelForSequenceClassification)
    assert "LlamaForSequenceClassification" in refusal("labels")
    model = save_model(tmp_path / "own", "llama", template="{{ messages[0].content | wordwrap }}")
    assert "'wordwrap' is not supported" in refusal("own")
    (tmp_path / "own/chat_template.jinja").unlink()
    assert "only 400 positions" in refusal("own", context=401)
    assert "did you mean 'int4'" in refusal("own", quantize="in4")
    model.save_pretrained(
        tmp_path / "own",
        state_dict={k: x for k, x in model.state_dict().items() if "1.mlp" not in k},
    )
    assert "lack 3 weight(s)" in refusal("own")
    model.save_pretrained(tmp_path / "bare")
    assert "tokenizer" in refusal("bare")
