"""torch.compile(backend="tallow"): what runs where, and that the answers are PyTorch's."""

import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.distributed as distributed
import torch.nn.functional as functional
import torch.testing._internal.distributed.fake_pg
from torch import nn, randn

import tallow
from test.commands import finish, start_python
from test.reports import operators
from test.support import TYPE_NAMES, Function, assert_close
from test.torch_compile.support import agree, compiled, in_pytorch, small_cnn, twice


def test_it_is_found_without_an_import_and_survives_a_second(tmp_path):
    script = """
        import importlib, sys, torch
        run = lambda: torch.compile(lambda x: x.cos(), backend="tallow")(torch.zeros(2)).tolist()
        assert "tallow" not in sys.modules
        first = run()
        importlib.reload(sys.modules["tallow"])
        importlib.reload(sys.modules["tallow._torch.backend"])
        print(first, run())"""
    assert finish(start_python(script, cwd=tmp_path)) == "[1.0, 1.0] [1.0, 1.0]"


def test_a_supported_graph_is_one_call(activity):
    model, x = small_cnn(), randn(2, 3, 9, 9)
    fast = compiled(model)
    agree(fast, model, x)
    assert activity.take("runs") == 1
    assert not in_pytorch(fast, x) & {"convolution", "addmm", "mean", "relu"}


def test_a_transformer_gets_the_operators_that_export_would_give(activity):
    layer = nn.TransformerEncoderLayer(
        64, 4, 128, activation=functional.silu, batch_first=True
    ).eval()
    x = randn(2, 10, 64)
    agree(compiled(layer), layer, x)
    assert activity.take("runs") == 1
    plain = operators(tallow.compile(layer, (x,)).report())
    assert len(operators(activity.programs[0].report())) <= len(plain)


def test_the_rest_runs_in_pytorch_and_is_logged(activity, logged):
    def model(x):
        side = x.cos()
        return twice(x.sin().t()).exp() + side.t(), torch.linalg.inv(
            side @ side.t() + 9 * torch.eye(3)
        )

    fast = compiled(model)
    agree(fast, model, randn(3, 4))
    assert activity.take("runs") == 2
    assert not in_pytorch(fast, randn(3, 4)) & {"sin", "cos", "exp"}
    assert any("tallow_test.twice" in line and "lacks" in line for line in logged)


def test_what_tallow_lacks_is_decomposed(activity):
    def model(x):
        return functional.softshrink(x).sinc() + functional.hardshrink(x)

    fast = compiled(model)
    agree(fast, model, randn(5, 6))
    assert activity.take("runs") == 1 and "sinc" not in in_pytorch(fast, randn(5, 6))


def test_graph_breaks_and_ints(activity):
    def model(x, n):
        y = x.sin() * n
        if y.sum() > 0:
            return y[:, :n] + 1, n + 1
        return y.repeat(n, 1), n

    fast = compiled(model)
    for n, sign in ((2, 1), (3, 1), (4, -1), (5, -1), (6, 1)):
        agree(fast, model, torch.rand(2, 8) * sign, n)
        assert activity.take("runs") == 2


def test_dynamic_shapes_take_one_program(activity):
    model = small_cnn()
    fast = compiled(model, dynamic=True)
    for shape in ((2, 3, 9, 11), (5, 3, 12, 7), (4, 3, 20, 30)):
        agree(fast, model, randn(shape))
    assert (activity.take("compiles"), activity.take("runs")) == (1, 3)


def test_a_later_part_gets_the_sizes_that_its_tensors_do_not_show():
    def model(x):
        return twice(x.sin().flatten()).view(x.shape[1], -1).cos() / x.shape[0], x.shape[0] * 2

    fast = compiled(model, dynamic=True)
    for shape in ((3, 4), (7, 5)):
        agree(fast, model, randn(shape))


def test_sizes_and_numbers_that_depend_on_data(activity):
    def model(x, scale):
        return x[x > 0].sin().sum() * x.max().item() * scale, x.nonzero() * 2

    fast = compiled(model, fullgraph=True)
    with torch._dynamo.config.patch(
        capture_scalar_outputs=True, capture_dynamic_output_shape_ops=True
    ):
        for scale, x in enumerate((randn(9), randn(9).relu(), -torch.ones(9))):
            agree(fast, model, x, scale + 0.5)
    assert activity.take("runs") >= 3


