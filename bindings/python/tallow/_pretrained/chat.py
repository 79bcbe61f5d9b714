"""Causal models and encoder-decoders of text."""

import json
from typing import Any

import torch
import transformers

from tallow import _native_tasks
from tallow._errors import Error
from tallow._pretrained import calibration, weights
from tallow._pretrained.decoder import Decoder, fix_rotations
from tallow._pretrained.job import Job, refuse

SETTINGS = (
    "top_k",
    "top_p",
    "min_p",
    "repetition_penalty",
    "no_repeat_ngram_size",
    "min_new_tokens",
    "suppress_tokens",
    "begin_suppress_tokens",
)
_TURNS = (
    ("system", "Be brief."),
    ("user", " What is\n2 < 3, in \u65e5\u672c? "),
    ("assistant", '<think>\nHm.\n</think>\n\nIt\'s "true".\n'),
    ("user", "Why?"),
)


def _check_template(tokenizer: Any, template: str, variables: dict[str, str]) -> None:
    """Refuses one that Tallow would render in another way than `transformers` does."""
    for turns in (_TURNS[1:2], _TURNS[1:], _TURNS[:2], _TURNS):
        messages = [{"role": role, "content": text} for role, text in turns]

        def reference(messages: Any = messages) -> Any:
            return tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True
            )

        try:
            expected = reference()
        except Exception as error:
            if turns[0][0] == "system":
                continue  # some take none, and say so
            raise refuse(f"its chat template fails in transformers: {error}") from error
        parts = [{"role": role, "content": [text]} for role, text in turns]
        request = json.dumps({"template": template, "variables": variables, "messages": parts})
        try:
            found = _native_tasks.fetch("private_render", request.encode()).decode()
        except Error as error:
            raise refuse(str(error).splitlines()[0], "simplify its chat_template.jinja") from error
        # A template may print the time, which may have moved on.
        if found != expected and found != reference():
            raise refuse(
                "Tallow renders its chat template in another way than transformers",
                "simplify its chat_template.jinja",
            )


def _settings_of(model: Any) -> dict[str, Any]:
    config = model.generation_config
    settings = {
        name: getattr(config, name) for name in SETTINGS if getattr(config, name, None) is not None
    }
    stops = config.eos_token_id
    settings["stop_tokens"] = (
        [] if stops is None else [stops] if isinstance(stops, int) else list(stops)
    )
    if model.config.is_encoder_decoder:
        start = (
            config.bos_token_id
            if config.decoder_start_token_id is None
            else config.decoder_start_token_id
        )
        if start is None:
            raise refuse("it names no token for its decoder to start from")
        forced = config.forced_bos_token_id
        settings["start_tokens"] = [start] if forced is None else [start, forced]
        settings.setdefault(
            "min_new_tokens", max((config.min_length or 0) - len(settings["start_tokens"]), 0)
        )
    return settings


def prepare(job: Job, config: Any, tokenizer: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the methods and the settings."""
    has_source = bool(config.is_encoder_decoder)
    settings: dict[str, Any] = {"task": "chat"}
    if tokenizer.chat_template and not has_source:
        variables = {
            name: str(x)
            for name, x in tokenizer.special_tokens_map.items()
            if not isinstance(x, list)
        }
        _check_template(tokenizer, tokenizer.get_chat_template(), variables)
        settings |= {"template": tokenizer.get_chat_template(), "template_variables": variables}
    most = getattr(config.get_text_config(decoder=True), "max_position_embeddings", None)
    job.context_within(most)  # before the weights, which take a while
    kind = transformers.AutoModelForSeq2SeqLM if has_source else transformers.AutoModelForCausalLM
    # For its fusions, the compiler rounds an encoder to int8 by itself.
    rounds = job.mode == "int4" or (job.mode == "int8-dynamic" and not has_source)
    model = weights.load(job, kind, rounds)
    context = job.context_within(fix_rotations(model) or most)
    if has_source and job.context is None and most is None:
        context = min(context, tokenizer.model_max_length, 2048)
    settings |= _settings_of(model)
    source = torch.arange(3, 7)[None] if has_source else None
    decoder = Decoder(model, context, context if has_source else 0, source)
    decoder.check()
    if job.mode == "int4":
        calibration.round_writer(job, model, tokenizer, context, settings.get("start_tokens"))
    if rounds:
        weights.round_rest(model)
    job.say("exporting")
    settings |= {
        "context": context,
        "chunk": decoder.chunk,
        "source_length": decoder.cache.source_length,
    }
    return decoder.export(job), settings
