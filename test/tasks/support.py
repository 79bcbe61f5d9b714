"""Small models with random weights, saved as Hugging Face saves real ones."""

import functools
from pydoc_data.topics import topics

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROSE = "\n".join(topics[name] for name in sorted(topics))
CHATML = (
    "{% for m in messages %}{{ '<|start|>' + m.role + '\\n' + m.content | replace('/quiet', '') }}"
    "<|end|>\n{% endfor %}{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
VOCABULARY = 400
END = 1


@functools.cache
def _trained():
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|start|>", "<|end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([PROSE[:20_000]], trainer)
    return tokenizer.to_str()


def small_tokenizer(template=CHATML):
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=Tokenizer.from_str(_trained()), eos_token="<|end|>"
    )
    tokenizer.chat_template = template
    return tokenizer


SMALL = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "max_position_embeddings": 400,
    "bos_token_id": 0,
    "eos_token_id": END,
    "pad_token_id": 0,
}


def save_model(folder, kind, auto=hf.AutoModelForCausalLM, template=CHATML, **changes):
    """Gives the model. Its weights are large enough that attention and each token matter."""
    torch.manual_seed(0)
    given = {name: value for name, value in (SMALL | changes).items() if value is not None}
    model = auto.from_config(
        hf.AutoConfig.for_model(kind, **given), attn_implementation="eager"
    ).eval()
    with torch.no_grad():
        for weight in model.parameters():
            weight.add_(torch.randn_like(weight) * 0.1)
    model.save_pretrained(folder)
    small_tokenizer(template).save_pretrained(folder)
    return model


def greedy_reply(model, tokenizer, messages, count, **options):
    ids = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt", return_dict=False
    )
    written = model.generate(
        ids, attention_mask=torch.ones_like(ids), max_new_tokens=count, do_sample=False, **options
    )
    return tokenizer.decode(written[0, ids.shape[1] :], skip_special_tokens=True)


@torch.no_grad()
def log_probabilities(model, tokens):
    ids = torch.tensor(tokens)
    return (
        model(ids[None], use_cache=False)
        .logits[0, :-1]
        .log_softmax(-1)
        .gather(1, ids[1:, None])[:, 0]
    )


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def said(chat, text, count=12, **options):
    return "".join(chat.reply(text, **{"temperature": 0, "max_tokens": count} | options))