def test_mutated_inputs_and_buffers():
    def step(module, x):
        x[0].mul_(2)
        return module.total.add_(x.sum()) * x

    model = Function(step, total=torch.zeros(()))
    reference = copy.deepcopy(model)
    fast = compiled(model)
    for _ in range(3):
        agree(fast, reference, randn(3, 2))
        assert_close(model.total, reference.total)


@pytest.mark.parametrize("name", TYPE_NAMES)
def test_each_type(name, activity):
    def model(x, y):
        return torch.where(x > y, x + y, x * y).t().contiguous()

    x, y = (torch.randint(0, 5, (3, 4)).to(getattr(torch, name)) for _ in range(2))
    agree(compiled(model), model, x, y)
    assert activity.take("runs") == 1


def test_results_have_pytorchs_strides_and_aliases():
    conv = nn.Conv2d(4, 4, 3)

    def model(x):
        y = conv(x)
        return (
            y,
            y[:, 1],
            x.transpose(1, 2),
            x.transpose(0, 3).sin(),
            functional.adaptive_avg_pool2d(y, 1),
        )

    x = randn(2, 4, 6, 5).to(memory_format=torch.channels_last)
    actual, expected = agree(compiled(model), model, x)
    assert [y.stride() for y in actual[:4]] == [y.stride() for y in expected[:4]]
    actual[0].zero_()
    assert not actual[1].any()


def test_a_later_call_leaves_earlier_results_alone_on_any_thread():
    model, inputs = small_cnn(), [randn(1, 3, 32, 32) for _ in range(40)]
    fast = compiled(model, threads=2)
    run = torch.no_grad()(fast)
    run(inputs[0])
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(run, inputs)), [model(x) for x in inputs])


def test_a_graph_with_no_inputs_but_weights_gives_tensors():
    model = Function(lambda m: m.weight.exp(), weight=randn(3).bfloat16())
    actual, _ = agree(compiled(model), model)
    assert isinstance(actual, torch.Tensor)


def test_bad_data_is_an_error_with_the_source_line():
    fast = compiled(lambda table, ids: functional.embedding(ids, table))
    with pytest.raises(tallow.Error, match=r"(?s)range.*test_backend\.py"):
        fast(randn(4, 3), torch.tensor([9]))


def _mlp():
    return nn.Sequential(
        nn.Linear(6, 9), nn.GELU(), nn.Dropout(0.3), nn.LayerNorm(9), nn.Linear(9, 3)
    )


TRAINED = {
    "mlp": (_mlp, (5, 6), {"mm", "addmm", "gelu_backward", "native_layer_norm_backward"}),
    "cnn": (small_cnn, (4, 3, 8, 8), {"mm", "threshold_backward", "native_batch_norm_backward"}),
    "attention": (lambda: nn.TransformerEncoderLayer(8, 2, 16, 0), (5, 2, 8), {"mm", "addmm"}),
}


@pytest.mark.parametrize(("name", "dynamic"), [*((name, False) for name in TRAINED), ("mlp", True)])
def test_gradients(name, dynamic):
    make, shape, taken = TRAINED[name]
    model = make().train()
    reference, fast = copy.deepcopy(model), compiled(model, dynamic=dynamic)

    def step(module, call, x):
        torch.manual_seed(1)
        module.zero_grad()
        x = x.clone().requires_grad_()
        with torch.enable_grad():
            y = call(x).mul_(2)
            (y * randn(y.shape)).sum().backward()
        gradients = torch.cat([p.grad.flatten() for p in module.parameters()])
        return y, x.grad, gradients, list(module.buffers())

    for x in (randn(shape), randn(shape[0] + 2 * dynamic, *shape[1:])):
        assert_close(step(model, fast, x), step(reference, reference, x), 1e-4)
    assert not in_pytorch(step, model, fast, x) & taken


@pytest.fixture
def one_process():
    distributed.init_process_group("fake", rank=0, world_size=1, store=distributed.HashStore())
    yield distributed.group.WORLD
    distributed.destroy_process_group()


def test_collectives_stay_in_pytorch(activity, one_process):
    from torch.distributed._functional_collectives import all_reduce

    def model(x):
        return all_reduce(x.sin(), "sum", one_process).cos()

    agree(compiled(model), lambda x: x.sin().cos(), randn(4))
    assert activity.take("runs") == 2
    with pytest.raises(tallow.Error, match=r"all_reduce.*collective"):
        tallow.compile(Function(model), (randn(4),))
