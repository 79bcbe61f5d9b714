"""Runs a model's file in the runtime that it was made for, and gives what each node makes."""

import contextlib
import copy
import importlib
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tallow._errors import Error, explain

Inputs = Mapping[str, np.ndarray]  # in the file's order


class Results(NamedTuple):
    outputs: Sequence[np.ndarray] | Mapping[str, np.ndarray]  # in order, or by name
    taps: dict[str, np.ndarray]


class Runtime(NamedTuple):
    name: str
    package: str
    module: str
    # Given the file, the method, the inputs, and the compiler's keys for the tensors to look at.
    run: Callable[[str, str, Inputs, Sequence[str]], Results]


def _field(number: int, contents: bytes) -> bytes:
    """In protobuf, where a message can be appended to another. That spares the package onnx."""
    head, length = [number << 3 | 2], len(contents)
    while length >= 0x80:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*head, length]) + contents


def _run_onnx(path: str, method: str, inputs: Inputs, keys: Sequence[str]) -> Results:
    import onnxruntime

    def run(model: str | bytes) -> dict[str, Any]:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # Fused, its integer kernels may saturate on x86.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            os.path.dirname(os.path.abspath(path)),
        )
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        names = [output.name for output in session.get_outputs()]
        return dict(zip(names, session.run(None, dict(inputs)), strict=True))

    outputs = run(path)
    graph = b"".join(_field(12, _field(1, key.encode())) for key in keys if key not in outputs)
    with open(path, "rb") as file:
        return Results(list(outputs.values()), run(file.read() + _field(7, graph)))


def _run_litert(path: str, method: str, inputs: Inputs, keys: Sequence[str]) -> Results:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    reference = Interpreter(
        path,
        experimental_op_resolver_type=OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    try:
        return _invoke(reference, method, inputs, keys)
    except RuntimeError as error:
        if "unresolved custom op" not in str(error):
            raise
    # Only its XNNPACK delegate has MediaPipe's operators, and that hides the tensors within.
    return _invoke(Interpreter(path), method, inputs, ())


def _invoke(interpreter: Any, method: str, inputs: Inputs, keys: Sequence[str]) -> Results:
    signatures = interpreter.get_signature_list()
    if signatures:
        runner = interpreter.get_signature_runner(method if len(signatures) > 1 else None)
        named = runner(**inputs)
        subgraph = runner._subgraph_index
        return Results(named, {key: interpreter.get_tensor(int(key), subgraph) for key in keys})
    slots = interpreter.get_input_details()
    for slot, array in zip(slots, inputs.values(), strict=True):
        interpreter.resize_tensor_input(slot["index"], array.shape)
    interpreter.allocate_tensors()
    for slot, array in zip(slots, inputs.values(), strict=True):
        interpreter.set_tensor(slot["index"], array)
    interpreter.invoke()
    return Results(
        [interpreter.get_tensor(slot["index"]) for slot in interpreter.get_output_details()],
        {key: interpreter.get_tensor(int(key)) for key in keys},
    )


def _copy_out(plan: Any, keys: Sequence[str]) -> None:
    """Copies each of those tensors to a new output, right after the instruction that gives it."""
    from executorch.exir import schema

    plan.operators.append(schema.Operator("aten::alias_copy", "out"))
    instructions = plan.chains[0].instructions
    jumps = [x.instr_args for x in instructions if isinstance(x.instr_args, schema.JumpFalseCall)]
    wanted = {int(index): int(value) for index, value in (key.split(":") for key in keys)}
    all_now: list[Any] = []
    places, waiting, end = [], [], 0
    for index, instruction in enumerate(instructions):
        places.append(len(all_now))
        all_now.append(instruction)
        # A branch's results are there once it has ended.
        end = max(end, index + 1, getattr(instruction.instr_args, "destination_instruction", 0))
        waiting += [wanted[index]] if index in wanted else []
        while waiting and index + 1 == end:
            source = waiting.pop(0)
            tensor = copy.deepcopy(plan.values[source].val)
            start = plan.non_const_buffer_sizes[1]
            tensor.allocation_info = schema.AllocationDetails(1, start % 2**32, start >> 32)
            tensor.data_buffer_idx, tensor.extra_tensor_info = 0, None
            plan.non_const_buffer_sizes[1] += int(np.prod(tensor.sizes)) // 2 * 16 + 16
            plan.outputs.append(len(plan.values))
            plan.values.append(schema.EValue(tensor))
            arguments = [source, plan.outputs[-1], plan.outputs[-1]]
            all_now.append(
                schema.Instruction(schema.KernelCall(len(plan.operators) - 1, arguments))
            )
    for jump in jumps:
        jump.destination_instruction = places[jump.destination_instruction - 1] + 1
    plan.chains[0].instructions = all_now


def _run_executorch(path: str, method: str, inputs: Inputs, keys: Sequence[str]) -> Results:
    import torch
    from executorch.exir._serialize import _program
    from executorch.extension.pybindings import portable_lib

    with contextlib.suppress(ImportError):  # not every build has these kernels
        importlib.import_module("executorch.kernels.quantized")
    with open(path, "rb") as file:
        parsed = _program.deserialize_pte_binary(file.read())
    plans = parsed.program.execution_plan
    plan = plans[0] if len(plans) == 1 else next(x for x in plans if x.name == method)
    count = len(plan.outputs)
    _copy_out(plan, keys)
    folder, stem = os.path.dirname(os.path.abspath(path)), os.path.splitext(path)[0]
    others = [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".ptd")]
    weights = None
    if others:
        with open(stem + ".ptd" if os.path.exists(stem + ".ptd") else others[0], "rb") as file:
            weights = file.read()
    contents = bytes(_program.serialize_pte_binary(parsed, extract_delegate_segments=True))
    module = portable_lib._load_for_executorch_from_buffer(contents, weights)
    given = module.run_method(plan.name, [torch.tensor(x) for x in inputs.values()])
    arrays = [np.asarray(x) for x in given]
    return Results(arrays[:count], dict(zip(keys, arrays[count:], strict=True)))


def runtime_of(path: str) -> Runtime:
    """For a file that the compiler has read."""
    with open(path, "rb") as file:
        mark = file.read(8)
    if mark[4:] == b"TFL3":
        return Runtime("LiteRT", "ai-edge-litert", "ai_edge_litert", _run_litert)
    if mark[4:7] == b"ET1":
        return Runtime("ExecuTorch", "executorch", "executorch", _run_executorch)
    return Runtime("ONNX Runtime", "onnxruntime", "onnxruntime", _run_onnx)


@contextlib.contextmanager
def running(runtime: Runtime) -> Iterator[None]:
    try:
        importlib.import_module(runtime.module)
    except ImportError as error:
        raise explain(
            f"cannot compare with {runtime.name}",
            "it is not installed",
            f"run: pip install {runtime.package}",
        ) from error
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except Error:
        raise
    except Exception as error:
        raise explain(
            f"{runtime.name} cannot run the model: {error}",
            "it lacks an operator, or the inputs do not suit the model",
            "check the inputs, or compare with an answer from elsewhere",
        ) from error
