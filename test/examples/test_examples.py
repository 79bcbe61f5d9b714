"""The examples, built from outside the tree against the installed package."""

import sys

import numpy as np
import pytest
import torch
from PIL import Image

import tallow
from examples.plugin import model as plugin_model
from test.commands import build, cli, cli_error, output_of
from test.reports import instructions
from test.support import ALL_ON_XNNPACK, EXAMPLES, Function, assert_close


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return build(
        tmp_path_factory.mktemp("plugin") / "libexample.so",
        "-shared",
        "-fPIC",
        EXAMPLES / "plugin/plugin.cc",
    )


def test_the_classifier_labels_a_photograph_of_a_cat():
    best = output_of(sys.executable, EXAMPLES / "classify_image/classify.py").splitlines()[0]
    assert " cat" in best


def test_the_detector_draws_a_cup_and_a_spoon(tmp_path):
    printed = output_of(sys.executable, EXAMPLES / "detect/detect.py", cwd=tmp_path)
    assert {"cup", "spoon"} <= {line.split()[0] for line in printed.splitlines()}
    drawn = np.asarray(Image.open(tmp_path / "boxes.png"))
    assert (drawn == (255, 255, 0)).all(2).sum() > 2000


def test_the_digit_model_in_cpp(tmp_path):
    assert (EXAMPLES / "digits/digits.pt2").stat().st_size < 300_000
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", tmp_path / "digits.tlw")
    program = build(tmp_path / "predict", EXAMPLES / "digits/predict.cc", "-ltallow")
    image = (EXAMPLES / "digits/seven.txt").read_text()
    assert output_of(program, tmp_path / "digits.tlw", input=image).startswith("digit 7, ")


def test_a_plugin_in_python(plugin, tmp_path):
    with pytest.raises(
        tallow.Error, match=r"(?s)example\.soft_clip.*plugin.*model\.py:\d+: return operator"
    ):
        tallow.compile(plugin_model.export())
    program = tallow.compile(
        plugin_model.export(), delegate="waves,xnnpack", plugins=[plugin], **ALL_ON_XNNPACK
    )
    assert [step["backend"] for step in instructions(program.report(), "delegate")] == [
        "waves",
        "xnnpack",
        "xnnpack",
    ]
    program.save(tmp_path / "model.tlw")
    executor = tallow.Executor(tallow.load(tmp_path / "model.tlw", plugins=[plugin]))
    for x in (torch.randn(4), torch.randn(100)):
        assert_close(executor(x), plugin_model.Model()(x))


def test_without_its_delegate_a_model_runs_on_the_next_body(plugin, tmp_path, monkeypatch):
    x, path = torch.randn(9), tmp_path / "model.tlw"
    model = Function(lambda x: x.sin().cos() * 3)
    program = tallow.compile(model, (x,), delegate="waves", plugins=[plugin])
    assert instructions(program.report(), "delegate")
    program.save(path)
    assert_close(tallow.Executor(tallow.load(path))(x), model(x))
    assert "body waves: cannot run here" in cli("bench", path).stdout
    monkeypatch.setenv("TALLOW_BODY", "waves")
    with pytest.raises(tallow.Error, match="choose from: base"):
        tallow.Executor(tallow.load(path))


def test_a_plugin_on_the_command_line(plugin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.export.save(plugin_model.export(), "model.pt2")
    x = torch.randn(7)
    np.save("x.npy", x.numpy())
    cli("compile", "--plugin", plugin, "model.pt2", "--delegate", "waves", "-o", "model.tlw")
    cli("run", "--plugin", plugin, "model.tlw", "x.npy", "-o", ".")
    assert_close(np.load("output_0.npy"), plugin_model.Model()(x))
    assert "on waves, in 1 partition" in cli("inspect", "model.tlw").stdout
    assert "with its plugin" in cli_error("run", "model.tlw", "x.npy", "-o", ".")
    assert "cannot load the plugin" in cli_error("run", "model.tlw", "--plugin", "x.npy", "-o", ".")


def test_a_plugin_linked_in(tmp_path):
    torch.export.save(plugin_model.export(), tmp_path / "model.pt2")
    sources = [EXAMPLES / "plugin/linked.cc", EXAMPLES / "plugin/plugin.cc"]
    printed = output_of(
        build(tmp_path / "linked", *sources, "-ltallow", "-ltallow_compiler"), cwd=tmp_path
    )
    assert_close(
        torch.tensor([float(line) for line in printed.split()]),
        plugin_model.Model()(torch.arange(4.0)),
    )
