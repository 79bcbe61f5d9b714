"""ONNX graphs, against ONNX Runtime and ONNX's own cases."""

import functools
import os

import numpy as np
import onnx
import pytest

import tallow
from test import reports
from test.commands import cli, cli_error, finish, start_python
from test.conformance import onnx_nodes
from test.frontends.onnx_files import check, run, save, save_network, save_node
from test.frontends.support import assert_same, integers, normal

node_cases = functools.cache(onnx_nodes.cases)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


def test_node_cases(tmp_path):
    cases = node_cases()
    verdicts = {name: onnx_nodes.judge(case, cases, tmp_path) for name, case in cases.items()}
    assert {name: note for name, (verdict, note) in verdicts.items() if verdict == "wrong"} == {}
    assert sum(verdict == "passed" for verdict, _ in verdicts.values()) >= 0.9 * len(cases)


OLD_FORMS = [
    (9, "Softmax", {"axis": 1}),
    (12, "LogSoftmax", {}),
    (13, "Softmax", {"axis": 1}),
    (11, "Hardmax", {"axis": 2}),
    (9, "Clip", {"min": -0.5, "max": 0.25}),
    (9, "Pad", {"pads": [0, 0, 1, 2, 0, 0, 2, 1], "mode": "reflect"}),
    (10, "Pad", {"pads": [0, 1, 0, 0, 0, 0, -1, 1], "value": 3.0}),
    (9, "Slice", {"starts": [1, -3], "ends": [1000, -1], "axes": [1, 3]}),
    (11, "Unsqueeze", {"axes": [0, -1]}),
    (12, "ReduceSum", {"axes": [1, 3], "keepdims": 0}),
    (17, "ReduceMax", {"axes": [-1]}),
    (9, "Dropout", {"ratio": 0.5}),
    (9, "AveragePool", {"kernel_shape": [3, 2], "auto_pad": "SAME_LOWER"}),
]


@pytest.mark.parametrize(("opset", "operator", "attributes"), OLD_FORMS)
def test_each_opset_has_its_own_meaning(path, opset, operator, attributes):
    check(path, save_node(path, operator, [normal(2, 3, 4, 5)], opset=opset, **attributes))


@pytest.mark.parametrize(("opset", "operator"), [(9, "Upsample"), (10, "Resize")])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_resizing(path, opset, operator, mode):
    operands = [normal(1, 2, 4, 5), np.float32([1, 1, 2, 2.5])]
    check(path, save_node(path, operator, operands, [1], opset=opset, mode=mode))


def test_names_and_free_sizes_stay(path):
    program = check(save_network(path), [normal(1, 3, 32, 32)], [normal(3, 3, 17, 40)])
    assert [port.name for port in program.inputs() + program.outputs()] == ["image", "scores"]
    assert reports.operators(program.report()).count("permute") <= 1  # the input's
    program.save(path.with_suffix(".tlw"))
    assert "stem" in cli("bench", path.with_suffix(".tlw"), "--profile").stdout


def test_input_shapes_fix_and_free_sizes(path):
    save(path, "g (float[1, n] x) => (float[1, n] y) { y = Softmax (x) }")
    cli("compile", path, "-o", path.with_suffix(".tlw"), "--input-shape", "x=?,5")
    for program in (
        tallow.load(path.with_suffix(".tlw")),
        tallow.compile(path, input_shapes={"x": (None, 5)}),
    ):
        executor, x = tallow.Executor(program), normal(4, 5)
        assert_same(executor(x), np.exp(x) / np.exp(x).sum(1, keepdims=True))
        with pytest.raises(tallow.Error, match="needs size 5"):
            executor(normal(1, 6))
    for shape, message in ("z=1,2", "inputs are: x"), ("x=1", "has 2 dimensions"):
        assert message in cli_error("compile", path, "-o", "unused", "--input-shape", shape)


def test_shape_chains_become_sizes(path):
    save(
        path,
        """g (float[b, t, 6] x) => (float[?, ?, ?] y) {
            shape = Shape (x)
            b = Gather (shape, zero)
            t = Gather (shape, one)
            twice = Mul (t, two)
            rows = Unsqueeze (b, axes)
            columns = Unsqueeze (twice, axes)
            target = Concat <axis = 0> (rows, columns, rest)
            flat = Reshape (x, target)
            y = Tanh (flat)
        }""",
        zero=0,
        one=1,
        two=2,
        axes=[0],
        rest=[-1],
    )
    program = check(path, [normal(2, 5, 6)], [normal(1, 1, 6)])
    assert not {"concat", "gather"} & set(reports.operators(program.report()))


