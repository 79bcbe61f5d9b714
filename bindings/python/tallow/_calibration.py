"""Writes the option `calibration` as the .npz file that the compiler reads."""

import os
import sys
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tallow import _native
from tallow._errors import explain
from tallow._sources import Source


def as_file(option: Any, has_methods: bool, sources: Sequence[Source], folder: str) -> bytes:
    if isinstance(option, str | bytes | os.PathLike):
        return _native.encode_path(option)
    path = os.path.join(folder, "calibration.npz")
    # One at a time, so that an iterator's samples need never be in memory together.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in _entries(option, has_methods, sources):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, np.asarray(array, order="C"))
        if not archive.filelist:
            raise explain(
                "the calibration data has no sample",
                "it is empty, or is an iterator that has been used up",
                "give some dozens of real inputs",
            )
    return os.fsencode(path)


def _entries(
    option: Any, has_methods: bool, sources: Sequence[Source]
) -> Iterator[tuple[str, Any]]:
    for source in sources:
        samples = (
            option.get(source.name, ()) if has_methods and isinstance(option, Mapping) else option
        )
        prefix = f"{source.name}." if source.name else ""
        stream = 0
        for number, sample in enumerate(_samples(samples)):
            if sample is None:
                stream += 1
                continue
            for name, array in _named_arrays(sample, source.program):
                yield f"{prefix}{name}/{stream}/{number}", array


def _is_tensor(value: Any) -> bool:
    torch = sys.modules.get("torch")
    return isinstance(value, np.ndarray) or (torch is not None and isinstance(value, torch.Tensor))


def _samples(option: Any) -> Iterable[Any]:
    """One tensor, or one dict of them, is a batch that the compiler cuts up."""
    if _is_tensor(option) or isinstance(option, Mapping):
        return [option]
    if not isinstance(option, Iterable):
        raise explain(
            f"the option calibration is {option!r:.60}",
            "it must be some inputs of the model, or the path of an .npz file",
            "pass a list such as [(x1,), (x2,)]",
        )
    return option


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, Mapping | tuple | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _leaves(item)
    else:
        yield value


def _named_arrays(sample: Any, program: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(sample, Mapping) and (
        program is None or set(sample) <= set(program.graph_signature.user_inputs)
    ):
        yield from ((name, _as_array(x)) for name, x in sample.items() if _is_tensor(x))
        return
    leaves = list(_leaves(sample))
    inputs = [x for x in leaves if _is_tensor(x)]
    if program is not None:
        kinds = [
            spec.arg
            for spec in program.graph_signature.input_specs
            if spec.kind.name == "USER_INPUT"
        ]
        if len(kinds) == len(leaves):  # an int may be an input too
            inputs = [
                x
                for x, kind in zip(leaves, kinds, strict=True)
                if type(kind).__name__ != "ConstantArgument"
            ]
    yield from ((f"arr_{index}", _as_array(x)) for index, x in enumerate(inputs))


def _as_array(value: Any) -> Any:
    if isinstance(value, np.ndarray) or not _is_tensor(value):
        return np.asarray(value)
    torch = sys.modules["torch"]
    if value.dtype == torch.bfloat16:
        return value.view(torch.int16).numpy(force=True).view("V2")
    return value.numpy(force=True)
