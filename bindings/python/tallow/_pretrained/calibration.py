"""Rounds a model's layers to 4 bits on samples of text, and leaves the most sensitive for int8."""

import contextlib
import importlib
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from tallow._errors import pytorch_step
from tallow._pretrained import rounding, weights
from tallow._pretrained.decoder import FIX
from tallow._pretrained.job import Job

LENGTH = 256
# Of the layers' weights. It adds 8% to their bytes.
SHARE_IN_BYTES = 0.105
# These have the longest docstrings, which are English that any Python has.
PROSE = """
argparse ast calendar codecs collections decimal difflib doctest fractions ftplib gettext heapq
inspect json logging mailbox optparse pathlib pickletools random shutil smtplib statistics
subprocess tarfile textwrap threading typing
"""


def _sample_count(model: Any) -> int:
    size = sum(weights.matrix_of(layer).numel() for layer in weights.layers_of(model))
    return 16 if size < 2e6 else 32


def _sensitivities(
    layers: list[Any], losses: Callable[[int], Tensor], count: int
) -> dict[Any, Tensor]:
    """The squares of the loss's gradient at each output: the diagonal of Fisher's information."""
    squares: dict[Any, Tensor] = {}

    def watch(layer: Any, _: Any, result: Tensor) -> Tensor:
        def add(gradient: Tensor) -> None:
            squares[layer] = squares.get(layer, 0) + gradient.square().flatten(0, -2).sum(0)

        result = result if result.requires_grad else result.requires_grad_().clone()
        result.register_hook(add)
        return result

    with contextlib.ExitStack() as hooks, torch.enable_grad():
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(watch))
        for index in range(count):
            losses(index).backward()
    return squares


def _round_layers(job: Job, run: Callable[[], Any], squares: dict[Any, Tensor]) -> None:
    """In one run on all the samples, so that only one layer's inputs are held at a time."""
    rounded: dict[Any, tuple[Tensor, Tensor]] = {}
    harm: dict[Any, float] = {}
    latest: list[Any] = [None, None]  # neighbours often read one tensor

    def visit(layer: Any, given: tuple[Tensor]) -> None:
        if layer in rounded:
            return
        if latest[0] is not given[0]:
            latest.clear()
            latest.extend((given[0], rounding.Inputs(given[0].flatten(0, -2))))
        levels, scales, errors = rounding.to_nibbles(weights.matrix_of(layer), latest[1])
        rounded[layer], harm[layer] = (levels, scales), float(errors @ squares[layer])
        bar.update()

    with job.bar("rounding", len(squares)) as bar, contextlib.ExitStack() as hooks:
        for layer in squares:
            hooks.enter_context(layer.register_forward_pre_hook(visit))
        run()
    room = SHARE_IN_BYTES * sum(levels.numel() for levels, _ in rounded.values())
    for layer in sorted(rounded, key=lambda layer: -harm[layer] / rounded[layer][0].numel()):
        if rounded[layer][0].numel() <= room:
            room -= rounded[layer][0].numel()
        else:
            weights.replace(layer, *rounded[layer])


def _prose(tokenizer: Any, count: int, length: int, random: torch.Generator) -> Tensor:
    """For an encoder, which cannot write. Random tokens stand for all that the prose lacks."""
    modules = map(importlib.import_module, PROSE.split())
    texts = [
        inspect.getdoc(x) or ""
        for module in modules
        for x in (module, *vars(module).values())
        if callable(x) or x is module
    ]
    backend = tokenizer.backend_tokenizer
    known = torch.tensor(sorted(set(backend.get_vocab().values()) - set(tokenizer.all_special_ids)))
    texts = [" ".join(text.split()) for text in dict.fromkeys(texts) if len(text) > 200]
    rows = []
    for index in range(count):
        # Frequent tokens mostly have low numbers.
        tokens = known[(torch.rand(length, generator=random) ** 3 * len(known)).long()].tolist()
        text = tokenizer.decode(tokens * 2)
        if index % 2 == 0 and texts:
            text = f"{texts[index * len(texts) // count]} {text}"
        rows.append(
            [*tokenizer(text, truncation=True, max_length=length).input_ids, *tokens][:length]
        )
    return torch.tensor(rows)


