"""The benchmarks are not run with the tests, so this notices a package that they have lost."""

import ast
import sys

from test.support import ROOT

FOLDER = ROOT / "tools/bench"
OWN = {"tallow", "tools", "test", "examples", "llama_cpp"}  # build_llama pins the last
PACKAGES = {"skimage": "scikit-image", "MNN": "mnn", "_tools": "mnn"}


def imported_modules():
    for path in FOLDER.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


def test_every_package_that_the_benchmarks_import_is_pinned():
    lines = " ".join(path.read_text() for path in FOLDER.glob("*requirements.txt")).split()
    pinned = {line.split("==")[0] for line in lines if "==" in line}
    modules = set(imported_modules()) - OWN - sys.stdlib_module_names
    assert {PACKAGES.get(name, name.replace("_", "-")) for name in modules} - pinned == set()
