"""Texts to vectors."""

import ctypes
from collections.abc import Iterable
from typing import TYPE_CHECKING

from tallow import _device, _native_tasks
from tallow._errors import explain
from tallow._program import Program

if TYPE_CHECKING:
    import numpy as np

# Python acts on Ctrl-C only between calls.
_TEXTS_AT_ONCE = 512


class Embedder:
    __module__ = "tallow"

    def __init__(self, program: Program, threads: int | None = None, device: str = "auto") -> None:
        self._handle = _native_tasks.create(
            self,
            "embedder_create_on",
            _native_tasks.handle_of(program),
            _native_tasks.thread_count(threads),
            _device.number_of("tallow.Embedder", device),
        )

    @property
    def device(self) -> _device.DeviceInfo:
        """As an Executor's."""
        return _device.describe(_native_tasks.library().tallow_embedder_device, self._handle)

    def embed(self, texts: Iterable[str]) -> "np.ndarray":
        """A row for each text, truncated, pooled and normalized as the model's files say."""
        import numpy as np

        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise explain(
                f"cannot embed {texts!r:.60}", "embed takes a list of texts", "pass [text]"
            )
        data = [_native_tasks.utf8(text, "a text") for text in texts]
        width = _native_tasks.library().tallow_embedder_width(self._handle)
        vectors = np.empty((len(data), width), np.float32)
        for first in range(0, len(data), _TEXTS_AT_ONCE):
            part = data[first : first + _TEXTS_AT_ONCE]
            views = (_native_tasks.Text * len(part))(
                *(
                    _native_tasks.Text(ctypes.cast(ctypes.c_char_p(x), ctypes.c_void_p), len(x))
                    for x in part
                )
            )
            _native_tasks.call(
                "embedder_embed", self._handle, views, len(part), vectors[first:].ctypes.data
            )
        return vectors
