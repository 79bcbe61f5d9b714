"""Transcribes English speech with Whisper-tiny. The spectrogram is part of the program too.

python transcribe.py speech.wav [--quantize MODE]
"""

import argparse
import sys
import wave
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn

import tallow

MODEL = "openai/whisper-tiny"
RATE = 16_000
WINDOW_SAMPLES = 30 * RATE
PROMPT = ("<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>")


class Whisper(nn.Module):
    """Its buffers are the keys and values of the audio, and of the tokens so far."""

    def __init__(self, model: Any, filters: np.ndarray) -> None:
        super().__init__()
        config = model.config
        self.model = model
        self.heads = config.decoder_attention_heads
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32))
        for layer in model.model.decoder.layers:
            for attention, length in (
                (layer.self_attn, config.max_target_positions),
                (layer.encoder_attn, config.max_source_positions),
            ):
                for name in ("keys", "values"):
                    attention.register_buffer(
                        name, torch.zeros(1, self.heads, length, attention.head_dim)
                    )

    def forward(self, audio_or_token: Tensor, position: Tensor | None = None) -> Any:
        return (
            self.listen(audio_or_token)
            if position is None
            else self.decode(audio_or_token, position)
        )

    def listen(self, audio: Tensor) -> None:
        spectrum = torch.stft(audio, 400, 160, window=torch.hann_window(400), return_complex=True)
        levels = (self.filters @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        states = self.model.model.encoder((levels.maximum(levels.max() - 8)[None] + 4) / 4)[0]
        for layer in self.model.model.decoder.layers:
            attention = layer.encoder_attn
            attention.keys.copy_(self.split(attention.k_proj(states)))
            attention.values.copy_(self.split(attention.v_proj(states)))

    def decode(self, token: Tensor, position: Tensor) -> Any:
        decoder = self.model.model.decoder
        x = decoder.embed_tokens(token)[None] + decoder.embed_positions.weight[position]
        seen = torch.arange(self.model.config.max_target_positions) <= position[:, None]
        for layer in decoder.layers:
            own, normed = layer.self_attn, layer.self_attn_layer_norm(x)
            own.keys.index_copy_(2, position, self.split(own.k_proj(normed)))
            own.values.index_copy_(2, position, self.split(own.v_proj(normed)))
            x = x + self.attend(own, normed, seen)
            x = x + self.attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), None)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.model.proj_out(decoder.layer_norm(x))[0, 0]

    def split(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (self.heads, -1)).transpose(1, 2)

    def attend(self, attention: Any, x: Tensor, mask: Tensor | None) -> Any:
        query = self.split(attention.q_proj(x))
        result = nn.functional.scaled_dot_product_attention(
            query, attention.keys, attention.values, mask
        )
        return attention.out_proj(result.transpose(1, 2).flatten(2))


def read_audio(path: str) -> np.ndarray:
    """As one channel at 16 kHz."""
    try:
        with wave.open(path) as file:
            if file.getsampwidth() != 2:
                raise wave.Error("its samples are not 16-bit")
            frames = np.frombuffer(file.readframes(file.getnframes()), "<i2")
            audio, rate = (
                frames.reshape(-1, file.getnchannels()).mean(1) / 2**15,
                file.getframerate(),
            )
    except (OSError, EOFError, wave.Error) as error:
        sys.exit(f"error: cannot read '{path}' as a WAV file of 16-bit PCM: {error}")
    count = len(audio) * RATE // rate
    if rate != RATE and count > 0:
        audio = np.fft.irfft(np.fft.rfft(audio), count) * count / len(audio)
    return np.asarray(audio, np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description="Transcribes English speech.")
    parser.add_argument("wav")
    parser.add_argument("--quantize", default="int8-dynamic", help="a mode, or none")
    arguments = parser.parse_args()
    audio = read_audio(arguments.wav)
    processor = transformers.AutoProcessor.from_pretrained(MODEL)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(MODEL, dtype=torch.float32)
    whisper = Whisper(model, processor.feature_extractor.mel_filters).eval()
    examples = {
        "listen": (torch.zeros(WINDOW_SAMPLES),),
        "decode": (torch.tensor([0]), torch.tensor([0])),
    }
    methods = {name: torch.export.export(whisper, inputs) for name, inputs in examples.items()}
    executor = tallow.Executor(tallow.compile(methods, quantize=arguments.quantize))

    tokenizer = processor.tokenizer
    end = tokenizer.convert_tokens_to_ids("<|endoftext|>")  # only special tokens come after it
    for start in range(0, len(audio), WINDOW_SAMPLES):
        window = audio[start : start + WINDOW_SAMPLES]
        executor.run("listen", np.pad(window, (0, WINDOW_SAMPLES - len(window))))
        tokens = tokenizer.convert_tokens_to_ids(list(PROMPT))
        for position in range(model.config.max_target_positions):
            logits = executor.run("decode", np.array([tokens[position]]), np.array([position]))
            if position + 1 == len(tokens):
                tokens.append(int(logits[: end + 1].argmax()))
            if tokens[-1] == end:
                break
        print(tokenizer.decode(tokens, skip_special_tokens=True).strip())


if __name__ == "__main__":
    main()
