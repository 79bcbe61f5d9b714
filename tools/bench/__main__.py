"""Measures Tallow beside its peers, and prints Markdown tables."""

import argparse
import statistics
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from tools.bench import backends, battery, formats, latency, memory, startup, turns
from tools.bench.files import Files, prepare
from tools.bench.real_files import REAL_FILES
from tools.bench.runtimes import RUNTIMES
from tools.bench.suites import SUITES

Prepared = dict[str, Files]


def _row(cells: Iterable[object]) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def _head(*cells: str) -> None:
    print()
    _row(cells)
    print("|---" * len(cells) + "|")


def _latency(prepared: Prepared, arguments: argparse.Namespace) -> None:
    _head("Model", "Threads", *arguments.runtimes, "Speed-up", "Share of peak")
    results = []
    for model, files in prepared.items():
        for threads in arguments.threads:
            results.append(
                latency.measure(model, files, threads, max(arguments.rounds, 2), arguments.peak)
            )
            _row(results[-1].cells(arguments.runtimes))
    for threads in arguments.threads:
        speedups = [result.speedups()[1] for result in results if result.threads == threads]
        print(f"\nGeometric mean on {threads}: {statistics.geometric_mean(speedups):.2f}", end="")
        print(f", the least {min(speedups):.2f}")
    print(f"\nOne core's peak: {statistics.median(result.peak for result in results):.0f} GFLOP/s")
    if arguments.chart:
        from tools.bench.chart import draw

        draw(results, arguments.chart)


def _startup(prepared: Prepared, arguments: argparse.Namespace) -> None:
    _head("Model", "Runtime", "First result ms", "Start-up ms", "Private MB")
    for model, files in prepared.items():
        results = startup.measure(files, arguments.threads[0], arguments.rounds)
        for name, figures in results.items():
            _row((model, name, *(f"{figure:.1f}" for figure in figures)))


def _memory(prepared: Prepared, arguments: argparse.Namespace) -> None:
    _head("Model", "Live MB", "Working MB", "A second executor's MB")
    for model, files in prepared.items():
        _row((model, *(f"{size:.2f}" for size in memory.measure(files, arguments.threads[-1]))))


def _costs(prepared: Prepared, arguments: argparse.Namespace) -> None:
    from tools.bench import costs

    _head("Model", "Tallow compiles in s", "ExecuTorch lowers in s")
    for model, files in prepared.items():
        _row((model, *(f"{seconds:.2f}" for seconds in costs.compile_seconds(files))))
    few, many = costs.deep_compile_seconds(200), costs.deep_compile_seconds(2000)
    print(f"\n1,000 nodes compile in {few:.3f} s, and 10,000 in {many:.3f} s")
    print(f"An instruction takes {costs.instruction_nanoseconds():.1f} ns")


def _backend(arguments: argparse.Namespace) -> None:
    _head("Model", "Threads", *backends.WAYS, *backends.RATIOS)
    for model in arguments.models:
        for threads in arguments.threads:
            _row(backends.measure(model, threads, max(arguments.rounds, 2)))
    _head("Model", "Threads", *backends.FREEZING_COLUMNS)
    for model in arguments.models:
        for threads in arguments.threads:
            _row(backends.measure_freezing(model, threads, max(arguments.rounds, 2)))
    _head("Model", "Cold compile_forward s", "Warm s", "Ratio")
    for model in arguments.models:
        cold, warm = backends.first_result_seconds(model, arguments.cache)
        _row((model, f"{cold:.2f}", f"{warm:.2f}", f"{cold / warm:.0f}"))


def _quantized(prepared: Prepared, arguments: argparse.Namespace) -> None:
    from tools.bench import quantized

    _head(*quantized.COLUMNS)
    for model, files in prepared.items():
        for mode in quantized.modes(model, files):
            for row in quantized.measure(
                model, mode, files, arguments.threads, max(arguments.rounds, 2)
            ):
                _row(row)


def _language(arguments: argparse.Namespace) -> None:
    from tools.bench import language, language_models, language_worker

    _head("Model", "Threads", "Task", *language_worker.RUNTIMES, "Speed-up", "Share of bandwidth")
    for name, mode in (("135M", "int4"), ("135M", "int8-dynamic"), ("1B", "int4")):
        model = language_models.Model(name, arguments.cache)
        for threads in arguments.threads:
            for row in language.speeds(model, mode, threads, max(arguments.rounds, 2)):
                _row(row)
    _head("Mode", "Tallow MB", "Tallow perplexity", "llama.cpp MB", "llama.cpp perplexity")
    for row in language.perplexities(language_models.Model("135M", arguments.cache)):
        _row(row)


