"""LiteRT's storage, methods, state, control flow and custom operators."""

import struct

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

import tallow
from test import reports
from test.commands import cli_error
from test.frontends.litert_files import (
    Graph,
    check,
    interpreter_for,
    new_graph,
    save_network,
    table,
)
from test.frontends.support import assert_same, check_file, normal


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.tflite"


def test_names_layout_and_free_sizes_stay(path):
    program = check(save_network(path), [normal(1, 8, 8, 3)], [normal(1, 33, 20, 3)])
    assert [port.name for port in program.inputs() + program.outputs()] == ["image", "scores"]
    assert "permute" not in reports.operators(program.report())


def test_a_batch_can_be_freed(path):
    shapes = {"image": (None, 8, 8, 3)}
    check(save_network(path), [normal(3, 8, 8, 3)], [normal(1, 8, 8, 3)], input_shapes=shapes)


def linear_with(g, weight, x):
    g.returns(g.op("FULLY_CONNECTED", [g.input(x), weight, -1], options="FullyConnected"))


def test_float16_weights(path):
    g, x = new_graph(), normal(2, 256)
    weight = g.op("DEQUANTIZE", [g.constant(normal(256, 256).astype("e"))], [g.tensor((256, 256))])
    linear_with(g, weight, x)
    check(g.save(path), [x])


