"""A model's own framework and Tallow side by side."""

import os
from typing import Any

from tallow import _compile, _options
from tallow._comparison import Comparison


def _is_pt2(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(2) == b"PK"
    except (OSError, ValueError):
        return path.endswith(".pt2")


def compare(model: Any, example_inputs: Any = None, **options: Any) -> Comparison:
    """Runs a model in its own framework and in Tallow, and says where they part.

    It is an nn.Module, an ExportedProgram, or the path of an .onnx, .tflite or .pte file.
    The options are those of `tallow.compile`, and `tolerance`. docs/inspect.md has the method.
    """
    is_file = isinstance(model, str | bytes | os.PathLike) and not _is_pt2(os.fsdecode(model))
    names = sorted((*_compile.OPTIONS, "method" if is_file else "dynamic_shapes", "tolerance"))
    _options.check_names("tallow.compare", options, names)
    if is_file:
        from tallow._compare_files import compare_file

        return compare_file(model, example_inputs, options)
    from tallow._torch.comparing import compare_model

    return compare_model(model, example_inputs, options)
