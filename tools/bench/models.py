"""The models that are timed, each with one tensor as its result."""

from collections.abc import Callable

import timm
import torch
import torchvision
import transformers
from torch import nn

Case = tuple[nn.Module, tuple[torch.Tensor, ...]]


class _Encoder(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = transformers.AutoModel.from_pretrained(name, add_pooling_layer=False)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        states: torch.Tensor = self.model(
            input_ids, attention_mask=attention_mask
        ).last_hidden_state
        return states


def with_realistic_statistics(model: nn.Module, batch: torch.Tensor) -> nn.Module:
    """Fits an untrained model's batch norms to a batch. Without that, its activations vanish."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(batch)
    return model.eval()


def _image(batch: int = 1) -> torch.Tensor:
    return torch.randn(batch, 3, 224, 224)


def _minilm() -> Case:
    mask = torch.ones(1, 128, dtype=torch.int64)
    mask[:, 120:] = 0
    return _Encoder("sentence-transformers/all-MiniLM-L6-v2"), (
        torch.randint(1000, 20000, (1, 128)),
        mask,
    )


MODELS: dict[str, Callable[[], Case]] = {
    "mobilenet_v2": lambda: (
        with_realistic_statistics(torchvision.models.mobilenet_v2(), _image(8)),
        (_image(),),
    ),
    "resnet18": lambda: (timm.create_model("resnet18.a1_in1k", pretrained=True), (_image(),)),
    "minilm_128": _minilm,
}
