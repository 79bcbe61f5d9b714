"""What the `tallow` program says of wrong usage and wrong files, and that it loses nothing."""

import os
import resource
import signal

import numpy as np
import pytest
import torch
from torch import nn

from test.cli.samples import Model, rezip
from test.commands import cli, cli_error


@pytest.mark.parametrize(
    "arguments", [[], ["fly"], ["compile", "a.pt2"], ["run", "a.tlw", "-o", "b", "--threads", "0"]]
)
def test_wrong_usage_exits_with_2(arguments):
    assert "--help" in cli_error(*arguments, status=2)


def write(data):
    return lambda path: path.write_bytes(data)


FOREIGN = {
    "No such file": lambda path: None,
    "a folder": lambda path: path.mkdir(),
    "it is empty": write(b""),
    "git lfs pull": write(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
    "unknown kind": write(b"hello, world"),
}


@pytest.mark.parametrize("message", FOREIGN)
def test_foreign_files(tmp_path, message):
    path = tmp_path / "file"
    FOREIGN[message](path)
    for command in (
        ["compile", path, "-o", tmp_path / "out"],
        ["run", path, "-o", tmp_path / "out"],
        ["inspect", path],
        ["bench", path],
    ):
        assert message in cli_error(*command)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.save(Model().state_dict(), "other"), "state dict"),
        (lambda: torch.jit.script(nn.ReLU()).save("other"), "TorchScript"),
        (lambda: os.rename("model.tlw", "other"), "a compiled .tlw file"),
        # The names that PyTorch 2.8, and 2.7 and before, gave their entries.
        (
            lambda: rezip(
                "other", lambda n, d: (n.replace("model_weights_config.json", "model.pt"), d)
            ),
            "before PyTorch 2.9",
        ),
        (
            lambda: rezip(
                "other",
                lambda n, d: (
                    n.replace("model/archive_format", "serialized_exported_program.json"),
                    d,
                ),
            ),
            "before PyTorch 2.9",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, d[:100] if n.endswith("/model.json") else d)),
            "malformed",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, b"" if n.endswith("weight_0") else d)),
            "lacks the data of the weight",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, d.replace(b"aten.cumsum.", b"aten.mystery."))),
            "aten.mystery.default: Tallow lacks",
        ),
        (
            lambda: rezip(
                "other", lambda n, d: (n, d.replace(b'"name": "bias"', b'"name": "gain"'))
            ),
            "argument 'gain'",
        ),
    ],
)
def test_a_failed_compile_explains_itself_and_leaves_the_output(expected, tmp_path, make, message):
    make()
    (tmp_path / "kept.tlw").write_bytes(b"precious")
    assert message in cli_error("compile", "other", "-o", "kept.tlw")
    assert (tmp_path / "kept.tlw").read_bytes() == b"precious"


def test_a_failed_write_leaves_the_output(expected, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(
        "compile", "model.pt2", "-o", "model.tlw", "--strip", status=1, preexec_fn=limit_file_size
    )
    assert "cannot write 'model.tlw'" in result.stderr
    assert "is an input" in cli_error("compile", "model.pt2", "-o", "./model.pt2")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_truncated_files(expected):
    assert "tallow compile" in cli_error("run", "model.pt2", "-o", "out")
    for name, command in (
        ("x.npy", ["run", "model.tlw", "x.npy"]),
        ("model.tlw", ["run", "model.tlw"]),
        ("model.pt2", ["compile", "model.pt2"]),
    ):
        os.truncate(name, os.path.getsize(name) - 30)
        assert "truncated" in cli_error(*command, "-o", "out")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (
            np.zeros((5, 4), np.float32),
            "input 'x' has shape [5, 4], but the model needs size 3 in dimension 1",
        ),
        (np.zeros((10, 3), np.float32), "sizes from 0 to 9"),
        (np.zeros((5, 3)), "input 'x' has type float64, but the model needs float32"),
        (np.array([{}]), "no element type like '|O'"),
    ],
)
def test_wrong_inputs(expected, array, message):
    np.save("x.npy", array)
    assert message in cli_error("run", "model.tlw", "x.npy", "offset.npy", "-o", "out")