def _tokenizers(arguments: argparse.Namespace) -> None:
    from tools.bench import language

    _head("Tokenizer", "Tallow MB/s", "tokenizers MB/s", "Speed-up")
    for row in language.tokenizing(max(arguments.rounds, 2)):
        _row(row)


def _speech(arguments: argparse.Namespace) -> None:
    from tools.bench import speech

    _head("Audio", "Threads", "Tallow ms", "whisper.cpp f16", "q8_0", "Speed-up", "Same words")
    for threads in arguments.threads:
        for row in speech.speeds(arguments.cache, threads, max(arguments.rounds, 2)):
            _row(row)


def _instructions(prepared: Prepared, arguments: argparse.Namespace) -> None:
    from tools.bench import instructions

    emulator = instructions.Emulator(arguments.compute)
    _head("Model", *instructions.COLUMNS)
    results = []
    for model, files in prepared.items():
        ratios = emulator.measure(files)
        results.append(ratios)
        _row((model, *(f"{ratios[n]:.2f}" if n in ratios else "" for n in instructions.COLUMNS)))
    columns = [[own[name] for own in results if name in own] for name in instructions.COLUMNS]
    for title, total in (("geometric mean", statistics.geometric_mean), ("the most", max)):
        _row((title, *(f"{total(column):.2f}" if column else "" for column in columns)))


def _loops(_: argparse.Namespace) -> None:
    from tools.bench import loops

    _head(*loops.COLUMNS)
    for row in loops.measure():
        _row(row)


def _battery(prepared: Prepared, arguments: argparse.Namespace) -> None:
    _head(*battery.COLUMNS)
    for model, files in prepared.items():
        _row((model, *battery.measure(files, arguments.rounds)))


def _web(prepared: Prepared, arguments: argparse.Namespace) -> None:
    from tools.bench import web

    engine = (arguments.cache / "emscripten/bin/node", web.build())
    for threads in arguments.threads:
        _head("Model", "Threads", web.NATIVE, web.WEB, "Share of the native speed")
        shares = []
        for model, files in prepared.items():
            times = web.measure(model, files, *engine, threads, max(arguments.rounds, 2))
            shares.append(turns.ratios(times, web.NATIVE, web.WEB))
            medians = (turns.median_text(times, name) for name in times)
            _row((model, threads, *medians, turns.quartiles_text(shares[-1])))
        print(f"\nGeometric mean: {statistics.geometric_mean(share[1] for share in shares):.2f}")


def _gpu(prepared: Prepared, arguments: argparse.Namespace) -> None:
    from tools.bench import gpu

    _head(*gpu.COLUMNS)
    results = []
    for model, files in prepared.items():
        results.append(gpu.measure(model, files, arguments.threads[-1], arguments.rounds))
        _row(results[-1].cells())
    print(f"\nOn {results[0].device}")
    if speedups := [quartiles[1] for result in results if (quartiles := result.speedups())]:
        print(f"Geometric mean: {statistics.geometric_mean(speedups):.2f}")
    _head(*gpu.SHADER_COLUMNS)
    for row in gpu.shaders(results, arguments.gpu_peak):
        _row(row)


def _scale(_: argparse.Namespace) -> None:
    from tools.bench import scale

    _head("Ten times the", "Compile s", "Compile MB", "Load and run s", "Load and run MB")
    for row in scale.growth():
        _row(row)
    _head("Calibration samples", "Peak MB")
    for samples, megabytes in scale.calibration_memory():
        _row((f"{samples:,}", f"{megabytes:.1f}"))
    _head("Runs", "Private MB")
    for runs, megabytes in scale.memory_over_runs():
        _row((f"{runs:,}", f"{megabytes:.2f}"))


def _operators(arguments: argparse.Namespace) -> None:
    from tools.bench import operators

    _head(*operators.COLUMNS)
    results = []
    for result in operators.sweep(arguments.operators, arguments.rounds):
        results.append(result)
        _row(result.cells())
    ratios = [ratio for result in results for ratio in result.ratios]
    flagged = sum(result.flag != "" for result in results)
    print(f"\nThe median ratio is {statistics.median(ratios):.2f}, the worst {max(ratios):.2f}.")
    print(f"{flagged} of {len(results)} are flagged.")


