"""From a PyTorch model to a Program."""

import json
import os
from collections.abc import Mapping
from typing import Any

from tallow import _native
from tallow._errors import explain
from tallow._program import Program

_OPTIONS = (
    "kwargs",
    "delegate",
    "delegate_options",
    "disabled_ops",
    "decompositions",
    "optimize",
    "plugins",
    "strip",
)


def compile(
    model: Any, example_inputs: Any = None, dynamic_shapes: Any = None, **options: Any
) -> Program:
    """Compiles a model.

    `model` is an nn.Module, an ExportedProgram, the path of a .pt2 file, or a dict of the last two
    by method name. An nn.Module is traced with `example_inputs`, `dynamic_shapes` and `kwargs`, as
    torch.export.export takes them. docs/python.md lists the options.
    """
    import tempfile  # here, like the other slow imports, to keep `import tallow` quick

    from tallow._sources import Source

    _check_names(options)
    plugins = _native.encode_paths(options.get("plugins", ()))
    request = _request(options) | {"plugins": [list(path) for path in plugins]}
    methods = dict(model) if isinstance(model, Mapping) else {"": model}
    with tempfile.TemporaryDirectory(prefix="tallow-") as folder:
        output = os.path.join(folder, "model.tlw")
        sources = [
            Source(
                name,
                value,
                os.path.join(folder, f"{index}.pt2"),
                example_inputs,
                dynamic_shapes,
                options.get("kwargs"),
            )
            for index, (name, value) in enumerate(methods.items())
        ]
        if options.get("decompositions"):
            for source in sources:
                source.decompose_with(options["decompositions"])
        while True:
            request |= {
                "sources": [source.describe() for source in sources],
                "output": list(os.fsencode(output)),
            }
            error, reply = _native.call_compiler("compile", json.dumps(request).encode(), None, 0)
            if error is None:
                return Program(output, plugins=plugins)  # the mapping outlives the file
            changed = [source.decompose(reply["operators"]) for source in sources]
            if not any(changed):
                raise error


def _check_names(options: Mapping[str, Any]) -> None:
    import difflib

    for name in options:
        if name not in _OPTIONS:
            nearest = difflib.get_close_matches(name, _OPTIONS, n=1)
            fix = (
                f"did you mean '{nearest[0]}'?"
                if nearest
                else f"choose from: {', '.join(_OPTIONS)}"
            )
            raise explain(f"tallow.compile has no option '{name}'", "the name is misspelt", fix)


def _request(options: Mapping[str, Any]) -> dict[str, Any]:
    disabled = options.get("disabled_ops", ())
    try:
        return {
            "delegate": str(options.get("delegate", "xnnpack") or "none"),
            "delegate_options": {
                str(key): str(value)
                for key, value in dict(options.get("delegate_options", {})).items()
            },
            "disabled_ops": [disabled]
            if isinstance(disabled, str)
            else [str(op) for op in disabled],
            "optimize": str(options.get("optimize", "speed")),
            "strip": bool(options.get("strip")),
        }
    except (TypeError, ValueError) as error:
        raise explain(
            f"an option has the wrong type: {error}",
            "delegate_options is a dict, and disabled_ops a list",
            "correct the option",
        ) from error
