import json

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers as hf

import tallow
from test.commands import cli, cli_error
from test.tasks.support import PROSE, save_model

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "A cat sleeps.",
    "",
    "  Caf\u00e9 \u65e5\u672c\u2028\U0001f600 ",
    PROSE[:5000].replace("\n", " "),
    "a",
    "A dog sleeps.",
]


@torch.no_grad()
def minilm_vectors(texts):
    """As its model card computes them, with the length that its files state."""
    inputs = hf.AutoTokenizer.from_pretrained(MINILM)(
        texts, padding=True, truncation=True, max_length=256, return_tensors="pt"
    )
    states = hf.AutoModel.from_pretrained(MINILM)(**inputs)[0]
    return torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1)).numpy()


def test_minilm_in_python_and_on_the_command_line(tmp_path):
    model, texts, vectors = (tmp_path / name for name in ("model.tlw", "texts.txt", "vectors.npy"))
    tallow.compile_pretrained(MINILM, progress=False).save(model)
    embedder, expected = tallow.Embedder(tallow.load(model)), minilm_vectors(TEXTS)
    np.testing.assert_allclose(embedder.embed(TEXTS), expected, atol=2e-6)
    np.testing.assert_allclose(
        embedder.embed(["a", "A dog sleeps."] * 300), np.tile(expected[4:], (300, 1)), atol=2e-6
    )
    assert embedder.embed([]).shape == (0, 384)
    for encoding, line_end, last in (
        ("utf-8", "\n", ""),
        ("utf-8-sig", "\r\n", "\r\n"),
        ("utf-16", "\r\n", ""),
        ("utf-8", "\r", "\r"),
    ):
        texts.write_bytes((line_end.join(TEXTS) + last).encode(encoding))
        cli("embed", model, texts, "-o", vectors)
        np.testing.assert_allclose(np.load(vectors), expected, atol=2e-6)
    for contents in (
        "Caf\u00e9 au lait".encode("cp1252"),
        "Caf\u00e9".encode("cp1252"),
        "Cafe".encode("utf-16-le"),
    ):
        texts.write_bytes(contents)
        assert "is not text in UTF-8, from byte" in cli_error("embed", model, texts, "-o", vectors)
    assert len(np.load(vectors)) == len(TEXTS)
    texts.write_bytes(b"")
    cli_error("embed", model, texts, "-o", texts)
    cli("embed", model, texts, "-o", vectors)
    assert np.load(vectors).shape == (0, 384)
    with pytest.raises(tallow.Error, match=r"pass \[text\]"):
        embedder.embed("one text")


@pytest.mark.parametrize("kind", ["roberta", "qwen3"])
def test_the_files_state_pooling_prompt_and_length(kind, tmp_path):
    model = save_model(tmp_path, kind, hf.AutoModel, num_key_value_heads=2)
    dense = torch.nn.Linear(6 * 64, 10)
    flags = (
        "cls_token",
        "max_tokens",
        "mean_tokens",
        "mean_sqrt_len_tokens",
        "weightedmean_tokens",
        "lasttoken",
    )
    files = {
        "modules.json": [
            {"path": path, "type": f"sentence_transformers.models.{name}"}
            for path, name in (("", "Transformer"), ("1", "Pooling"), ("2", "Dense"))
        ],
        "sentence_bert_config.json": {"max_seq_length": 20, "do_lower_case": True},
        "config_sentence_transformers.json": {
            "prompts": {"query": "Query: "},
            "default_prompt_name": "query",
        },
        "1/config.json": {f"pooling_mode_{flag}": True for flag in flags},
        "2/config.json": {
            "in_features": 384,
            "out_features": 10,
            "activation_function": "torch.nn.modules.activation.Tanh",
        },
    }
    for name, contents in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(contents))
    safetensors.torch.save_file(
        {f"linear.{k}": x for k, x in dense.state_dict().items()}, tmp_path / "2/model.safetensors"
    )
    tokenizer = hf.AutoTokenizer.from_pretrained(tmp_path)
    found = tallow.Embedder(tallow.compile_pretrained(tmp_path, progress=False)).embed(TEXTS)
    for text, vector in zip(TEXTS, found, strict=True):
        with torch.no_grad():
            x = model(torch.tensor([tokenizer(f"Query: {text}".strip().lower()).input_ids[:20]]))[
                0
            ][0]
            places = torch.arange(1.0, len(x) + 1)
            pooled = torch.cat(
                [
                    x[0],
                    x.amax(0),
                    x.mean(0),
                    x.sum(0) / len(x) ** 0.5,
                    places @ x / places.sum(),
                    x[-1],
                ]
            )
            np.testing.assert_allclose(vector, dense(pooled).tanh(), atol=2e-5)


@pytest.mark.full
def test_minilm_in_4_bits():
    texts = [text for text in PROSE.split("\n\n") if len(text) > 80][:200]
    found = tallow.Embedder(tallow.compile_pretrained(MINILM, "int4")).embed(texts)
    assert (found * minilm_vectors(texts)).sum(1).mean() > 0.975
