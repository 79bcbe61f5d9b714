"""A language model beside llama.cpp: tokens a second, and perplexity."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import transformers

import tallow
from examples.chat.export_model import MODEL, export
from tools.bench import gguf_file, real_data, turns

WIDTHS = {"int4": "Q4_0", "int8-dynamic": "Q8_0"}
CACHE_TOKENS = 2048
PROMPT_TOKENS = 128
NEW_TOKENS = 32
DEPTHS = (0, 1000)
CHUNK_TOKENS = 512
CHUNKS = 8


@dataclass(frozen=True)
class Files:
    folder: Path
    programs: Path  # llama.cpp's

    def llama(self, program: str, mode: str, *arguments: object) -> str:
        command = [
            self.programs / f"llama-{program}",
            "-m",
            self.folder / f"{mode}.gguf",
            *arguments,
        ]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True)
        return done.stdout if program == "bench" else done.stdout + done.stderr


def prepare(cache: Path) -> Files:
    files = Files(
        cache / "bench-models" / f"language-{transformers.__version__}", cache / "llama-native/bin"
    )
    folder = files.folder
    if not (folder / "done").exists():
        folder.mkdir(parents=True, exist_ok=True)
        model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
        gguf_file.write(
            model, transformers.AutoTokenizer.from_pretrained(MODEL), folder / "fp32.gguf"
        )
        for mode, width in WIDTHS.items():
            command = [
                files.programs / "llama-quantize",
                folder / "fp32.gguf",
                folder / f"{mode}.gguf",
            ]
            subprocess.run([*command, width], capture_output=True, check=True)
        methods = export(model, CACHE_TOKENS) | {
            "score": export(model, CACHE_TOKENS, True)["prefill"]
        }
        for name, program in methods.items():
            torch.export.save(program, folder / f"{name}.pt2")
        (folder / "done").touch()
    for mode in WIDTHS:
        methods = {name: folder / f"{name}.pt2" for name in ("prefill", "decode", "score")}
        tallow.compile(methods, quantize=mode).save(folder / f"{mode}.tlw")
    return files


def _own_turn(executor: tallow.Executor) -> dict[tuple[str, int], float]:
    """Seconds for each token."""
    tokens = np.random.default_rng(0).integers(1000, 40000, (1, CACHE_TOKENS))

    def run(method: str, first: int, count: int) -> None:
        executor.run(method, tokens[:, first : first + count], np.arange(first, first + count))

    seconds = {}
    for depth in DEPTHS:
        marks = []
        for _ in range(2):  # as llama-bench, which warms up too
            marks = [time.perf_counter()]
            run("prefill", depth, PROMPT_TOKENS)
            marks.append(time.perf_counter())
            run("decode", depth, 1)
        marks.append(time.perf_counter())
        for position in range(depth, depth + NEW_TOKENS):
            run("decode", position, 1)
        seconds["prefill", depth] = (marks[1] - marks[0]) / PROMPT_TOKENS
        seconds["decode", depth] = (time.perf_counter() - marks[2]) / NEW_TOKENS
    return seconds


def _llama_turn(
    files: Files, mode: str, threads: int, options: Sequence[object]
) -> dict[tuple[str, int], float]:
    depths = ",".join(map(str, DEPTHS))
    arguments = [
        "-t",
        threads,
        "-p",
        PROMPT_TOKENS,
        "-n",
        NEW_TOKENS,
        "-d",
        depths,
        "-r",
        1,
        "-o",
        "json",
    ]
    results = json.loads(files.llama("bench", mode, *arguments, *options))
    return {
        ("prefill" if r["n_prompt"] else "decode", r["n_depth"]): 1 / r["avg_ts"] for r in results
    }


def speeds(files: Files, thread_counts: Sequence[int], rounds: int) -> Iterator[list[object]]:
    for mode in WIDTHS:
        program = tallow.load(files.folder / f"{mode}.tlw")
        for threads in thread_counts:
            executor = tallow.Executor(program, threads)
            executor.run("prefill", np.arange(max(DEPTHS))[None], np.arange(max(DEPTHS)))
            all_turns = [
                {"Tallow": _own_turn(executor)}
                | {
                    f"flash attention {flash}": _llama_turn(files, mode, threads, ["-fa", flash])
                    for flash in (0, 1)
                }
                for _ in range(rounds)
            ]
            for task, depth in all_turns[0]["Tallow"]:
                times = {
                    name: [turn[name][task, depth] for turn in all_turns] for name in all_turns[0]
                }
                own, *others = (1 / statistics.median(seconds) for seconds in times.values())
                speedups = turns.quartiles_text(turns.speedups(times, "Tallow"))
                yield [
                    mode,
                    threads,
                    f"{task} at {depth}",
                    f"{own:.0f}",
                    f"{max(others):.0f}",
                    speedups,
                ]


def perplexities(files: Files) -> Iterator[list[object]]:
    """As llama-perplexity has it: the second half of each chunk is scored."""
    text = files.folder / "prose.txt"
    text.write_text(real_data.prose())
    tokens = transformers.AutoTokenizer.from_pretrained(MODEL)(text.read_text()).input_ids
    chunks = torch.tensor(tokens[: CHUNKS * CHUNK_TOKENS]).view(CHUNKS, 1, CHUNK_TOKENS)
    half = CHUNK_TOKENS // 2
    for mode in WIDTHS:
        executor = tallow.Executor(tallow.load(files.folder / f"{mode}.tlw"))
        losses = [
            torch.nn.functional.cross_entropy(
                executor.run("score", chunk, torch.arange(CHUNK_TOKENS))[0, half:-1],
                chunk[0, half + 1 :],
            )
            for chunk in chunks
        ]
        printed = files.llama(
            "perplexity", mode, "-f", text, "-c", CHUNK_TOKENS, "--chunks", CHUNKS
        )
        (theirs,) = re.findall(r"Final estimate: PPL = ([\d.]+)", printed)
        sizes = ((files.folder / f"{mode}.{kind}").stat().st_size / 1e6 for kind in ("tlw", "gguf"))
        yield [
            mode,
            *(f"{size:.0f}" for size in sizes),
            f"{torch.stack(losses).mean().exp():.2f}",
            f"{float(theirs):.2f}",
        ]
