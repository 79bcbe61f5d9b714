"""Finds what a checkpoint is for, and takes it through the compiler."""

import gc
import json
import os
import tempfile
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

import tallow
from tallow import _compile, _options
from tallow._errors import UNSUPPORTED_MODEL, Error
from tallow._pretrained import chat, embedder, speech
from tallow._pretrained.job import Job, refuse
from tallow._program import Program

SETTINGS_VERSION = 1


def _task_of(job: Job, config: Any) -> Any:
    """Gives the module that prepares it."""
    kind, names = config.model_type, config.architectures or []
    if getattr(config, "quantization_config", None):
        raise refuse(
            "its weights are quantized already", "use the checkpoint that they were made from"
        )
    if job.file("modules.json"):
        return embedder
    if kind == "whisper":
        return speech
    writers = (
        modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES
        if config.is_encoder_decoder
        else modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
    )
    encoders = modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES
    if writers.get(kind) in names:
        return chat
    if kind in encoders and all(
        name.endswith(("Model", "ForMaskedLM", "ForPreTraining")) for name in names
    ):
        return chat if config.is_encoder_decoder else embedder
    if kind in writers and not any("For" in name for name in names):
        return chat
    raise refuse(
        f"it is a {names[0] if names else kind}, and no language model, Whisper or embedder"
    )


def _tokenizer_text(tokenizer: Any, folder: str) -> str:
    backend = getattr(tokenizer, "backend_tokenizer", None)
    # Without files, transformers makes up a tokenizer of only special tokens.
    if backend is None or len(set(backend.get_vocab()) - set(tokenizer.get_added_vocab())) < 2:
        raise refuse(
            "it has no tokenizer.json, nor anything that transformers makes one of",
            "save its tokenizer beside it",
        )
    text: str = backend.to_str()
    path = os.path.join(folder, "tokenizer.json")
    with open(path, "w", encoding="utf-8") as file:
        file.write(text)
    tallow.Tokenizer(path)
    return text


def compile_checkpoint(job: Job) -> Program:
    job.say(f"reading {job.name}")
    config = job.load(transformers.AutoConfig, "the configuration")
    task = _task_of(job, config)
    tokenizer = job.load(transformers.AutoTokenizer, "the tokenizer")
    with tempfile.TemporaryDirectory(prefix="tallow-") as folder:
        metadata = {"tallow.tokenizer": _tokenizer_text(tokenizer, folder)}
    methods, settings = task.prepare(job, config, tokenizer)
    if "template" in settings:
        metadata["tallow.chat_template"] = settings.pop("template")
    metadata["tallow.task"] = json.dumps({"version": SETTINGS_VERSION, **settings})
    options = {
        "delegate": job.delegate,
        "metadata": metadata,
        # The layers of 4 bits are rounded by now.
        "quantize": "int8-dynamic" if job.mode == "int4" else job.mode,
        "replaceable": ["conversation"] if task is chat else [],
    }
    job.say("compiling")
    with _compile.prepared(_options.request_for(options), options, methods) as compilation:
        # The compiler maps the saved weights, so PyTorch's copy can go.
        methods.clear()
        paths = {source.name: source.release() for source in compilation.sources}
        gc.collect()
        try:
            return compilation.compile()
        except Error as error:
            if error.code != UNSUPPORTED_MODEL:
                raise
        # PyTorch may yet decompose what the compiler lacks.
        return _compile.compile(
            {name: torch.export.load(path) for name, path in paths.items()}, **options
        )
