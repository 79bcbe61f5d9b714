"""Runs programs for Windows."""

import functools
import os
import subprocess

from test.packaging.support import in_environment


@functools.cache
def environment():
    prefix = in_environment('need wine "wine wine64"; echo "$cache/wine"')
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    # It would offer to download .NET and a browser, and its debugger would hide a crash.
    own |= {
        "WINEPREFIX": prefix,
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
    }
    own["LC_ALL"] = "C.UTF-8"
    subprocess.run(["wine", "wineboot", "--init"], env=own, check=True, capture_output=True)
    return own


def wine(*command, status=0, typed=b"", **options):
    """Gives the bytes of its output, or of its errors if it is to fail."""
    done = subprocess.run(
        ["wine", *command], env=environment(), capture_output=True, input=typed, **options
    )
    assert done.returncode == status, (done.stdout + done.stderr).decode(errors="replace")[-9000:]
    return done.stderr if status else done.stdout
