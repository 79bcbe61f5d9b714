"""Whisper beside whisper.cpp, from a file to its words."""

import difflib
import re
import statistics
import struct
import subprocess
import time
import wave
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
import transformers

import tallow
from tools.bench import real_data, turns

MODEL = "openai/whisper-base"
# From the names of `transformers` to those of whisper.cpp, in order.
RENAMED = {
    "model.": "",
    "layers.": "blocks.",
    "self_attn_layer_norm": "attn_ln",
    "encoder_attn_layer_norm": "cross_attn_ln",
    "final_layer_norm": "mlp_ln",
    "self_attn": "attn",
    "encoder_attn": "cross_attn",
    "q_proj": "query",
    "k_proj": "key",
    "v_proj": "value",
    "out_proj": "out",
    "fc1": "mlp.0",
    "fc2": "mlp.2",
    "encoder.layer_norm": "encoder.ln_post",
    "decoder.layer_norm": "decoder.ln",
    "embed_positions.weight": "positional_embedding",
    "embed_tokens": "token_embedding",
}


def _write_ggml(header_from: Path, path: Path) -> None:
    """whisper.cpp's sources have this model's sizes, filters and tokens, with no weights."""
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL, dtype=torch.float32)
    with path.open("wb") as file:
        file.write(header_from.read_bytes())
        for name, weight in model.named_parameters():
            for old, new in RENAMED.items():
                name = name.replace(old, new)
            is_half = weight.dim() > 1 and "positional" not in name
            data = weight.detach().numpy().astype(np.float16 if is_half else np.float32)
            shape = (len(data), 1) if re.search(r"conv\d\.bias", name) else data.shape
            file.write(
                struct.pack(f"{3 + len(shape)}i", len(shape), len(name), is_half, *shape[::-1])
            )
            file.write(name.encode() + data.tobytes())


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def speeds(cache: Path, threads: int, rounds: int) -> Iterator[list[object]]:
    folder, peer = cache / "bench-models/speech", cache / "whisper-native"
    folder.mkdir(parents=True, exist_ok=True)
    _write_ggml(peer / "source/models/for-tests-ggml-base.bin", folder / "f16.bin")
    subprocess.run(
        [peer / "bin/whisper-quantize", folder / "f16.bin", folder / "q8_0.bin", "q8_0"],
        capture_output=True,
        check=True,
    )
    subprocess.run(
        ["flite", "-voice", "slt", "-t", real_data.prose()[:1200], "-o", folder / "prose.wav"],
        check=True,
    )
    transcriber = tallow.Transcriber(
        tallow.compile_pretrained(MODEL, "int8-dynamic"), threads, language="en"
    )
    for audio in (peer / "source/samples/jfk.wav", folder / "prose.wav"):
        times: turns.Times = {"Tallow": [], "f16": [], "q8_0": []}
        transcriber.transcribe(audio)
        for _ in range(rounds):
            start = time.perf_counter()
            own = _words(" ".join(segment.text for segment in transcriber.transcribe(audio)))
            times["Tallow"].append((time.perf_counter() - start) * 1000)
            for kind in ("f16", "q8_0"):
                # Greedy, with no second tries and no earlier text as a prompt.
                options = f"-t {threads} -l en -bs 1 -bo 1 -nf -mc 0".split()
                command = [
                    peer / "bin/whisper-cli",
                    "-m",
                    folder / f"{kind}.bin",
                    "-f",
                    audio,
                    *options,
                ]
                done = subprocess.run(command, capture_output=True, text=True, check=True)  # type: ignore[arg-type]
                load, total = map(
                    float, re.findall(r"(?:load|total) time = +([\d.]+)", done.stderr)
                )
                times[kind].append(total - load)
        theirs = _words(re.sub(r"\[.*?\]", "", done.stdout))
        same = sum(
            block.size
            for block in difflib.SequenceMatcher(None, own, theirs, False).get_matching_blocks()
        )
        with wave.open(str(audio)) as file:
            seconds = file.getnframes() / file.getframerate()
        medians = (f"{statistics.median(x):.0f}" for x in times.values())
        speedup = turns.quartiles_text(turns.speedups(times, "Tallow"))
        yield [
            f"{audio.stem}, {seconds:.0f} s",
            threads,
            *medians,
            speedup,
            f"{same} of {max(len(own), len(theirs))}",
        ]
