"""From a model of Hugging Face to one file. Only this module imports without PyTorch."""

import importlib.util
import os

from tallow import _options
from tallow._errors import explain
from tallow._program import Program

MODES = ("none", "int8-dynamic", "int4", "fp16", "bf16")
DELEGATES = ("xnnpack", "vulkan")
CACHE_TYPES = ("float32", "float16", "int8")


def compile_pretrained(
    name_or_folder: str | os.PathLike[str],
    quantize: str | None = None,
    context: int | None = None,
    cache_type: str | None = None,
    *,
    delegate: str = "xnnpack",
    progress: bool = True,
) -> Program:
    """Compiles a language model, Whisper or a sentence embedder, with its tokenizer and settings.

    `context` is the most tokens that it takes. `cache_type` is that of the KV cache: by default
    float32 if nothing is quantized, and else float16.
    With the `delegate` "vulkan", it can run on a GPU too. Progress goes to the standard error.
    """
    mode = _options.choose("tallow.compile_pretrained", "mode", quantize or "none", MODES)
    if cache_type is None:
        cache_type = "float32" if mode == "none" else "float16"
    _options.choose("tallow.compile_pretrained", "cache type", cache_type, CACHE_TYPES)
    _options.choose("tallow.compile_pretrained", "delegate", delegate, DELEGATES)
    if context is not None:
        _options.count("context", context, 8)
    if not isinstance(name_or_folder, str | os.PathLike):
        raise explain(
            f"a {type(name_or_folder).__name__} is no name or folder",
            "the tokenizer and the settings come from the model's files",
            "save the model and its tokenizer with save_pretrained, and pass that folder",
        )
    if not all(map(importlib.util.find_spec, ("torch", "transformers"))):
        raise explain(
            "compiling a pretrained model needs PyTorch and transformers",
            "they are not installed, as running one needs neither",
            "pip install torch 'transformers>=5.17'",
        )
    from tallow._pretrained.compiling import compile_checkpoint
    from tallow._pretrained.job import Job

    return compile_checkpoint(
        Job(os.fspath(name_or_folder), mode, context, cache_type, delegate, progress)
    )
