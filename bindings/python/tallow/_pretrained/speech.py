"""Whisper. Its spectrogram is part of the program."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tallow._pretrained import rounding, weights
from tallow._pretrained.decoder import Decoder
from tallow._pretrained.job import Job, refuse


class LogMel(nn.Module):
    def __init__(self, extractor: Any) -> None:
        super().__init__()
        self.length, self.hop = extractor.n_fft, extractor.hop_length
        self.register_buffer("filters", torch.tensor(extractor.mel_filters.T, dtype=torch.float32))

    def forward(self, samples: Tensor) -> Tensor:
        spectrum = torch.stft(
            samples,
            self.length,
            self.hop,
            window=torch.hann_window(self.length),
            return_complex=True,
        )
        levels = (self.filters @ spectrum[:, :-1].abs() ** 2).clamp(min=1e-10).log10()
        return (levels.maximum(levels.max() - 8)[None] + 4) / 4


def _settings_of(config: Any, window: int, positions: int) -> dict[str, Any]:
    no_times = getattr(config, "no_timestamps_token_id", None)
    if no_times is None:
        raise refuse(
            "its generation_config.json does not name its special tokens",
            "copy that file from the Whisper that it was tuned from",
        )
    is_multilingual = getattr(config, "is_multilingual", True)
    languages = getattr(config, "lang_to_id", {}) if is_multilingual else {}
    latest = getattr(config, "max_initial_timestamp_index", None)
    return {
        "languages": {name.strip("<|>"): token for name, token in languages.items()},
        **{f"{task}_token": token for task, token in getattr(config, "task_to_id", {}).items()},
        "start_token": config.decoder_start_token_id,
        "end_token": config.eos_token_id
        if isinstance(config.eos_token_id, int)
        else config.eos_token_id[0],
        "no_speech_token": no_times - 1,
        "first_time_token": no_times + 1,
        "latest_first_time": positions if latest is None else latest,
        "samples_per_time": window // positions,
        "suppress_tokens": [*(config.suppress_tokens or ()), no_times],
    }


def prepare(job: Job, config: Any, tokenizer: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """Gives the methods and the settings."""
    extractor = job.load(transformers.AutoFeatureExtractor, "the feature extractor")
    context = job.context_within(config.max_target_positions)
    model = weights.load(job, transformers.AutoModelForSpeechSeq2Seq, job.mode == "int4")
    settings = _settings_of(
        model.generation_config, extractor.n_samples, config.max_source_positions
    )
    tone = (torch.arange(extractor.n_samples) / 9).sin() / 10
    decoder = Decoder(model, context, config.max_source_positions, tone, LogMel(extractor))
    decoder.check()
    if job.mode == "int4":
        # There is no speech to calibrate on. The encoder is quicker in bytes.
        for layer in weights.layers_of(model.get_decoder()):
            weights.replace(layer, *rounding.to_nearest_nibbles(weights.matrix_of(layer)))
        weights.round_rest(model)
    job.say("exporting")
    sizes = {
        "rate": extractor.sampling_rate,
        "window": extractor.n_samples,
        "context": context,
        "chunk": decoder.chunk,
    }
    return decoder.export(job), {"task": "transcribe", **settings, **sizes}
