"""Each of LiteRT's operators, in floats and in levels, against its reference kernels."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from test import reports
from test.frontends.litert_files import check, new_graph, run
from test.frontends.support import integers, normal


class Case:
    """A tuple is the shape of a float input, and a list is a constant of int32."""

    def __init__(self, *operands, options=None, results=("float32",), **fields):
        self.operands, self.options, self.results, self.fields = operands, options, results, fields

    def arrays(self):
        return [
            x() if callable(x) else normal(*x) if isinstance(x, tuple) else np.asarray(np.int32(x))
            for x in self.operands
        ]

    def is_input(self, index):
        return isinstance(self.operands[index], tuple) or self.operands[index] in INPUTS


def positive():
    return np.abs(normal(3, 7)) + 0.2


def mask():
    return normal(3, 7) > 0


def indices():
    return integers(0, 3, 2, 2, dtype=np.int32)


def weight(*shape):
    return lambda: normal(*shape, scale=0.3)


INPUTS = (positive, mask, indices)
IMAGE, MATRIX = (1, 9, 8, 8), (3, 7)
STRIDES = {"strideW": 2, "strideH": 1}
POOL = {"options": "Pool2D", "filterWidth": 3, "filterHeight": 2, **STRIDES}

# The axis of the weight's channels, if it has one.
LAYERS = {
    "CONV_2D": (
        Case(IMAGE, weight(12, 3, 2, 8), weight(12), options="Conv2D", **STRIDES),
        0,
    ),
    "CONV_2D dilated": (
        Case(
            *(IMAGE, weight(12, 3, 3, 8), weight(12)),
            **{"options": "Conv2D", "strideW": 1, "strideH": 1, "padding": 1},
            **{"dilationHFactor": 2, "fusedActivationFunction": 3},
        ),
        0,
    ),
    "DEPTHWISE_CONV_2D": (
        Case(IMAGE, weight(1, 3, 3, 8), weight(8), options="DepthwiseConv2D", **STRIDES),
        3,
    ),
    "DEPTHWISE_CONV_2D twice": (
        Case(IMAGE, weight(1, 2, 3, 16), weight(16), options="DepthwiseConv2D", **STRIDES),
        3,
    ),
    "FULLY_CONNECTED": (
        Case((2, 3, 64), weight(10, 64), weight(10), options="FullyConnected"),
        0,
    ),
}
# Their results have a scale of their own.
ARITHMETIC = {
    "ADD": Case(IMAGE, (8,), options="Add", fusedActivationFunction=1),
    "SUB": Case(IMAGE, IMAGE, options="Sub"),
    "MUL": Case(IMAGE, (1, 1, 1, 8), options="Mul"),
    "MEAN": Case(IMAGE, [1, 2], options="Reducer", keepDims=True),
    "RELU": Case(IMAGE),
    "RELU6": Case(IMAGE),
    "LEAKY_RELU": Case(IMAGE, options="LeakyRelu", alpha=0.2),
    "LOGISTIC": Case(IMAGE),
    "TANH": Case(IMAGE),
    "SOFTMAX": Case(MATRIX, options="Softmax", beta=0.7),
}
# Their results have that of their inputs.
MOVEMENT = {
    "AVERAGE_POOL_2D": Case(IMAGE, **POOL),
    "MAX_POOL_2D": Case(IMAGE, padding=1, **POOL),
    "CONCATENATION": Case(IMAGE, IMAGE, options="Concatenation", axis=-1),
    "MAXIMUM": Case(IMAGE, IMAGE),
    "PAD": Case(IMAGE, [[0, 0], [1, 2], [0, 1], [0, 3]]),
    "RESHAPE": Case(IMAGE, [-1, 16]),
    "RESIZE_BILINEAR": Case(IMAGE, [18, 16], options="ResizeBilinear", halfPixelCenters=True),
    "RESIZE_NEAREST_NEIGHBOR": Case(IMAGE, [5, 19], options="ResizeNearestNeighbor"),
    "SLICE": Case(IMAGE, [0, 1, 2, 0], [1, -1, 3, 5]),
    "STRIDED_SLICE": Case(
        *(IMAGE, [0, -1, 1, 2], [1, 0, 7, 3], [1, -2, 3, 1]),
        **{"options": "StridedSlice", "endMask": 2, "shrinkAxisMask": 8},
    ),
    "TRANSPOSE": Case(IMAGE, [3, 0, 2, 1]),
}
UNARY = "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LOG_SOFTMAX NEG RELU_0_TO_1 RELU_N1_TO_1 ROUND"
BINARY = "ATAN2 FLOOR_DIV FLOOR_MOD MINIMUM SQUARED_DIFFERENCE"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
ONLY_FLOAT = {
    **{name: Case(MATRIX) for name in f"{UNARY} SIGN SIN SQUARE ZEROS_LIKE MATRIX_DIAG".split()},
    **{name: Case(positive) for name in ("LOG", "RSQRT", "SQRT")},
    **{name: Case(MATRIX, positive) for name in BINARY.split()},
    **{name: Case(MATRIX, MATRIX, results=["bool"]) for name in COMPARISONS.split()},
    **{name: Case(mask, mask, results=["bool"]) for name in ("LOGICAL_AND", "LOGICAL_OR")},
    **{
        name: Case(IMAGE, [-1, 1], options="Reducer")
        for name in ("SUM", "REDUCE_MAX", "REDUCE_MIN")
    },
    "ADD_N": Case(MATRIX, MATRIX, MATRIX),
    "ARG_MAX": Case(positive, [1], options="ArgMax", outputType=2, results=["int32"]),
    "BATCH_MATMUL": Case((2, 1, 4, 3), (3, 5, 4), options="BatchMatMul", adjX=True, adjY=True),
    "BATCH_TO_SPACE_ND": Case((4, 3, 3, 2), [2, 2], [[0, 1], [1, 0]]),
    "BROADCAST_TO": Case((3, 1), [2, 3, 4]),
    "CAST": Case(MATRIX, results=["int32"]),
    "CONV_3D": Case(
        (1, 4, 5, 6, 2), weight(2, 3, 3, 2, 4), weight(4), options="Conv3D", strideD=2, **STRIDES
    ),
    "CUMSUM": Case(MATRIX, 1, options="Cumsum", exclusive=True, reverse=True),
    "DEPTH_TO_SPACE": Case(IMAGE, options="DepthToSpace", blockSize=2),
    "DIV": Case(MATRIX, positive, options="Div"),
    "DYNAMIC_UPDATE_SLICE": Case(MATRIX, (2, 2), [5, 1]),
    "EXPAND_DIMS": Case(MATRIX, [-1]),
    "GATHER": Case((2, 3, 4), indices, options="Gather", axis=2, batchDims=1),
    "GATHER_ND": Case((3, 3, 4), indices),
    "GELU": Case(MATRIX, options="Gelu", approximate=True),
    "L2_NORMALIZATION": Case(IMAGE, options="L2Norm"),
    "L2_POOL_2D": Case(IMAGE, **POOL),
    "LOCAL_RESPONSE_NORMALIZATION": Case(
        IMAGE, options="LocalResponseNormalization", radius=2, bias=1.5, alpha=0.3, beta=0.75
    ),
    "MIRROR_PAD": Case(MATRIX, [[1, 2], [3, 0]], options="MirrorPad"),
    "MIRROR_PAD symmetric": Case(MATRIX, [[1, 2], [3, 0]], options="MirrorPad", mode=1),
    "ONE_HOT": Case(indices, 3, weight(), weight(), options="OneHot", axis=1),
    "PACK": Case(MATRIX, MATRIX, options="Pack", valuesCount=2, axis=-1),
    "PADV2": Case(MATRIX, [[1, 2], [3, 0]], weight(1)),
    "POW": Case(positive, MATRIX),
    "PRELU": Case(IMAGE, weight(1, 1, 8)),
    "REDUCE_PROD": Case(positive, [0], options="Reducer"),
    "RESIZE_BILINEAR plain": Case(IMAGE, [5, 19], options="ResizeBilinear"),
    "RESIZE_BILINEAR corners": Case(IMAGE, [5, 19], options="ResizeBilinear", alignCorners=True),
    "RESIZE_NEAREST_NEIGHBOR centres": Case(
        IMAGE, [14, 5], options="ResizeNearestNeighbor", halfPixelCenters=True
    ),
    "REVERSE_SEQUENCE": Case(MATRIX, [7, 2, 1], options="ReverseSequence", seqDim=1),
    "REVERSE_V2": Case(IMAGE, [2]),
    "SCATTER_ND": Case([[1], [3], [1]], MATRIX, [5, 7]),
    "SEGMENT_SUM": Case(MATRIX, [0, 0, 1]),
    "SELECT_V2": Case(mask, MATRIX, (7,)),
    "SPACE_TO_BATCH_ND": Case(IMAGE, [2, 2], [[0, 1], [1, 1]]),
    "SPACE_TO_DEPTH": Case((1, 4, 6, 3), options="SpaceToDepth", blockSize=2),
    "SPLIT": Case(3, IMAGE, options="Split", numSplits=2, results=["float32"] * 2),
    "SPLIT_V": Case(MATRIX, [2, -1], 1, options="SplitV", numSplits=2, results=["float32"] * 2),
    "SQUEEZE": Case(IMAGE, options="Squeeze"),
    "TILE": Case(MATRIX, [2, 3]),
    "TOPK_V2": Case(MATRIX, 3, results=["float32", "int32"]),
    "TRANSPOSE_CONV": Case(
        [1, 9, 16, 4], weight(4, 3, 3, 8), IMAGE, weight(4), options="TransposeConv", **STRIDES
    ),
    "UNPACK": Case(MATRIX, options="Unpack", num=3, results=["float32"] * 3),
    "WHERE": Case(mask, results=["int64"]),
}
IN_LEVELS = {name: case for name, (case, _) in LAYERS.items()} | ARITHMETIC | MOVEMENT
CASES = IN_LEVELS | ONLY_FLOAT


def save(path, name, arrays, scales=None, result=None):
    """Gives the inputs."""
    case, g = CASES[name], new_graph()
    scales = scales or [{}] * len(arrays)
    operands = [
        (g.input if case.is_input(i) else g.constant)(x, **scales[i]) for i, x in enumerate(arrays)
    ]
    outputs = [g.tensor(**(result or {"dtype": kind})) for kind in case.results]
    g.op(name.split()[0], operands, outputs, case.options, **case.fields)
    g.returns(*outputs)
    g.save(path)
    return [x for i, x in enumerate(arrays) if case.is_input(i)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


@pytest.mark.parametrize("name", CASES)
def test_floats(path, name):
    # The reference kernel leaves out the window's last channel, unlike the one that apps run.
    usual = {"kernels": OpResolverType.AUTO} if name == "LOCAL_RESPONSE_NORMALIZATION" else {}
    check(path, save(path, name, CASES[name].arrays()), **usual)


def scale_for(dtype, *arrays):
    low, high = min(0, *(x.min() for x in arrays)), max(0, *(x.max() for x in arrays))
    if dtype == "int16":
        return {"scale": max(-low, high) / 32767, "zero": 0}
    scale = (high - low) / 255
    return {"scale": scale, "zero": round(-low / scale) + np.iinfo(dtype).min}


def to_levels(x, dtype, scale, zero=0, axis=0):
    steps = np.reshape(scale, [-1] + [1] * (x.ndim - axis - 1))
    return np.clip(np.round(x / steps) + zero, np.iinfo(dtype).min, np.iinfo(dtype).max).astype(
        dtype
    )


def for_each_channel(weights, axis):
    largest = np.abs(np.moveaxis(weights, axis, 0)).reshape(weights.shape[axis], -1).max(1)
    return {"scale": largest / 127, "axis": axis}


def fixed_scale(name, dtype):
    """LiteRT lays down those of bounded results."""
    if dtype == "int16":
        return {"scale": 2**-15, "zero": 0}
    least = np.iinfo(dtype).min
    return (
        {"scale": 2**-7, "zero": least + 128} if name == "TANH" else {"scale": 2**-8, "zero": least}
    )


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16"])
@pytest.mark.parametrize("name", IN_LEVELS)
def test_levels(path, name, dtype):
    arrays = CASES[name].arrays()
    [[exact]] = run(path, save(path, name, arrays))
    floats = [x for x in arrays if x.dtype == np.float32]
    result = scale_for(dtype, *(floats if name in MOVEMENT else [exact]))
    if name in ("LOGISTIC", "SOFTMAX", "TANH"):
        result = fixed_scale(name, dtype)
    scales = [
        {} if x.dtype != np.float32 else result if name in MOVEMENT else scale_for(dtype, x)
        for x in arrays
    ]
    types = [dtype] * len(arrays)
    if name in LAYERS:
        if dtype != "uint8":
            scales[1], types[1] = for_each_channel(arrays[1], LAYERS[name][1]), "int8"
        scales[2] = {"scale": np.float32(scales[0]["scale"]) * np.float32(scales[1]["scale"])}
        types[2] = "int64" if dtype == "int16" else "int32"
    levels = [
        to_levels(x, kind, **scale) if scale else x
        for x, kind, scale in zip(arrays, types, scales, strict=True)
    ]
    program = check(path, save(path, name, levels, scales, {"dtype": dtype, **result}), levels=1)
    if name in LAYERS and dtype == "int8":
        assert any(step.startswith("quantized_") for step in reports.operators(program.report()))


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
def test_dynamic_range(path, name):
    """Each runtime rounds the input in its own way."""
    x, weights, bias = CASES[name].arrays()
    scale = for_each_channel(weights, LAYERS[name][1])
    inputs = save(path, name, [x, to_levels(weights, "int8", **scale), bias], [{}, scale, {}])
    program = check(path, inputs, tolerance=0.02)
    assert name != "FULLY_CONNECTED" or "dynamic_linear" in reports.operators(program.report())


@pytest.mark.parametrize("name", ["TANH", "LOGISTIC"])
@pytest.mark.parametrize("scale", [1e-4, 2**-12, 3.3e-4])
def test_each_16_bit_level(path, name, scale):
    levels, result = np.arange(-32768, 32768).astype(np.int16), fixed_scale(name, "int16")
    inputs = save(path, name, [levels], [{"scale": scale}], {"dtype": "int16", **result})
    check(path, inputs, levels=1)
