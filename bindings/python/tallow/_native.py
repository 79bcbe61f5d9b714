"""The two C ABIs, through ctypes, which releases the GIL during each call."""

import ctypes
import functools
import json
import os
import sys
import weakref
from collections.abc import Iterable
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from tallow._errors import FILE_ACCESS, OUT_OF_MEMORY, Error, explain

PathLike = str | bytes | os.PathLike[str] | os.PathLike[bytes]

MAX_RANK = 8
# In the order of the C ABI.
TYPES = (
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "bool",
)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("capacity", c_size_t),
        ("type", c_int32),
        ("rank", c_int32),
        ("sizes", c_int64 * MAX_RANK),
        ("strides", POINTER(c_int64)),
    )


class ProgramOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("plugins", POINTER(c_void_p)),
        ("plugin_count", c_size_t),
        ("cache_dir", c_char_p),
        ("cache_size", ctypes.c_uint64),
    )


class ExecutorOptions(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_int32),
        ("threads_of", c_void_p),
        ("memory_limit", ctypes.c_uint64),
        ("seed", POINTER(ctypes.c_uint64)),
        ("device", c_int64),
    )


class DeviceInfo(ctypes.Structure):
    _fields_ = (("device", c_int32), ("name", c_char_p), ("reason", c_char_p))


class ProgramInfo(ctypes.Structure):
    _fields_ = (("method_count", c_size_t), ("metadata_count", c_size_t), ("state_count", c_size_t))


class Metadata(ctypes.Structure):
    _fields_ = (("key", c_char_p), ("value", c_void_p), ("value_size", c_size_t))


class MethodInfo(ctypes.Structure):
    _fields_ = (("input_count", c_size_t), ("output_count", c_size_t), ("signature", c_char_p))


class TensorInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("sizes", c_int64 * MAX_RANK),
        ("scale", ctypes.c_float),
        ("zero_point", c_int32),
        ("is_mutated", c_int32),
    )


def library_path(name: str) -> Path:
    pattern = {"win32": "{}.dll", "darwin": "lib{}.dylib"}.get(sys.platform, "lib{}.so")
    return Path(__file__).with_name(pattern.format(name))


def open_library(name: str, functions: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """Loads a library. Each function has its result type, then those of its arguments."""
    try:
        library = ctypes.CDLL(str(library_path(name)))
    except OSError as error:
        raise explain(
            f"cannot load {library_path(name).name}: {error}",
            "the package was not built, or was built for another system",
            "install it with pip, on this machine",
            FILE_ACCESS,
        ) from error
    for function, (result, *arguments) in functions.items():
        entry = getattr(library, f"tallow_{function}")
        entry.restype, entry.argtypes = result, arguments
    return library


@functools.cache
def runtime() -> ctypes.CDLL:
    pointer = c_void_p
    run = (pointer, pointer, c_char_p, pointer, c_size_t, pointer, c_size_t)
    return open_library(
        "tallow",
        {
            "error_message": (c_char_p, pointer),
            "error_code": (c_int32, pointer),
            "error_free": (None, pointer),
            "tensor_free": (None, pointer),
            "plugin_load": (pointer, c_char_p, pointer),
            "program_load": (pointer, c_char_p, pointer, pointer),
            "program_free": (None, pointer),
            "program_bytes": (pointer, pointer, pointer),
            "program_describe": (pointer, pointer, pointer),
            "program_method_name": (pointer, pointer, c_size_t, pointer),
            "program_metadata": (pointer, pointer, c_size_t, pointer),
            "program_state": (pointer, pointer, c_size_t, pointer),
            "program_method": (pointer, pointer, c_char_p, pointer),
            "program_input": (pointer, pointer, c_char_p, c_size_t, pointer),
            "program_output": (pointer, pointer, c_char_p, c_size_t, pointer),
            "executor_create": (pointer, pointer, pointer, pointer),
            "executor_device": (pointer, pointer, pointer),
            "executor_free": (None, pointer),
            "executor_run": run,
            "private_run_until_interrupted": run,
            "private_checksums": (None, pointer, pointer, c_size_t, pointer),
            "private_write_file": (ctypes.c_int, c_char_p, pointer, c_size_t, ctypes.c_int),
            "executor_reset": (pointer, pointer),
            "executor_trim": (pointer, pointer),
            "executor_get_state": (pointer, pointer, c_char_p, pointer),
            "executor_set_state": (pointer, pointer, c_char_p, pointer),
            "executor_save_state": (pointer, pointer, c_char_p, pointer, c_size_t),
            "executor_load_state": (pointer, pointer, c_char_p),
            "executor_cancel": (None, pointer),
        },
    )


@functools.cache
def _compiler() -> ctypes.CDLL:
    return open_library(
        "tallow_compiler",
        {
            "private_compile_until": (c_int32, c_char_p, c_void_p, c_void_p),
            "inspect": (c_int32, c_void_p, c_size_t, c_int32, c_void_p),
            "reply_free": (None, c_void_p),
            "private_hash": (None, c_void_p, c_size_t, c_void_p),
        },
    )


def free_with(owner: object, free: Any, handle: c_void_p) -> None:
    finalizer: Any = weakref.finalize(owner, free, handle)
    finalizer.atexit = False  # a daemon thread may still be using it then


def check(error: int | None) -> None:
    if error is None:
        return
    library = runtime()
    message = library.tallow_error_message(error).decode(errors="replace")
    code = library.tallow_error_code(error)
    library.tallow_error_free(error)
    raise Error(message, code)


def call_compiler(function: str, *arguments: object) -> tuple[Error | None, Any]:
    """Gives the error, if there is one, and the reply."""
    library = _compiler()
    text = c_char_p()
    code = getattr(library, f"tallow_{function}")(*arguments, ctypes.byref(text))
    if text.value is None:
        raise explain("out of memory", "the model is too large", "free some memory", OUT_OF_MEMORY)
    reply = json.loads(text.value)
    library.tallow_reply_free(text)
    return (Error(reply["error"], code) if code else None), reply


def quick_hash(address: int, size: int) -> bytes:
    """128 bits, which tell contents apart but are no defence against an attacker."""
    result = ctypes.create_string_buffer(16)
    _compiler().tallow_private_hash(address, size, result)
    return result.raw


def write_atomically(path: bytes, contents: Any, is_private: bool = False) -> None:
    """Of bytes or a ctypes array. What was at the path stays, unless all goes well.

    Raises an OSError.
    """
    if number := runtime().tallow_private_write_file(path, contents, len(contents), is_private):
        raise OSError(number, os.strerror(number))


def encode_path(path: PathLike) -> bytes:
    if not isinstance(path, str | bytes | os.PathLike) or b"\0" in os.fsencode(path):
        raise explain(
            f"{path!r:.80} is not a path", "a file's path is needed here", "pass a str or a Path"
        )
    return os.fsencode(path)


def encode_paths(paths: PathLike | Iterable[PathLike]) -> list[bytes]:
    if isinstance(paths, str | bytes | os.PathLike) or not isinstance(paths, Iterable):
        return [encode_path(paths)]
    return [encode_path(path) for path in paths]
