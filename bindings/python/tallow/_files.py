"""Writing files."""

import contextlib
import os
from typing import Any

PARTIAL_SUFFIX = b".part"


def write_atomically(path: bytes, contents: Any) -> None:
    """What was at the path stays, unless all goes well. Raises an OSError."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not os.path.isfile(target):
        with open(target, "wb") as device:  # it must be written to, not replaced
            device.write(contents)
        return
    partial = b"%s.%s%s" % (target, os.urandom(4).hex().encode(), PARTIAL_SUFFIX)
    nameless = _open_nameless(os.path.dirname(target))
    try:
        with open(partial if nameless is None else nameless, "wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
            if nameless is not None:
                # Only with a folder's descriptor, here unused, does Python follow the link.
                os.link(f"/proc/self/fd/{nameless}", partial, src_dir_fd=nameless)
        os.replace(partial, target)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def _open_nameless(folder: bytes) -> int | None:
    """A file of which a kill leaves nothing behind, if the system has those."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            return os.open(folder, os.O_WRONLY | os.O_TMPFILE, 0o666)
    return None
