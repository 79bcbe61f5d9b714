"""A conversation with a language model."""

import ctypes
import json
import numbers
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from tallow import _device, _native, _native_tasks, _options
from tallow._errors import explain
from tallow._native_tasks import MODEL_DEFAULT, call, utf8
from tallow._program import Program
from tallow._tokenizer import ids_of

if TYPE_CHECKING:
    import numpy as np

# In the order of the C ABI.
ENDINGS = (None, "complete", "max_tokens", "stop_string", "context_full", "cancelled")


class ChatInfo(NamedTuple):
    ending: str | None  # of the latest reply, or None while it goes on
    reply_tokens: int
    held_tokens: int
    context: int
    computed_tokens: int


def _number(name: str, value: Any, least: float = 0) -> float:
    if not isinstance(value, numbers.Real) or not float(value) >= least:
        raise explain(
            f"the option {name} is {value!r:.60}",
            f"it must be a number of at least {least:g}",
            "correct it, or leave it out",
        )
    return float(value)


def _schema_text(schema: Any) -> bytes:
    try:
        return utf8(schema if isinstance(schema, str) else json.dumps(schema), "the schema", False)
    except (TypeError, ValueError, RecursionError) as error:
        raise explain(
            f"the schema is not JSON: {error}",
            "it is a dict, or its text",
            "for a Pydantic model, pass its model_json_schema()",
        ) from error


class Chat:
    """Keeps the messages so far, and their keys and values."""

    __module__ = "tallow"

    def __init__(
        self,
        program: Program,
        system: str | None = None,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        options = _native_tasks.ChatOptions(
            ctypes.sizeof(_native_tasks.ChatOptions),
            _native_tasks.thread_count(threads),
            None if system is None else utf8(system, "the system message", False),
            _device.number_of("tallow.Chat", device),
        )
        self._handle = _native_tasks.create(
            self, "chat_create", _native_tasks.handle_of(program), ctypes.byref(options)
        )
        self._replies = 0

    @property
    def device(self) -> _device.DeviceInfo:
        """As an Executor's."""
        return _device.describe(_native_tasks.library().tallow_chat_device, self._handle)

    def reply(
        self,
        text: str,
        temperature: float = 0.7,
        max_tokens: int | None = None,
        seed: int | None = None,
        json_schema: Any = None,
        *,
        top_k: int | None = None,
        top_p: float | None = None,
        min_p: float | None = None,
        repetition_penalty: float | None = None,
        presence_penalty: float = 0,
        frequency_penalty: float = 0,
        stop: str | Iterable[str] | None = None,
    ) -> Iterator[str]:
        """Gives the reply in pieces, as they are asked for. None is what the model's files say."""
        given = {"top_p": top_p, "min_p": min_p, "repetition_penalty": repetition_penalty}
        stops = [
            utf8(x, "a stop string", False)
            for x in ([stop] if isinstance(stop, str) else stop or ())
        ]
        options = _native_tasks.ReplyOptions(
            ctypes.sizeof(_native_tasks.ReplyOptions),
            _number("temperature", temperature),
            MODEL_DEFAULT if top_k is None else min(_options.count("top_k", top_k, 0), 2**31 - 1),
            *(MODEL_DEFAULT if x is None else _number(name, x) for name, x in given.items()),
            _number("presence_penalty", presence_penalty, -1e6),
            _number("frequency_penalty", frequency_penalty, -1e6),
            -1 if max_tokens is None else min(_options.count("max_tokens", max_tokens, 0), 2**31),
            None
            if seed is None
            else ctypes.pointer(ctypes.c_uint64(_options.count("seed", seed, -(2**63)))),
            (ctypes.c_char_p * len(stops))(*stops),
            len(stops),
            None if json_schema is None else _schema_text(json_schema),
        )
        data = utf8(text, "the message")
        call("chat_begin", self._handle, data, len(data), ctypes.byref(options))
        self._replies += 1
        return self._pieces(self._replies)

    def _pieces(self, number: int) -> Iterator[str]:
        piece = _native_tasks.Text()
        while number == self._replies:
            call("chat_next", self._handle, ctypes.byref(piece))
            if piece.data is None:
                return
            if piece.size > 0:
                yield piece.read()

    def cancel(self) -> None:
        """From any thread: ends the reply soon. What it has given stays in the conversation."""
        _native_tasks.library().tallow_chat_cancel(self._handle)

    @property
    def info(self) -> ChatInfo:
        info = _native_tasks.ChatInfo()
        call("chat_describe", self._handle, ctypes.byref(info))
        return ChatInfo(
            ENDINGS[info.ending], *(getattr(info, name) for name in ChatInfo._fields[1:])
        )

    def score(self, tokens: Iterable[int]) -> "np.ndarray":
        """The log-probability of each token but the first. The conversation stays."""
        import numpy as np

        ids = ids_of(tokens)
        scores = np.empty(max(len(ids) - 1, 0), np.float32)
        call("chat_score", self._handle, ids.buffer_info()[0], len(ids), scores.ctypes.data)
        return scores

    def reset(self) -> None:
        """Forgets all but the system message."""
        call("chat_reset", self._handle)

    def save(self, path: _native.PathLike) -> None:
        """Only its owner can read the file. What was at the path stays, unless all goes well."""
        call("chat_save", self._handle, _native.encode_path(path))

    def restore(self, path: _native.PathLike) -> None:
        call("chat_restore", self._handle, _native.encode_path(path))
