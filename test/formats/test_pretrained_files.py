"""A chat model and an embedder, and a saved conversation, which is a saved state of version 2.

Running this module writes them, which a release does once.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers as hf

import tallow
from test.formats.test_version_2_files import waves
from test.tasks.support import log_probabilities, small_tokenizer

CHAT = Path(__file__).with_name("version_3_chat.tlw")
EMBEDDER = Path(__file__).with_name("version_3_embedder.tlw")
CONVERSATION = Path(__file__).with_name("version_2.state")
SIZES = {
    "vocab_size": 400,
    "hidden_size": 8,
    "intermediate_size": 8,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
MESSAGES = [
    {"role": "system", "content": "Be <brief>."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "7"},
]


def filled(model):
    for i, weight in enumerate(model.parameters()):
        weight.data = waves(weight.shape, 0.7 + i / 9) / 2
    return model.eval()


def writer():
    config = hf.MistralConfig(
        **SIZES, num_key_value_heads=1, head_dim=16, sliding_window=40, tie_word_embeddings=True
    )
    return filled(hf.MistralForCausalLM(config))


def encoder():
    return filled(hf.BertModel(hf.BertConfig(**SIZES, max_position_embeddings=16)))


def test_a_stored_chat_model_and_its_stored_conversation():
    program, model, tokens = tallow.load(CHAT), writer(), list(range(2, 90))
    chat, tokenizer = tallow.Chat(program), tallow.Tokenizer(program)
    np.testing.assert_allclose(chat.score(tokens), log_probabilities(model, tokens), atol=0.01)
    assert CONVERSATION.read_bytes()[8] == 2
    chat.restore(CONVERSATION)
    messages = [*MESSAGES, {"role": "user", "content": "So?"}]
    ids = tokenizer.encode(
        small_tokenizer().apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    )
    written = model.generate(torch.tensor([ids]), max_new_tokens=5, do_sample=False)[0, len(ids) :]
    assert "".join(chat.reply("So?", 0, 5)) == tokenizer.decode(written.tolist())
    assert chat.info.held_tokens == len(ids) + 4 > chat.info.computed_tokens + 20


@torch.no_grad()
def test_a_stored_embedder():
    program = tallow.load(EMBEDDER)
    expected = encoder()(torch.tensor([tallow.Tokenizer(program).encode("One two")]))[0].mean(1)
    np.testing.assert_allclose(tallow.Embedder(program).embed(["One two"]), expected, atol=1e-5)


if __name__ == "__main__":
    for model, path, context in ((writer(), CHAT, 256), (encoder(), EMBEDDER, None)):
        with tempfile.TemporaryDirectory() as folder:
            model.save_pretrained(folder)
            small_tokenizer().save_pretrained(folder)
            tallow.compile_pretrained(folder, None, context, "float16").save(path)
    chat = tallow.Chat(tallow.load(CHAT), MESSAGES[0]["content"])
    assert "".join(chat.reply("Hi", 0, json_schema={"const": 7})) == "7"
    chat.save(CONVERSATION)
