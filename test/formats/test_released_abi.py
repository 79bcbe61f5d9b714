"""Add to the files in `released` with each release, and never take from them."""

import inspect
import re
from pathlib import Path

import tallow
from test.commands import build, cli, output_of
from test.packaging.support import exported_symbols
from test.support import PACKAGE

RELEASED = Path(__file__).parent / "released"
ABI = RELEASED / "abi.c"


def test_the_headers_keep_each_type_and_offset():
    assert (
        output_of("gcc", "-std=c11", "-fsyntax-only", "-Werror", f"-I{PACKAGE}/include", ABI) == ""
    )


def test_the_libraries_export_exactly_the_listed_functions():
    symbols = set().union(*map(exported_symbols, PACKAGE.glob("libtallow*.so")))
    listed = set(re.findall(r"\b(tallow_\w+)\(", ABI.read_text())) - {"tallow_plugin_entry"}
    assert {name for name in symbols if not name.startswith("tallow_private_")} == listed


def python_surface():
    for name in tallow.__all__:
        member = getattr(tallow, name)
        parts = vars(member).items() if isinstance(member, type) else [("", member)]
        for part, value in parts:
            if part.startswith("_") and part not in ("__init__", "__call__"):
                continue
            text = f"{name}.{part}".rstrip(".")
            if inspect.isfunction(value):
                signature = inspect.signature(value)
                bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
                text += str(inspect.Signature(bare))
            yield text


def flags():
    for command in (
        "bench",
        "bundle",
        "chat",
        "compile",
        "embed",
        "inspect",
        "run",
        "select",
        "transcribe",
    ):
        for flag in re.findall(r"^  (-[\w,-]+)", cli(command, "--help").stdout, re.M):
            yield f"tallow {command} {flag}"


def test_python_and_the_command_line_have_exactly_the_listed_names():
    assert (
        sorted([*python_surface(), *flags()]) == (RELEASED / "names.txt").read_text().splitlines()
    )
    assert {name for name in vars(tallow) if not name.startswith("_")} == set(tallow.__all__)


def test_the_headers_are_c(tmp_path):
    source = '#include "tallow/compiler.h"\n#include "tallow/plugin.h"\n#include "tallow/tasks.h"\n'
    source += "int main(void) { return !tallow_version(); }\n"
    (tmp_path / "main.c").write_text(source)
    as_c = ["-x", "c", "-std=c99", "-pedantic-errors"]
    output_of(build(tmp_path / "main", *as_c, tmp_path / "main.c", "-ltallow"))