def _shipped(arguments: argparse.Namespace) -> None:
    from tools.bench import shipped

    held, left = shipped.megabytes_around_trim()
    print(f"After a large batch an executor holds {held:.1f} MB more, and after a trim {left:.1f}.")
    _head(*shipped.COLUMNS)
    for row in shipped.measure(arguments.rounds):
        _row(row)


def _files(arguments: argparse.Namespace) -> None:
    named: dict[str, tuple[Path, object]] = {
        path.name: (path, dict(np.load(arrays)) if arrays.exists() else None)
        for path in arguments.files
        for arrays in [path.with_suffix(".npz")]
    } or {name: (fetch(arguments.cache), inputs()) for name, (fetch, inputs) in REAL_FILES.items()}
    _head("Model", "Home", "Error", "Tallow ms", *(f"Speed-up on {n}" for n in arguments.threads))
    speedups = []
    for name, (path, inputs) in named.items():
        error, all_times = formats.beside_home(
            path, inputs, arguments.threads, max(arguments.rounds, 2)
        )
        speedups.append([turns.speedups(times, "Tallow")[1] for times in all_times])
        own, home = all_times[0]
        cells = (f"{error:.0e}", f"{statistics.median(all_times[0][own]):.3g}")
        _row((name, home, *cells, *(f"{ratio:.2f}" for ratio in speedups[-1])))
    means = map(statistics.geometric_mean, zip(*speedups, strict=True))
    _row(("geometric mean", "", "", "", *(f"{mean:.2f}" for mean in means)))


def _formats(prepared: Prepared, arguments: argparse.Namespace) -> None:
    _head("Model", *(RUNTIMES[name].suffix for name in formats.HOME_RUNTIMES))
    for model, files in prepared.items():
        own = formats.beside_pytorch(model, files, arguments.threads[0], max(arguments.rounds, 2))
        _row((model, *(f"{own[n]:.2f}" if n in own else "" for n in formats.HOME_RUNTIMES)))


MEASURES = {
    "latency": _latency,
    "formats": _formats,
    "startup": _startup,
    "memory": _memory,
    "costs": _costs,
    "quantized": _quantized,
    "instructions": _instructions,
    "battery": _battery,
    "web": _web,
    "gpu": _gpu,
}
# These need no converted models.
OTHER_MEASURES = {
    "files": _files,
    "backend": _backend,
    "language": _language,
    "tokenizers": _tokenizers,
    "speech": _speech,
    "loops": _loops,
    "scale": _scale,
    "shipped": _shipped,
    "operators": _operators,
}


def main() -> None:
    peers = list(RUNTIMES)[1:]
    parser = argparse.ArgumentParser(prog="tools/bench/run", description=__doc__)
    parser.add_argument("--measure", choices=[*MEASURES, *OTHER_MEASURES], default="latency")
    parser.add_argument("--models", nargs="+", choices=[*SUITES, *SUITES["all"]], default=["all"])
    parser.add_argument("--operators", nargs="+", default=[], help="its cases, or special")
    parser.add_argument("--files", nargs="+", type=Path, default=[], help="for --measure files")
    parser.add_argument("--peers", nargs="*", choices=peers, default=peers)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=10, help="turns that each runtime gets")
    parser.add_argument("--compute", action="store_true", help="emulate the products when counting")
    parser.add_argument(
        "--gpu-peak", nargs=2, type=float, metavar=("GFLOP/s", "GB/s"), help="from its data sheet"
    )
    parser.add_argument("--chart", type=Path, help="draw the latencies into this .svg file")
    parser.add_argument("--cache", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--peak", type=Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    arguments.models = [model for name in arguments.models for model in SUITES.get(name, [name])]
    if arguments.measure == "formats":
        arguments.peers = [name for name in arguments.peers if name in formats.HOME_RUNTIMES]
    if arguments.measure == "gpu":
        arguments.peers = [name for name in arguments.peers if name == "ncnn"]
    if arguments.measure == "web":
        arguments.peers = []
    arguments.runtimes = ["Tallow", *arguments.peers]

    if arguments.measure in OTHER_MEASURES:
        return OTHER_MEASURES[arguments.measure](arguments)
    prepared = {
        model: prepare(model, arguments.runtimes, arguments.cache) for model in arguments.models
    }
    print(", ".join(f"{name} {version(RUNTIMES[name].package)}" for name in arguments.runtimes))
    return MEASURES[arguments.measure](prepared, arguments)


if __name__ == "__main__":
    main()
