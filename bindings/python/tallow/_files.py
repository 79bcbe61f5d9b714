"""Writing files."""

import contextlib
import os
from typing import Any

PARTIAL_SUFFIX = b".part"


def write_atomically(path: bytes, contents: Any) -> None:
    """What was at the path stays, unless all goes well. Raises an OSError."""
    target = os.path.realpath(path)
    # A device or a pipe must be written to, not replaced.
    replaces = os.path.isfile(target) or not os.path.exists(target)
    unique = os.urandom(4).hex().encode()
    written = b"%s.%s%s" % (target, unique, PARTIAL_SUFFIX) if replaces else target
    try:
        with open(written, "wb") as file:
            file.write(contents)
            file.flush()
            if replaces:
                os.fsync(file.fileno())
                os.replace(written, target)
    finally:
        if replaces:
            with contextlib.suppress(OSError):
                os.unlink(written)
