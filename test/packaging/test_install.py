"""Each way to install gives a package that works outside the checkout, with only NumPy."""

import os
import subprocess
import sys

import pytest

from test.packaging.support import package
from test.support import ROOT

USE = """
import importlib.util, sys, numpy, tallow
assert importlib.util.find_spec("torch") is None
image = numpy.loadtxt(sys.argv[1], numpy.float32).reshape(1, 1, 8, 8)
print(tallow.Executor(tallow.load("digits.tlw"))(image).argmax())
"""


@pytest.mark.full
@pytest.mark.parametrize("source", ["folder", "git", "wheel", "source package"])
def test_install(source, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = f"{tmp_path / 'venv/bin'}:{environment['PATH']}"

    def run(*command):
        return subprocess.run(
            command, cwd=tmp_path, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "venv", "venv")
    target = f"git+file://{ROOT}" if source == "git" else ROOT
    if source == "wheel":
        run("pip", "wheel", "--no-deps", ROOT)
        (target,) = tmp_path.glob("tallow-*-py3-none-*.whl")
    if source == "source package":
        target = package("source", tmp_path / "source")
    run("pip", "install", target)
    assert run("sh", "-c", "command -v tallow").strip() == str(tmp_path / "venv/bin/tallow")
    run("tallow", "compile", ROOT / "examples/digits/digits.pt2", "-o", "digits.tlw")
    assert run("python", "-c", USE, ROOT / "examples/digits/seven.txt") == "7\n"
