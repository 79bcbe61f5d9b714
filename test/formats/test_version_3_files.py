"""A file with named state, metadata and stages in a loop, and a saved state of it.

Running this module writes them, which a release does once.
"""

from pathlib import Path

import torch
from torch import nn

import tallow
from test.formats.test_version_2_files import waves
from test.support import Function, assert_close

MODEL = Path(__file__).with_name("version_3_state.tlw")
OPERATORS = Path(__file__).with_name("version_3_operators.tlw")
WIDE = Path(__file__).with_name("version_3_wide.tlw")
STATE = Path(__file__).with_name("version_1.state")
X = waves((4,), 2.1)


def stateful():
    def forward(module, x):
        def step(i, x):
            return i + 1, x - x[x > 0].sum() / 7

        looped = torch.while_loop(lambda i, _: i < 3, step, (torch.tensor(0), x))[1]
        return {"total": module.total.add_(module.layer(looped)).clone()}

    model = Function(forward, layer=nn.Linear(4, 2, bias=False), total=torch.zeros(2))
    model.layer.weight.data = waves((2, 4), 0.7)
    return model


def after_one_call():
    model = stateful()
    model.layer.weight.data = waves((2, 4), 1.9)
    model(X)
    return model


def operators(x, square, image):
    """Those with attributes, whose places in the file must stay."""
    from torchvision import ops

    boxes = torch.tensor([[0, 0.5, 1, 4, 3.0]])
    square = square + 3 * torch.eye(4)
    return (
        torch.special.laguerre_polynomial_l(x, 3),
        torch.linalg.solve(square, x),
        torch.linalg.cholesky(square @ square.T),
        torch.ormqr(*torch.geqrf(square), square, transpose=True),
        *torch.linalg.qr(square),
        torch.linalg.pinv(square),
        *square.cummax(1),
        square.logcumsumexp(0),
        torch.histc(square, 3),
        ops.roi_align(image, boxes, 2, 0.9, 3, aligned=True),
        ops.ps_roi_pool(image, boxes, 2),
        nn.functional.interpolate((image * 99 + 99).byte(), 3, mode="bicubic", antialias=True),
    )


OPERANDS = (X, waves((4, 4), 0.37), waves((1, 4, 5, 5), 0.61))


def recurrent():
    def forward(module, x):
        return module.gru(module.lstm(module.first(x).relu().permute(2, 0, 1))[0])[0]

    model = Function(forward, first=nn.Conv1d(3, 6, 2), lstm=nn.LSTM(6, 5), gru=nn.GRU(5, 4))
    for i, weight in enumerate(model.parameters()):
        weight.data = waves(weight.shape, 0.7 + i / 9) / 2
    return model


SIGNAL = waves((2, 3, 9), 0.83)


def test_stored_operators_of_16_bits():
    assert_close(tallow.Executor(tallow.load(WIDE))(SIGNAL), recurrent()(SIGNAL), 0.01)


def test_a_stored_model_and_its_stored_state():
    program = tallow.load(MODEL)
    assert program.metadata == {"version": "1"}
    assert [x.name for x in program.outputs()] == ["total"]
    executor = tallow.Executor(program)
    assert_close(executor(X), stateful()(X))
    executor.load_state(STATE)
    assert_close(executor(X), after_one_call()(X))


def test_a_stored_state_fits_the_model_when_that_is_compiled_again():
    executor = tallow.Executor(tallow.compile(stateful(), (X,), replaceable=["layer"]))
    executor.load_state(STATE)
    assert_close(executor(X), after_one_call()(X))


def test_stored_operators():
    assert_close(tallow.Executor(tallow.load(OPERATORS))(*OPERANDS), operators(*OPERANDS))


if __name__ == "__main__":
    program = tallow.compile(
        stateful(), (X,), replaceable=["layer"], metadata={"version": "1"}, strip=True
    )
    program.save(MODEL)
    executor = tallow.Executor(program)
    executor.set_state("layer.weight", waves((2, 4), 1.9))
    executor(X)
    executor.save_state(STATE)
    tallow.compile(Function(operators), OPERANDS, strip=True).save(OPERATORS)
    options = {"quantize": "int16", "calibration": [SIGNAL], "delegate": "none", "strip": True}
    tallow.compile(recurrent(), (SIGNAL,), **options).save(WIDE)
