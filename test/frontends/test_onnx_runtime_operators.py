"""What ONNX Runtime's quantizer and optimizer write, against ONNX Runtime."""

import types

import numpy as np
import pytest
from onnxruntime import quantization

from test import reports
from test.frontends.onnx_files import check, save, save_network, save_node
from test.frontends.support import integers, normal

QuantType = quantization.QuantType


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.mark.parametrize("form", quantization.QuantFormat, ids=str)
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("levels", [QuantType.QInt8, QuantType.QUInt8], ids=str)
def test_static_forms(path, form, per_channel, levels):
    images = [normal(1, 3, 32, 32) for _ in range(4)]
    feeds = iter({"image": image} for image in images)
    quantization.quantize_static(
        save_network(path.with_name("float.onnx")),
        path,
        types.SimpleNamespace(get_next=lambda: next(feeds, None)),
        form,
        per_channel=per_channel,
        activation_type=levels,
        reduce_range=True,
    )
    program = check(path, images[:1], tolerance=0.02)
    assert reports.operators(program.report()).count("quantized_convolution") == 2


@pytest.mark.parametrize("levels", [QuantType.QInt8, QuantType.QUInt8], ids=str)
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_products(path, levels, per_channel):
    source = save(
        path.with_name("float.onnx"),
        "g (float[1, t, 64] x) => (float[1, t, 48] y) { a = MatMul (x, w) y = Add (a, b) }",
        w=normal(64, 48) + 0.3,
        b=normal(48),
    )
    quantization.quantize_dynamic(source, path, per_channel=per_channel, weight_type=levels)
    calls = [normal(1, 9, 64)], [np.zeros((1, 1, 64), "f")]
    program = check(path, *calls, tolerance=1e-4, ways=["default", "plain and portable"])
    check(path, *calls, tolerance=0.02, ways=["all on XNNPACK"])  # which has a scale for each row
    assert "dynamic_linear" in reports.operators(program.report())


@pytest.mark.parametrize("groups", [1, 4])
def test_dynamic_convolution(path, groups):
    source = save(
        path.with_name("float.onnx"),
        f"""g (float[1, 32, t] x) => (float[1, 16, ?] y) {{
            y = Conv <pads = [2, 1], dilations = [2], group = {groups}> (x, w, b)
        }}""",
        w=normal(16, 32 // groups, 3) + 0.3,
        b=normal(16),
    )
    quantization.quantize_dynamic(source, path, weight_type=QuantType.QUInt8)
    check(path, [normal(1, 32, 40) + 1], [np.zeros((1, 32, 3), "f")], tolerance=1e-4)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("accuracy_level", "tolerance"), [(0, 1e-4), (4, 0.02)])
def test_blocked_weights(path, bits, has_zero_points, accuracy_level, tolerance):
    operands = [
        normal(1, 5, 128),
        integers(0, 256, 24, 4, 4 * bits, dtype=np.uint8),
        normal(24, 4, scale=0.1),
        integers(0, 256, 24, bits // 2, dtype=np.uint8) if has_zero_points else None,
    ]
    operands[0][0, 1, 7] = 40
    attributes = {"K": 128, "N": 24, "block_size": 32, "accuracy_level": accuracy_level}
    constants = range(1, 3 + has_zero_points)
    inputs = save_node(
        path, "com.microsoft.MatMulNBits", operands, constants, bits=bits, **attributes
    )
    program = check(path, inputs, tolerance=tolerance)
    assert "dynamic_linear" in reports.operators(program.report())


def x():
    return normal(2, 5, 32)


def row(count=32):
    return normal(count)


def tables(width):
    angles = np.outer(np.arange(16), 0.7 ** np.arange(width)).astype("f")
    return [np.cos(angles), np.sin(angles)]


def grouped(rows, past, **attributes):
    caches = [normal(1, 2, past, 16) for _ in range(2)]
    sizes = [np.int32([past + rows - 1]), np.array(past + rows, np.int32)]
    operands = [normal(1, rows, 64), normal(1, rows, 32), normal(1, rows, 32), *caches, *sizes]
    operands += tables(8) if "do_rotary" in attributes else []
    return operands, {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, **attributes}


PADDING = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
FUSED = {
    "Gelu": lambda: ([x()], {}),
    "BiasGelu": lambda: ([x(), row()], {}),
    "FastGelu": lambda: ([x(), row()], {}),
    "QuickGelu": lambda: ([x()], {"alpha": 1.3}),
    "FusedMatMul": lambda: ([x(), x()], {"transB": 1, "alpha": 0.5}),
    "SkipLayerNormalization": lambda: ([x(), x(), row(), row(), row()], {"epsilon": 1e-5}),
    "SkipSimplifiedLayerNormalization": lambda: ([x(), x(), row()], {"epsilon": 1e-5}),
    "EmbedLayerNormalization": lambda: (
        [PADDING * 3, PADDING, normal(9, 32), normal(8, 32), normal(2, 32), row(), row(), PADDING],
        {"outputs": 2},
    ),
    "Attention": lambda: ([x(), normal(32, 96, scale=0.2), row(96), PADDING], {"num_heads": 4}),
    "Attention causal": lambda: (
        [x(), normal(32, 96, scale=0.2), row(96), np.int32([5, 2])],
        {"num_heads": 2, "unidirectional": 1},
    ),
    "MultiHeadAttention": lambda: ([x(), x(), x(), row(96), PADDING], {"num_heads": 4}),
    "MultiHeadAttention with a past": lambda: (
        [x(), x(), x(), None, None, normal(1, 4, 5, 8), normal(2, 4, 3, 8), normal(2, 4, 3, 8)],
        {"num_heads": 4, "outputs": 3},
    ),
    "GroupQueryAttention prompt": lambda: grouped(5, 0, do_rotary=1),
    "GroupQueryAttention step": lambda: grouped(1, 6, do_rotary=1, rotary_interleaved=1),
    "GroupQueryAttention window": lambda: grouped(3, 6, local_window_size=4),
    "RotaryEmbedding": lambda: ([x(), integers(0, 16, 2, 5), *tables(4)], {}),
    "RotaryEmbedding interleaved": lambda: (
        [normal(2, 3, 5, 8), np.int64([4]), *tables(4)],
        {"interleaved": 1},
    ),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused_operators(path, name):
    operands, attributes = FUSED[name]()
    inputs = save_node(path, f"com.microsoft.{name.split()[0]}", operands, **attributes)
    check(path, inputs, tolerance=1e-4)
