"""Users' own rewrites of a graph."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tallow._errors import explain

if TYPE_CHECKING:
    from tallow._torch.pattern import Pattern


class PatternPass:
    """A set of rewrites, for the option `passes` or to call on a GraphModule."""

    __module__ = "tallow"

    def __init__(self) -> None:
        self._patterns: list[Pattern] = []
        self._names: set[str] = set()

    def register(
        self,
        name: str,
        pattern: Callable[..., Any],
        replacement: Callable[..., Any],
        example_inputs: Sequence[Any],
        approximate: bool = False,
    ) -> None:
        """Adds a rewrite. Both are plain PyTorch functions of the example inputs.

        They must agree on those, unless the replacement is `approximate`.
        """
        from tallow._torch import log
        from tallow._torch.pattern import Pattern

        if not isinstance(name, str) or not name or name in self._names:
            raise explain(
                f"cannot register a pattern as {name!r:.60}",
                "each pattern needs a name that no other in this pass has",
                "choose another name",
            )
        new = Pattern(name, pattern, replacement, example_inputs, approximate)
        self._names.add(name)
        for known in self._patterns:
            if known.text == new.text:
                log.warning("pattern '%s' is skipped, as it is the same as '%s'", name, known.name)
                return
        self._patterns.append(new)

    def __call__(self, graph_module: Any) -> dict[str, int]:
        """Rewrites a GraphModule in place until nothing matches. Gives the matches by name."""
        from tallow._torch.matching import rewrite

        return rewrite(graph_module, self._patterns)


def passes_of(option: Any) -> "list[Pattern]":
    """The patterns of the option `passes`, which apply as one set."""
    passes = option if isinstance(option, list | tuple) else [] if option is None else [option]
    if not all(isinstance(entry, PatternPass) for entry in passes):
        raise explain(
            f"the option passes is {option!r:.60}",
            "it must be a tallow.PatternPass, or a list of them",
            "register the rewrites in a PatternPass",
        )
    return [pattern for entry in passes for pattern in entry._patterns]
