"""Language models beside their peers: tokens a second, memory, perplexity and tokenizing."""

import contextlib
import dataclasses
import json
import os
import re
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
import numpy as np
import tokenizers
import torch
import transformers

import tallow
from tools.bench import real_data, turns
from tools.bench.language_models import CONTEXT, LLAMA_TYPES, SMOL, Model
from tools.bench.language_worker import RUNTIMES, Turn

PROMPT_TOKENS = 256
NEW_TOKENS = 32
DEPTHS = (0, 4000)
CHUNK_TOKENS = 512
CHUNKS = 8
TOKENIZERS = (SMOL, "google-bert/bert-base-multilingual-cased", "FacebookAI/xlm-roberta-base")


class Worker:
    """It is stopped while it is not its turn, so that no idle thread spins against another."""

    def __init__(self, runtime: str, model: Model, mode: str, threads: int) -> None:
        python, environment = sys.executable, dict(os.environ)
        if runtime == "Tallow":
            path = model.for_tallow(mode)
        else:
            path = model.for_onnx_runtime() if runtime.startswith("ONNX") else model.for_llama(mode)
        if runtime.startswith("OpenVINO"):
            python = str(model.cache / "bench-genai/bin/python")
        if runtime.startswith("llama"):
            environment["PYTHONPATH"] = str(
                next((model.cache / "llama-native").glob("llama_cpp_python-*/"))
            )
            environment["LLAMA_CPP_LIB_PATH"] = str(model.cache / "llama-native/bin")
        command = [
            python,
            str(Path(__file__).with_name("language_worker.py")),
            runtime,
            str(path),
            str(threads),
            str(CONTEXT),
        ]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment
        )

    def take(self, turn: Turn) -> dict[str, float]:
        assert self._process.stdin is not None and self._process.stdout is not None
        self._process.send_signal(signal.SIGCONT)
        print(json.dumps(dataclasses.asdict(turn)), file=self._process.stdin, flush=True)
        result: dict[str, float] = json.loads(self._process.stdout.readline())
        self._process.send_signal(signal.SIGSTOP)
        return result

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


