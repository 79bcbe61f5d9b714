"""Writing files."""

import contextlib
import os
from typing import Any, BinaryIO

PARTIAL_SUFFIX = b".part"


def write_atomically(path: bytes, contents: Any, is_private: bool = False) -> None:
    """What was at the path stays, unless all goes well. Raises an OSError.

    Unless it is for its owner alone, the file takes over the old one's mode and group.
    """
    target = os.path.realpath(path)
    old = os.stat(target) if os.path.exists(target) else None
    if old and not os.path.isfile(target):
        with open(target, "wb") as device:  # it must be written to, not replaced
            device.write(contents)
        return
    mode = 0o600 if old or is_private else 0o666
    partial = b"%s.%s%s" % (target, os.urandom(4).hex().encode(), PARTIAL_SUFFIX)

    def fill(file: BinaryIO) -> None:
        if old and not is_private:
            _take_over_access(file.fileno(), old)
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())

    try:
        is_linked = False
        if (nameless := _open_nameless(os.path.dirname(target), mode)) is not None:
            with open(nameless, "wb") as file:
                fill(file)
                with contextlib.suppress(OSError):  # some systems forbid links
                    # Only with a folder's descriptor, here unused, does Python follow the link.
                    os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
                    is_linked = True
        if not is_linked:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                fill(file)
        os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def _take_over_access(descriptor: int, old: os.stat_result) -> None:
    """Each step may fail, as on a file system without owners, and then leaves the file private."""
    for owner in (-1, old.st_uid):
        with contextlib.suppress(OSError):
            os.fchown(descriptor, owner, old.st_gid)
    keeps_group = os.fstat(descriptor).st_gid == old.st_gid
    with contextlib.suppress(OSError):
        os.fchmod(descriptor, old.st_mode & (0o777 if keeps_group else 0o707))


def _open_nameless(folder: bytes, mode: int) -> int | None:
    """A file of which a kill leaves nothing behind, if the system has those."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, mode)
    return None
