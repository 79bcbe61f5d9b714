"""Add to the files in `released` with each release, and never take from them."""

import re
from pathlib import Path

from test.packaging.support import exported_symbols
from test.support import PACKAGE, output_of

ABI = Path(__file__).parent / "released/abi.c"


def test_the_headers_keep_each_type_and_offset():
    assert (
        output_of("gcc", "-std=c11", "-fsyntax-only", "-Werror", f"-I{PACKAGE}/include", ABI) == ""
    )


def test_the_libraries_export_exactly_the_listed_functions():
    symbols = set().union(*map(exported_symbols, PACKAGE.glob("libtallow*.so")))
    listed = set(re.findall(r"\b(tallow_\w+)\(", ABI.read_text())) - {"tallow_plugin_entry"}
    assert {name for name in symbols if not name.startswith("tallow_private_")} == listed
