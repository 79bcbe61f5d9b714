"""The result of `tallow.compare`."""

from typing import Any, NamedTuple

from tallow._errors import explain

_FULL_PRECISION_TOLERANCE = 1e-4
_LOW_PRECISION_TOLERANCE = 0.05


def tolerance_of(given: Any, is_rough: bool) -> float:
    if given is None:
        return _LOW_PRECISION_TOLERANCE if is_rough else _FULL_PRECISION_TOLERANCE
    if not isinstance(given, int | float) or not given >= 0:
        raise explain(
            f"the option tolerance is {given!r:.60}",
            "it must be a number of at least 0",
            "correct it, or leave it out",
        )
    return float(given)


class Place(NamedTuple):
    module: str
    operator: str
    source: str
    error: float


class Comparison:
    """What `tallow.compare` found. Print it to read it.

    An error is the norm of the difference over the norm of the framework's result. For integers
    and booleans, it is the share of the elements that differ.
    """

    __module__ = "tallow"

    def __init__(
        self, tolerance: float, outputs: dict[str, float], framework: str = "PyTorch"
    ) -> None:
        self._framework = framework
        self.tolerance = tolerance
        self.outputs = outputs
        self.modules: dict[str, float] = {}  # in the order in which they end
        self.first: Place | None = None  # where the error first exceeds the tolerance
        self.harm: dict[str, float] = {}  # the error with only that layer quantized, worst first
        self.quantize_skip: list[str] = []
        self.error_with_skip: float | None = None

    @property
    def error(self) -> float:
        """That of the worst output."""
        return max(self.outputs.values(), default=0.0)

    def __repr__(self) -> str:
        parts = [
            self._table("error", "module", self.modules),
            self._table("error", "output", self.outputs),
            self._table("harm", "layer, when it alone is quantized", self.harm),
            self._verdict() + self._advice(),
        ]
        return "\n\n".join(part for part in parts if part)

    def _table(self, figure: str, subject: str, errors: dict[str, float]) -> str:
        rows = [
            f"{error:9.1e} {'!' if error > self.tolerance else ' '} {_shown(name)}"
            for name, error in errors.items()
        ]
        return "\n".join([f"{figure:>9}   {subject}", *rows]) if rows else ""

    def _verdict(self) -> str:
        agrees = self.error <= self.tolerance
        text = (
            f"The outputs {'agree' if agrees else 'differ'}: their error is {self.error:.1e}, "
            f"and the tolerance {self.tolerance:g}."
        )
        if self.first is not None:
            module, operator, source, error = self.first
            return (
                f"{text}\n{self._framework} and Tallow first part in {_shown(module)}, "
                f"by {error:.1e}, at {operator} {_shown(source) if source else ''}"
            ).rstrip()
        if agrees or self._framework != "PyTorch":
            return text
        return (
            f"{text}\nTallow follows the exported graph, so the module does something "
            "that torch.export did not capture."
        )

    def _advice(self) -> str:
        if self.error_with_skip is not None:
            return (
                f"\nWith quantize_skip={self.quantize_skip!r}, "
                f"the error is {self.error_with_skip:.1e}."
            )
        return "\nLeaving out the worst few layers would not help much." if self.harm else ""


def _shown(name: str) -> str:
    return (name if name.isprintable() else repr(name)) or "the model itself"
