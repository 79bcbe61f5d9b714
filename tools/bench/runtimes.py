"""How each runtime converts a model and runs it, in fp32 and as its own docs advise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Inputs = Sequence[np.ndarray]
Runner = Callable[[], Any]


@dataclass(frozen=True)
class Runtime:
    package: str
    suffix: str
    convert: Callable[[Any, tuple[Any, ...], Path], None]
    load: Callable[[Path, Inputs, int], Runner]


def _convert_tallow(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import tallow

    tallow.compile(model, inputs).save(path)


def _load_tallow(path: Path, inputs: Inputs, threads: int) -> Runner:
    import tallow

    executor = tallow.Executor(tallow.load(path), threads=threads)
    return lambda: executor(*inputs)


def _convert_onnx(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch

    torch.onnx.export(model, inputs, path, dynamo=True, external_data=False, verbose=False)


def _load_onnx(path: Path, inputs: Inputs, threads: int) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {entry.name: array for entry, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def _import_openvino() -> Any:
    import sys

    # Without its telemetry package, OpenVINO uses a stub that sends nothing.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def _convert_openvino(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch

    openvino = _import_openvino()
    converted = openvino.convert_model(
        torch.export.export(model, inputs), input=[list(x.shape) for x in inputs]
    )
    openvino.save_model(converted, path, compress_to_fp16=False)


def _load_openvino(path: Path, inputs: Inputs, threads: int) -> Runner:
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = _import_openvino().Core().compile_model(path, "CPU", config).create_infer_request()
    return lambda: request.infer(list(inputs), share_inputs=True, share_outputs=True)[0]


def _convert_executorch(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(
        torch.export.export(model, inputs), partitioner=[XnnpackPartitioner()]
    )
    path.write_bytes(edge.to_executorch().buffer)


def _load_executorch(path: Path, inputs: Inputs, threads: int) -> Runner:
    import torch
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime as ExecuTorch

    torch.set_num_threads(threads)
    portable_lib._unsafe_reset_threadpool(threads)
    method = ExecuTorch.get().load_program(path).load_method("forward")
    tensors = [torch.from_numpy(array) for array in inputs]
    return lambda: method.execute(tensors)[0]


RUNTIMES = {
    "Tallow": Runtime("tallow", ".tlw", _convert_tallow, _load_tallow),
    "ONNX Runtime": Runtime("onnxruntime", ".onnx", _convert_onnx, _load_onnx),
    "OpenVINO": Runtime("openvino", ".xml", _convert_openvino, _load_openvino),
    "ExecuTorch": Runtime("executorch", ".pte", _convert_executorch, _load_executorch),
}
