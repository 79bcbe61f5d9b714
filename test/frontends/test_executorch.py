"""ExecuTorch's files, against the models that they were exported from."""

import os

import pytest
import torch
import torch.nn.functional as F
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from torch import nn
from torch.export import Dim
from torchao.quantization.granularity import PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e
from torchao.quantization.quant_api import Int8DynamicActivationIntxWeightConfig, quantize_

import tallow
from test import reports
from test.commands import cli, cli_error
from test.frontends.executorch_files import check, network, save, save_network
from test.frontends.support import assert_same, check_file
from test.support import Function, export

both_kinds = pytest.mark.parametrize("xnnpack", [False, True], ids=["portable", "xnnpack"])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.pte"


def elementwise(x):
    y = x.flip(1)
    return (
        *(x.abs().sqrt(), (x * x + 1).rsqrt().log(), x.exp().floor(), -x.ceil(), x.sin() * y.cos()),
        *(x.sigmoid(), x.tanh(), F.gelu(x), F.hardswish(x)),
        *(F.elu(x, 0.5), F.leaky_relu(x, 0.2), x.clamp(-0.5, 1), F.silu(x), x.erf(), x**2, 2 - x),
        *(torch.maximum(x, y), torch.minimum(x, y), x / (y.abs() + 1), torch.sub(x, y, alpha=2)),
        *(torch.where(x > y, x, 0), (x >= 0) & (y != 0), x.long() % 3, x.sigmoid().logit(0.1)),
        torch.div(x, 0.3, rounding_mode="floor"),
    )


def movement(x):
    picks = torch.tensor([2, 0])
    return (
        *(x.permute(3, 0, 2, 1), x.flatten(1), x[:, 1:, ::2], x[0, -1], x.unsqueeze(2) + 1),
        *(torch.cat([x, x * 2, x], 1), torch.stack([x, -x], -1), *x.split([1, 3], 1), x[:, picks]),
        *(F.pad(x, (1, 2, 0, 1), value=3), F.pad(x, (1, 1, 2, 0), "reflect"), x.repeat(1, 2, 1, 1)),
        *(
            x[:, :1].expand(-1, 3, -1, -1),
            F.pixel_shuffle(x, 2),
            x.index_select(1, picks),
            F.glu(x),
        ),
        *(x.gather(1, x.argmax(1, keepdim=True)), x.tril(), x + torch.arange(x.shape[-1])),
        torch.full_like(x, 2) + torch.ones(x.shape[2], 1),
    )


def reductions(x):
    return (
        *(x.sum(1), x.mean((2, 3), keepdim=True), x.mean(), x.amax((0, 2)), *x.max(1), x.var(2)),
        *(x.softmax(-1), x.log_softmax(1), x.cumsum(2), *x.topk(2, 1), (x > 2).any(1)),
        x @ x.transpose(2, 3),
    )


def layers():
    def forward(self, x):
        return (
            *(self.grouped(x), self.transposed(x), self.line(x.flatten(2)), self.prelu(x)),
            *(self.group(x), self.norm(x.movedim(1, -1)), self.table((x > 0).long())),
            *(F.avg_pool2d(x, 2), F.max_pool2d(x, 3, 2, 1), F.max_pool2d(x, 3, 2, ceil_mode=True)),
            F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
            F.interpolate(x, scale_factor=2.0),
            F.interpolate(x, (7, 9), mode="bilinear"),
            F.interpolate(x, (7, 9), mode="bilinear", align_corners=True),
        )

    return Function(
        forward,
        grouped=nn.Conv2d(4, 6, (3, 2), (1, 2), (2, 1), (2, 1), groups=2),
        transposed=nn.ConvTranspose2d(4, 6, 3, 2, 1, groups=2),
        line=nn.Conv1d(4, 3, 3, padding=1),
        prelu=nn.PReLU(4),
        group=nn.GroupNorm(2, 4),
        norm=nn.LayerNorm(4),
        table=nn.Embedding(2, 3),
    )


GROUPS = {
    "elementwise": lambda: elementwise,
    "movement": lambda: movement,
    "reductions": lambda: reductions,
    "layers": layers,
}


@both_kinds
@pytest.mark.parametrize("group", GROUPS)
def test_operators(path, group, xnnpack):
    check(path, GROUPS[group](), [torch.randn(2, 4, 6, 8)], xnnpack=xnnpack)


@pytest.mark.parametrize("group", GROUPS)
def test_operators_with_a_free_size(path, group):
    calls = [torch.randn(2, 4, 6, 8)], [torch.randn(2, 4, 11, 8)]
    check(path, GROUPS[group](), *calls, dynamic_shapes=[{2: Dim.DYNAMIC(min=5, max=20)}])


@both_kinds
def test_a_network_compiles_as_from_pytorch(path, xnnpack):
    model, x = network(), torch.randn(1, 3, 32, 32)
    program = check(path, model, [x], xnnpack=xnnpack)
    own = tallow.compile(model, (x,))
    assert reports.operators(program.report()) == reports.operators(own.report())


