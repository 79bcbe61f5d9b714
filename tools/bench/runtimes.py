"""How each runtime converts a model and runs it, in fp32 and as its own docs advise."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# Without its telemetry package, OpenVINO uses a stub that sends nothing.
sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]

Inputs = Sequence[np.ndarray]
Runner = Callable[[], Any]


@dataclass(frozen=True)
class Runtime:
    package: str
    suffix: str
    convert: Callable[[Any, tuple[Any, ...], Path], None]
    # Given the file, the inputs, the thread count, and a folder for the runtime's own cache.
    load: Callable[[Path, Inputs, int, Path | None], Runner]
    # Imported before a start-up is timed.
    modules: tuple[str, ...]
    # If so, `convert` is given the path of the ONNX file in place of the model.
    from_onnx: bool = False


def _convert_tallow(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch

    # Compiled afresh in each run, by the checkout's compiler.
    torch.export.save(torch.export.export(model, inputs), path.with_suffix(".pt2"))


def _load_tallow(path: Path, inputs: Inputs, threads: int, cache: Path | None) -> Runner:
    import tallow

    executor = tallow.Executor(tallow.load(path, cache_dir=cache), threads=threads)
    return lambda: executor(*inputs)


def _convert_onnx(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch

    torch.onnx.export(model, inputs, path, dynamo=True, external_data=False, verbose=False)


def _load_onnx(path: Path, inputs: Inputs, threads: int, cache: Path | None) -> Runner:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    if cache is not None and (cache / path.name).exists():
        path = cache / path.name
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    elif cache is not None:
        options.optimized_model_filepath = str(cache / path.name)
        options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    feed = {entry.name: array for entry, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)[0]


def _convert_openvino(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import openvino
    import torch

    converted = openvino.convert_model(
        torch.export.export(model, inputs), input=[list(x.shape) for x in inputs]
    )
    openvino.save_model(converted, path, compress_to_fp16=False)


def load_openvino(
    path: Path, inputs: Inputs, threads: int, cache: Path | None, precision: str = "f32"
) -> Runner:
    import openvino

    config = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "CACHE_DIR": str(cache or ""),
    }
    request = openvino.Core().compile_model(path, "CPU", config).create_infer_request()
    return lambda: request.infer(list(inputs), share_inputs=True, share_outputs=True)[0]


def _convert_executorch(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import torch
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
    from executorch.exir import to_edge_transform_and_lower

    edge = to_edge_transform_and_lower(
        torch.export.export(model, inputs), partitioner=[XnnpackPartitioner()]
    )
    path.write_bytes(edge.to_executorch().buffer)


def _load_executorch(path: Path, inputs: Inputs, threads: int, cache: Path | None) -> Runner:
    import torch
    from executorch.extension.pybindings import portable_lib
    from executorch.runtime import Runtime as ExecuTorch

    torch.set_num_threads(threads)
    portable_lib._unsafe_reset_threadpool(threads)
    if cache is not None:
        options = {"weight_cache_enabled": True, "packed_cache_path": str(cache / "weights")}
        ExecuTorch.get().backend_registry.set_option("XnnpackBackend", options)
    method = ExecuTorch.get().load_program(path).load_method("forward")
    tensors = [torch.from_numpy(array) for array in inputs]
    return lambda: method.execute(tensors)[0]


def _convert_litert(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import litert_torch

    litert_torch.convert(model, inputs).export(str(path))


def _load_litert_with_cache(path: Path, inputs: Inputs, threads: int, cache: Path) -> Runner:
    """Only this newer interface has the cache."""
    from ai_edge_litert.compiled_model import CompiledModel
    from ai_edge_litert.options import CpuOptions, Options

    cpu = CpuOptions(num_threads=threads, xnnpack_weight_cache_path=str(cache / "weights"))
    model = CompiledModel.from_file(str(path), options=Options(cpu_options=cpu))
    given, taken = model.create_input_buffers(0), model.create_output_buffers(0)

    def run() -> None:
        for buffer, array in zip(given, inputs, strict=True):
            buffer.write(array.astype(np.int32) if array.dtype == np.int64 else array)
        model.run_by_index(0, given, taken)

    return run


def _load_converted_litert(path: Path, inputs: Inputs, threads: int, cache: Path | None) -> Runner:
    if cache is not None:
        return _load_litert_with_cache(path, inputs, threads, cache)
    return load_litert(path, inputs, threads, is_by_name=True)


def load_litert(path: Path, inputs: Inputs, threads: int, is_by_name: bool = False) -> Runner:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(str(path), num_threads=threads)
    slots = interpreter.get_input_details()
    if is_by_name:
        slots.sort(key=lambda entry: entry["name"])
    # The converter narrows int64 inputs.
    arrays = [array.astype(slot["dtype"]) for slot, array in zip(slots, inputs, strict=True)]
    for slot, array in zip(slots, arrays, strict=True):
        interpreter.resize_tensor_input(slot["index"], array.shape)
    interpreter.allocate_tensors()
    result = interpreter.get_output_details()[0]["index"]

    def run() -> Any:
        for slot, array in zip(slots, arrays, strict=True):
            interpreter.set_tensor(slot["index"], array)
        interpreter.invoke()
        return interpreter.get_tensor(result)

    return run


def _convert_ncnn(model: Any, inputs: tuple[Any, ...], path: Path) -> None:
    import pnnx

    os.chdir(path.parent)
    pnnx.export(model, "model.pt", inputs, fp16=False)


def load_ncnn(
    path: Path, inputs: Inputs, threads: int, cache: Path | None, gpu: str | None = None
) -> Runner:
    """With the name of a GPU, it runs there, in float16."""
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    net.opt.use_bf16_storage = False
    for kind in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "vulkan_compute"):
        setattr(net.opt, f"use_{kind}", gpu is not None)
    if gpu is not None:
        names = [ncnn.get_gpu_info(i).device_name() for i in range(ncnn.get_gpu_count())]
        net.set_vulkan_device(names.index(gpu))
    if net.load_param(str(path)) != 0 or net.load_model(str(path.with_suffix(".bin"))) != 0:
        raise RuntimeError("ncnn cannot load what pnnx wrote")
    # ncnn has no batch dimension, and no int64.
    arrays = [x.squeeze(x.shape.index(1)) for x in inputs]
    arrays = [x.astype(np.int32) if x.dtype == np.int64 else x for x in arrays]

    def run() -> Any:
        with net.create_extractor() as extractor:
            for index, array in enumerate(arrays):
                extractor.input(f"in{index}", ncnn.Mat(array).clone())
            return np.array(extractor.extract("out0")[1])

    return run


def _convert_mnn(source: Any, inputs: tuple[Any, ...], path: Path) -> None:
    # MNN's own wrapper of this function reports each use to a server.
    import _tools

    _tools.mnnconvert(["", "-f", "ONNX", "--modelFile", source, "--MNNModel", str(path)])
    if not path.exists():
        raise RuntimeError("MNN's converter wrote nothing")


def _load_mnn(path: Path, inputs: Inputs, threads: int, cache: Path | None) -> Runner:
    import MNN

    config = {"backend": 0, "precision": "high", "numThread": threads}
    manager = MNN.nn.create_runtime_manager((config,))
    module = MNN.nn.load_module_from_file(
        str(path), [], [], runtime_manager=manager, shape_mutable=False
    )
    # The converter narrows int64 inputs.
    arrays = [x.astype(np.int32) if x.dtype == np.int64 else x for x in inputs]
    types = [MNN.expr.int if x.dtype == np.int32 else MNN.expr.float for x in arrays]

    def run() -> Any:
        given = [
            MNN.expr.const(x, x.shape, MNN.expr.NCHW, kind)
            for x, kind in zip(arrays, types, strict=True)
        ]
        return np.array(MNN.expr.convert(module.forward(given)[0], MNN.expr.NCHW).read())

    run.manager = manager  # type: ignore[attr-defined]  # the module does not keep it alive
    return run


RUNTIMES = {
    "Tallow": Runtime("tallow", ".tlw", _convert_tallow, _load_tallow, ("tallow",)),
    "ONNX Runtime": Runtime("onnxruntime", ".onnx", _convert_onnx, _load_onnx, ("onnxruntime",)),
    "OpenVINO": Runtime("openvino", ".xml", _convert_openvino, load_openvino, ("openvino",)),
    "ExecuTorch": Runtime(
        "executorch",
        ".pte",
        _convert_executorch,
        _load_executorch,
        ("executorch.runtime", "executorch.extension.pybindings.portable_lib"),
    ),
    "LiteRT": Runtime(
        "ai-edge-litert",
        ".tflite",
        _convert_litert,
        _load_converted_litert,
        ("ai_edge_litert.interpreter", "ai_edge_litert.compiled_model"),
    ),
    "ncnn": Runtime("ncnn", ".ncnn.param", _convert_ncnn, load_ncnn, ("ncnn",)),
    "MNN": Runtime("mnn", ".mnn", _convert_mnn, _load_mnn, ("MNN",), from_onnx=True),
}
