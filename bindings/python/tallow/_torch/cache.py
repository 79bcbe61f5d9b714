"""The folder of compiled programs. It holds .tlw files and JSON, each named by a hash of all that
it was made from, so no entry is ever out of date."""

import contextlib
import functools
import hashlib
import json
import os
import re
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from tallow import _native
from tallow._errors import Error
from tallow._holders import warn_once
from tallow._program import Program
from tallow._torch import log

DEFAULT_BYTES = 4 << 30
_BLOCK_BYTES = 4096  # the least that a file takes
_ABANDONED_SECONDS = 3600
_OWN_NAME = re.compile(rb"[0-9a-f]{64}\.(tlw|json)(\.[0-9]+-[0-9]+\.part)?")


def default_folder() -> Path:
    return Path(
        os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "tallow", "programs"
    )


def digest(parts: Iterable[Any]) -> str:
    """Of texts and buffers."""
    state = hashlib.sha256()
    for part in parts:
        data = memoryview(part.encode(errors="backslashreplace") if isinstance(part, str) else part)
        state.update(b"%d:" % data.nbytes)
        state.update(data)
    return state.hexdigest()


@functools.cache
def _versions() -> str:
    """Tallow goes by its contents, as two builds may have one version number."""
    package = Path(_native.__file__).parent
    files = sorted([_native.library_path("tallow_compiler"), *package.rglob("*.py")])
    return digest([torch.__version__, sys.version, *(file.read_bytes() for file in files)])


class Cache:
    """Without a folder, it keeps nothing."""

    def __init__(self, folder: _native.PathLike | None, limit: int) -> None:
        self._folder = None if folder is None else os.path.abspath(_native.encode_path(folder))
        self._limit = limit

    def key(self, parts: Iterable[Any]) -> str:
        return "" if self._folder is None else digest([_versions(), digest(parts)])

    def find_program(self, key: str, plugins: Iterable[bytes] = ()) -> Program | None:
        path = self._use(key, "tlw")
        if path is None:
            return None
        try:
            program = Program(path, plugins=plugins)
            program._inspect(checks_weights=True)
        except Error as error:
            log.info("a cached program is made again: %s", error)
            return None
        log.info("cache hit: %s", os.fsdecode(path))
        return program

    def keep_program(self, key: str, program: Program) -> None:
        self._keep(key, "tlw", program._contents())

    def find_note(self, key: str) -> Any:
        path = self._use(key, "json")
        if path is not None:
            with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
                checksum, note = json.loads(Path(os.fsdecode(path)).read_bytes())
                if checksum == digest([key, json.dumps(note)]):
                    return note
        return None

    def keep_note(self, key: str, note: Any) -> None:
        self._keep(key, "json", json.dumps([digest([key, json.dumps(note)]), note]).encode())

    def _use(self, key: str, suffix: str) -> bytes | None:
        if self._folder is None:
            return None
        path = os.path.join(self._folder, f"{key}.{suffix}".encode())
        with contextlib.suppress(OSError):
            os.utime(path, ns=(time.time_ns(),) * 2)
        return path if os.path.isfile(path) else None

    def _keep(self, key: str, suffix: str, contents: Any) -> None:
        if self._folder is None or max(len(contents), _BLOCK_BYTES) > self._limit:
            return
        try:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            name = f"{key}.{suffix}".encode()
            _native.write_atomically(os.path.join(self._folder, name), contents, is_private=True)
            self._use(key, suffix)
            _trim(self._folder, self._limit)
        except OSError as error:
            warn_once(
                self._folder,
                f"Tallow cannot write to its cache '{os.fsdecode(self._folder)}' "
                f"({error.strerror}), and goes on without. Give a cache_dir that is writable.",
            )


def _trim(folder: bytes, limit: int) -> None:
    """Removes what was used longest ago. Other processes may be doing the same."""
    files = []
    for name in filter(_OWN_NAME.fullmatch, os.listdir(folder)):
        with contextlib.suppress(FileNotFoundError):
            files.append((os.stat(os.path.join(folder, name)), name))
    for status, name in sorted(files, key=lambda file: -file[0].st_mtime_ns):
        if name.endswith(b".part"):
            is_unwanted = time.time() - status.st_mtime > _ABANDONED_SECONDS
        else:
            limit -= max(status.st_size, _BLOCK_BYTES)
            is_unwanted = limit < 0
        if is_unwanted:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(folder, name))