@both_kinds
def test_a_transformer_of_any_length(path, xnnpack):
    layer = nn.TransformerEncoderLayer(32, 4, 64, batch_first=True, activation="gelu").eval()
    calls = [torch.randn(1, 7, 32)], [torch.randn(1, 20, 32)]
    check(path, layer, *calls, xnnpack=xnnpack, dynamic_shapes=[{1: Dim("length", max=20)}])


@both_kinds
def test_channels_last_inputs(path, xnnpack):
    x = torch.randn(1, 3, 16, 12).contiguous(memory_format=torch.channels_last)
    check(path, network(), [x], xnnpack=xnnpack)


def quantized(model, example, **config):
    quantizer = xnnpack_quantizer.XNNPACKQuantizer()
    quantizer.set_global(xnnpack_quantizer.get_symmetric_quantization_config(**config))
    prepared = prepare_pt2e(export(model, example).module(), quantizer)
    prepared(*example)
    return convert_pt2e(prepared)


@pytest.mark.parametrize("is_per_channel", [False, True])
def test_int8(path, is_per_channel):
    x = torch.randn(1, 3, 32, 32)
    model = quantized(network(), [x], is_per_channel=is_per_channel)
    program = check(path, model, [x], xnnpack=True, tolerance=0.02)
    assert reports.operators(program.report()).count("quantized_convolution") == 3


@pytest.mark.parametrize("bits", [8, 4])
def test_integer_weights(path, bits):
    model, x = nn.Sequential(nn.Linear(128, 64)), torch.randn(3, 128)
    if bits == 8:
        model = quantized(model, [x], is_per_channel=True, is_dynamic=True)
    else:
        quantize_(model, Int8DynamicActivationIntxWeightConfig(torch.int4, PerGroup(32)))
    program = check(path, model, [x], xnnpack=True, tolerance=0.02)
    assert "dynamic_linear" in reports.operators(program.report())


def test_branches(path):
    def model(x):
        return torch.cond(x.sum() > 0, lambda x: x.sin() + 1, lambda x: x * x.amax(), (x,)) * 2

    check(path, model, [torch.rand(5)], [-torch.rand(5)])


def test_buffers_are_state(path):
    def forward(self, x, place):
        self.cache[place] = x
        return self.total.add_(x.sum(0)) + self.cache

    model = Function(forward, total=torch.zeros(3), cache=torch.zeros(4, 3))
    check(path, model, *([torch.randn(1, 3), torch.tensor([i])] for i in (0, 2, 0)))


def test_methods(path):
    x, models = torch.randn(2, 4), {"encode": nn.Linear(4, 3), "decode": nn.Linear(4, 5)}
    save(path, {name: export(model, [x]) for name, model in models.items()}, xnnpack=True)
    executor = tallow.Executor(tallow.compile(path))
    for name, model in models.items():
        assert_same(executor.run(name, x), model(x).detach())


def test_weights_in_another_file(path, tmp_path):
    model, x = network(), torch.randn(1, 3, 8, 8)
    check(path, model, [x], external_constants=True)
    (weights,) = tmp_path.glob("*.ptd")
    assert "only weights" in cli_error("compile", weights, "-o", "unused")
    weights = weights.rename(tmp_path / "elsewhere")
    assert ".ptd" in cli_error("compile", path, "-o", "unused")
    cli("compile", path, weights, "-o", tmp_path / "model.tlw")
    assert_same(tallow.Executor(tallow.load(tmp_path / "model.tlw"))(x), model(x).detach())
    os.truncate(weights, weights.stat().st_size - 8)
    assert "cut short" in cli_error("compile", path, weights, "-o", "unused")


def test_blobs_with_weights_in_another_file(path):
    model, x = nn.Sequential(nn.Linear(8, 4)), torch.randn(2, 8)
    exported = export(model, [x]).run_decompositions({})
    for node in exported.graph.find_nodes(op="placeholder"):
        node.meta["custom"] = {"delegate_constant_tag": "model"}
    save(path, exported, xnnpack=True)
    assert path.with_suffix(".ptd").exists()
    check_file(path, [[x]], [model(x).detach()])


def test_other_delegates_and_operators_are_refused_by_name(path):
    model = Function(lambda self, x: self.layer(x).cumsum(1), layer=nn.Linear(3, 3))
    contents = save(path, export(model, [torch.randn(2, 3)]), xnnpack=True).read_bytes()
    contents = contents.replace(b"XnnpackBackend", b"CoreMLBackend2")
    path.write_bytes(contents.replace(b"aten::cumsum", b"mine::cumsum"))
    message = cli_error("compile", path, "-o", "unused")
    assert "CoreMLBackend2" in message and "mine::cumsum" in message


def test_a_fixed_batch_can_be_freed_where_the_operators_allow(path):
    model, x = nn.Sequential(nn.Linear(4, 3), nn.ReLU()), torch.randn(5, 4)
    save(path, export(model, [x[:2]]), xnnpack=True)
    check_file(path, [[x]], [model(x).detach()], input_shapes={"input_0": (None, 4)})


def test_compiling_twice_gives_the_same_bytes(path, tmp_path):
    save_network(path)
    for name in "ab":
        cli("compile", path, "-o", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
