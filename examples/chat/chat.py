"""Chats with a model from export_model.py, and prints its answers as they come.

python chat.py chat.tlw [--model NAME]
"""

import argparse
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
import transformers

import tallow


class Chat:
    def __init__(self, program: tallow.Program, tokenizer: Any) -> None:
        self._executor = tallow.Executor(program)
        self._tokenizer = tokenizer
        self._messages: list[dict[str, str]] = []
        self._cached: list[int] = []  # the tokens whose keys and values the model holds

    def reply(self, text: str, most_tokens: int) -> Iterator[str]:
        self._messages.append({"role": "user", "content": text})
        prompt = self._tokenizer.apply_chat_template(
            self._messages, add_generation_prompt=True, return_dict=False
        )
        token = self._feed("prefill", prompt)
        answer: list[int] = []
        shown = ""
        while token != self._tokenizer.eos_token_id and len(answer) < most_tokens:
            answer.append(token)
            # A character may span tokens.
            whole = self._tokenizer.decode(answer).rstrip("\N{REPLACEMENT CHARACTER}")
            yield whole[len(shown) :]
            shown = whole
            token = self._feed("decode", [*self._cached, token])
        self._messages.append({"role": "assistant", "content": shown})

    def _feed(self, method: str, tokens: list[int]) -> int:
        """Runs the tokens that the cache lacks, and gives the likeliest next one."""
        pairs = enumerate(zip(self._cached, tokens[:-1], strict=False))
        first = next((i for i, (a, b) in pairs if a != b), min(len(self._cached), len(tokens) - 1))
        logits = self._executor.run(
            method, np.array([tokens[first:]]), np.arange(first, len(tokens))
        )
        self._cached = tokens
        return int(logits[0, -1].argmax())


def main() -> None:
    parser = argparse.ArgumentParser(description="Chats with a compiled language model.")
    parser.add_argument("program")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="for its tokenizer"
    )
    parser.add_argument("--most-tokens", type=int, default=256, help="in one answer")
    arguments = parser.parse_args()
    try:
        chat = Chat(
            tallow.load(arguments.program),
            transformers.AutoTokenizer.from_pretrained(arguments.model),
        )
        print("> ", end="", file=sys.stderr, flush=True)
        for line in sys.stdin:
            for piece in chat.reply(line.strip(), arguments.most_tokens):
                print(piece, end="", flush=True)
            print(flush=True)
            print("> ", end="", file=sys.stderr, flush=True)
    except tallow.Error as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
