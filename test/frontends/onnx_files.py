"""Writes ONNX files, and runs them in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from test.frontends.support import check_file, normal


def save(path, text, opset=21, **weights):
    """From a graph in ONNX's text form."""
    imports = f'"": {opset}, "com.microsoft": 1, "own": 1'
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]> {text}")
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items()
    )
    onnx.save(model, path)
    return path


def save_node(path, operator, operands, constants=(), outputs=1, opset=21, **attributes):
    """The operands at the positions `constants` are stored. Gives the others."""
    domain, _, name = operator.rpartition(".")
    names = ["" if x is None else f"x{i}" for i, x in enumerate(operands)]
    results = [f"y{i}" for i in range(outputs)]
    given = {names[i]: x for i, x in enumerate(operands) if x is not None and i not in constants}
    graph = helper.make_graph(
        [helper.make_node(name, names, results, domain=domain, **attributes)],
        "graph",
        [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for key, x in given.items()
        ],
        [helper.make_empty_tensor_value_info(result) for result in results],
        [numpy_helper.from_array(operands[i], names[i]) for i in constants],
    )
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=imports), path)
    return list(given.values())


def run(path, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # Without VNNI, its products of bytes would saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    names = [port.name for port in session.get_inputs()]
    return session.run(None, dict(zip(names, inputs, strict=True)))


def check(path, *calls, **options):
    return check_file(path, calls, [run(path, inputs) for inputs in calls], **options)


def save_network(path):
    """It takes [batch, 3, height, width]."""
    return save(
        path,
        """network (float[batch, 3, height, width] image) => (float[batch, 10] scores) {
            [stem] a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (image, w1, b1)
            b = Relu (a)
            [block] c = Conv <pads = [1, 1, 1, 1]> (b, w2)
            d = Add (b, c)
            e = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (d)
            f = GlobalAveragePool (e)
            g = Flatten (f)
            [head] scores = Gemm <transB = 1> (g, w3)
        }""",
        w1=normal(16, 3, 3, 3, scale=0.3),
        b1=normal(16),
        w2=normal(16, 16, 3, 3, scale=0.1),
        w3=normal(10, 16),
    )
