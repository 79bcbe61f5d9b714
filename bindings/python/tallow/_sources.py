"""The part of compiling that needs PyTorch: tracing, saving and decomposing."""

import contextlib
import copy
import os
import sys
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from tallow import _native
from tallow._errors import UNSUPPORTED_MODEL, Error, explain

# PyTorch's decompositions round integer interpolation otherwise than its kernels do, and would hide
# that a model was left in training mode.
_NEVER_DECOMPOSED = ("upsample_", "dropout", "rrelu")


@contextlib.contextmanager
def _pytorch_step(action: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()}".replace("\n", "\n         ")
        raise explain(
            f"PyTorch cannot {action} the model", cause, fix, UNSUPPORTED_MODEL
        ) from error


class Source:
    """One method, as a .pt2 file that the compiler can read."""

    def __init__(
        self,
        name: str,
        model: Any,
        scratch: str,
        example_inputs: Any,
        dynamic_shapes: Any,
        kwargs: Any,
    ) -> None:
        torch = sys.modules.get("torch")
        self._name = name
        self._scratch = scratch
        self._path = os.fsencode(scratch)
        self._program: Any = None
        self._tried: set[str] = set()
        if torch and isinstance(model, torch.nn.Module) and not name:
            self._save(_export(torch, model, example_inputs, dynamic_shapes, kwargs))
            return
        if torch and isinstance(model, torch.export.ExportedProgram):
            self._save(model)
        elif isinstance(model, str | bytes | os.PathLike):
            self._path = _native.encode_path(model)
        elif torch and isinstance(model, torch.Tensor) and name:
            raise explain(
                "cannot compile a state dict",
                "it holds only weights, and not the model's code",
                "load it into the model with load_state_dict, and pass the model",
            )
        else:
            raise explain(
                f"cannot compile a {type(model).__name__}"
                + (f" as the method '{name}'" if name else ""),
                "it is not an nn.Module, an ExportedProgram, a path, or a dict of the last two",
                "wrap it in an nn.Module, or pass the result of torch.export.export",
            )
        if dynamic_shapes is not None:
            raise explain(
                "dynamic_shapes has no effect here",
                "the model is already exported",
                "pass dynamic_shapes to torch.export.export",
            )

    def describe(self) -> dict[str, Any]:
        return {"method": str(self._name), "path": list(self._path)}

    def decompose_with(self, table: Mapping[Any, Any]) -> None:
        """Applies the user's own table of decompositions."""
        if self._program is None:
            raise explain(
                "decompositions cannot be applied to a file",
                "Tallow does not load a .pt2 file into PyTorch, as that unpickles",
                "pass torch.export.load(path)",
            )
        with _pytorch_step("decompose", "check the table that was given as decompositions"):
            self._save(_run_decompositions(self._program, dict(table)))

    def decompose(self, refused: list[str]) -> bool:
        """Decomposes those of the refused operators that PyTorch can. Says if anything changed."""
        if self._program is None:
            return False
        table = _decompositions_for(set(refused) - self._tried)
        self._tried.update(refused)
        if not table:
            return False
        try:
            self._save(_run_decompositions(self._program, table))
        except Exception:  # the compiler's refusal says more than this would
            return False
        return True

    def _save(self, program: Any) -> None:
        import torch

        # The example inputs would be pickled, which is slow and may fail.
        bare = copy.copy(program)
        bare._example_inputs = None
        with _pytorch_step("save", "see PyTorch's message"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.export.save(bare, self._scratch)
        self._program = program


def _export(torch: Any, model: Any, example_inputs: Any, dynamic_shapes: Any, kwargs: Any) -> Any:
    if example_inputs is None and not kwargs:
        raise explain(
            "example inputs are missing",
            "an nn.Module is traced by running it",
            "call tallow.compile(model, (x,))",
        )
    if example_inputs is None:
        example_inputs = ()
    args = tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
    numpy = sys.modules["numpy"]
    args, kwargs = torch.utils._pytree.tree_map_only(numpy.ndarray, torch.tensor, (args, kwargs))
    with _pytorch_step("export", "change the model so that torch.export.export accepts it"):
        return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)


def _run_decompositions(program: Any, table: dict[Any, Any]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return program.run_decompositions(table)


def _decompositions_for(names: set[str]) -> dict[Any, Any]:
    """PyTorch's own decompositions of these overloads, those into Core ATen first."""
    import torch
    from torch._decomp import decomposition_table

    preferred = torch.export.default_decompositions()
    table = {}
    for name in names:
        operator: Any = torch.ops
        for part in name.split("."):
            operator = getattr(operator, part, None)
        if not isinstance(operator, torch._ops.OpOverload):
            continue
        if any(part in name for part in _NEVER_DECOMPOSED):
            continue
        if operator in preferred:
            table[operator] = preferred[operator]
        elif operator in decomposition_table:
            table[operator] = decomposition_table[operator]
        elif operator._schema.is_mutable or operator._can_decompose():
            # Any run makes the graph functional and expands the composites that may give views.
            table[torch.ops.aten.alias_copy.default] = decomposition_table[
                torch.ops.aten.alias_copy.default
            ]
    return table
