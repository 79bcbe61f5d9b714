"""Writes .tflite files, and runs them on LiteRT's reference kernels."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from test.frontends.support import check_file, normal


def table(name, /, **fields):
    made = getattr(schema, f"{name}T")()
    for key, value in fields.items():
        assert hasattr(made, key), key
        setattr(made, key, value)
    return made


class Graph:
    """A subgraph. Tensors are known by their numbers."""

    def __init__(self, model):
        self.model = model
        self.own = table("SubGraph", tensors=[], inputs=[], outputs=[], operators=[])
        model.subgraphs.append(self.own)

    def tensor(self, shape=(), dtype="float32", scale=None, zero=0, axis=0, **fields):
        kind = dtype if dtype == "resource" else np.dtype(dtype).name
        fields.setdefault("name", f"t{len(self.own.tensors)}")
        if scale is not None:
            scale = np.atleast_1d(scale).astype("f")
            fields["quantization"] = table(
                "QuantizationParameters",
                scale=scale,
                zeroPoint=np.full(len(scale), zero),
                quantizedDimension=axis,
            )
        code = getattr(schema.TensorType, kind.upper())
        self.own.tensors.append(table("Tensor", shape=list(shape), type=code, **fields))
        return len(self.own.tensors) - 1

    def input(self, example, **fields):
        self.own.inputs.append(self.tensor(example.shape, example.dtype, **fields))
        return self.own.inputs[-1]

    def constant(self, array, shape=None, **fields):
        self.model.buffers.append(table("Buffer", data=np.frombuffer(array.tobytes(), np.uint8)))
        buffer = len(self.model.buffers) - 1
        return self.tensor(shape or array.shape, array.dtype, buffer=buffer, **fields)

    def op(self, name, inputs, outputs=None, options=None, custom=None, **fields):
        """Gives its first result, which is a new float tensor unless `outputs` names them."""
        outputs = [self.tensor()] if outputs is None else outputs
        builtin = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code = table("OperatorCode", builtinCode=builtin, deprecatedBuiltinCode=min(builtin, 127))
        code.customCode = name if builtin == schema.BuiltinOperator.CUSTOM else None
        code.version = 2 if name == "BROADCAST_TO" else 1  # its oldest
        self.model.operatorCodes.append(code)
        index = len(self.model.operatorCodes) - 1
        op = table("Operator", opcodeIndex=index, inputs=inputs, outputs=outputs)
        op.customOptions = custom and list(custom)
        if options:
            op.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options}Options")
            op.builtinOptions = table(f"{options}Options", **fields)
        self.own.operators.append(op)
        return outputs[0] if outputs else None

    def returns(self, *tensors):
        self.own.outputs = list(tensors)

    def signature(self, key, inputs, outputs):
        def named(names, tensors):
            pairs = zip(names, tensors, strict=True)
            return [table("TensorMap", name=name, tensorIndex=index) for name, index in pairs]

        self.model.signatureDefs.append(
            table(
                "SignatureDef",
                signatureKey=key,
                subgraphIndex=self.model.subgraphs.index(self.own),
                inputs=named(inputs, self.own.inputs),
                outputs=named(outputs, self.own.outputs),
            )
        )

    def save(self, path):
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def new_graph():
    lists = {"subgraphs": [], "operatorCodes": [], "signatureDefs": []}
    return Graph(table("Model", version=3, buffers=[table("Buffer")], **lists))


def interpreter_for(path, kernels=OpResolverType.BUILTIN_REF):
    return Interpreter(str(path), experimental_op_resolver_type=kernels)


def run(path, *calls, **options):
    interpreter, results = interpreter_for(path, **options), []
    for inputs in calls:
        slots = list(zip(interpreter.get_input_details(), inputs, strict=True))
        for slot, array in slots:
            if tuple(slot["shape"]) != array.shape:
                interpreter.resize_tensor_input(slot["index"], array.shape)
        interpreter.allocate_tensors()
        for slot, array in slots:
            interpreter.set_tensor(slot["index"], array)
        interpreter.invoke()
        outputs = interpreter.get_output_details()
        results.append([interpreter.get_tensor(slot["index"]) for slot in outputs])
    return results


def check(path, *calls, kernels=OpResolverType.BUILTIN_REF, **options):
    return check_file(path, calls, run(path, *calls, kernels=kernels), **options)


def save_network(path):
    """It takes [1, height, width, 3]."""
    g = new_graph()
    x = g.input(normal(1, 8, 8, 3), name="image", shapeSignature=[1, -1, -1, 3])
    for name, inputs in ("stem", 3), ("block", 16):
        weights = [g.constant(normal(16, 3, 3, inputs, scale=0.2)), g.constant(normal(16))]
        fields = {"strideW": 2, "strideH": 2, "fusedActivationFunction": 3}
        x = g.op("CONV_2D", [x, *weights], [g.tensor(name=name)], "Conv2D", **fields)
    axes = g.constant(np.int32([1, 2]))
    g.returns(g.op("MEAN", [x, axes], [g.tensor(name="scores")], "Reducer"))
    return g.save(path)