def test_branches_loops_and_sequences(path):
    save(
        path,
        """g (float[n] x, int64 count) => (float[n] last, float[?, n] steps, float[?] joined) {
            empty = SequenceEmpty <dtype = 1> ()
            last, all, steps = Loop (count, yes, x, empty) <
                body = b (int64 i, bool go, float[n] v, seq(float[n]) list)
                    => (bool on, float[n] next, seq(float[n]) longer, float[n] step) {
                    total = ReduceSum <keepdims = 0> (v)
                    is_large = Greater (total, limit)
                    next = If (is_large) <
                        then_branch = t () => (float[n] less) { less = Sub (v, x) },
                        else_branch = e () => (float[n] more) { more = Add (v, v) }>
                    longer = SequenceInsert (list, next)
                    step = Neg (next)
                    on = Less (i, stop)
                }>
            joined = ConcatFromSequence <axis = 0> (all)
        }""",
        yes=True,
        limit=np.float32(9),
        stop=5,
    )
    check(path, [np.float32([1, 2]), np.array(3)], [np.float32([0.5, 0, 1]), np.array(50)])


def test_scan_and_functions(path):
    save(
        path,
        """g (float[t, 3] x, float[3] start) => (float[3] last, float[t, 3] all) {
            last, all = Scan (start, x) <num_scan_inputs = 1, scan_input_directions = [1],
                body = b (float[3] old, float[3] row) => (float[3] new, float[3] out) {
                    new = own.Step <slope = 0.25> (old, row)
                    out = Identity (new)
                }>
        }
        <domain: "own", opset_import: ["": 21]>
        Step <slope> (a, b) => (c) { sum = Add (a, b) c = LeakyRelu <alpha: float = @slope> (sum) }
        """,
    )
    check(path, [normal(4, 3), normal(3)], [normal(1, 3), normal(3)])


def test_metadata_is_carried(path):
    model = onnx.load(save_network(path))
    onnx.helper.set_model_props(model, {"names": "{0: 'Käse'}"})
    onnx.save(model, path)
    assert tallow.compile(path).metadata["names"] == "{0: 'Käse'}"


def move_weights_out(path, location):
    onnx.save(onnx.load(path), path, save_as_external_data=True, location=location)


def test_external_data(path):
    move_weights_out(save_network(path), "weights.bin")
    check(path, [normal(1, 3, 8, 8)])
    assert "is an input" in cli_error("compile", path, "-o", path.with_name("weights.bin"))
    os.truncate(path.with_name("weights.bin"), 2000)
    assert "cut short" in cli_error("compile", path, "-o", "unused")
    os.remove(path.with_name("weights.bin"))
    assert "weights.bin" in cli_error("compile", path, "-o", "unused")


@pytest.mark.parametrize("location", ["../weights.bin", "{outside}/weights.bin", "link"])
def test_external_data_must_lie_in_the_folder(path, tmp_path, location):
    move_weights_out(save_network(path), "weights.bin")
    model, inner = onnx.load(path, load_external_data=False), tmp_path / "inner"
    for entry in (entry for tensor in model.graph.initializer for entry in tensor.external_data):
        if entry.key == "location":
            entry.value = location.format(outside=tmp_path)
    inner.mkdir()
    (inner / "link").symlink_to(tmp_path / "weights.bin")
    (inner / "model.onnx").write_bytes(model.SerializeToString())
    assert "folder" in cli_error("compile", inner / "model.onnx", "-o", inner / "out")


def test_all_unknown_operators_are_listed(path):
    save(
        path,
        """g (float[2] x) => (float[2] y) {
            [first] a = own.Foo (x)
            b = Relu (a)
            [second] y = own.Bar (b)
        }""",
    )
    message = cli_error("compile", path, "-o", "unused")
    assert all(word in message for word in ("own.Foo", "first", "own.Bar", "second"))


def test_an_error_in_a_run_names_the_node(path):
    save(path, "g (int64[2] i) => (float[2] y) { [pick] y = Gather (table, i) }", table=normal(5))
    executor = tallow.Executor(tallow.compile(path))
    with pytest.raises(tallow.Error, match="pick"):
        executor(integers(5, 9, 2))


def test_quantizing_applies(path):
    images = [normal(1, 3, 32, 32) for _ in range(9)]
    program = tallow.compile(save_network(path), quantize="int8", calibration=images[1:])
    assert "quantized_convolution" in reports.operators(program.report())
    assert_same(tallow.Executor(program)(images[0]), run(path, images[:1]), 0.05)


def test_no_framework_is_imported(path):
    script = """
        import sys, numpy, tallow
        tallow.Executor(tallow.compile(sys.argv[1]))(numpy.zeros((1, 3, 8, 8), "f"))
        print(sorted({"torch", "onnx", "onnxruntime"} & set(sys.modules)))
    """
    assert finish(start_python(script, save_network(path))) == "[]"
