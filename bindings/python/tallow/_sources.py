"""The part of compiling that needs PyTorch: tracing, saving and decomposing."""

import contextlib
import copy
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

from tallow import _native
from tallow._decompositions import decomposition_of, is_kept_whole, operator_named, table_of
from tallow._errors import UNSUPPORTED_MODEL, Error, explain


@contextlib.contextmanager
def pytorch_step(action: str, fix: str) -> Iterator[None]:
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
            self._save(export(model, *example_call(example_inputs, kwargs), dynamic_shapes))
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

    @property
    def name(self) -> str:
        return str(self._name)

    @property
    def program(self) -> Any:
        """The ExportedProgram, or None for a file."""
        return self._program

    def describe(self) -> dict[str, Any]:
        return {"method": str(self._name), "path": list(self._path)}

    def rewrite(self, decompositions: Any, patterns: Sequence[Any]) -> dict[str, int]:
        """Applies the user's decompositions, and then the patterns. Gives their matches."""
        if not decompositions and not patterns:
            return {}
        if self._program is None:
            raise explain(
                f"{'passes' if patterns else 'decompositions'} cannot be applied to a file",
                "Tallow does not load a .pt2 file into PyTorch, as that unpickles",
                "pass torch.export.load(path)",
            )
        program, table = self._program, table_of(decompositions)
        matches: dict[str, int] = {}
        if table:
            with pytorch_step("decompose", "check the table that was given as decompositions"):
                program = _run_decompositions(program, table)
        if patterns:
            from tallow._torch.matching import rewrite_exported

            with pytorch_step("rewrite", "check the patterns that were given as passes"):
                program, matches = rewrite_exported(program, patterns, table)
        self._save(program)
        return matches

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
        with pytorch_step("save", "see PyTorch's message"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.export.save(bare, self._scratch)
        self._program = program


def example_call(example_inputs: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    import torch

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
    return args, kwargs or {}


def export(model: Any, args: tuple[Any, ...], kwargs: Any, dynamic_shapes: Any) -> Any:
    import torch

    fix = "change the model so that torch.export.export accepts it"
    with pytorch_step("export", fix), _keeping_assigned_buffers(model):
        return torch.export.export(model, args, kwargs, dynamic_shapes=dynamic_shapes)


@contextlib.contextmanager
def _keeping_assigned_buffers(model: Any) -> Iterator[None]:
    """torch.export silently drops `self.buffer = x` in every module but the outermost."""
    before: list[tuple[Any, str, Any]] = []

    def remember(*_: object) -> None:
        inner = list(model.modules())[1:]
        before[:] = [(m, name, x) for m in inner for name, x in m.named_buffers(recurse=False)]

    def write_back(*_: object) -> None:
        pairs = [(old, getattr(module, name)) for module, name, old in before]
        # One that has grown or changed its type is a cache, which each run can fill again.
        updates = [
            (old, new.clone())
            for old, new in pairs
            if new is not old
            and new is not None
            and (new.shape, new.dtype) == (old.shape, old.dtype)
        ]
        for old, new in updates:
            old.copy_(new)

    with model.register_forward_pre_hook(remember), model.register_forward_hook(write_back):
        yield


def _run_decompositions(program: Any, table: dict[Any, Any]) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return program.run_decompositions(table)


def _decompositions_for(names: set[str]) -> dict[Any, Any]:
    import torch

    table = {}
    for operator in map(operator_named, names):
        if not isinstance(operator, torch._ops.OpOverload) or is_kept_whole(operator):
            continue
        if decomposition := decomposition_of(operator):
            table[operator] = decomposition
        elif operator._schema.is_mutable or operator._can_decompose():
            # Any run makes the graph functional and expands the composites that may give views.
            table |= table_of([torch.ops.aten.alias_copy.default])
    return table
