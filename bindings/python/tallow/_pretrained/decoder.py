"""The methods "decode" and "encode" of a model that writes tokens."""

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tallow._errors import pytorch_step
from tallow._pretrained.cache import IMPLEMENTATION, Cache, Step, stepping
from tallow._pretrained.job import Job, refuse

# The most tokens in one call. More would take memory, and gain no speed.
CHUNK = 512
FIX = "use another model, or export it yourself and call tallow.compile"


@contextlib.contextmanager
def attention_by(model: Any, implementation: str) -> Iterator[None]:
    configs = {
        id(part.config): part.config
        for part in model.modules()
        if isinstance(part, transformers.PreTrainedModel)
    }
    before = [config._attn_implementation for config in configs.values()]
    for config in configs.values():
        config._attn_implementation = implementation
    try:
        yield
    finally:
        for config, own in zip(configs.values(), before, strict=True):
            config._attn_implementation = own


def fix_rotations(model: Any) -> int | None:
    """Some rotary embeddings change past a length, and the cache would not. Gives that length."""
    most = None
    for part in model.modules():
        kinds = getattr(part, "rope_type", None)
        for kind in kinds.values() if isinstance(kinds, dict) else [kinds]:
            if kind in ("dynamic", "longrope"):
                most = part.config.rope_parameters.get(
                    "original_max_position_embeddings", part.config.max_position_embeddings
                )
                part.rope_type = (
                    dict.fromkeys(kinds, "default") if isinstance(kinds, dict) else "default"
                )
    return most


class _Method(nn.Module):
    def __init__(self, decoder: "Decoder") -> None:
        super().__init__()
        # The methods share the buffers that have one name.
        self.model, self.cache, self.front = decoder.model, decoder.cache, decoder.front
        self.uses_interface = decoder.uses_interface
        self.source_width = decoder.source_width

    def run(self, tokens: Tensor, positions: Tensor, source: Tensor | None = None) -> Tensor:
        model, cache = self.model, self.cache
        step = Step(cache, positions, source is not None, self.uses_interface)
        # Configurations count the decoder's layers under many names, and too many do no harm.
        layers = max(len(part) for part in model.modules() if isinstance(part, nn.ModuleList))
        inputs: dict[str, Any] = {
            "input_ids": tokens,
            "attention_mask": torch.ones(1, cache.context, dtype=torch.int64),
        }
        if "position_ids" in inspect.signature(model.forward).parameters:
            inputs["position_ids"] = positions[None]
        if cache.source_length:
            inputs = {f"decoder_{name}": x for name, x in inputs.items()}
            states = torch.zeros(1, cache.source_length, self.source_width)
            inputs["encoder_outputs"] = transformers.modeling_outputs.BaseModelOutput(
                states if source is None else source
            )
            if not self.uses_interface:
                inputs["attention_mask"] = (torch.arange(cache.source_length) <= cache.source_end)[
                    None
                ]
        with (
            stepping(step, layers) as past,
            attention_by(model, IMPLEMENTATION if self.uses_interface else "eager"),
        ):
            logits: Tensor = model(**inputs, past_key_values=past, use_cache=True).logits
        return logits


class _Decode(_Method):
    def __init__(self, decoder: "Decoder") -> None:
        super().__init__(decoder)
        # Room for a saved conversation's messages and tokens.
        self.register_buffer(
            "conversation", torch.zeros(65536 + 48 * self.cache.context, dtype=torch.uint8)
        )

    def forward(self, tokens: Tensor, positions: Tensor, rows: Tensor) -> Tensor:
        """Gives the logits of only some rows, as the head is a fifth of a small model."""
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, inputs: inputs[0].index_select(1, rows)):
            return self.run(tokens, positions)


class _Encode(_Method):
    def forward(self, source: Tensor) -> None:
        states = self.model.get_encoder()(self.front(source))[0]
        self.cache.source_end.fill_(states.shape[1] - 1)
        # The decoder makes the source's keys and values. The rest of this step is dead code.
        self.run(torch.zeros(1, 1, dtype=torch.int64), torch.zeros(1, dtype=torch.int64), states)


class Decoder:
    """`front` turns the input of "encode" into the encoder's, and `source` is an example of it."""

    def __init__(
        self,
        model: Any,
        context: int,
        source_length: int = 0,
        source: Tensor | None = None,
        front: nn.Module | None = None,
    ) -> None:
        self.model, self.source, self.front = model, source, front or nn.Identity()
        self.cache = Cache(context, source_length, torch.float32, False)
        self.uses_interface = bool(model._can_set_attn_implementation())
        self.chunk = min(CHUNK, context)
        self.source_width = 0

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def check(self) -> None:
        """Refuses a model whose answer changes with this cache, such as a recurrent one."""
        tokens = torch.arange(3, 8)[None] % self.model.get_input_embeddings().num_embeddings
        with pytorch_step("run", FIX), attention_by(self.model, "eager"):
            if self.source is None:
                expected = self.model(tokens, use_cache=False).logits
            else:
                result = self.model(
                    self.front(self.source), decoder_input_ids=tokens, use_cache=False
                )
                expected, self.source_width = (
                    result.logits,
                    result.encoder_last_hidden_state.shape[-1],
                )
        with pytorch_step("give a KV cache to", FIX):
            if self.source is not None:
                _Encode(self)(self.source)
            parts = (torch.arange(3), torch.arange(3, 5))
            found = torch.cat([_Decode(self)(tokens[:, x], x, x - x[0]) for x in parts], 1)
        if not (found - expected).norm() <= 1e-3 * expected.norm():
            raise refuse("it gives other logits with a cache of keys and values than without")

    @torch.no_grad()  # type: ignore[untyped-decorator]
    def export(self, job: Job) -> dict[str, Any]:
        checked = self.cache
        self.cache = Cache(
            checked.context,
            checked.source_length,
            getattr(torch, job.cache_type),
            job.mode not in ("none", "fp16"),
        )
        for is_source, stores in ((False, checked.own), (True, checked.source)):
            for index, store in enumerate(stores):
                self.cache.store(
                    is_source,
                    index,
                    store.key.rows.transpose(1, 2),
                    store.value.rows.transpose(1, 2),
                )
        del checked
        count, rows = (torch.export.Dim(name, min=1, max=self.chunk) for name in ("tokens", "rows"))
        example = (torch.zeros(1, 3, dtype=torch.int64), torch.arange(3), torch.arange(2))
        with pytorch_step("export", FIX):
            methods = {
                "decode": torch.export.export(
                    _Decode(self), example, dynamic_shapes=({1: count}, {0: count}, {0: rows})
                )
            }
            if self.source is not None:
                length = torch.export.Dim("source", min=1, max=self.cache.source_length)
                shapes = None if self.source.is_floating_point() else ({1: length},)
                methods["encode"] = torch.export.export(
                    _Encode(self), (self.source,), dynamic_shapes=shapes
                )
        return methods
