"""Runs other programs: `tallow`, Python and compilers."""

import os
import subprocess
import sys
import textwrap

from test.support import PACKAGE


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def cli(*arguments, status=0, **options):
    result = subprocess.run(
        ["tallow", *map(str, arguments)],
        capture_output=True,
        text=True,
        errors="replace",
        **options,
    )
    assert result.returncode == status, result.stderr
    return result


def cli_error(*arguments, status=1, **options):
    """Gives the message, which must have all three parts."""
    message = cli(*arguments, status=status, **options).stderr
    assert message.startswith("error: ") and "\n  cause: " in message and "\n  fix:   " in message
    return message


def build(output, *arguments):
    libraries = [f"-L{PACKAGE}", f"-Wl,-rpath,{PACKAGE}"]
    output_of("g++", "-std=c++17", f"-I{PACKAGE / 'include'}", *arguments, *libraries, "-o", output)
    return output


def start_python(script, *arguments, **options):
    """It writes to pipes, and PyTorch takes one thread in it."""
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | options.pop("env", {})
    return subprocess.Popen(command, env=environment, **pipes, **options)


def finish(process):
    output, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors
    return output.strip()
