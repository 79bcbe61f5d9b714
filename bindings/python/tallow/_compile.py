"""From a model to a Program."""

import contextlib
import ctypes
import fnmatch
import functools
import json
import os
import re
import threading
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tallow import _native, _options
from tallow._errors import Error, explain
from tallow._patterns import passes_of
from tallow._program import Program, load_temporary

if TYPE_CHECKING:
    from tallow._sources import Source

OPTIONS = (
    "calibration",
    "input_shapes",
    "int8_io",
    "kwargs",
    "metadata",
    "min_cosine",
    "replaceable",
    *_options.COMPILER_OPTIONS,
)

_ADVICE_TO_DECOMPOSE = re.compile(r"compile with tallow\.compile in Python.*? fails too, ")


def compile(
    model: Any, example_inputs: Any = None, dynamic_shapes: Any = None, **options: Any
) -> Program:
    """Compiles a model.

    `model` is an nn.Module, an ExportedProgram, the path of a .pt2, .onnx, .tflite or .pte file, or
    a dict of those by method name. An nn.Module is traced with `example_inputs`, `dynamic_shapes`
    and `kwargs`, as torch.export.export takes them; for a dict, each of those is a dict too.
    docs/python.md lists the options.
    """
    _options.check_names("tallow.compile", options, sorted(OPTIONS))
    request = _options.request_for(options)
    return compile_with(request, options, model, example_inputs, dynamic_shapes)


def compile_with(
    request: dict[str, Any],
    options: Mapping[str, Any],
    model: Any,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
) -> Program:
    """`options` has what happens in PyTorch, and `request` what happens in the compiler."""
    with prepared(request, options, model, example_inputs, dynamic_shapes) as compilation:
        return compilation.compile()


class Compilation:
    """A model that is traced and saved, and can be compiled any number of times."""

    def __init__(self, request: dict[str, Any], sources: "list[Source]") -> None:
        self.request = request
        self.sources = sources

    def compile(self, **changes: Any) -> Program:
        request = self.request | changes
        while True:
            error, reply = call_compiler(request, [source.describe() for source in self.sources])
            if error is None:
                if "notes" in reply:
                    warnings.warn("\n".join(reply["notes"]), stacklevel=4)
                return load_temporary(bytes(request["output"]), map(bytes, request["plugins"]))
            changed = [source.decompose(reply["operators"]) for source in self.sources]
            if not any(changed) and not self._fold(reply["operators"]):
                raise self._in_users_terms(error, reply["operators"])

    def _fold(self, refused: list[str]) -> bool:
        if not refused or any(source.program is None for source in self.sources):
            return False
        written = set().union(*(source.written_weights() for source in self.sources))
        patterns = [name + end for name in self.request["replaceable"] for end in ("", ".*")]

        def may_change(name: str) -> bool:
            return name in written or any(
                fnmatch.fnmatchcase(name, pattern) for pattern in patterns
            )

        changed = [source.fold(refused, may_change) for source in self.sources]
        return any(changed)

    def _in_users_terms(self, error: Error, refused: list[str]) -> Error:
        """The compiler sees only a file, and what PyTorch has decomposed the model into."""
        has_files = any(source.program is None for source in self.sources)
        message = _ADVICE_TO_DECOMPOSE.sub(
            "pass torch.export.load(path), so that PyTorch can decompose it; or "
            if has_files
            else "",
            str(error),
        )
        for name in refused:
            origins = set().union(*(source.origins_of(name) for source in self.sources))
            if origins - {name}:
                message = message.replace(
                    f"cannot compile {name}:",
                    f"cannot compile {', '.join(sorted(origins))}, which needs {name}:",
                )
        return Error(message, error.code)


@contextlib.contextmanager
def prepared(
    request: dict[str, Any],
    options: Mapping[str, Any],
    model: Any,
    example_inputs: Any = None,
    dynamic_shapes: Any = None,
) -> Iterator[Compilation]:
    import tempfile  # here, like the other slow imports, to keep `import tallow` quick

    from tallow._sources import Source

    passes = passes_of(options.get("passes"))
    methods = dict(model) if isinstance(model, Mapping) else {"": model}
    tracing = {
        "example_inputs": example_inputs,
        "dynamic_shapes": dynamic_shapes,
        "kwargs": options.get("kwargs"),
    }
    with tempfile.TemporaryDirectory(prefix="tallow-") as folder:
        output = os.path.join(folder, "model.tlw")
        sources = [
            Source(
                name,
                value,
                os.path.join(folder, f"{index}.pt2"),
                *(_for_method(given, name, methods, what) for what, given in tracing.items()),
            )
            for index, (name, value) in enumerate(methods.items())
        ]
        matches: dict[str, int] = {}
        for source in sources:
            for name, found in source.rewrite(options.get("decompositions"), passes).items():
                matches[name] = matches.get(name, 0) + found
        request = request | {"output": list(os.fsencode(output)), "_pattern_matches": matches}
        if options.get("calibration") is not None:
            from tallow._calibration import as_file

            path = as_file(options["calibration"], isinstance(model, Mapping), sources, folder)
            request["calibration"] = list(path)
        yield Compilation(request, sources)


def _for_method(given: Any, name: str, methods: Mapping[str, Any], what: str) -> Any:
    if not name or given is None:
        return given
    if not isinstance(given, Mapping):
        raise explain(
            f"{what} is a {type(given).__name__}",
            "with a dict of models, it is a dict by method name",
            f"pass {{{name!r}: ...}}",
        )
    for key in given:
        _options.choose("the model", "method", key, methods)
    return given.get(name)


def call_compiler(request: dict[str, Any], sources: list[Any]) -> tuple[Error | None, Any]:
    """On a thread of its own, as Python acts on Ctrl-C only once a call has returned."""
    from concurrent.futures import ThreadPoolExecutor

    text = json.dumps(request | {"sources": sources}).encode()
    stop = ctypes.c_int32(0)
    call = functools.partial(
        _native.call_compiler, "private_compile_until", text, ctypes.byref(stop)
    )
    if threading.current_thread() is not threading.main_thread():
        return call()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(call).result()
        finally:
            stop.value = 1
