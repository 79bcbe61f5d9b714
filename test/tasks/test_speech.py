"""Whisper, on what the synthesizers flite and espeak-ng say. SoX converts it."""

import json
import re
import sys
import wave

import numpy as np
import pytest
import torch
import transformers as hf

import tallow
from test.commands import cli, cli_error, output_of
from test.support import EXAMPLES

WHISPER = "openai/whisper-tiny"
HORSE = "The children are playing with a little brown horse in the garden."
STORY = """\
The ship left the harbor early in the morning. Nobody on board had seen such a storm before.
The captain told the crew to tie down the boxes. By noon the waves were higher than the deck.
A young sailor climbed up to repair the sail. He could see a small island far to the north.
They turned the wheel and hoped for the best. In the evening the wind began to fall.
The cook made soup for everyone. After three days they reached the island and found fresh water.
The people there were friendly and gave them fruit. A week later they sailed home again.
Their families were waiting on the shore. The captain wrote the whole story in a book.
It was read by children all over the country."""


def words(segments):
    return re.findall(
        r"\w+",
        segments.lower()
        if isinstance(segments, str)
        else " ".join(s.text for s in segments).lower(),
    )


def speak(text, path):
    output_of("flite", "-voice", "rms", "-t", text, "-o", path)
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / np.float32(2**15)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("whisper") / "whisper.tlw"
    tallow.compile_pretrained(WHISPER, progress=False).save(path)
    return path


# Few and long, as each process that runs one compiles the model.
def test_long_audio_whole_and_as_it_arrives(path, tmp_path):
    said = [
        np.pad(speak(text, tmp_path / "part.wav"), (0, 12_000))
        for text in re.split(r"(?<=\.)\s", STORY)
    ]
    samples, transcriber = np.concatenate(said), tallow.Transcriber(tallow.load(path))
    segments = transcriber.transcribe(samples)
    assert len(samples) > 40 * 16_000 and len(set(words(segments)) & set(words(STORY))) > 0.9 * len(
        set(words(STORY))
    )

    processor = hf.AutoProcessor.from_pretrained(WHISPER)
    model = hf.WhisperForConditionalGeneration.from_pretrained(WHISPER, dtype=torch.float32)
    features = processor(
        samples[: 30 * 16_000], sampling_rate=16_000, return_tensors="pt"
    ).input_features
    [written] = model.generate(
        features, return_timestamps=True, return_segments=True, language="en"
    )["segments"]
    expected = [
        (
            processor.decode(s["tokens"], skip_special_tokens=True).strip(),
            round(float(s["start"]), 2),
            round(float(s["end"]), 2),
            "en",
        )
        for s in written
    ]
    assert len(expected) > 4 and segments[: len(expected) - 1] == expected[:-1]

    early = [
        s
        for part in np.array_split((samples * 2**15).astype(np.int16), 333)
        for s in transcriber.feed(part)
    ]
    assert early and early + transcriber.finish() == segments
    transcriber.feed(samples[:16_000])
    transcriber.cancel()
    with pytest.raises(tallow.Error, match="cancelled"):
        transcriber.finish()


def test_formats_silence_languages_and_the_command_line(path, tmp_path):
    horse, transcriber = speak(HORSE, tmp_path / "horse.wav"), tallow.Transcriber(tallow.load(path))
    for name, options in {
        "a.wav": "-r 44100 -c 2 -b 24",
        "b.wav": "-r 11025 -b 8",
        "c.wav": "-r 96000 -c 6 -e floating-point",
        "d.flac": "-r 48000",
        "e.mp3": "-r 22050 -c 2",
    }.items():
        output_of("sox", "-R", "-V1", tmp_path / "horse.wav", *options.split(), tmp_path / name)
        assert words(transcriber.transcribe(tmp_path / name)) == words(HORSE), name
    assert words(transcriber.transcribe(np.stack([horse.repeat(3)] * 2, 1), 48_000)) == words(HORSE)

    hiss = np.random.default_rng(0).normal(size=40 * 16_000)
    rumble = np.convolve(hiss, 0.995 ** np.arange(1000))
    for silence in (
        np.zeros(0),
        np.zeros(10),
        0 * hiss,
        hiss / 3000,
        hiss / 20,
        rumble / 200,
        np.sin(np.arange(80_000) / 50) / 9,
    ):
        assert transcriber.transcribe(silence) == []
    late = transcriber.transcribe(np.concatenate([hiss / 3000, horse, hiss / 3000]))
    assert words(late) == words(HORSE) and 37 < late[0].start < 41 and 42 < late[-1].end < 47

    output_of(
        "espeak-ng",
        "-v",
        "es",
        "-s",
        "140",
        "-w",
        tmp_path / "es.wav",
        "Buenos d\u00edas. Me gusta mucho la m\u00fasica y quiero comprar una casa en la ciudad.",
    )
    assert {segment.language for segment in transcriber.transcribe(tmp_path / "es.wav")} == {"es"}
    with pytest.raises(tallow.Error, match=r"(?s)no language 'english'.* en "):
        tallow.Transcriber(tallow.load(path), language="english")
    for samples, message in (
        (np.full(9, np.nan), "NaN"),
        (horse * 2**15, "not scaled"),
        (np.zeros((2, 999)), "999 channel"),
    ):
        with pytest.raises(tallow.Error, match=message):
            transcriber.transcribe(samples)

    [segment] = json.loads(
        cli("transcribe", path, tmp_path / "horse.wav", "--format", "json").stdout
    )
    text, end = segment["text"], f"00:00:{segment['end']:06.3f}"
    assert words(text) == words(HORSE) and segment["end"] <= len(horse) / 16_000
    for form, expected in {
        "text": f"{text}\n",
        "vtt": f"WEBVTT\n\n00:00:00.000 --> {end}\n{text}\n\n",
        "srt": f"1\n00:00:00,000 --> {end.replace('.', ',')}\n{text}\n\n",
    }.items():
        assert cli("transcribe", path, tmp_path / "horse.wav", "--format", form).stdout == expected
    (tmp_path / "notes.txt").write_text(STORY)
    assert "no WAV, AIFF, FLAC or MP3" in cli_error("transcribe", path, tmp_path / "notes.txt")
    assert "No such file" in cli_error("transcribe", path, tmp_path / "missing.wav")


@pytest.mark.full
@pytest.mark.parametrize("mode", ["int4", "fp16", "bf16"])
def test_lower_precision(mode, tmp_path):
    transcriber = tallow.Transcriber(tallow.compile_pretrained(WHISPER, mode, progress=False))
    assert words(transcriber.transcribe(speak(HORSE, tmp_path / "horse.wav"))) == words(HORSE)


@pytest.mark.full
def test_the_example(tmp_path):
    speak(HORSE, tmp_path / "horse.wav")
    printed = output_of(
        sys.executable, EXAMPLES / "transcribe/transcribe.py", tmp_path / "horse.wav"
    )
    assert words(printed) == words(HORSE)
