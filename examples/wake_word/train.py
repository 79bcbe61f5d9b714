"""Trains wake_word.tlw, which listens for the word "tallow", and makes speech.wav.

It needs torch and the program espeak-ng. All speech is synthetic, so the model shows the way from
samples to a label, and will not know a person's voice.
"""

import io
import random
import subprocess
import wave
from pathlib import Path

import numpy as np
import torch
from torch import nn

import tallow

HERE = Path(__file__).resolve().parent
RATE, HOP, FRAME, MELS, TAPS, WIDTH = 16000, 320, 512, 24, 5, 32
OTHERS = "hello yellow table follow tall low candle window shallow today light open pillow talent"


def mel_bank() -> torch.Tensor:
    mels = torch.linspace(150, 2595 * np.log10(1 + 7000 / 700), MELS + 2)
    edges = 700 * (10 ** (mels / 2595) - 1)
    bins = torch.linspace(0, RATE / 2, FRAME // 2 + 1)[:, None]
    rising = (bins - edges[:-2]) / (edges[1:-1] - edges[:-2])
    return torch.minimum(rising, (edges[2:] - bins) / (edges[2:] - edges[1:-1])).clamp(min=0)


class Listener(nn.Module):
    """Takes the next 20 ms, and keeps all that it needs of the past."""

    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(MELS, WIDTH, TAPS)
        self.gru = nn.GRU(WIDTH, WIDTH, batch_first=True)
        self.classifier = nn.Linear(WIDTH, 1)
        self.register_buffer("window", torch.hann_window(FRAME) / 32768)
        self.register_buffer("bank", mel_bank())
        self.register_buffer("samples", torch.zeros(1, FRAME - HOP, dtype=torch.int16))
        self.register_buffer("frames", torch.zeros(1, MELS, TAPS - 1))
        self.register_buffer("hidden", torch.zeros(1, 1, WIDTH))

    def features(self, samples: torch.Tensor) -> torch.Tensor:
        bins = torch.stft(
            samples.float(), FRAME, HOP, window=self.window, center=False, return_complex=True
        )
        return torch.log(bins.abs().square().transpose(1, 2) @ self.bank + 1e-4).transpose(1, 2) / 4

    def logits(
        self, frames: torch.Tensor, hidden: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        steps, last = self.gru(self.convolution(frames).relu().transpose(1, 2), hidden)
        return self.classifier(steps)[..., 0], last

    def forward(self, fresh: torch.Tensor) -> torch.Tensor:
        samples = torch.cat([self.samples, fresh], 1)
        frames = torch.cat([self.frames, self.features(samples)], 2)
        logits, hidden = self.logits(frames, self.hidden)
        self.samples.copy_(samples[:, HOP:])
        self.frames.copy_(frames[:, :, 1:])
        self.hidden.copy_(hidden)
        return logits


def say(word: str) -> torch.Tensor:
    voice = random.choice(["en-us", "en-gb"]) + random.choice(["", "+m1", "+m3", "+f2", "+f4"])
    speed, pitch = random.randint(130, 200), random.randint(25, 75)
    command = ["espeak-ng", "--stdout", "-z", "-v", voice, "-s", str(speed), "-p", str(pitch), word]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as file:
        samples = torch.tensor(np.frombuffer(file.readframes(10**6), np.int16)).float()
        count = len(samples) * RATE // file.getframerate()
    samples = torch.fft.irfft(torch.fft.rfft(samples), count) * count / len(samples)
    return samples[: int(torch.nonzero(samples.abs() > 300)[-1])]


def sentence(
    words: list[tuple[str, torch.Tensor]], seconds: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Gives the samples, and for each hop whether the wake word has just ended."""
    samples = torch.randn(seconds * RATE) * random.uniform(2, 200)
    labels, at = torch.zeros(len(samples) // HOP), 0
    for word, sound in words:
        at += random.randint(RATE // 10, RATE // 3)
        if at + len(sound) > len(samples):
            break
        samples[at : at + len(sound)] += sound * random.uniform(0.1, 1)
        at += len(sound)
        labels[at // HOP - 4 : at // HOP + 4] = float(word == "tallow")
    return samples.to(torch.int16), labels


def main() -> None:
    random.seed(0)
    torch.manual_seed(0)
    model = Listener()
    words = [(word, say(word)) for word in (OTHERS.split() + ["tallow"] * 5) * 20]
    made = [sentence(random.sample(words, 4), 2) for _ in range(1500)]
    samples, labels = (torch.stack(column) for column in zip(*made, strict=True))
    frames = nn.functional.pad(
        model.features(nn.functional.pad(samples, (FRAME - HOP, 0))), (TAPS - 1, 0)
    )
    optimizer = torch.optim.AdamW(model.parameters(), 5e-3)
    for batch in torch.randint(len(frames), (700, 48)):
        optimizer.zero_grad()
        logits, _ = model.logits(frames[batch], None)
        nn.functional.binary_cross_entropy_with_logits(logits, labels[batch]).backward()
        optimizer.step()

    hops = list(samples[:12].reshape(-1, 1, HOP))
    program = tallow.compile(
        model.eval(), (hops[0],), delegate="none", quantize="int8", calibration=hops
    )
    program.save(HERE / "wake_word.tlw")
    speech, labels = sentence([(word, say(word)) for word in ("hello", "tallow", "window")], 3)
    with wave.open(str(HERE / "speech.wav"), "wb") as file:
        file.setparams((1, 2, RATE, 0, "NONE", ""))
        file.writeframes(speech.numpy().tobytes())
    print(f"the word ends at {(int(labels.argmax()) + 4) * HOP * 1000 // RATE} ms")


if __name__ == "__main__":
    main()
