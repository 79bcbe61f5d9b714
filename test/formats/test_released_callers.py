"""Programs that were written for a release, and built with its headers."""

from pathlib import Path

import pytest
import torch

import tallow
from examples.plugin import model as plugin_model
from test.commands import cli, output_of
from test.formats import released_models
from test.reports import instructions
from test.support import assert_close

RELEASED = Path(__file__).parent / "released"


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    library = tmp_path_factory.mktemp("plugin") / "libreleased.so"
    flags = ["-std=c++17", "-shared", "-fPIC", f"-I{RELEASED / 'include'}"]
    output_of("g++", *flags, RELEASED / "plugin.cc", "-o", library)
    return library


def test_a_plugin_runs_the_file_that_it_compiled(plugin):
    executor = tallow.Executor(tallow.load(RELEASED / "plugin.tlw", plugins=[plugin]))
    x = released_models.pattern(7)
    assert_close(executor(x), plugin_model.Model()(x))


def test_a_plugin_compiles(plugin):
    program = tallow.compile(plugin_model.export(), delegate="waves,xnnpack", plugins=[plugin])
    assert "waves" in {step["backend"] for step in instructions(program.report(), "delegate")}
    x = released_models.pattern(7)
    assert_close(tallow.Executor(program)(x), plugin_model.Model()(x))


def test_a_bundles_caller(tmp_path):
    for name in ("levels", "methods", "stateful"):
        cli("bundle", RELEASED / f"{name}.tlw", "-o", tmp_path / name)
    strict = ["-Wall", "-Wextra", "-Werror", *(f"-I{folder}" for folder in tmp_path.iterdir())]
    output_of("gcc", "-std=c99", *strict, "-c", RELEASED / "bundle_caller.c", cwd=tmp_path)
    output_of("g++", "-std=c++17", "bundle_caller.o", *tmp_path.glob("*/*.cc"), cwd=tmp_path)
    levels, twice, forward, total = (
        torch.tensor([float(word) for word in line.split()])
        for line in output_of(tmp_path / "a.out").splitlines()
    )
    x, stateful = torch.tensor([0.5, -0.25, 0.75, 0]), released_models.stateful()
    assert_close(levels, released_models.LEVELS(x), 0.03)
    assert_close(twice, released_models.METHODS["twice"](x[:3]))
    assert_close(forward, released_models.METHODS["forward"](x))
    stateful(x)
    assert_close(total, stateful(x))
