"""Text to tokens and back."""

import array
import ctypes
from collections.abc import Iterable

from tallow import _native, _native_tasks
from tallow._errors import explain
from tallow._program import Program


def ids_of(tokens: Iterable[int]) -> "array.array[int]":
    try:
        return array.array("i", list(tokens))
    except (TypeError, OverflowError) as error:
        raise explain(
            f"these are not the ids of tokens: {error}",
            "ids are a flat list of ints",
            "pass what a tokenizer's encode gives",
        ) from error


class Tokenizer:
    """Gives the ids and the text that the `tokenizers` library does. Threads may share it."""

    __module__ = "tallow"

    def __init__(self, source: _native.PathLike | Program) -> None:
        """`source` is the path of a tokenizer.json, or a program from compile_pretrained."""
        if isinstance(source, Program):
            self._handle = _native_tasks.create(self, "tokenizer_create", source._handle)
        else:
            self._handle = _native_tasks.create(self, "tokenizer_load", _native.encode_path(source))

    def encode(self, text: str) -> list[int]:
        data = _native_tasks.utf8(text, "the text")
        ids = _native_tasks.fetch("tokenizer_encode", self._handle, data, len(data), width=4)
        return array.array("i", ids).tolist()

    def decode(self, ids: Iterable[int]) -> str:
        """Leaves out special tokens."""
        numbers = ids_of(ids)
        address = ctypes.c_void_p(numbers.buffer_info()[0])
        return _native_tasks.fetch("tokenizer_decode", self._handle, address, len(numbers)).decode()
