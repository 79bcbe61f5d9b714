"""What the Python tests share. Every expected value comes from PyTorch."""

import copy
import os
from pathlib import Path
from unittest import mock

import pytest
import torch
from torch import nn
from torch.utils import _pytree as pytree

import tallow
from test.vulkan import lavapipe

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
PACKAGE = Path(tallow.__file__).parent
DELEGATES = ("xnnpack", "none")
ALL_ON_XNNPACK = {"delegate_options": {"prefer": "xnnpack"}}
# The ways to run a model: their compile options, and whether the SIMD kernels are off.
WAYS = {
    "default": ({}, False),
    "all on XNNPACK": (ALL_ON_XNNPACK, False),
    "plain and portable": ({"delegate": "none"}, True),
    "plain": ({"delegate": "none"}, False),
    "portable": ({}, True),
}
MAIN_WAYS = tuple(WAYS)[:3]
if lavapipe.IS_EVERYWHERE:
    WAYS["Vulkan"] = ({"delegate": "vulkan"}, False)
    MAIN_WAYS = ("default", "Vulkan")
TYPE_NAMES = (
    "float32",
    "float64",
    "float16",
    "bfloat16",
    "int64",
    "int32",
    "int16",
    "int8",
    "uint8",
    "bool",
)
# test/quantization has their cases.
QUANTIZED_OPERATORS = {
    "dequantize",
    "dynamic_linear",
    "lookup",
    "quantize",
    "quantized_add",
    "quantized_average_pool",
    "quantized_convolution",
    "quantized_gru",
    "quantized_linear",
    "quantized_lstm",
    "quantized_multiply",
    "rescale",
    "round_to_range",
    "wide_convolution",
    "wide_linear",
}
# Only compile_pretrained makes these.
PRETRAINED_OPERATORS = {"cached_attention"}
# Only the bodies for CPUs that multiply 16 bits have these.
HALF_OPERATORS = {"half_convolution", "half_linear"}
# Only passes make these.
FUSED_OPERATORS = {
    "add_layer_norm",
    "add_rms_norm",
    "chain",
    "convolution_stack",
    "fused_convolution",
    "fused_linear",
    "group_norm",
    "strided_attention",
}


class Function(nn.Module):
    """A function as a module. With members, the function takes the module first."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        self.takes_self = bool(members)
        for name, member in members.items():
            if isinstance(member, nn.Module):
                self.add_module(name, member)
            else:
                self.register_buffer(name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs) if self.takes_self else self.function(*inputs)


def clone(tree):
    return pytree.tree_map_only(torch.Tensor, torch.clone, tree)


def copy_with_strides(tensor):
    """With all of its storage, and its offset too."""
    if tensor.layout != torch.strided:
        return tensor.clone()
    storage = tensor.untyped_storage().clone()
    return tensor.new_empty(0).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def export(model, example, dynamic_shapes=None, **options):
    if isinstance(model, Function) and dynamic_shapes is not None:
        dynamic_shapes = (tuple(dynamic_shapes),)
    return torch.export.export(
        model, clone(tuple(example)), dynamic_shapes=dynamic_shapes, **options
    )


def runs_in_pytorch(exported, inputs):
    try:
        exported.module()(*clone(inputs))
    except (AssertionError, RuntimeError):
        return False
    return True


def compile_way(source, way, **further):
    options, portable = WAYS[way]
    with mock.patch.dict(os.environ, TALLOW_PORTABLE=str(int(portable))):
        return tallow.compile(source, **options, **further)


def assert_stayed(executor, way):
    """The CPU would give the right answer, and hide that the GPU was not trusted."""
    assert (
        way != "Vulkan" or executor.device.kind == "gpu" or "no body" in executor.device.reason
    ), executor.device


def compile_plain(exported, folder, **options):
    """Compiles from a file, so that Python decomposes nothing."""
    torch.export.save(exported, folder / "model.pt2")
    return tallow.compile(folder / "model.pt2", **options)


def assert_close(actual, expected, tolerance=1e-5):
    """The same nesting, types and shapes, with values within a share of each tensor's scale."""
    actual_leaves, actual_spec = pytree.tree_flatten(actual)
    expected_leaves, expected_spec = pytree.tree_flatten(expected)
    assert actual_spec == expected_spec
    for got, want in zip(actual_leaves, expected_leaves, strict=True):
        if not isinstance(want, torch.Tensor):
            assert got == want
            continue
        want = want.detach()
        limit = 0.0
        if want.is_floating_point() or want.is_complex():
            magnitudes = want.abs().nan_to_num(0, 0, 0)
            scale = magnitudes.max().item() if want.numel() else 0
            limit = max(tolerance, 2 * torch.finfo(want.dtype).eps) * scale
        torch.testing.assert_close(torch.as_tensor(got), want, rtol=0, atol=limit, equal_nan=True)


def check(
    model,
    example,
    folder,
    *,
    calls=(),
    dynamic_shapes=None,
    refused=(),
    tolerance=1e-5,
    ways=tuple(WAYS),
):
    """Runs the example and the calls in order, in each way. Gives the first one's report.

    Each refused call must raise a full error, and leave the executor working.
    """
    model = model if isinstance(model, nn.Module) else Function(model)
    exported = export(copy.deepcopy(model).eval(), example, dynamic_shapes)
    reports = []
    torch.export.save(exported, folder / "model.pt2")  # so that Python decomposes nothing
    for way in ways:
        program = compile_way(folder / "model.pt2", way)
        reports.append(program.report())
        executor, reference = tallow.Executor(program, threads=2), copy.deepcopy(model).eval()
        for inputs in (example, *calls):
            _check_call(executor, reference, inputs, tolerance)
        for inputs in refused:
            with pytest.raises(tallow.Error, match=r"(?s)cause: .*fix: "):
                executor(*inputs)
            _check_call(executor, reference, example, tolerance)
        assert_stayed(executor, way)
    return reports[0]


def _check_call(executor, reference, inputs, tolerance):
    ours, theirs = copy.deepcopy(inputs), copy.deepcopy(inputs)  # keeps the strides
    actual = executor(*ours)
    with torch.no_grad():
        assert_close(actual, reference(*theirs), tolerance)
    assert_close(ours, theirs, tolerance)
