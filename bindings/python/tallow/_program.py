"""Compiled models, and their files."""

import contextlib
import ctypes
import os
from collections.abc import Iterable
from typing import Any

from tallow import _native
from tallow._errors import FILE_ACCESS, explain


class Program:
    """A verified model, from `tallow.compile` or `tallow.load`. Threads may share it."""

    __module__ = "tallow"

    def __init__(
        self,
        path: _native.PathLike,
        *,
        cache_dir: _native.PathLike | None = None,
        plugins: Iterable[_native.PathLike] = (),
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
        target = os.path.realpath(_native.encode_path(path))
        address, size = self._bytes()
        contents = (ctypes.c_char * size).from_address(address)
        # A device or a pipe must be written to, not replaced.
        replaces = os.path.isfile(target) or not os.path.exists(target)
        written = b"%s.%s.part" % (target, os.urandom(4).hex().encode()) if replaces else target
        try:
            with open(written, "wb") as file:
                file.write(contents)
                file.flush()
                if replaces:
                    os.fsync(file.fileno())
                    os.replace(written, target)
        except OSError as error:
            raise explain(
                f"cannot write '{os.fsdecode(path)}': {error.strerror}",
                "its folder is missing or read-only, or the disk is full",
                "check the path, the permissions and the free space",
                FILE_ACCESS,
            ) from error
        finally:
            if replaces:
                with contextlib.suppress(OSError):
                    os.unlink(written)

    def report(self) -> dict[str, Any]:
        """What `tallow inspect --json` prints."""
        error, reply = _native.call_compiler("inspect", *self._bytes(), 0)
        if error:
            raise error
        return dict(reply)

    def _bytes(self) -> tuple[int, int]:
        size = ctypes.c_size_t()
        address = _native.runtime().tallow_program_bytes(self._handle, ctypes.byref(size))
        return address, size.value


def load(
    path: _native.PathLike,
    cache_dir: _native.PathLike | None = None,
    plugins: Iterable[_native.PathLike] = (),
) -> Program:
    """Maps and verifies a .tlw file.

    Packed weights are kept in `cache_dir`, so that the next start is quicker. `plugins` are the
    shared libraries that the file needs.
    """
    return Program(path, cache_dir=cache_dir, plugins=plugins)
