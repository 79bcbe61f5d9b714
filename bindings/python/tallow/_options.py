"""Checks the options that users pass, and turns them into a request for the compiler."""

import operator
from collections.abc import Collection, Mapping
from typing import Any

from tallow import _native
from tallow._errors import explain

COMPILER_OPTIONS = (
    "decompositions",
    "delegate",
    "delegate_options",
    "disabled_ops",
    "optimize",
    "passes",
    "plugins",
    "quantize",
    "quantize_skip",
    "schedule",
    "strip",
)


def choose(owner: str, kind: str, name: Any, known: Collection[str]) -> str:
    """Gives the name back if it is known, and otherwise points to the nearest."""
    if isinstance(name, str) and name in known:
        return name
    import difflib

    nearest = difflib.get_close_matches(str(name), known, n=1)
    raise explain(
        f"{owner} has no {kind} '{name}'",
        f"it has only these: {', '.join(known)}",
        f"did you mean '{nearest[0]}'?" if nearest else "choose one of them",
    )


def check_names(owner: str, options: Mapping[str, Any], known: Collection[str]) -> None:
    for name in options:
        choose(owner, "option", name, known)


def count(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise explain(
            f"the option {name} is {value!r:.60}",
            f"it must be an int of at least {least}",
            "correct it, or leave it out",
        )
    return int(value)


def _names(option: Any) -> list[str]:
    return [option] if isinstance(option, str) else sorted(map(str, option or ()))


def _metadata(option: Any) -> dict[str, str]:
    for key, value in option.items() if isinstance(option, Mapping) else [(None, option)]:
        if not isinstance(key, str) or not isinstance(value, str):
            raise explain(
                f"metadata cannot hold {value!r:.60}",
                "it is a dict of text, which every language can read",
                'pass text, such as {"labels": "\\n".join(labels), "version": "2"}',
            )
    return dict(option)


def _input_shapes(option: Any) -> dict[str, list[int]]:
    try:
        return {
            str(name): [-1 if size is None else operator.index(size) for size in shape]
            for name, shape in option.items()
        }
    except (AttributeError, TypeError) as error:
        raise explain(
            f"input_shapes cannot be {option!r:.60}",
            "it is a dict of shapes by the inputs' names, with None for a free size",
            'pass one such as {"x": (1, 3, None, None)}',
        ) from error


def request_for(options: Mapping[str, Any]) -> dict[str, Any]:
    try:
        bound = options.get("min_cosine")
        if bound is not None and not (isinstance(bound, int | float) and -1 <= bound <= 1):
            raise explain(
                f"min_cosine cannot be {bound!r:.60}",
                "a cosine lies from -1 to 1",
                "give such a number, or leave it out",
            )
        return {
            **({} if bound is None else {"min_cosine": float(bound)}),
            "delegate": str(options.get("delegate", "xnnpack") or "none"),
            "delegate_options": {
                str(key): str(value)
                for key, value in dict(options.get("delegate_options", {})).items()
            },
            "disabled_ops": _names(options.get("disabled_ops")),
            "input_shapes": _input_shapes(options.get("input_shapes") or {}),
            "int8_io": bool(options.get("int8_io")),
            "metadata": _metadata(options.get("metadata") or {}),
            "optimize": str(options.get("optimize", "speed")),
            "plugins": [list(path) for path in _native.encode_paths(options.get("plugins", ()))],
            "quantize": str(options.get("quantize") or "none"),
            "quantize_skip": _names(options.get("quantize_skip")),
            "replaceable": _names(options.get("replaceable")),
            "schedule": str(options.get("schedule", "memory")),
            "strip": bool(options.get("strip")),
        }
    except (TypeError, ValueError) as error:
        raise explain(
            f"an option has the wrong type: {error}",
            "delegate_options is a dict, and disabled_ops and quantize_skip are lists",
            "correct the option",
        ) from error
