"""Quantized models beside the peers' own quantization and their fp32, with the accuracy of each."""

import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import tallow
from tools.bench import real_data, turns
from tools.bench.files import Files
from tools.bench.runtimes import RUNTIMES, Inputs, Runner, load_openvino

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


@dataclass(frozen=True)
class _Entry:
    runtime: str
    precision: str
    path: Path

    @property
    def name(self) -> str:
        return f"{self.runtime} {self.precision}"

    def load(self, inputs: Inputs, threads: int) -> Runner:
        if self.name == "OpenVINO bf16":  # it rounds the plain file's weights as it loads them
            return load_openvino(self.path, inputs, threads, None, "bf16")
        return RUNTIMES[self.runtime].load(self.path, inputs, threads, None)


def _cpu_has(*flags: str) -> bool:
    return not set(Path("/proc/cpuinfo").read_text().split()).isdisjoint(flags)


def modes(model: str, files: Files) -> list[str]:
    """None without real samples for the model, and no bf16 where the CPU cannot multiply it."""
    if files.inputs[0].ndim != 4 and model != "minilm_128":
        return []
    integers = "int8-dynamic" if model.startswith("minilm") else "int8"
    return [integers, "bf16"] if _cpu_has("avx512_bf16", "amx_bf16") else [integers]


def _samples(files: Files, half: int) -> list[Inputs]:
    shape = files.inputs[0].shape
    if len(shape) == 4:
        return [[image] for image in real_data.photographs(half, 8 if half == 0 else 3, shape[-1])]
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
    # Untrained models lose more than Tallow would let pass. The table shows how much.
    options = {"calibration": calibration, "min_cosine": -1} if calibration else {}
    tallow.compile(source.with_suffix(".pt2"), quantize=mode, **options).save(target)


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

    quantization.quantize_static(
        model,
        target,
        Reader(),
        per_channel=True,
        # As its docs advise for CPUs on which sums of uint8 by int8 saturate.
        reduce_range=not _cpu_has("avx512_vnni", "avx_vnni"),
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


def _vectors(entry: _Entry, samples: list[Inputs]) -> np.ndarray:
    """The whole result, or the mean of the tokens' states."""
    inputs = [array.copy() for array in samples[0]]
    run = entry.load(inputs, 2)
    vectors = []
    for sample in samples:
        for slot, array in zip(inputs, sample, strict=True):
            slot[...] = array
        result = np.array(run())[0]
        vectors.append(result.ravel() if len(sample) == 1 else result[sample[1][0] == 1].mean(0))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _quantized_entries(mode: str, files: Files) -> Iterator[_Entry]:
    """Tallow's comes first."""
    samples = _samples(files, 0)
    for runtime in ["Tallow"] if mode == "bf16" else filter(files.paths.get, _QUANTIZERS):
        source = files.paths[runtime]
        path = source.with_name(f"{mode}{source.suffix}")
        if runtime == "Tallow" or not path.exists():
            _QUANTIZERS[runtime](source, path, mode, samples)
        yield _Entry(runtime, "int8" if runtime == "OpenVINO" else mode, path)
    if mode == "bf16" and "OpenVINO" in files.paths:
        yield _Entry("OpenVINO", mode, files.paths["OpenVINO"])


def _megabytes(path: Path) -> str:
    parts = [path, path.with_suffix(".bin")]
    return f"{sum(part.stat().st_size for part in parts if part.exists()) / 1e6:.1f}"


def measure(
    model: str, mode: str, files: Files, threads: Sequence[int], rounds: int
) -> Iterator[list[str]]:
    quantized = list(_quantized_entries(mode, files))
    plain, *peers = (_Entry(runtime, "fp32", path) for runtime, path in files.paths.items())
    samples = _samples(files, 1)
    reference = _vectors(plain, samples)
    all_times = []
    for count in threads:
        loaders: dict[str, turns.Loader] = {
            entry.name: functools.partial(entry.load, samples[0], count)
            for entry in (*quantized, plain, *peers)
        }
        all_times.append(turns.take_turns(model, loaders, rounds, lambda *_: None))
    fastest = {
        min((statistics.median(times[p.name]), p.name) for p in peers if p.name in times)[1]
        for times in all_times
    }
    own = quantized[0]
    for entry in (*quantized, plain, *(peer for peer in peers if peer.name in fastest)):
        cosines = (_vectors(entry, samples) * reference).sum(1) if entry in quantized else None
        yield [
            model,
            entry.runtime,
            entry.precision,
            _megabytes(entry.path),
            "" if cosines is None else f"{cosines.min():.4f}",
            *(turns.median_text(times, entry.name) for times in all_times),
            *(
                "" if entry == own else f"{turns.ratios(times, entry.name, own.name)[1]:.2f}"
                for times in all_times
            ),
        ]
