"""One runtime's turns at a chat, in a process of its own.

python language_worker.py RUNTIME MODEL THREADS CONTEXT

Each line in is a Turn as JSON, and each line out its seconds and the peak memory. Tallow takes
text, and the peers are spared tokenizing. No runtime is imported until it is asked for.
"""

import functools
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Turn:
    history: str  # an earlier message, which is not timed. It may be empty
    message: str
    held: int  # how many of the tokens are the history's
    tokens: list[int]
    new_tokens: int


# Takes a turn as far as its history. The iterator does the rest, and gives the count of new tokens.
Runtime = Callable[[Turn], Iterator[int]]


def _tallow(path: str, threads: int, context: int) -> Runtime:
    import tallow

    chat, folder = tallow.Chat(tallow.load(path), threads=threads), tempfile.TemporaryDirectory()

    def start(turn: Turn) -> Iterator[int]:
        saved = os.path.join(folder.name, str(turn.held))
        if os.path.exists(saved):
            chat.restore(saved)
        else:
            chat.reset()
            if turn.history:
                list(chat.reply(turn.history, 0, 1))
            chat.save(saved)
        return (chat.info.reply_tokens for _ in pieces(turn))

    def pieces(turn: Turn) -> Iterator[str]:
        yield from chat.reply(turn.message, 0, turn.new_tokens)

    return start


def _llama(path: str, threads: int, context: int, flash: bool) -> Runtime:
    import llama_cpp

    model = llama_cpp.Llama(
        path,
        n_ctx=context,
        n_threads=threads,
        n_threads_batch=threads,
        flash_attn=flash,
        verbose=False,
    )

    def start(turn: Turn) -> Iterator[int]:
        if model.input_ids[: min(turn.held, model.n_tokens)].tolist() != turn.tokens[: turn.held]:
            model.reset()
            model.eval(turn.tokens[: turn.held])
        model.n_tokens = turn.held
        return write(turn)

    def write(turn: Turn) -> Iterator[int]:
        new = turn.tokens[turn.held :]
        for count in range(turn.new_tokens):
            model.eval(new)
            logits = llama_cpp.llama_get_logits_ith(model.ctx, -1)
            new = [int(np.ctypeslib.as_array(logits, (model.n_vocab(),)).argmax())]
            yield count + 1

    return start


def _onnx_runtime(path: str, threads: int, context: int) -> Runtime:
    import onnxruntime_genai as genai

    config = genai.Config(path)
    config.overlay(
        json.dumps({"model": {"decoder": {"session_options": {"intra_op_num_threads": threads}}}})
    )
    model = genai.Model(config)
    options = genai.GeneratorParams(model)
    options.set_search_options(do_sample=False, max_length=context, min_length=context)
    generator, held = genai.Generator(model, options), [0]

    def feed(tokens: list[int]) -> None:
        for first in range(0, len(tokens), 512):  # it makes logits for each token
            generator.append_tokens(tokens[first : first + 512])

    def start(turn: Turn) -> Iterator[int]:
        generator.rewind_to(turn.held if held[0] == turn.held else 0)
        if held[0] != turn.held:
            feed(turn.tokens[: turn.held])
        held[0] = turn.held
        return write(turn)

    def write(turn: Turn) -> Iterator[int]:
        feed(turn.tokens[turn.held :])
        for count in range(turn.new_tokens):
            generator.generate_next_token()
            yield count + 1

    return start


def _openvino(path: str, threads: int, context: int) -> Runtime:
    import openvino
    import openvino_genai as genai

    scheduler = genai.SchedulerConfig()
    scheduler.enable_prefix_caching = True
    pipeline = genai.ContinuousBatchingPipeline(
        path, scheduler, "CPU", {"INFERENCE_NUM_THREADS": threads}
    )
    seen: set[int] = set()

    def write(tokens: list[int], count: int) -> Iterator[int]:
        config = genai.GenerationConfig(max_new_tokens=count, ignore_eos=True)
        request, written = pipeline.add_request(0, openvino.Tensor(np.array([tokens])), config), 0
        while pipeline.has_non_finished_requests():
            pipeline.step()
            if request.can_read():
                yield (
                    written := written + sum(len(x.generated_ids) for x in request.read().values())
                )

    def start(turn: Turn) -> Iterator[int]:
        if turn.held and turn.held not in seen:
            list(write(turn.tokens[: turn.held + 1], 1))
        seen.add(turn.held)
        return write(turn.tokens, turn.new_tokens)

    return start


RUNTIMES: dict[str, Callable[[str, int, int], Runtime]] = {
    "Tallow": _tallow,
    "llama.cpp": functools.partial(_llama, flash=False),
    "llama.cpp with flash attention": functools.partial(_llama, flash=True),
    "ONNX Runtime GenAI": _onnx_runtime,
    "OpenVINO GenAI": _openvino,
}


def _megabytes(key: str) -> float:
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith(key)) * 1024 / 1e6


def main() -> None:
    name, path, threads, context = sys.argv[1:]
    replies: Any = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # some peers chatter
    before = _megabytes("VmRSS")
    start = RUNTIMES[name](path, int(threads), int(context))
    for line in sys.stdin:
        counts = start(Turn(**json.loads(line)))
        began = time.perf_counter()
        (_, first_time), *_, (last, last_time) = marks = [
            (n, time.perf_counter()) for n in counts if n
        ]
        decode = (last_time - first_time) / (last - marks[0][0])
        result = {
            "prefill": first_time - began,
            "decode": decode,
            "memory": _megabytes("VmHWM") - before,
        }
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    main()
