"""The Python package."""

import collections
import dataclasses
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch.export import Dim

import tallow
from test.commands import finish, start_python
from test.reports import delegated, kernels
from test.support import ALL_ON_XNNPACK, Function, assert_close, compile_plain, export

Pair = collections.namedtuple("Pair", "low high")
torch.utils._pytree._register_namedtuple(Pair, serialized_type_name="test.Pair")


@dataclasses.dataclass
class Features:
    value: torch.Tensor
    missing: torch.Tensor | None = None


torch.export.register_dataclass(Features, serialized_type_name="test.Features")


@pytest.fixture(scope="module")
def layer():
    return nn.Linear(3, 2)


@pytest.fixture(scope="module")
def program(layer):
    return tallow.compile(layer, (randn(4, 3),), ({0: Dim("batch", max=100)},))


def test_importing_loads_nothing_heavy():
    script = "import sys, tallow; print({'torch', 'numpy'} & set(sys.modules))"
    assert finish(start_python(script)) == "set()"


def test_numpy_gives_numpy_and_torch_gives_torch(program, layer):
    x, executor = randn(5, 3), tallow.Executor(program)
    assert type(executor(x)) is torch.Tensor
    assert type(executor(x.numpy())) is np.ndarray
    assert_close(executor(input=x.numpy()), layer(x))


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda x: x.astype(">f4"),
        lambda x: x[::-1].copy()[::-1],
        lambda x: np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape),
        lambda x: np.rec.fromarrays([x.astype(np.int8), x], names="a,b").b,
    ],
)
def test_arrays_as_users_bring_them(program, layer, convert):
    x = randn(5, 3)
    assert_close(tallow.Executor(program)(convert(x.numpy())), layer(x))


def test_results_belong_to_the_caller(layer):
    x = randn(4, 3)
    executor = tallow.Executor(tallow.compile(layer, x))
    first = executor(x.numpy())
    executor(np.zeros((4, 3), np.float32))
    del executor
    gc.collect()
    assert first.flags.writeable
    assert_close(first, layer(x))


def test_nesting_is_the_models_own():
    class Nested(nn.Module):
        def forward(self, items, features, *, scale, mode="sum"):
            total = items[0] + items[1]["b"] * scale + features.value
            return {
                "pair": Pair(total.min(), total.max()),
                "rest": [Features(total), None, 3, mode],
            }

    args, kwargs = (
        ([randn(2), {"b": randn(2)}], Features(randn(2))),
        {"scale": randn(1), "mode": "x"},
    )
    result = tallow.Executor(tallow.compile(Nested(), args, kwargs=kwargs))(
        *args, mode="x", scale=kwargs["scale"]
    )
    expected = Nested()(*args, **kwargs)
    assert_close(result["rest"], expected["rest"])
    assert_close(result["pair"].high, expected["pair"].high)


def test_save_and_load(program, layer, tmp_path):
    path = tmp_path / "mødel 模型.tlw"
    program.save(path)
    loaded = tallow.load(path)
    tallow.compile(nn.ReLU(), (randn(2),)).save(path)  # replaced while it is mapped
    x = randn(2, 3)
    assert_close(tallow.Executor(loaded)(x), layer(x))
    assert loaded.report() == program.report()
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(tallow.Error, match="cannot write"):
        program.save(tmp_path / "missing" / "model.tlw")


