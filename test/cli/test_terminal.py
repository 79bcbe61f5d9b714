"""How the `tallow` program treats terminals and pipes."""

import contextlib
import os
import pty
import re
import shlex
import signal
import subprocess

import pytest

from test.commands import cli, cli_error
from test.support import ROOT

MODEL = ROOT / "test/formats/version_1_fused.tlw"
ESCAPE = "\x1b"


def at_a_terminal(*arguments, **variables):
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    with subprocess.Popen(["tallow", *arguments], stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        output = b""
        with contextlib.suppress(OSError):  # at the end
            while chunk := os.read(ours, 4096):
                output += chunk
    os.close(ours)
    return output.decode()


@pytest.mark.parametrize("arguments", [("inspect", MODEL), ("inspect", "missing"), ("fly",)])
def test_colour_is_only_for_terminals(arguments):
    piped = subprocess.run(["tallow", *arguments], capture_output=True, text=True)
    plain = (piped.stdout + piped.stderr).replace("\n", "\r\n")
    coloured = at_a_terminal(*arguments)
    assert ESCAPE not in plain and ESCAPE in coloured
    for text in (
        re.sub(r"\x1b\[[\d;]+m", "", coloured),
        at_a_terminal(*arguments, NO_COLOR="1"),
        at_a_terminal(*arguments, TERM="dumb"),
    ):
        assert text.rpartition("\x1b[K")[2] == plain  # a busy machine may show progress


def test_progress_is_only_for_terminals_and_is_wiped():
    # It runs for a second by design.
    assert cli("bench", MODEL).stderr == ""
    assert re.match(
        r"(\r\x1b\[K\d+ s: timing [^\r]*)+\r\x1b\[Kmedian", at_a_terminal("bench", MODEL)
    )


def test_a_closed_pipe_and_a_full_disk():
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run(["tallow", "inspect", MODEL], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")
    with open("/dev/full", "w") as full:
        result = subprocess.run(["tallow", "inspect", MODEL], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 1 and b"standard output" in result.stderr


def test_version_and_unknown_commands():
    version = re.search(r'VERSION "(.*)"', (ROOT / "bindings/c/tallow/tallow.h").read_text())[1]
    assert cli("--version").stdout == f"tallow {version}\n"
    assert "no command 'fly'" in cli_error("fly", status=2)


def test_each_help_has_examples_that_parse(tmp_path):
    commands = re.findall(r"^  (\w+)   ", cli("--help").stdout.partition("Subcommands")[2], re.M)
    assert " ".join(sorted(commands)) == (
        "bench bundle chat compile embed inspect run select transcribe"
    )
    for command in [[], *([name] for name in commands)]:
        examples = cli(*command, "--help").stdout.partition("Examples:\n")[2].strip().splitlines()
        assert examples
        for example in examples:
            words = shlex.split(example.partition(">")[0])
            # The files are missing, which is an error and not wrong usage.
            assert subprocess.run(words, cwd=tmp_path, capture_output=True).returncode in (0, 1)
