"""Loads a model, and puts integer layers into it. A large one is never all in float32."""

import functools
from typing import Any

import torch
import transformers
from torch import Tensor, nn

from tallow._pretrained import rounding
from tallow._pretrained.experts import replace_experts
from tallow._pretrained.job import Job, refuse
from tallow._pretrained.operators import integer_linear, unpack

# With more weights than this, layers stay in the checkpoint's 16 bits until they are rounded.
MOST_WIDENED = 1_500_000_000


class _WideningProduct(torch.autograd.Function):
    """Autograd would keep each widened matrix for the way back."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor) -> Tensor:
        context.weight = weight
        return x @ weight.float().T

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weight.float(), None


class NarrowLinear(nn.Linear):
    @property
    def weight(self) -> Tensor:
        return self.narrow.float()

    def forward(self, x: Tensor) -> Tensor:
        result = _WideningProduct.apply(x, self.narrow)
        return result if self.bias is None else result + self.bias


class IntegerLinear(nn.Linear):
    @property
    def weight(self) -> Tensor:
        """For a model that looks at it."""
        return unpack(self.levels, self.scales, self.in_features)

    def forward(self, x: Tensor) -> Tensor:
        return integer_linear(x, self.levels, self.scales, self.bias)


class IntegerEmbedding(nn.Embedding):
    @property
    def weight(self) -> Tensor:
        return unpack(self.levels, self.scales, self.embedding_dim)

    def forward(self, ids: Tensor) -> Tensor:
        return self.levels[ids].float() * self.scales[:, None][ids]


def load(job: Job, kind: Any, will_round: bool, may_lack: str = "\0") -> Any:
    job.say("loading the weights")
    model, report = job.load(
        kind, "the weights", dtype="auto" if will_round else torch.float32, output_loading_info=True
    )
    if missing := sorted(name for name in report["missing_keys"] if may_lack not in name):
        raise refuse(
            f"its files lack {len(missing)} weight(s), such as {missing[0]}, which would be random",
            "download or save it again",
        )
    replace_experts(model)
    model.eval().requires_grad_(False)
    if model.dtype != torch.float32 and model.num_parameters() > MOST_WIDENED:
        for layer in layers_of(model):
            if type(layer) is nn.Linear:
                layer.narrow = layer._parameters.pop("weight").data
                layer.__class__ = NarrowLinear
    return model.float()


def layers_of(model: Any) -> list[Any]:
    """Its float linear layers, but for the head, which suffers most from 4 bits."""
    head = model.get_output_embeddings()
    kinds = (nn.Linear, NarrowLinear, transformers.Conv1D)
    return [part for part in model.modules() if type(part) in kinds and part is not head]


def matrix_of(layer: Any) -> Tensor:
    return layer.weight.T.contiguous() if isinstance(layer, transformers.Conv1D) else layer.weight


def replace(layer: Any, levels: Tensor, scales: Tensor) -> None:
    if isinstance(layer, nn.Embedding):
        # A subclass may scale the rows, and then gets them from here.
        bases = (
            (IntegerEmbedding,) if type(layer) is nn.Embedding else (type(layer), IntegerEmbedding)
        )
        layer.__class__ = type("Embedding", bases, {})
    else:
        if isinstance(layer, transformers.Conv1D):
            layer.in_features, layer.out_features = layer.weight.shape
        layer.__class__ = IntegerLinear
        if layer.bias is None:
            layer.bias = nn.Parameter(torch.zeros(len(levels)), requires_grad=False)
    layer._parameters.pop("weight", None)
    vars(layer).pop("narrow", None)
    layer.register_buffer("levels", levels)
    layer.register_buffer("scales", scales)


def round_rest(model: Any) -> None:
    """To int8: the layers that are left, the head and the table of tokens."""
    table, head = model.get_input_embeddings().weight, model.get_output_embeddings()
    rounded_table = functools.cache(lambda: rounding.to_bytes(table))
    tables = [
        part for part in model.modules() if isinstance(part, nn.Embedding) and part.weight is table
    ]
    for layer in [*layers_of(model), *tables, *([head] if type(head) is nn.Linear else [])]:
        matrix = matrix_of(layer)
        replace(layer, *(rounded_table() if matrix is table else rounding.to_bytes(matrix)))
