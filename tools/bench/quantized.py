"""Quantized models beside the peers' own quantization and their fp32, with the accuracy of each."""

import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import tallow
from tools.bench import real_data, turns
from tools.bench.files import Files, prepare
from tools.bench.runtimes import RUNTIMES, Inputs

MODES = {"resnet18": "int8", "resnet50": "int8", "minilm_128": "int8-dynamic"}
COLUMNS = (
    "Model",
    "Runtime",
    "Precision",
    "MB",
    "Least cosine",
    "ms, 1 thread",
    "ms, 2 threads",
    "Over Tallow's, 1",
    "Over Tallow's, 2",
)
_PEERS = ["ONNX Runtime", "OpenVINO", "LiteRT", "ncnn"]
_OWN = "Tallow quantized"


def _samples(model: str, half: int) -> list[Inputs]:
    if MODES[model] == "int8":
        return [[image] for image in real_data.photographs(half, 8 if half == 0 else 3)]
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    texts = real_data.prose().split("\n\n")[half::2][:32]
    batch = tokenizer(
        texts, padding="max_length", truncation=True, max_length=128, return_tensors="np"
    )
    return [
        [ids[None], mask[None]]
        for ids, mask in zip(batch["input_ids"], batch["attention_mask"], strict=True)
    ]


def _quantize_tallow(source: Path, target: Path, mode: str, samples: list[Inputs]) -> None:
    calibration = samples if mode == "int8" else None
    tallow.compile(source.with_suffix(".pt2"), quantize=mode, calibration=calibration).save(target)


def _quantize_onnx(source: Path, target: Path, mode: str, samples: list[Inputs]) -> None:
    import onnx
    from onnxruntime import quantization

    model = onnx.load(source)
    del model.graph.value_info[:]  # the quantizer trips over the exporter's
    if mode != "int8":
        quantization.quantize_dynamic(model, target, per_channel=True)
        return
    feeds = iter([{model.graph.input[0].name: sample[0]} for sample in samples])

    class Reader(quantization.CalibrationDataReader):
        def get_next(self) -> Any:
            return next(feeds, None)

    # As its docs advise for CPUs on which sums of uint8 by int8 saturate.
    quantization.quantize_static(
        model,
        target,
        Reader(),
        per_channel=True,
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
    )


def _quantize_openvino(source: Path, target: Path, mode: str, samples: list[Inputs]) -> None:
    import nncf
    import openvino

    kind = None if mode == "int8" else nncf.ModelType.TRANSFORMER
    model = nncf.quantize(
        openvino.Core().read_model(source),
        nncf.Dataset([list(sample) for sample in samples]),
        model_type=kind,
    )
    openvino.save_model(model, target, compress_to_fp16=False)


_QUANTIZERS: dict[str, Callable[[Path, Path, str, list[Inputs]], None]] = {
    "Tallow": _quantize_tallow,
    "ONNX Runtime": _quantize_onnx,
    "OpenVINO": _quantize_openvino,
}


def _vectors(runtime: str, path: Path, samples: list[Inputs]) -> np.ndarray:
    """The logits, or the mean of the tokens' states."""
    inputs = [array.copy() for array in samples[0]]
    run = RUNTIMES[runtime].load(path, inputs, 2, None)
    vectors = []
    for sample in samples:
        for slot, array in zip(inputs, sample, strict=True):
            slot[...] = array
        result = np.array(run())[0]
        vectors.append(result if result.ndim == 1 else result[sample[1][0] == 1].mean(0))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _quantized_files(model: str, files: Files) -> dict[str, Path]:
    samples = _samples(model, 0)
    paths = {}
    for runtime, quantize in _QUANTIZERS.items():
        source = files.paths[runtime]
        paths[runtime] = source.with_name(f"quantized{source.suffix}")
        if runtime == "Tallow" or not paths[runtime].exists():
            quantize(source, paths[runtime], MODES[model], samples)
    return paths


def _megabytes(path: Path) -> str:
    parts = [path, path.with_suffix(".bin")]
    return f"{sum(part.stat().st_size for part in parts if part.exists()) / 1e6:.1f}"


def measure(model: str, threads: Sequence[int], rounds: int, cache: Path) -> Iterator[list[str]]:
    files = prepare(
        model, ["Tallow", *(p for p in _PEERS if p != "ncnn" or MODES[model] == "int8")], cache
    )
    paths = {
        f"{runtime} quantized": path for runtime, path in _quantized_files(model, files).items()
    }
    paths |= {f"{runtime} fp32": path for runtime, path in files.paths.items()}
    runtimes = {name: name.rpartition(" ")[0] for name in paths}
    samples = _samples(model, 1)
    reference = _vectors("Tallow", files.paths["Tallow"], samples)
    all_times = []
    for count in threads:
        loaders: dict[str, turns.Loader] = {
            name: functools.partial(RUNTIMES[runtimes[name]].load, path, samples[0], count, None)
            for name, path in paths.items()
        }
        all_times.append(turns.take_turns(model, loaders, rounds, lambda _: None))
    peers = [name for name in all_times[0] if name.endswith("fp32") and runtimes[name] != "Tallow"]
    fastest = {
        min((statistics.median(times[name]), name) for name in peers)[1] for times in all_times
    }
    for name in (name for name in paths if name not in peers or name in fastest):
        is_quantized = name.endswith("quantized")
        cosine = (
            (_vectors(runtimes[name], paths[name], samples) * reference).sum(1).min()
            if is_quantized
            else None
        )
        yield [
            model,
            runtimes[name],
            ("int8" if runtimes[name] == "OpenVINO" else MODES[model]) if is_quantized else "fp32",
            _megabytes(paths[name]),
            "" if cosine is None else f"{cosine:.4f}",
            *(turns.median_text(times, name) for times in all_times),
            *(
                "" if name == _OWN else f"{turns.ratios(times, name, _OWN)[1]:.2f}"
                for times in all_times
            ),
        ]