def _openings(tokenizer: Any, count: int, random: torch.Generator) -> list[list[int]]:
    """Half begin a user's turn, which the model then writes too. The others begin with any word."""
    start = tokenizer("").input_ids[:1]
    words = torch.randint(len(tokenizer) // 2, (count,), generator=random).tolist()
    openings = [[*start, word] for word in words]
    if tokenizer.chat_template:
        text = tokenizer.apply_chat_template([{"role": "user", "content": "\0"}], tokenize=False)
        turn = tokenizer(text.partition("\0")[0], add_special_tokens=False).input_ids
        openings[::2] = [turn or opening for opening in openings[::2]]
    return openings


def _write(
    job: Job,
    step: Callable[..., Any],
    openings: list[list[int]],
    length: int,
    random: torch.Generator,
) -> Tensor:
    tokens, past = torch.zeros(len(openings), length, dtype=torch.int64), None
    with job.bar("writing text to calibrate on", length) as bar:
        for position in range(length):
            if position > 0:
                result = step(
                    tokens[:, position - 1 : position], past_key_values=past, use_cache=True
                )
                past, sums = result.past_key_values, result.logits[:, -1].softmax(-1).cumsum(-1)
                draws = torch.rand(len(sums), 1, generator=random) * sums[:, -1:]
                tokens[:, position] = torch.searchsorted(sums, draws)[:, 0]
            for row, opening in zip(tokens, openings, strict=True):
                row[position : position + 1] = (
                    opening[position] if position < len(opening) else row[position]
                )
            bar.update()
    return tokens


@torch.no_grad()  # type: ignore[untyped-decorator]
def round_writer(
    job: Job, model: Any, tokenizer: Any, context: int, start_tokens: list[int] | None
) -> None:
    """`start_tokens` are those of an encoder-decoder."""
    random, count = torch.Generator().manual_seed(0), _sample_count(model)
    length = min(context, LENGTH if start_tokens is None else LENGTH // 2)
    sources = None if start_tokens is None else _prose(tokenizer, count, length, random)

    def call(tokens: Tensor, rows: slice = slice(None), **options: Any) -> Any:
        if sources is None:
            return model(tokens[rows], **options)
        return model(
            None if "encoder_outputs" in options else sources[rows],
            decoder_input_ids=tokens[rows],
            **options,
        )

    def loss(index: int) -> Tensor:
        logits = call(text, slice(index, index + 1), use_cache=False).logits[0, :-1]
        return nn.functional.cross_entropy(logits, text[index, 1:])

    with pytorch_step("calibrate", FIX):
        encoded = {} if sources is None else {"encoder_outputs": model.get_encoder()(sources)}
        openings = [start_tokens] * count if start_tokens else _openings(tokenizer, count, random)
        text = _write(
            job,
            lambda tokens, **options: call(tokens, **options, **encoded),
            openings,
            length,
            random,
        )
        job.say("finding the sensitive layers")
        squares = _sensitivities(weights.layers_of(model), loss, count // 8)
        # All the logits would take gigabytes.
        with model.get_output_embeddings().register_forward_pre_hook(
            lambda _, inputs: inputs[0][:, :1]
        ):
            _round_layers(job, lambda: call(text, use_cache=False), squares)


@torch.no_grad()  # type: ignore[untyped-decorator]
def round_embedder(job: Job, embed: Any, tokenizer: Any, context: int) -> None:
    random = torch.Generator().manual_seed(0)
    # Short, as most texts are, where the special tokens weigh more.
    text = _prose(tokenizer, 8 * _sample_count(embed.model), min(context, LENGTH // 8), random)

    def loss(index: int) -> Tensor:
        part = text.chunk(16)[index]
        vectors = nn.functional.normalize(embed(part, torch.ones_like(part)))
        return (vectors * torch.randn(vectors.shape, generator=random)).sum()

    with pytorch_step("calibrate", FIX):
        squares = _sensitivities(weights.layers_of(embed.model), loss, 4)
        _round_layers(job, lambda: embed(text, torch.ones_like(text)), squares)
