"""Bundles that load a new model as they run."""

import ctypes

import numpy as np
import pytest
import torch
from torch import nn

import tallow
from test.commands import cli, cli_error
from test.firmware.support import Built
from test.support import assert_close, compile_way


class Summing(nn.Module):
    def __init__(self, width=8, outputs=3, activation=torch.relu):
        super().__init__()
        self.first, self.second = nn.Linear(4, width), nn.Linear(width, outputs)
        self.activation = activation
        self.register_buffer("total", torch.zeros(outputs))

    def forward(self, x):
        self.total.add_(self.second(self.activation(self.first(x))))
        return self.total.clone()


def saved(path, model, **options):
    exported = torch.export.export(model.eval(), (torch.zeros(4),))
    compile_way(exported, "plain and portable", **options).save(path)
    return np.frombuffer(path.read_bytes(), np.uint8).copy()


def load(built, contents):
    return built("load", contents, ctypes.c_size_t(len(contents)))


@torch.no_grad()
def test_a_model_is_replaced_only_by_one_that_can_run(tmp_path):
    old, new, x, y = Summing(), Summing(12, activation=torch.tanh), torch.randn(4), torch.zeros(3)
    saved(tmp_path / "model.tlw", old)
    cli(
        "bundle",
        tmp_path / "model.tlw",
        "-o",
        tmp_path / "model",
        "--updatable",
        "--operator",
        "tanh",
    )
    built, update = Built(tmp_path, flags=["-O1"]), saved(tmp_path / "new.tlw", new)
    assert load(built, update) == 7 and built.init() == 0

    def refused(contents):
        code, message = load(built, contents), built.error()
        assert built("run", x, y) == 0
        assert_close(y, old(x))  # whose state has gone on too
        return code, message

    # All that a write can have reached when the power fails, with the rest erased.
    end = len(update.tobytes().rstrip(b"\0")) - 8
    for written in range(0, end, 7):
        half = update.copy()
        half[written:] = 0xFF
        assert refused(half)[0] in (2, 3, 4)
    assert refused(update[:-40])[0] == 3
    code, message = refused(saved(tmp_path / "other.tlw", Summing(activation=torch.sin)))
    assert code == 5 and "'sin'" in message
    assert refused(saved(tmp_path / "other.tlw", Summing(outputs=4)))[0] == 9
    assert refused(saved(tmp_path / "other.tlw", Summing(4000)))[0] == 6
    assert refused(update[4:])[0] == 7

    slot = np.concatenate([update, np.full(1000, 0xFF, np.uint8)])
    assert load(built, slot) == 0
    for _ in range(2):
        assert built("run", x, y) == 0
        assert_close(y, new(x))


def test_models_share_one_runtime_and_keep_their_own_scales(tmp_path):
    options = {"quantize": "int8", "int8_io": True}
    saved(tmp_path / "first.tlw", nn.Linear(4, 3), calibration=list(torch.randn(9, 4)), **options)
    saved(tmp_path / "second.tlw", layer := nn.Linear(4, 2))
    command = ["bundle", tmp_path / "first.tlw", tmp_path / "second.tlw", "-o", tmp_path / "both"]
    assert "--updatable" in cli_error(*command)
    assert "no operator" in cli_error(*command, "--updatable", "--operator", "tan h")
    cli(*command, "--updatable")
    assert (tmp_path / "both/models.cc").read_text().count(
        "// ---- runtime/executor/verifier.cc"
    ) == 1
    built = Built(tmp_path, "first", within="both")
    assert "first_scale(0, 0, 0)" in (tmp_path / "both/first.h").read_text()
    update = saved(
        tmp_path / "new.tlw", nn.Linear(4, 3), calibration=list(9 * torch.randn(9, 4)), **options
    )
    assert built.init() == load(built, update) == 0
    built.library.first_scale.restype = ctypes.c_float
    (port,) = tallow.load(tmp_path / "new.tlw").report()["methods"][0]["inputs"]
    assert built.library.first_scale(0, 0, 0) == pytest.approx(port["scale"])
    assert built.library.first_zero_point(0, 0, 0) == port["zero_point"]

    built.name, x, y = "second", torch.randn(4), torch.zeros(2)
    assert (
        built("init", built.arena, ctypes.c_size_t(len(built.arena) - 64))
        == built("run", x, y)
        == 0
    )
    assert_close(y, layer(x))
