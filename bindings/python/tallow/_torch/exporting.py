"""torch.export, with what it assumes or drops in silence made good, guarded or refused."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any
from unittest import mock

import torch
from torch.utils import _pytree as pytree

from tallow._errors import Error, pytorch_step
from tallow._torch import probing, sizes, stand_ins
from tallow._torch.snapshot import Snapshot, keeping_contents
from tallow._torch.weights import is_plain


def export(model: Any, args: tuple[Any, ...], kwargs: Any, dynamic_shapes: Any) -> Any:
    """A model that fixes a size with int, float or len is traced again, with others for those."""
    before = Snapshot(model)
    fixers: sizes.Namespaces = {}
    program, failure = None, None
    try:
        with sizes.noting_conversions() as fixers:
            program = _export(model, args, kwargs, dynamic_shapes, before)
    except Error as error:
        failure = error
    if fixers:
        before.restore()
        with contextlib.suppress(Error), sizes.keeping_dynamic(fixers.values()):
            return _export(model, args, kwargs, dynamic_shapes, before)
    if failure is not None:
        raise failure
    return program


def _export(
    model: Any, args: tuple[Any, ...], kwargs: Any, dynamic_shapes: Any, before: Snapshot
) -> Any:
    call = _apart((args, kwargs or {}), before.tensors)
    fix = "change the model so that torch.export.export accepts it"
    buffers = set(map(id, model.buffers()))
    with (
        pytorch_step("export", fix),
        # The trace really writes to a tensor that is no buffer, if no traced tensor takes part.
        keeping_contents(x for x in before.tensors if id(x) not in buffers),
        stand_ins.for_export(model),
        _keeping_assigned_buffers(model) as dropped,
        _noting_branches() as conditions,
    ):
        program = torch.export.export(model, *call, dynamic_shapes=dynamic_shapes)
    if dropped:
        probing.refuse_lost_state(model, program, call, before, dropped)
    if conditions:
        probing.guard_small_sizes(model, program, call, before, conditions)
    return program


def _apart(call: Any, held: list[torch.Tensor]) -> Any:
    """torch.export takes one tensor that it meets twice for one input."""
    seen = set(map(id, held))

    def own(x: torch.Tensor) -> torch.Tensor:
        if id(x) not in seen:
            seen.add(id(x))
            return x
        twin = x.detach().clone() if is_plain(x) else x.detach()
        vars(twin).update(vars(x))  # the marks of dynamic dimensions
        return twin.requires_grad_(x.requires_grad)

    return pytree.tree_map_only(torch.Tensor, own, call)


@contextlib.contextmanager
def _keeping_assigned_buffers(model: Any) -> Iterator[list[str]]:
    """torch.export silently drops `self.buffer = x` in every module but the outermost, and any
    other change to an attribute. This makes the first a write, and names the others."""
    buffers: list[tuple[Any, str, Any]] = []
    snapshots: list[Snapshot] = []
    dropped: list[str] = []

    def remember(*_: object) -> None:
        buffers[:] = [
            (m, name, x) for m in model.modules() for name, x in m.named_buffers(recurse=False)
        ]
        snapshots[:] = [Snapshot(model)]

    def write_back(*_: object) -> None:
        names = {module: name for name, module in model.named_modules()}
        kept, updates = set(), []
        for module, name, old in buffers:
            new = getattr(module, name, None)
            if (
                new is not old
                and new is not None
                and (new.shape, new.dtype) == (old.shape, old.dtype)
            ):
                kept.add(f"{names.get(module)}.{name}".lstrip("."))
                if module is not model:
                    updates.append((old, new.clone()))
        for old, new in updates:
            old.copy_(new)
        dropped[:] = [name for name in snapshots[0].changes() if name not in kept]

    with model.register_forward_pre_hook(remember), model.register_forward_hook(write_back):
        yield dropped


@contextlib.contextmanager
def _noting_branches() -> Iterator[set[Any]]:
    """Gives the conditions on sizes that the model's own code has branched on."""
    conditions = set()
    decide = torch.SymBool.__bool__

    def note(condition: torch.SymBool) -> bool:
        if sizes.is_models_own(sys._getframe(1).f_globals):
            conditions.add(condition.node.expr)
        return bool(decide(condition))

    with mock.patch.object(torch.SymBool, "__bool__", note):
        yield conditions
