"""Models that torch.export alone cannot trace or save, or that come quantized."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn, randn
from torch.ao import quantization as qat
from torch.export import Dim
from torch.nn.utils import parametrizations, parametrize

import tallow
from test.reports import kernels
from test.support import Function, assert_close, check, compile_plain, export


def agrees(model, calls, dynamic_shapes=None, tolerance=1e-5, **options):
    model = (model if isinstance(model, nn.Module) else Function(model)).eval()
    if isinstance(model, Function) and dynamic_shapes:
        dynamic_shapes = (dynamic_shapes,)
    reference = copy.deepcopy(model)
    program = tallow.compile(model, calls[0], dynamic_shapes, **options)
    executor = tallow.Executor(program)
    for inputs in calls:
        assert_close(executor(*inputs), reference(*inputs), tolerance)
    return program


@pytest.mark.parametrize(
    "size",
    [
        lambda n: math.ceil(n / 8) * 8,
        lambda n: math.floor(n * 0.3) + 2,
        lambda n: round(n / 2) + 1,
        lambda n: int(math.ceil(float(n) / 8)) * 8 + int(n * 0.7),  # noqa: RUF046
        lambda n: len(torch.ones(n + 1)) if isinstance(int(n), int) else 0,
        lambda n: abs(n - 12) + 2,
        lambda n: torch.sym_ite((n > 9) & torch.sym_not(n == 21) | (n == 3), n, n + 2),
        lambda n: torch.sym_sum([n, n, 3]),
    ],
)
def test_arithmetic_on_sizes(size):
    calls = [(randn(n),) for n in (13, 3, 5, 7, 12, 16, 21)]
    agrees(lambda x: x.sum() + torch.arange(size(x.shape[0])), calls, ({0: Dim.DYNAMIC},))


@pytest.mark.parametrize(
    "function", [lambda x: x.flatten(1) * 2, lambda x: F.avg_pool2d(x.contiguous(), 2)]
)
def test_an_example_cut_from_a_larger_tensor(function, tmp_path):
    example, free = (randn(3, 40, 40)[:, 2:22, :24],), ({1: Dim.AUTO, 2: Dim.AUTO},)
    calls = [example, (randn(3, 9, 11),), (randn(3, 40, 40),)]
    agrees(function, calls, free)
    exported = torch.export.export(Function(function), example, dynamic_shapes=(free,))
    executor = tallow.Executor(compile_plain(exported, tmp_path))
    for (x,) in calls:
        assert_close(executor(x), function(x))


@pytest.mark.parametrize(
    "layer",
    [
        lambda: nn.LSTM(6, 5, 2, bidirectional=True, proj_size=3),
        lambda: nn.LSTM(6, 5, batch_first=True),
        lambda: nn.GRU(6, 5, batch_first=True),
        lambda: nn.RNN(6, 5, 2),
    ],
)
def test_recurrent_layers_of_any_length(layer):
    def forward(module, x):  # sinc makes PyTorch trace again, to decompose it
        return module.layer(x.sinc())[0].flatten(0, 1)

    calls = [(randn(*sizes, 6),) for sizes in ((7, 3), (2, 19), (1, 1))]
    agrees(Function(forward, layer=layer()), calls, ({0: Dim.DYNAMIC, 1: Dim.DYNAMIC},))


class Whitened(nn.Module):
    def forward(self, weight):
        left, _, right = torch.linalg.svd(weight, full_matrices=False)
        return left @ right


@pytest.mark.parametrize(
    "wrap",
    [
        lambda layer: parametrizations.orthogonal(layer, orthogonal_map="matrix_exp"),
        lambda layer: parametrizations.orthogonal(layer, orthogonal_map="cayley"),
        lambda layer: parametrizations.orthogonal(layer, orthogonal_map="householder"),
        parametrizations.spectral_norm,
        lambda layer: parametrize.register_parametrization(layer, "weight", Whitened()),
    ],
)
def test_a_computed_weight_is_computed_once(wrap):
    program = agrees(
        nn.Sequential(wrap(nn.Linear(300, 260))),
        [(randn(2, 300),)],
        tolerance=1e-4,
        delegate="none",
    )
    assert list(kernels(program.report())) == ["linear"]


def test_a_weight_that_may_change_is_not_folded():
    model = parametrize.register_parametrization(nn.Linear(3, 3), "weight", Whitened())
    with pytest.raises(tallow.Error, match="linalg_svd"):
        tallow.compile(model, (randn(3),), replaceable=["parametrizations"])


@pytest.mark.parametrize("observes", [False, True])
@pytest.mark.parametrize("version", [0, 1], ids=["plain", "fused"])
def test_a_model_in_quantization_aware_training(version, observes):
    model = nn.Sequential(
        qat.QuantStub(), nn.Conv2d(3, 4, 1), nn.ReLU(), nn.Linear(6, 5), qat.DeQuantStub()
    )
    model.qconfig = qat.get_default_qat_qconfig("x86", version)
    qat.prepare_qat(model, inplace=True)
    model(randn(2, 3, 6, 6))
    if not observes:
        model.apply(qat.disable_observer)
    agrees(model, [(scale * randn(2, 3, 6, 6),) for scale in (1, 5, 0.1)])


def torchao_configs():
    from torchao import quantization as ao

    uneven = {"mapping_type": ao.MappingType.ASYMMETRIC}
    return {
        "int8 weights": (ao.Int8WeightOnlyConfig(), 0.3),
        "int8 groups": (ao.Int8WeightOnlyConfig(granularity=ao.PerGroup(64)), 0.36),
        "int8": (ao.Int8DynamicActivationInt8WeightConfig(), 0.3),
        "int4 weights": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(32)), 0.17),
        "int4 rows": (ao.IntxWeightOnlyConfig(torch.int4, ao.PerAxis(0)), 0.17),
        "int4 with zero points": (
            ao.IntxWeightOnlyConfig(torch.int4, ao.PerGroup(128), **uneven),
            0.18,
        ),
        "int4": (
            ao.Int8DynamicActivationIntxWeightConfig(
                weight_dtype=torch.int4, weight_granularity=ao.PerGroup(32)
            ),
            0.17,
        ),
    }


@pytest.mark.parametrize(
    "name",
    [
        "int8 weights",
        "int8 groups",
        "int8",
        "int4 weights",
        "int4 rows",
        "int4 with zero points",
        "int4",
    ],
)
def test_torchao_keeps_its_integers(name, tmp_path):
    from torchao.quantization import quantize_

    config, share = torchao_configs()[name]
    model = nn.Sequential(nn.Linear(1024, 500))
    quantize_(model, config)
    program = tallow.compile(model, (randn(2, 3, 1024),), ({1: Dim.DYNAMIC},), delegate="none")
    assert {"dynamic_linear", "quantized_linear"} & set(kernels(program.report()))
    program.save(tmp_path / "model.tlw")
    assert (tmp_path / "model.tlw").stat().st_size < share * 4 * 1024 * 500
    for x in (randn(2, 3, 1024), randn(2, 70, 1024).relu()):
        expected = model(x)
        assert (tallow.Executor(program)(x) - expected).norm() < 0.01 * expected.norm()


@pytest.mark.parametrize("has_vnni", [False, True])
def test_torchao_traces_another_graph_on_some_cpus(has_vnni, tmp_path, monkeypatch):
    from torchao.kernel import intmm

    monkeypatch.setattr(intmm, "_cpu_is_amx_tile_supported", lambda: False)
    monkeypatch.setattr(intmm, "_cpu_is_vnni_supported", lambda: has_vnni)
    test_torchao_keeps_its_integers("int8", tmp_path)


def test_a_torchao_embedding(tmp_path):
    from torchao.quantization import quantize_

    model = nn.Sequential(nn.Embedding(4000, 64))
    quantize_(model, torchao_configs()["int4 weights"][0], lambda m, _: isinstance(m, nn.Embedding))
    agrees(model, [(torch.tensor([[0, 3999], [7, 7]]),)]).save(tmp_path / "model.tlw")
    assert (tmp_path / "model.tlw").stat().st_size < 0.17 * 4 * 4000 * 64


def test_other_int8_weights_stay_exact(tmp_path):
    weight = torch.randint(-128, 128, (50, 64), dtype=torch.int8)
    check(Function(lambda m, x: x @ m.weight.t().float(), weight=weight), (randn(3, 64),), tmp_path)


def test_a_dict_of_modules():
    encode, decode = nn.Linear(4, 3), Function(lambda x, y: x * y)
    program = tallow.compile(
        {"encode": encode, "decode": decode},
        {"encode": (randn(2, 4),), "decode": (randn(3), randn(3))},
        {"encode": ({0: Dim.DYNAMIC},)},
    )
    assert sorted(program.methods) == ["decode", "encode"]
    executor, x, y = tallow.Executor(program), randn(5, 4), randn(3)
    assert_close(executor.run("encode", x), encode(x))
    assert_close(executor.run("decode", y, y), y * y)
    for examples, message in (
        ((x,), "dict by method name"),
        ({"encod": (x,)}, "did you mean 'encode'"),
        ({}, "missing for the method 'encode'"),
    ):
        with pytest.raises(tallow.Error, match=message):
            tallow.compile({"encode": encode}, examples)


def test_a_refusal_names_what_the_user_wrote(tmp_path):
    model, x = Function(lambda x: torch.linalg.eigh(x.sinc())[1]), randn(3, 3)
    with pytest.raises(tallow.Error, match=r"cannot compile aten\.linalg_eigh\.default") as refusal:
        tallow.compile(model, (x,))
    assert "tallow.compile" not in str(refusal.value)
    assert "sinc.default" not in str(refusal.value)
    with pytest.raises(tallow.Error, match=r"pass torch\.export\.load") as refusal:
        compile_plain(export(model, (x,)), tmp_path)
    assert "tallow.compile" not in str(refusal.value)


def test_an_inverse_in_core_aten(tmp_path):
    exported = export(Function(torch.linalg.inv), (torch.eye(3),)).run_decompositions()
    executor = tallow.Executor(compile_plain(exported, tmp_path))
    assert_close(executor(torch.eye(3) * 4), torch.eye(3) / 4)
    with pytest.raises(tallow.Error, match="check inside the model"):
        executor(torch.ones(3, 3))


def test_a_singular_matrix_is_an_error_as_in_pytorch(tmp_path):
    check(lambda x: torch.linalg.inv(x), (torch.eye(3),), tmp_path, refused=[(torch.ones(3, 3),)])
