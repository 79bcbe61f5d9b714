"""What lower precision would ruin stays in float, and the compiler says so."""

import copy

import numpy as np
import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import cli, cli_error
from test.quantization.support import Network, images
from test.reports import operators
from test.support import Function, export


def error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


def kept(program):
    return {entry["module"] or entry["operator"] for entry in program.report()["kept_in_float"]}


def calibrated(model, sample, **options):
    return tallow.compile(
        model, sample(), quantize="int8", calibration=[sample() for _ in range(32)], **options
    )


def test_a_sound_model_is_left_alone():
    assert not kept(calibrated(Network().eval(), lambda: (images(1),)))


class Smoother(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner, self.outer = nn.Linear(16, 16), nn.Linear(16, 8, bias=False)
        self.register_buffer("level", torch.zeros(1, 16))

    def forward(self, x):
        self.level.copy_(0.95 * self.level + self.inner(x).relu())
        return self.outer(self.level * 1)


def last_error_of_a_stream(program, model):
    executor, reference = tallow.Executor(program), copy.deepcopy(model)
    return [error(executor(x), reference(x)) for x in randn(60, 1, 16)][-1]


def test_state_builds_up_until_a_stream_ends(tmp_path):
    model, frames = Smoother(), [(x,) for x in randn(60, 1, 16)]
    exported = export(model, frames[0])
    np.savez(tmp_path / "one.npz", **{f"x/{i}": x for i, (x,) in enumerate(frames)})
    np.savez(tmp_path / "many.npz", **{f"x/{i}/0": x for i, (x,) in enumerate(frames)})
    for samples in (frames, [*frames, None, *frames[:2]], tmp_path / "one.npz"):
        program = tallow.compile(exported, quantize="int8", calibration=samples)
        assert not kept(program) and last_error_of_a_stream(program, model) < 0.05
    for samples in ([x for frame in frames for x in (frame, None)], tmp_path / "many.npz"):
        program = tallow.compile(exported, quantize="int8", calibration=samples)
        assert last_error_of_a_stream(program, model) > 0.3


def test_a_cache_that_fills_begins_anew():
    def step(m, x):
        m.cache.index_copy_(0, m.position, m.layer(x))
        m.position.add_(1)
        return m.cache.sum(0)

    members = {"cache": torch.zeros(5, 8), "position": torch.zeros(1).long()}
    model = Function(step, layer=nn.Linear(8, 8), **members)
    assert "quantized_linear" in operators(calibrated(model, lambda: (randn(1, 8),)).report())


def log_mel(finish=lambda y: y):
    filters = nn.Linear(64, 16, bias=False)
    filters.weight.data = torch.eye(16).repeat_interleave(4, 1) * torch.rand(16, 64)
    layers = {"filters": filters, "head": nn.Linear(16, 8)}
    return Function(lambda m, x: finish(m.head((m.filters(x) + 1e-9).log())), **layers)


def spectra():
    return (torch.rand(4, 64) * torch.logspace(0, -6, 64),)


@pytest.mark.parametrize("mode", ["int8", "int8-dynamic", "int4", "fp16"])
def test_a_wide_range_stays_in_float(mode):
    model, (x,) = log_mel(), spectra()
    with pytest.warns(UserWarning, match="'filters' .* stays in float"):
        program = (
            calibrated(model, spectra)
            if mode == "int8"
            else tallow.compile(model, (x,), quantize=mode)
        )
    assert kept(program) == {"filters"}
    assert error(tallow.Executor(program)(x), model(x)) < (0.15 if mode == "int4" else 0.03)


def test_harm_is_found_behind_a_decision():
    assert "filters" in kept(calibrated(log_mel(lambda y: y.argmax(-1)), spectra))


@pytest.mark.parametrize(
    "join",
    [
        lambda boxes, scores: torch.cat([boxes * 640, scores], 2),
        lambda boxes, scores: torch.cat([boxes.mT * 640, scores.mT], 1).mT,
    ],
)
def test_scores_beside_boxes(join):
    layers = {"boxes": nn.Linear(32, 4), "classes": nn.Linear(32, 6)}
    model = Function(lambda m, x: join(m.boxes(x).sigmoid(), m.classes(x).sigmoid()), **layers)
    program, x = calibrated(model, lambda: (randn(1, 30, 32),)), randn(1, 30, 32)
    assert operators(program.report()).count("quantized_linear") == 2
    assert error(tallow.Executor(program)(x)[..., 4:], model(x)[..., 4:]) < 0.03


def test_one_layer_that_gives_large_and_small_results():
    model, x = nn.Linear(32, 6), randn(30, 32)
    model.weight.data[:4] *= 500
    program = calibrated(model, lambda: (randn(30, 32),))
    assert "quantized_linear" in operators(program.report())
    assert error(tallow.Executor(program)(x)[:, 4:], model(x)[:, 4:]) < 0.03


@pytest.mark.parametrize("level", [0, 1])
def test_an_input_that_did_not_vary(level):
    layers = {"new": nn.Linear(16, 32), "old": nn.Linear(32, 32), "more": nn.Linear(32, 8)}
    model = Function(lambda m, x, h: m.new(x)[:, :8] + m.more(m.old(h).relu()), **layers)
    program = calibrated(model, lambda: (randn(4, 16), torch.full((4, 32), float(level))))
    inputs = randn(4, 16), 3 * randn(4, 32)
    assert kept(program) == {"old", "more"}
    assert error(tallow.Executor(program)(*inputs), model(*inputs)) < 0.03


@pytest.mark.parametrize("mode", ["fp16", "int8-dynamic", "int4"])
def test_weights_for_a_large_input_do_not_vanish(mode):
    model, x = nn.Sequential(nn.Linear(64, 64), nn.Linear(64, 64)), randn(4, 64)
    model[0].weight.data[:, 5] *= 1e-6
    x[:, 5] *= 1e7
    program = tallow.compile(model, (x,), quantize=mode)
    assert kept(program) == {"0"}
    assert error(tallow.Executor(program)(x), model(x)) < (0.15 if mode == "int4" else 0.03)


def test_a_model_under_the_callers_bound_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, samples = nn.Sequential(*(nn.Linear(32, 32) for _ in range(3))), randn(8, 4, 32)
    torch.export.save(export(model, (samples[0],)), "m.pt2")
    np.save("samples.npy", samples.numpy())
    command = ["compile", "m.pt2", "--quantize", "int8", "--calibration", "samples.npy", "-o"]
    message = cli_error(*command, "m.tlw", "--min-cosine", "0.999999")
    assert "min_cosine is 0.999999" in message and "' (aten.linear" in message
    cli(*command, "m.tlw")
    assert "is an input" in cli_error(*command, "samples.npy")


def test_a_model_that_stays_useless_is_refused():
    """Each layer loses too little to be blamed, and there are many."""
    layers = [nn.Linear(32, 32, bias=False) for _ in range(160)]
    for layer in layers:
        nn.init.orthogonal_(layer.weight)
    model, samples = nn.Sequential(*layers), randn(4, 4, 32)
    samples[0, 0] *= 9
    exported = export(model, (samples[0],))
    with pytest.raises(tallow.Error, match=r"min_cosine is 0\.9"):
        tallow.compile(exported, quantize="int8", calibration=list(samples))
    tallow.compile(exported, quantize="int8", calibration=list(samples), min_cosine=0.2)


def test_the_command_line_reports_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.export.save(export(log_mel(), spectra()), "m.pt2")
    assert "note: 'filters'" in cli("compile", "m.pt2", "-o", "m.tlw", "--quantize", "int4").stderr
    assert "kept in float: aten.linear" in cli("inspect", "m.tlw").stdout


def test_nan_is_no_int8():
    x = randn(4, 16)
    executor = tallow.Executor(calibrated(nn.Linear(16, 16), lambda: (randn(4, 16),)))
    x[1, 2] = torch.nan
    with pytest.raises(tallow.Error, match=r"(?s)NaN cannot be quantized.*cause: .*fix: "):
        executor(x)
