"""Which layers of a quantized model do the most harm, and which to leave out."""

import sys
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

Item = TypeVar("Item")
# Compiles and runs the model with these further modules left unquantized, and gives its error.
Trial = Callable[[list[str]], float]


def _covers(pattern: str, path: str) -> bool:
    return pattern == path or fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*")


def _with_progress(action: str, items: Sequence[Item]) -> Iterator[Item]:
    is_shown = sys.stderr is not None and sys.stderr.isatty()
    line = ""
    try:
        for number, item in enumerate(items, 1):
            if is_shown:
                line = f"{action} {number} of {len(items)}"
                print(line, end="\r", file=sys.stderr, flush=True)
            yield item
    finally:
        if line:
            print(" " * len(line), end="\r", file=sys.stderr, flush=True)


def rank(layers: Sequence[str], skipped: Sequence[str], trial: Trial) -> dict[str, float]:
    quantized = [name for name in layers if not any(_covers(other, name) for other in skipped)]
    harm = {
        name: trial([other for other in quantized if not _covers(other, name)])
        for name in _with_progress("quantizing layer", quantized)
    }
    return dict(sorted(harm.items(), key=lambda item: -item[1]))


def suggest(ranked: Sequence[str], error: float, trial: Trial) -> tuple[list[str], float | None]:
    """The fewest of the worst layers that gain nearly as much as the worst quarter would."""
    # Two layers may share one badly rounded tensor, and then only leaving out both helps.
    most = min(max(2, len(ranked) // 4), len(ranked) - 1)
    choices = [list(ranked[:count]) for count in range(1, most + 1)]
    errors = [trial(choice) for choice in _with_progress("trying choice", choices)]
    for choice, reached in zip(choices, errors, strict=True):
        if reached <= 1.25 * min(errors) and reached < 0.8 * error:
            return choice, reached
    return [], None
