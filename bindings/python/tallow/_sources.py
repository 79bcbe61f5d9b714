"""The part of compiling that needs PyTorch: tracing, saving and decomposing."""

import copy
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from tallow import _native
from tallow._decompositions import decomposition_of, is_kept_whole, operator_named, table_of
from tallow._errors import explain, pytorch_step


class Source:
    """One method, as a file that the compiler can read."""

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
        self._identities: dict[str, str] = {}
        self._merged_examples: Any = None
        if torch and isinstance(model, torch.nn.Module):
            from tallow._torch.exporting import export

            self._adopt(export(model, *example_call(example_inputs, kwargs, name), dynamic_shapes))
            return
        if torch and isinstance(model, torch.export.ExportedProgram):
            self._adopt(model)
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
                "it is not an nn.Module, an ExportedProgram, a path, or a dict of those",
                "wrap it in an nn.Module, or pass the result of torch.export.export",
            )
        if dynamic_shapes is not None:
            raise explain(
                "dynamic_shapes has no effect here",
                "the model is already exported",
                "pass dynamic_shapes to torch.export.export, or input_shapes for another format",
            )

    @property
    def name(self) -> str:
        return str(self._name)

    @property
    def program(self) -> Any:
        """The ExportedProgram, or None for a file."""
        return self._program

    def release(self) -> str:
        """Lets go of the ExportedProgram, and gives the path that it is saved at."""
        self._program = None
        return self._scratch

    def describe(self) -> dict[str, Any]:
        return {
            "method": str(self._name),
            "path": list(self._path),
            "_identities": self._identities,
        }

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

    def fold(self, refused: list[str], may_change: Callable[[str], bool]) -> bool:
        """Computes those of the refused operators that read only fixed weights. Says if any do."""
        if self._program is None:
            return False
        from tallow._torch.folding import folded

        try:
            program = folded(self._program, refused, may_change)
            if program is not None:
                self._save(program)
        except Exception:  # the compiler's refusal says more than this would
            return False
        return program is not None

    def written_weights(self) -> set[str]:
        from tallow._torch.folding import written_weights

        return written_weights(self._program)

    def origins_of(self, name: str) -> set[str]:
        """The operators, as the model called them, that have become this one."""
        origins = set()
        for module in [] if self._program is None else self._program.graph_module.modules():
            for node in module.graph.nodes if hasattr(module, "graph") else []:
                if str(node.target) != name:
                    continue
                origin, sources = name, node.meta.get("from_node")
                while sources:
                    origin = sources[0].target if operator_named(sources[0].target) else origin
                    sources = sources[0].from_node
                origins.add(origin)
        return origins

    def _adopt(self, program: Any) -> None:
        from tallow._torch import storages, subclasses

        if subclasses.has_any(program):
            with pytorch_step("unwrap the weights of", "turn them into plain tensors"):
                wrapped, program = program, _run_decompositions(program, {})
                subclasses.mark_integer_weights(program, wrapped)
        self._identities = storages.identities(program)
        self._merged_examples = storages.stand_ins_for_merged_examples(program)
        self._save(storages.with_aliases_as_views(program))

    def _save(self, program: Any) -> None:
        import torch

        from tallow._torch.stand_ins import saving_all
        from tallow._torch.storages import resolved

        bare = copy.copy(program)
        # The real example inputs would be pickled, which is slow and may fail.
        bare._example_inputs = self._merged_examples
        bare._state_dict, bare._constants = (
            resolved(program.state_dict),
            resolved(program.constants),
        )
        with (
            pytorch_step("save", "see PyTorch's message"),
            saving_all(),
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore")
            torch.export.save(bare, self._scratch)
        self._program = program


def example_call(
    example_inputs: Any, kwargs: Any, method: str = ""
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    import torch

    if example_inputs is None and not kwargs:
        raise explain(
            "example inputs are missing" + (f" for the method '{method}'" if method else ""),
            "an nn.Module is traced by running it",
            f"pass them by method, as in {{{method!r}: (x,)}}"
            if method
            else "call tallow.compile(model, (x,))",
        )
    if example_inputs is None:
        example_inputs = ()
    args = tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
    numpy = sys.modules["numpy"]
    args, kwargs = torch.utils._pytree.tree_map_only(numpy.ndarray, torch.tensor, (args, kwargs))
    return args, kwargs or {}


def _run_decompositions(program: Any, table: dict[Any, Any]) -> Any:
    from tallow._torch.stand_ins import recurrent_layers_of_any_length

    with warnings.catch_warnings(), recurrent_layers_of_any_length():
        warnings.simplefilter("ignore")
        result = program.run_decompositions(table)
    # It keeps only the guards that it finds itself.
    result._guards_code = list(dict.fromkeys([*program._guards_code, *result._guards_code]))
    return result


def _decompositions_for(names: set[str]) -> dict[Any, Any]:
    import torch

    table: dict[Any, Any] = {}
    functional = table_of([torch.ops.aten.alias_copy.default])
    if any(name.startswith("torch._functorch.") for name in names):  # vmap and its like
        table |= functional
    for operator in map(operator_named, names):
        if not isinstance(operator, torch._ops.OpOverload) or is_kept_whole(operator):
            continue
        if decomposition := decomposition_of(operator):
            table[operator] = decomposition
        elif operator._schema.is_mutable or operator._can_decompose():
            # Any run makes the graph functional and expands the composites that may give views.
            table |= functional
    return table
