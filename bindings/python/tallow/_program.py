"""Compiled models, and their files."""

import ctypes
import os
import sys
import weakref
from collections.abc import Iterable
from typing import Any, NamedTuple

from tallow import _native, _options
from tallow._errors import DAMAGED_FILE, FILE_ACCESS, explain


class TensorInfo(NamedTuple):
    """What a method takes or gives in one place, or a state."""

    name: str
    type: str
    shape: tuple[int | None, ...]  # None where the size varies
    scale: float  # unless it is 0, an int8 element q stands for (q - zero_point) * scale
    zero_point: int
    is_mutated: bool


def _info_of(info: _native.TensorInfo) -> TensorInfo:
    return TensorInfo(
        info.name.decode(errors="replace"),
        _native.TYPES[info.type],
        tuple(size if size >= 0 else None for size in info.sizes[: info.rank]),
        info.scale,
        info.zero_point,
        bool(info.is_mutated),
    )


class Program:
    """A verified model, from `tallow.compile` or `tallow.load`. Threads may share it."""

    __module__ = "tallow"

    def __init__(
        self,
        path: _native.PathLike,
        *,
        cache_dir: _native.PathLike | None = None,
        plugins: Iterable[_native.PathLike] = (),
        cache_size: int | None = None,
    ) -> None:
        library = _native.runtime()
        handles = []
        for plugin in _native.encode_paths(plugins):
            handles.append(ctypes.c_void_p())
            _native.check(library.tallow_plugin_load(plugin, ctypes.byref(handles[-1])))
        options = _native.ProgramOptions(
            ctypes.sizeof(_native.ProgramOptions),
            (ctypes.c_void_p * len(handles))(*handles),
            len(handles),
            None if cache_dir is None else _native.encode_path(cache_dir),
            0 if cache_size is None else min(_options.count("cache_size", cache_size, 1), 2**63),
        )
        self._handle = ctypes.c_void_p()
        _native.check(
            library.tallow_program_load(
                _native.encode_path(path), ctypes.byref(options), ctypes.byref(self._handle)
            )
        )
        _native.free_with(self, library.tallow_program_free, self._handle)

    def save(self, path: _native.PathLike) -> None:
        """Writes the .tlw file. What was at the path stays, unless all goes well."""
        try:
            _native.write_atomically(_native.encode_path(path), self._contents())
        except OSError as error:
            raise explain(
                f"cannot write '{os.fsdecode(path)}': {error.strerror}",
                "its folder is missing or read-only, or the disk is full",
                "check the path, the permissions and the free space",
                FILE_ACCESS,
            ) from error

    @property
    def methods(self) -> list[str]:
        names = self._list("method_name", self._counts().method_count, ctypes.c_char_p)
        return [name.value.decode(errors="replace") for name in names]

    @property
    def metadata(self) -> dict[str, str]:
        """What the model was compiled with, such as labels and a version."""
        return {
            entry.key.decode(errors="replace"): ctypes.string_at(
                entry.value, entry.value_size
            ).decode(errors="replace")
            for entry in self._list("metadata", self._counts().metadata_count, _native.Metadata)
        }

    @property
    def states(self) -> list[TensorInfo]:
        """The buffers that the model writes to, and its replaceable weights, which it does not."""
        return list(
            map(_info_of, self._list("state", self._counts().state_count, _native.TensorInfo))
        )

    def inputs(self, method: str = "forward") -> list[TensorInfo]:
        """The tensors that a method takes, flattened as in the other languages."""
        count = self._method(method).input_count
        return [self._tensor("input", method, index) for index in range(count)]

    def outputs(self, method: str = "forward") -> list[TensorInfo]:
        count = self._method(method).output_count
        return [self._tensor("output", method, index) for index in range(count)]

    def report(self) -> dict[str, Any]:
        """What `tallow inspect --json` prints."""
        return self._inspect(checks_weights=False)

    def _counts(self) -> _native.ProgramInfo:
        info = _native.ProgramInfo()
        _native.check(_native.runtime().tallow_program_describe(self._handle, ctypes.byref(info)))
        return info

    def _list(self, what: str, count: int, kind: type) -> list[Any]:
        read, entries = (
            getattr(_native.runtime(), f"tallow_program_{what}"),
            [kind() for _ in range(count)],
        )
        for index, entry in enumerate(entries):
            _native.check(read(self._handle, index, ctypes.byref(entry)))
        return entries

    def _method(self, method: str) -> _native.MethodInfo:
        info, name = _native.MethodInfo(), str(method).encode(errors="replace")
        _native.check(
            _native.runtime().tallow_program_method(self._handle, name, ctypes.byref(info))
        )
        return info

    def _tensor(self, role: str, method: str, index: int) -> TensorInfo:
        info, describe = _native.TensorInfo(), getattr(_native.runtime(), f"tallow_program_{role}")
        _native.check(
            describe(self._handle, method.encode(errors="replace"), index, ctypes.byref(info))
        )
        return _info_of(info)

    def _inspect(self, checks_weights: bool) -> dict[str, Any]:
        contents = self._contents()
        error, reply = _native.call_compiler("inspect", contents, len(contents), checks_weights)
        if error:
            raise error
        return dict(reply)

    def _contents(self) -> Any:
        size = ctypes.c_size_t()
        address = _native.runtime().tallow_program_bytes(self._handle, ctypes.byref(size))
        if not address:
            raise explain(
                "the model's file, or its cache, has been written to since it was loaded",
                "something has overwritten it in place, as cp does",
                "load it again",
                DAMAGED_FILE,
            )
        return (ctypes.c_char * size.value).from_address(address)


def load_temporary(path: _native.PathLike, plugins: Iterable[_native.PathLike] = ()) -> Program:
    """For a file whose folder is about to be removed. The mapping outlives the file."""
    if sys.platform == "win32":
        import tempfile

        # Windows may not remove a file that is in use. This one goes with its last handle.
        descriptor, moved = tempfile.mkstemp(".tlw", "tallow-")
        os.close(descriptor)
        os.replace(path, moved)
        descriptor = os.open(moved, os.O_RDONLY | os.O_TEMPORARY)
        try:
            program = Program(moved, plugins=plugins)
        except BaseException:
            os.close(descriptor)
            raise
        weakref.finalize(program, os.close, descriptor)
        return program
    return Program(path, plugins=plugins)


def load(
    path: _native.PathLike,
    cache_dir: _native.PathLike | None = None,
    plugins: Iterable[_native.PathLike] = (),
    cache_size: int | None = None,
) -> Program:
    """Maps and verifies a .tlw file.

    Packed weights are kept in `cache_dir`, so that the next start is quicker. The folder keeps to
    `cache_size` bytes, 2 GiB by default. `plugins` are the shared libraries that the file needs.
    """
    return Program(path, cache_dir=cache_dir, plugins=plugins, cache_size=cache_size)
