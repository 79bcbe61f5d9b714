"""Models for chat, embeddings and speech, with what `transformers` says of them."""

import torch
import transformers as hf

import tallow
from test.commands import output_of
from test.tasks.support import greedy_reply, log_probabilities, save_model, user

SENTENCE = "The children are playing with a little brown horse in the garden."


@torch.no_grad()
def write(folder):
    model = save_model(folder / "llama", "llama")
    encoder = save_model(folder / "bert", "bert", hf.AutoModel)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder / "llama")
    sources = {
        "chat": folder / "llama",
        "embedder": folder / "bert",
        "whisper": "openai/whisper-tiny",
    }
    for name, source in sources.items():
        mode = "int8-dynamic" if name == "whisper" else None
        tallow.compile_pretrained(source, mode, progress=False).save(folder / f"{name}.tlw")
    output_of("flite", "-voice", "rms", "-t", SENTENCE, "-o", folder / "speech.wav")
    messages = [{"role": "system", "content": "Be brief."}, user("H\u00e9 \U0001f600")]
    expected = {
        "reply": greedy_reply(model, tokenizer, messages, 12),
        "score": log_probabilities(model, tokenizer("a\0\U0001f600").input_ids).sum().item(),
        "vector": encoder(torch.tensor([tokenizer("H\u00e9 there").input_ids]))[0][0, :, 5]
        .mean()
        .item(),
        "speech": SENTENCE,
    }
    for name, value in expected.items():
        (folder / f"{name}.expected").write_bytes(str(value).encode())
