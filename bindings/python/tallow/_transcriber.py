"""Speech to text."""

import ctypes
import os
from typing import Any, NamedTuple

from tallow import _device, _native, _native_tasks, _options
from tallow._errors import INPUT_TYPE, explain
from tallow._native_tasks import call
from tallow._program import Program


class Segment(NamedTuple):
    text: str
    start: float  # in seconds
    end: float
    language: str


def _frames_of(samples: Any) -> Any:
    import numpy as np

    given = np.asarray(samples)
    if given.ndim not in (1, 2) or not (
        given.dtype.kind == "f" or given.dtype in (np.int16, np.int32, np.uint8)
    ):
        raise explain(
            f"samples cannot be {given.dtype} {list(given.shape)}",
            "they are [frames] or [frames, channels] of floats, int16, int32 or uint8",
            "convert them, or pass the path of a file",
            INPUT_TYPE,
        )
    frames = np.ascontiguousarray(given[:, None] if given.ndim == 1 else given, np.float32)
    if given.dtype.kind == "f":
        return frames
    return frames / 2 ** (8 * given.itemsize - 1) - (given.dtype == np.uint8)


class Transcriber:
    __module__ = "tallow"

    def __init__(
        self,
        program: Program,
        threads: int | None = None,
        *,
        language: str | None = None,
        translate: bool = False,
        device: str = "auto",
    ) -> None:
        """`language` is a code such as "de". By default it is detected in each recording."""
        options = _native_tasks.TranscriberOptions(
            ctypes.sizeof(_native_tasks.TranscriberOptions),
            _native_tasks.thread_count(threads),
            None if language is None else _native_tasks.utf8(language, "the language", False),
            bool(translate),
            _device.number_of("tallow.Transcriber", device),
        )
        self._handle = _native_tasks.create(
            self, "transcriber_create", _native_tasks.handle_of(program), ctypes.byref(options)
        )

    @property
    def device(self) -> _device.DeviceInfo:
        """As an Executor's."""
        return _device.describe(_native_tasks.library().tallow_transcriber_device, self._handle)

    def transcribe(self, path_or_samples: Any, rate: int = 16_000) -> list[Segment]:
        """Of a whole recording: a WAV, AIFF, FLAC or MP3 file, or samples as `feed` takes them."""
        if isinstance(path_or_samples, str | bytes | os.PathLike):
            call("transcriber_open", self._handle, _native.encode_path(path_or_samples))
            return self._segments()
        call("transcriber_reset", self._handle)
        return self.feed(path_or_samples, rate) + self.finish()

    def feed(self, samples: Any, rate: int = 16_000) -> list[Segment]:
        """Adds [frames] or [frames, channels], and gives the segments that are now certain."""
        frames = _frames_of(samples)
        rate, channels = (
            min(x, 2**31 - 1) for x in (_options.count("rate", rate, 1), frames.shape[1])
        )
        call("transcriber_feed", self._handle, frames.ctypes.data, len(frames), rate, channels)
        return self._segments()

    def finish(self) -> list[Segment]:
        """Ends the recording, and gives the rest of its segments."""
        call("transcriber_finish", self._handle)
        return self._segments()

    def cancel(self) -> None:
        """From any thread: makes the work on this recording fail soon."""
        _native_tasks.library().tallow_transcriber_cancel(self._handle)

    def _segments(self) -> list[Segment]:
        segments: list[Segment] = []
        given = _native_tasks.Segment()
        while True:
            call("transcriber_next", self._handle, ctypes.byref(given))
            if given.text.data is None:
                return segments
            segments.append(
                Segment(given.text.read(), given.start, given.end, given.language.decode())
            )
