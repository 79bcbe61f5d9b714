"""The benchmark's language models, in each runtime's format."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import torch
import transformers

import tallow
from tools.bench import gguf_file

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 4608
# By Tallow's mode.
LLAMA_TYPES = {"int4": "Q4_0", "int8-dynamic": "Q8_0"}
# Those of Llama 3.2.
SHAPES = {
    "1B": {"hidden_size": 2048, "num_hidden_layers": 16, "num_attention_heads": 32},
    "3B": {"hidden_size": 3072, "num_hidden_layers": 28, "num_attention_heads": 24},
}


def save_random(shape: str, folder: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    config = transformers.LlamaConfig(
        **SHAPES[shape],
        intermediate_size=8192,
        num_key_value_heads=8,
        vocab_size=128_256,
        max_position_embeddings=8192,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.eos_token_id,
    )
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.to_empty(device="cpu").requires_grad_(False).tie_weights()
    numbers = torch.randn(1 << 22, generator=torch.Generator().manual_seed(0)).bfloat16() / 50
    for index, weight in enumerate(model.parameters()):
        for at, part in enumerate(weight.view(-1).split(1 << 21)):
            part.copy_(
                numbers[(index * 7919 + at * 104_729) % (1 << 21) :][: len(part)]
                if weight.dim() > 1
                else 1
            )
    # So that it writes only tokens that the tokenizer has.
    model.get_input_embeddings().weight[len(tokenizer) :] /= 8
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


@dataclass(frozen=True)
class Model:
    name: str  # "135M", or one of SHAPES
    cache: Path

    @property
    def folder(self) -> Path:
        return self.cache / "bench-models" / f"language-{self.name}-{transformers.__version__}"

    def source(self) -> str:
        self.folder.mkdir(parents=True, exist_ok=True)
        if self.name not in SHAPES:
            return SMOL
        if not (self.folder / "source/tokenizer.json").exists():
            save_random(self.name, self.folder / "source")
        return str(self.folder / "source")

    def for_tallow(self, mode: str) -> Path:
        """Delete it after a change to the compiler."""
        path = self.folder / f"{mode}.tlw"
        if not path.exists():
            # Random weights have nothing to calibrate.
            with mock.patch(
                "tallow._pretrained.calibration.LENGTH", 8 if self.name in SHAPES else 256
            ):
                tallow.compile_pretrained(self.source(), mode, CONTEXT).save(path)
        return path

    def for_llama(self, mode: str) -> Path:
        path, whole = self.folder / f"{mode}.gguf", self.folder / "fp32.gguf"
        if not path.exists():
            model = transformers.AutoModelForCausalLM.from_pretrained(
                self.source(), dtype=torch.float32
            )
            gguf_file.write(model, transformers.AutoTokenizer.from_pretrained(SMOL), whole)
            # The table in 8 bits, as Tallow has it. OpenVINO reads these files too.
            quantize: list[str | Path] = [
                self.cache / "llama-native/bin/llama-quantize",
                "--token-embedding-type",
                "q8_0",
            ]
            subprocess.run(
                [*quantize, whole, path, LLAMA_TYPES[mode]], capture_output=True, check=True
            )
            whole.unlink()
        return path

    def for_onnx_runtime(self) -> Path:
        """In 4 bits, with int8 products."""
        path = self.folder / "int4-onnx"
        if not (path / "genai_config.json").exists():
            source = transformers.utils.cached_file(self.source(), "config.json")
            builder: list[str | Path] = [
                sys.executable,
                "-m",
                "onnxruntime_genai.models.builder",
                "-i",
                Path(source).parent,
                "-o",
                path,
            ]
            options: list[str | Path] = [
                "-p",
                "int4",
                "-e",
                "cpu",
                "-c",
                self.folder / "scratch",
                "--extra_options",
                "int4_accuracy_level=4",
                "hf_token=false",
            ]
            subprocess.run([*builder, *options], stdout=sys.stderr, check=True)
        return path