@pytest.mark.parametrize("block", [1, 4])
def test_sparse_weights(path, block):
    g, x = new_graph(), normal(2, 16)
    kept = normal(6, 16 // block) > 0.3
    starts, columns = np.cumsum([0, *kept.sum(1)]), kept.nonzero()[1]
    compressed = table(
        "DimensionMetadata",
        format=1,
        arraySegmentsType=1,
        arraySegments=table("Int32Vector", values=starts.astype(np.int32)),
        arrayIndicesType=3,
        arrayIndices=table("Uint8Vector", values=columns.astype(np.uint8)),
    )
    levels = [table("DimensionMetadata", denseSize=6), compressed]
    levels += [table("DimensionMetadata", denseSize=block)] * (block > 1)
    sparsity = table(
        "SparsityParameters",
        traversalOrder=list(range(len(levels))),
        blockMap=[1] * (block > 1),
        dimMetadata=levels,
    )
    stored = g.constant(normal(len(columns) * block), shape=(6, 16), sparsity=sparsity)
    linear_with(g, g.op("DENSIFY", [stored], [g.tensor((6, 16))]), x)
    check(g.save(path), [x])


def variable(g):
    return g.op("VAR_HANDLE", [], [g.tensor(dtype="resource")], "VarHandle", sharedName="total")


def test_signatures_are_methods_that_share_variables(path):
    add, x = new_graph(), normal(3)
    read, start = Graph(add.model), Graph(add.model)
    start.op("ASSIGN_VARIABLE", [variable(start), start.constant(normal(3))], [])
    for g, name, operator in (add, "add", "ADD"), (read, "read", "MUL"):
        g.op("CALL_ONCE", [], [], "CallOnce", initSubgraphIndex=2)
        handle = variable(g)
        old = g.op("READ_VARIABLE", [handle], [g.tensor((3,))])
        g.returns(g.op(operator, [old, g.input(x)], [g.tensor((3,))], operator.title()))
        g.signature(name, ["amount"], ["result"])
        if g is add:
            g.op("ASSIGN_VARIABLE", [handle, *g.own.outputs], [])
    program, interpreter = tallow.compile(add.save(path)), interpreter_for(path)
    assert list(program.methods) == ["add", "read"]
    assert [port.name for port in program.outputs("read")] == ["result"]
    executor, seen = tallow.Executor(program), []
    for method in "read", "add", "add", "read":
        seen.append(interpreter.get_signature_runner(method)(amount=x)["result"])
        assert_same(executor.run(method, amount=x), seen[-1])
    executor.reset()
    assert_same(executor.run("read", x), seen[0])


def test_branches_and_loops(path):
    g, x, count = new_graph(), normal(4), np.int32([3])
    test, body, then, otherwise = (Graph(g.model) for _ in range(4))

    def is_positive(graph, i):
        return graph.op("GREATER", [i, graph.constant(np.int32([0]))], [graph.tensor([1], "bool")])

    for graph in g, test, body:
        graph.input(count), graph.input(x)
    test.returns(is_positive(test, 0))
    then.returns(then.op("SIN", [then.input(x)], [then.tensor([4])]))
    otherwise.returns(otherwise.op("EXP", [otherwise.input(x)], [otherwise.tensor([4])]))
    left = body.op("SUB", [0, body.constant(np.int32([1]))], [body.tensor([1], "int32")], "Sub")
    branches = {"thenSubgraphIndex": 3, "elseSubgraphIndex": 4}
    chosen = body.op("IF", [is_positive(body, left), 1], [body.tensor([4])], "If", **branches)
    body.returns(left, chosen)
    results = [g.tensor([1], "int32"), g.tensor([4])]
    g.op("WHILE", [0, 1], results, "While", condSubgraphIndex=1, bodySubgraphIndex=2)
    g.returns(*results)
    check(g.save(path), [count, x], [np.int32([0]), x], [np.int32([1]), x])


@pytest.mark.parametrize(
    "form", ["plain", "time major", "coupled", "peepholes", "projected", "normed"]
)
def test_lstm_keeps_its_state(path, form):
    g, cells = new_graph(), 8
    width = 5 if form == "projected" else cells
    shape = (6, 2, 3) if form == "time major" else (2, 6, 3)

    def weights(count, *shape, wanted=True):
        made = [g.constant(normal(*shape, scale=0.5)) if wanted else -1 for _ in range(count)]
        return [-1, *made[1:]] if form == "coupled" else made

    operands = [
        g.input(normal(*shape)),
        *weights(4, cells, 3),
        *weights(4, cells, width),
        *weights(3, cells, wanted=form == "peepholes"),
        *weights(4, cells),
        *weights(1, width, cells, wanted=form == "projected"),
        *weights(1, width, wanted=form == "projected"),
        g.tensor((2, width), isVariable=True),
        g.tensor((2, cells), isVariable=True),
        *weights(4, cells, wanted=form == "normed"),
    ]
    fields = {"fusedActivationFunction": 4, "timeMajor": form == "time major"}
    fields["cellClip"] = 0.8 if form == "peepholes" else 0
    name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
    g.returns(g.op(name, operands, None, "UnidirectionalSequenceLSTM", **fields))
    check(g.save(path), [normal(*shape)], [normal(*shape)], tolerance=1e-4)


@pytest.mark.parametrize("is_regular", [False, True])
def test_detection_postprocess(path, is_regular):
    g, codes, scores = new_graph(), normal(1, 200, 4), torch.rand(1, 200, 4).numpy()
    anchors = torch.rand(200, 4).numpy() * np.float32([1, 1, 0.3, 0.3]) + np.float32(0.1)
    settings = {
        **{"max_detections": 10, "max_classes_per_detection": 1, "num_classes": 3},
        **{"nms_score_threshold": 0.3, "nms_iou_threshold": 0.4, "use_regular_nms": is_regular},
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
    }
    outputs = [g.tensor() for _ in range(4)]
    operands = [g.input(codes), g.input(scores), g.constant(anchors)]
    g.op("TFLite_Detection_PostProcess", operands, outputs, custom=flexbuffers.Dumps(settings))
    g.returns(*outputs)
    program = check(g.save(path), [codes, scores])
    assert tallow.Executor(program)(codes, scores * 0)[3] == 0


def test_mediapipe_transposed_convolution(path):
    g, x = new_graph(), normal(1, 5, 6, 4)
    operands = [g.input(x), g.constant(normal(3, 2, 2, 4)), g.constant(normal(3))]
    name, options = "Convolution2DTransposeBias", struct.pack("3i", 1, 2, 2)
    g.returns(g.op(name, operands, [g.tensor((1, 10, 12, 3))], custom=options))
    # Only LiteRT's XNNPACK delegate has it.
    check(g.save(path), [x], kernels=OpResolverType.AUTO)
    assert tallow.compare(path, [x]).error < 1e-5


def test_mediapipe_unpooling(path):
    g, x = new_graph(), torch.randn(1, 3, 4, 6)
    options = struct.pack("10i", 1, 2, 2, 2, 2, *[0] * 5)
    pooled, image = [g.tensor(), g.tensor()], x.permute(0, 2, 3, 1).contiguous().numpy()
    g.op("MaxPoolingWithArgmax2D", [g.input(image)], pooled, custom=options)
    g.returns(g.op("MaxUnpooling2D", pooled, custom=options))
    expected = F.max_unpool2d(*F.max_pool2d(x, 2, return_indices=True), 2).permute(0, 2, 3, 1)
    check_file(g.save(path), [[image]], [expected])


def test_all_unknown_operators_are_listed(path):
    g = new_graph()
    x = g.op("FlexErf", [g.input(normal(2))], [g.tensor(name="first")])
    g.returns(g.op("SKIP_GRAM", [g.op("ABS", [x])], [g.tensor(name="second")]))
    message = cli_error("compile", g.save(path), "-o", "unused")
    assert all(word in message for word in ("FlexErf", "first", "SKIP_GRAM", "second"))
