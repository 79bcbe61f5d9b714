"""The KV cache as buffers, and what puts it in the place of the one that `transformers` has.

Nothing here knows an architecture. The model calls `attend` for each layer, which stores the new
keys and values in the next Store. An older model, which computes attention by itself, gets a
whole Store from its cache's `update` instead.
"""

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tallow._pretrained.job import refuse
from tallow._pretrained.operators import GROUP, cached_attention

IMPLEMENTATION = "tallow"


class Rows(nn.Module):
    """The keys or the values of one layer, as [1, tokens, heads, width]."""

    def __init__(self, like: Tensor, capacity: int, dtype: torch.dtype) -> None:
        super().__init__()
        _, heads, _, width = like.shape
        groups = (1, capacity, heads, -(-width // GROUP))
        self.register_buffer("rows", torch.zeros(1, capacity, heads, width, dtype=dtype))
        self.register_buffer("scales", torch.zeros(groups) if dtype == torch.int8 else None)

    def write(self, positions: Tensor, new: Tensor) -> None:
        new = new.transpose(1, 2)
        if self.scales is not None:
            width = new.shape[-1]
            groups = (
                nn.functional.pad(new, (0, -width % GROUP)) if width % GROUP else new
            ).unflatten(-1, (-1, GROUP))
            scales = groups.abs().amax(-1, keepdim=True).clamp(min=1e-30) / 127
            self.scales.index_copy_(1, positions, scales[..., 0])
            new = (groups / scales).round().flatten(-2)[..., :width]
        self.rows.index_copy_(1, positions, new.to(self.rows.dtype))

    def read(self) -> Tensor:
        rows = self.rows.float()
        if self.scales is not None:
            rows = rows * self.scales.repeat_interleave(GROUP, -1)[..., : rows.shape[-1]]
        return rows.transpose(1, 2)


class Store(nn.Module):
    def __init__(self, key: Tensor, value: Tensor, capacity: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.key, self.value = Rows(key, capacity, dtype), Rows(value, capacity, dtype)

    def write(self, positions: Tensor, key: Tensor, value: Tensor) -> None:
        self.key.write(positions, key)
        self.value.write(positions, value)


class Cache(nn.Module):
    """The first run makes its stores."""

    def __init__(
        self, context: int, source_length: int, dtype: torch.dtype, may_round: bool
    ) -> None:
        super().__init__()
        self.context, self.source_length, self.dtype, self.may_round = (
            context,
            source_length,
            dtype,
            may_round,
        )
        self.own, self.source = nn.ModuleList(), nn.ModuleList()
        self.register_buffer(
            "source_end", torch.zeros(1, dtype=torch.int64) if source_length else None
        )

    def store(self, is_source: bool, index: int, key: Tensor, value: Tensor) -> Any:
        stores = self.source if is_source else self.own
        if index == len(stores):
            stores.append(
                Store(key, value, self.source_length if is_source else self.context, self.dtype)
            )
        return stores[index]


@dataclass
class Step:
    """One call of the model."""

    cache: Cache
    positions: Tensor
    is_encoding: bool  # it only fills the source's stores
    uses_interface: bool
    calls: int = 0
    # The keys that an encoder-decoder was given, their store, and whether that is the source's.
    given: list[tuple[Tensor, Any, bool]] = field(default_factory=list)

    def stand_ins(self, store: Any, is_source: bool) -> tuple[Tensor, Tensor]:
        """What an encoder-decoder takes for all its keys and values, as it reads their length."""
        if not self.uses_interface:
            return store.key.read(), store.value.read()
        key, value = (
            torch.zeros(()).expand(x.rows.transpose(1, 2).shape) for x in (store.key, store.value)
        )
        self.given.append((key, store, is_source))
        return key, value


_step: contextvars.ContextVar[Step] = contextvars.ContextVar("step")


class _Layer(transformers.cache_utils.DynamicLayer):
    is_compileable = True

    def __init__(self, step: Step, index: int, is_source: bool) -> None:
        super().__init__()
        self.step, self.index, self.is_source = step, index, is_source
        self.is_initialized = True
        if is_source and not step.is_encoding and index < len(step.cache.source):
            self.keys, self.values = step.stand_ins(step.cache.source[index], True)

    def update(
        self, key: Tensor, value: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        step = self.step
        if step.uses_interface and not step.cache.source_length:
            return key, value  # `attend` stores them, as the model may yet change them
        store = step.cache.store(self.is_source, self.index, key, value)
        if self.is_source:
            store.write(torch.arange(key.shape[2]), key, value)
        elif not step.is_encoding:
            store.write(step.positions, key, value)
        return step.stand_ins(store, self.is_source)

    def get_seq_length(self) -> Any:
        return 0 if self.is_source else self.step.positions[0]

    def get_mask_sizes(self, query_length: Any) -> tuple[int, int]:
        return self.step.cache.source_length if self.is_source else self.step.cache.context, 0


@contextlib.contextmanager
def stepping(step: Step, layers: int) -> Iterator[Any]:
    """Gives the model's `past_key_values`."""
    own = transformers.Cache(layers=[_Layer(step, i, False) for i in range(layers)])
    if step.cache.source_length:
        own = transformers.EncoderDecoderCache(
            own, transformers.Cache(layers=[_Layer(step, i, True) for i in range(layers)])
        )
        own.is_updated = dict.fromkeys(range(layers), not step.is_encoding)
    token = _step.set(step)
    try:
        yield own
    finally:
        _step.reset(token)


@dataclass(frozen=True)
class _Window:
    size: int


def _describe_mask(mask_function: Any, local_size: int | None = None, **_: Any) -> _Window | None:
    """In place of a mask, as the kernel needs none."""
    step = _step.get()
    if not torch.compiler.is_exporting():
        keys = torch.arange(step.cache.context)
        queries = torch.linspace(0, len(keys) - 1, 17).long()[:, None]
        seen = mask_function(torch.tensor(0), torch.tensor(0), queries, keys).expand(
            len(queries), len(keys)
        )
        causal = (keys <= queries) & (keys > queries - (local_size or len(keys)))
        if not torch.equal(seen, causal) and not (step.cache.source_length and seen.all()):
            raise refuse("its attention is neither causal nor within a sliding window")
    return None if local_size is None else _Window(local_size)


def attend(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Any = None,
    **options: Any,
) -> tuple[Tensor, None]:
    step = _step.get()
    cache, last_keys = step.cache, step.positions
    if options.get("s_aux") is not None or isinstance(attention_mask, Tensor):
        raise refuse("its attention has sinks, or a mask of its own")
    if cache.source_length:
        store, is_source = next((store, kind) for given, store, kind in step.given if given is key)
        if is_source:
            last_keys = cache.source_end.expand_as(last_keys)
    else:
        store = cache.store(False, step.calls, key, value)
        store.write(step.positions, key, value)
    step.calls += 1
    result = cached_attention(
        query.transpose(1, 2),
        store.key.rows,
        store.value.rows,
        last_keys,
        options.get("position_bias"),
        store.key.scales,
        store.value.scales,
        attention_mask.size if attention_mask is not None else 0,
        cache.may_round,
        float(options.get("scaling") or query.shape[-1] ** -0.5),
        float(options.get("softcap") or 0),
    )
    return result, None


transformers.AttentionInterface.register(IMPLEMENTATION, attend)
transformers.AttentionMaskInterface.register(IMPLEMENTATION, _describe_mask)