def _turn(depth: int, number: int) -> Turn:
    """Each has another message, as OpenVINO would remember one."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    prose = tokenizer(real_data.prose()[:100_000], verbose=False).input_ids
    history = tokenizer.decode(prose[: max(depth - 32, 0)])
    message = (
        tokenizer.decode(prose[5000 + number * 300 :][: PROMPT_TOKENS - 20])
        + "\n\nExplain all of that at length."
    )
    earlier = (
        [{"role": "user", "content": history}, {"role": "assistant", "content": "The"}]
        if depth
        else []
    )
    before, tokens = (
        tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        if messages
        else []
        for messages in (earlier[:1], [*earlier, {"role": "user", "content": message}])
    )
    return Turn(history, message, len(before), tokens, NEW_TOKENS)


def read_bandwidth(threads: int) -> float:
    """In bytes a second."""
    torch.set_num_threads(threads)
    numbers, seconds = torch.ones(1 << 28), []
    for _ in range(5):
        start = time.perf_counter()
        numbers.sum()
        seconds.append(time.perf_counter() - start)
    return float(numbers.nbytes / min(seconds))


def speeds(model: Model, mode: str, threads: int, rounds: int) -> Iterator[list[object]]:
    program = tallow.load(model.for_tallow(mode))
    rows = (x.shape[2:] for x in program.states if x.name.endswith(".rows"))
    token_bytes = sum(2 * (heads or 0) * (width or 0) for heads, width in rows)
    weight_bytes, bandwidth = program.report()["bytes"]["constants"], read_bandwidth(threads)
    with contextlib.ExitStack() as stack:
        names = [name for name in RUNTIMES if mode == "int4" or not name.startswith("ONNX")]
        workers = {
            name: stack.enter_context(contextlib.closing(Worker(name, model, mode, threads)))
            for name in names
        }
        for depth in DEPTHS:
            # The first round warms up.
            all_turns = [_turn(depth, number) for number in range(rounds + 1)]
            results = [
                {name: worker.take(turn) for name, worker in workers.items()} for turn in all_turns
            ][1:]
            new_tokens = statistics.mean(len(turn.tokens) - turn.held for turn in all_turns[1:])
            memory = {name: result["memory"] for name, result in results[-1].items()}
            for task, count in (("prefill", new_tokens), ("decode", 1)):
                times = {name: [result[name][task] for result in results] for name in workers}
                rates = {
                    name: count / statistics.median(seconds) for name, seconds in times.items()
                }
                read = (weight_bytes + token_bytes * (depth + new_tokens)) * rates["Tallow"]
                cells = [
                    f"{rates[name]:.{1 if rates[name] < 100 else 0}f}"
                    + (f", {memory[name]:.0f} MB" if task == "decode" else "")
                    if name in rates
                    else ""
                    for name in RUNTIMES
                ]
                share = (
                    f"{read / bandwidth:.0%} of {bandwidth / 1e9:.0f} GB/s"
                    if task == "decode"
                    else ""
                )
                yield [
                    f"{model.name} {mode}",
                    threads,
                    f"{task} at {depth}",
                    *cells,
                    turns.quartiles_text(turns.speedups(times, "Tallow")),
                    share,
                ]


def perplexities(model: Model) -> Iterator[list[object]]:
    """As llama-perplexity has it: the second half of each chunk is scored."""
    text = model.folder / "prose.txt"
    text.write_text(real_data.prose())
    tokens = transformers.AutoTokenizer.from_pretrained(SMOL)(
        text.read_text(), verbose=False
    ).input_ids
    chunks = np.reshape(tokens[: CHUNKS * CHUNK_TOKENS], (CHUNKS, -1))
    for mode in ("none", *LLAMA_TYPES):
        chat = tallow.Chat(tallow.load(model.for_tallow(mode)))
        own = np.exp(-np.mean([chat.score(chunk)[CHUNK_TOKENS // 2 :] for chunk in chunks]))
        row: list[object] = [
            mode,
            f"{model.for_tallow(mode).stat().st_size / 1e6:.1f}",
            f"{own:.2f}",
            "",
            "",
        ]
        if mode in LLAMA_TYPES:
            command = [
                model.cache / "llama-native/bin/llama-perplexity",
                "-m",
                model.for_llama(mode),
                "-f",
                text,
                "-c",
                CHUNK_TOKENS,
                "--chunks",
                CHUNKS,
            ]
            done = subprocess.run(
                list(map(str, command)), capture_output=True, text=True, check=True
            )
            (theirs,) = re.findall(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)
            row[3:] = [f"{model.for_llama(mode).stat().st_size / 1e6:.1f}", f"{float(theirs):.2f}"]
        yield row


def tokenizing(rounds: int) -> Iterator[list[object]]:
    """The peer's quickest call on one thread, which leaves out the offsets."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    texts = real_data.prose().split("\n\n")
    for name in TOKENIZERS:
        path = huggingface_hub.hf_hub_download(name, "tokenizer.json")
        own, peer = tallow.Tokenizer(path), tokenizers.Tokenizer.from_file(path)
        times: turns.Times = {"Tallow": [], "tokenizers": []}
        for _ in range(rounds):
            start = time.perf_counter()
            found = [own.encode(text) for text in texts]
            middle = time.perf_counter()
            expected = [encoding.ids for encoding in peer.encode_batch_fast(texts)]
            times["tokenizers"].append(time.perf_counter() - middle)
            times["Tallow"].append(middle - start)
            if found != expected:
                sys.exit(f"error: the ids differ for {name}")
        rates = (sum(map(len, texts)) / 1e6 / statistics.median(x) for x in times.values())
        yield [
            name,
            *(f"{rate:.1f}" for rate in rates),
            turns.quartiles_text(turns.speedups(times, "Tallow")),
        ]
