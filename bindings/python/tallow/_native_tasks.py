"""The C ABI of tallow/tasks.h, through ctypes."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_float, c_int32, c_size_t, c_void_p
from typing import Any

from tallow import _native, _options
from tallow._errors import BAD_DATA, explain
from tallow._program import Program

MODEL_DEFAULT = -1


class Text(ctypes.Structure):
    _fields_ = (("data", c_void_p), ("size", c_size_t))

    def read(self) -> str:
        return ctypes.string_at(self.data, self.size).decode()


class ChatOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("system", c_char_p),
        ("device", ctypes.c_int64),
    )


class ReplyOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("temperature", c_float),
        ("top_k", c_int32),
        ("top_p", c_float),
        ("min_p", c_float),
        ("repetition_penalty", c_float),
        ("presence_penalty", c_float),
        ("frequency_penalty", c_float),
        ("max_tokens", c_size_t),
        ("seed", POINTER(ctypes.c_uint64)),
        ("stops", POINTER(c_char_p)),
        ("stop_count", c_size_t),
        ("json_schema", c_char_p),
    )


class ChatInfo(ctypes.Structure):
    _fields_ = (
        ("ending", c_int32),
        ("reply_tokens", c_size_t),
        ("held_tokens", c_size_t),
        ("context", c_size_t),
        ("computed_tokens", ctypes.c_uint64),
    )


class TranscriberOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("language", c_char_p),
        ("translates", c_int32),
        ("device", ctypes.c_int64),
    )


class Segment(ctypes.Structure):
    _fields_ = (
        ("text", Text),
        ("language", c_char_p),
        ("start", ctypes.c_double),
        ("end", ctypes.c_double),
    )


@functools.cache
def library() -> ctypes.CDLL:
    _native.runtime()
    pointer = c_void_p
    convert = (pointer, pointer, pointer, c_size_t, pointer, pointer)
    one, two, three = ((pointer,) * count for count in (2, 3, 4))
    return _native.open_library(
        "tallow_tasks",
        {
            **{
                f"{kind}_free": (None, pointer)
                for kind in ("tasks", "tokenizer", "chat", "transcriber", "embedder")
            },
            **{f"{kind}_device": two for kind in ("chat", "transcriber", "embedder")},
            "tokenizer_load": two,
            "tokenizer_create": two,
            "tokenizer_encode": convert,
            "tokenizer_decode": convert,
            "private_render": three,
            "chat_create": three,
            "chat_begin": (*two, c_size_t, pointer),
            "chat_next": two,
            "chat_cancel": (None, pointer),
            "chat_describe": two,
            "chat_score": (*two, c_size_t, pointer),
            "chat_reset": one,
            "chat_save": two,
            "chat_restore": two,
            "transcriber_create": three,
            "transcriber_open": two,
            "transcriber_feed": (*two, c_size_t, c_int32, c_int32),
            "transcriber_finish": one,
            "transcriber_next": two,
            "transcriber_reset": one,
            "transcriber_cancel": (None, pointer),
            "embedder_create_on": (*one, c_int32, ctypes.c_int64, pointer),
            "embedder_width": (c_size_t, pointer),
            "embedder_embed": (*two, c_size_t, pointer),
        },
    )


def call(function: str, *arguments: object) -> None:
    _native.check(getattr(library(), f"tallow_{function}")(*arguments))


def create(owner: object, function: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(function, *arguments, ctypes.byref(handle))
    _native.free_with(owner, getattr(library(), f"tallow_{function.split('_')[0]}_free"), handle)
    return handle


def fetch(function: str, *arguments: object, width: int = 1) -> bytes:
    """Calls a function that allocates its result, whose elements have this many bytes."""
    data, count = c_void_p(), c_size_t()
    call(function, *arguments, ctypes.byref(data), ctypes.byref(count))
    try:
        return ctypes.string_at(data, count.value * width)
    finally:
        library().tallow_tasks_free(data)


def handle_of(program: Any) -> c_void_p:
    if not isinstance(program, Program):
        raise explain(
            f"a Program is needed, not a {type(program).__name__}",
            "a path or a name was passed directly",
            "pass the result of tallow.load or tallow.compile_pretrained",
        )
    return program._handle


def thread_count(threads: int | None) -> int:
    return 0 if threads is None else min(_options.count("threads", threads, 1), 2**31 - 1)


def utf8(text: Any, what: str, allows_zero: bool = True) -> bytes:
    if not isinstance(text, str) or (not allows_zero and "\0" in text):
        raise explain(
            f"{what} cannot be {text!r:.60}",
            "it is a str" + ("" if allows_zero else " with no zero character"),
            "pass one",
        )
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise explain(
            f"{what} has half a surrogate pair, at character {error.start}",
            "it was cut within a character, or decoded with the wrong encoding",
            "decode its source again",
            BAD_DATA,
        ) from error