def test_executors_share_a_program_between_threads(layer):
    program = tallow.compile(layer, (randn(4, 3),), ({0: Dim("batch")},))
    inputs = [randn(rows, 3) for rows in range(1, 9)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: tallow.Executor(program, threads=2)(x), inputs))
    assert_close(results, [layer(x) for x in inputs])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run: run(randn(2, 4)), r"'input' has shape \[2, 4\].*size 3 in dimension 1"),
        (lambda run: run(randn(3)), "needs 2 dimension"),
        (lambda run: run(randn(101, 3)), "sizes from 0 to 100"),
        (
            lambda run: run(np.zeros((2, 3))),
            "'input' has type float64, but the model needs float32",
        ),
        (lambda run: run(np.zeros((2, 3), "U1")), "has type str"),
        (lambda run: run([[1.0, 2, 3]]), "is a list"),
        (lambda run: run(torch.empty(2, 3, device="meta")), "on the CPU"),
        (lambda run: run(), "by name: input"),
        (lambda run: run(x=randn(2, 3)), "by name: input"),
        (lambda run: run.run("decode"), "call one of: forward"),
        (lambda run: run.run(randn(2, 3)), "takes the name first"),
        (lambda run: tallow.Executor("model.tlw"), "needs a Program"),
        (lambda run: tallow.load(None), "not a path"),
        (lambda run: tallow.compile(nn.ReLU()), "example inputs are missing"),
        (lambda run: tallow.compile(nn.ReLU().state_dict), "cannot compile a method"),
        (lambda run: tallow.compile(nn.Linear(2, 2).state_dict()), "state dict"),
        (
            lambda run: tallow.compile(nn.ReLU(), randn(2), delgate="none"),
            "did you mean 'delegate'",
        ),
        (
            lambda run: tallow.compile(nn.ReLU(), randn(2), delegate="gpu"),
            "choose from: xnnpack, vulkan, none",
        ),
        (lambda run: tallow.compile(nn.ReLU(), randn(2), optimize="sped"), "choose from: speed"),
        (lambda run: tallow.compile(nn.Linear(2, 2), randn(3)), "PyTorch cannot export"),
        (lambda run: tallow.compile(nn.Dropout(), randn(3)), r"model\.eval\(\)"),
        (lambda run: tallow.compile(nn.BatchNorm1d(3), randn(2, 3)), r"model\.eval\(\)"),
        (lambda run: tallow.compile(Function(torch.poisson), torch.ones(3)), "lacks"),
    ],
)
def test_mistakes_are_explained(program, call, message):
    with pytest.raises(tallow.Error, match=r"(?s)\n  cause: .*\n  fix: ") as caught:
        call(tallow.Executor(program))
    caught.match(message)


def test_all_refusals_come_at_once_each_with_its_source_line(tmp_path):
    def forward(x):
        first = torch.linalg.eigh(x)[1]
        return torch.kron(first.contiguous(), x)

    with pytest.raises(tallow.Error) as caught:
        compile_plain(export(Function(forward), (randn(3, 3),)), tmp_path)
    caught.match(
        r"(?s)2 problems.*aten\.linalg_eigh.*test_api\.py:\d+: first = "
        r".*aten\.kron.*test_api\.py:\d+: return"
    )


def test_what_the_compiler_lacks_is_decomposed(tmp_path):
    model = Function(
        lambda x: torch.kron(x, x).clone().xlogy_(2.0) + torch.nn.functional.huber_loss(x, x * 2)
    )
    x = randn(2, 2)
    with pytest.raises(tallow.Error, match="so that PyTorch can decompose it"):
        compile_plain(export(model, (x,)), tmp_path)
    assert_close(tallow.Executor(tallow.compile(model, (x,)))(x), model(x))


def test_options():
    model, x = nn.Sequential(nn.Linear(3, 3), nn.SiLU()), randn(2, 3)

    def report(**options):
        return tallow.compile(model, (x,), **options).report()

    assert kernels(report()) == kernels(report(optimize="size")) == ["fused_linear"]
    assert kernels(report(**ALL_ON_XNNPACK)) == []
    assert kernels(report(delegate="none")) == ["linear", "silu"]
    assert kernels(report(disabled_ops=[torch.ops.aten.linear], **ALL_ON_XNNPACK)) == ["linear"]
    assert kernels(report(delegate_options={"passes": "", "prefer": "xnnpack"})) == ["silu"]
    assert delegated(
        report(decompositions={torch.ops.aten.silu.default: torch.tanh}, **ALL_ON_XNNPACK)
    ) == [
        "linear",
        "tanh",
    ]
    assert report(strip=True)["bytes"]["debug"] == 0


def test_a_decomposition_that_rounds_otherwise_is_not_used():
    model = nn.Upsample(size=3, mode="bilinear")
    with pytest.raises(tallow.Error, match="interpolates integers"):
        tallow.compile(model, (torch.ones(1, 1, 4, 4, dtype=torch.int32),))


def test_a_buffer_that_an_inner_module_assigns_is_state():
    def count(module, x):
        module.a, module.b = module.b, module.a + module.b
        return x * module.b

    model = nn.Sequential(Function(count, a=torch.ones(2), b=torch.ones(2)))
    x = torch.randn(2)
    executor = tallow.Executor(tallow.compile(model, (x,)))
    for _ in range(4):
        assert_close(executor(x), model(x))
