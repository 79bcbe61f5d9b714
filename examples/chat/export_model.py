"""Compiles a Hugging Face causal model, with its KV cache as state.

python export_model.py chat.tlw [--model NAME] [--quantize MODE] [--cache-tokens N]
"""

import argparse
from typing import Any

import torch
import transformers
from transformers.integrations.executorch import TorchExportableModuleWithStaticCache

import tallow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class LastRow(torch.nn.Module):
    """Only the last token's logits are needed, and the head is a fifth of a small model."""

    def __init__(self, head: torch.nn.Module) -> None:
        super().__init__()
        self.head = head

    def forward(self, states: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self.head(states[:, -1:])
        return logits


def export(model: Any, cache_tokens: int, all_logits: bool = False) -> dict[str, Any]:
    """The methods "prefill" and "decode". Each takes tokens and positions, and gives logits."""
    model.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": cache_tokens},
    )
    cached = TorchExportableModuleWithStaticCache(model.eval(), 1, cache_tokens)
    length = torch.export.Dim("length", max=cache_tokens - 1)

    def method(tokens: int, shapes: Any) -> Any:
        inputs = {
            "input_ids": torch.ones(1, tokens, dtype=torch.int64),
            "cache_position": torch.arange(tokens),
        }
        with torch.no_grad():
            return torch.export.export(cached, (), inputs, dynamic_shapes=shapes)

    head = model.lm_head
    model.lm_head = head if all_logits else LastRow(head)
    try:
        return {
            "prefill": method(
                min(128, cache_tokens - 1),
                {"input_ids": {1: length}, "cache_position": {0: length}},
            ),
            "decode": method(1, None),
        }
    finally:
        model.lm_head = head


def main() -> None:
    parser = argparse.ArgumentParser(description="Compiles a causal language model.")
    parser.add_argument("output")
    parser.add_argument("--model", default=MODEL, help="a name on huggingface.co, or a folder")
    parser.add_argument("--quantize", default="int8-dynamic", help="a mode, or none")
    parser.add_argument("--cache-tokens", type=int, default=2048)
    arguments = parser.parse_args()
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    tallow.compile(export(model, arguments.cache_tokens), quantize=arguments.quantize).save(
        arguments.output
    )


if __name__ == "__main__":
    main()
