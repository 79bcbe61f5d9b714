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


class _FirstResult(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        first: torch.Tensor = self.model(x)[0]
        return first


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


def _untrained(model: nn.Module) -> Case:
    return with_realistic_statistics(model, _image(8)), (_image(),)


def _pretrained(name: str) -> Case:
    return timm.create_model(name, pretrained=True), (_image(),)


def _minilm(tokens: int) -> Case:
    mask = torch.ones(1, tokens, dtype=torch.int64)
    mask[:, tokens - tokens // 16 :] = 0
    return _Encoder("sentence-transformers/all-MiniLM-L6-v2"), (
        torch.randint(1000, 20000, (1, tokens)),
        mask,
    )


def _whisper_encoder() -> Case:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", dtype=torch.float32)
    return _FirstResult(model.encoder), (torch.randn(1, 80, 3000),)


_BUILDERS: dict[str, Callable[[], Case]] = {
    "mobilenet_v2": lambda: _untrained(torchvision.models.mobilenet_v2()),
    "mobilenet_v3_small": lambda: _untrained(torchvision.models.mobilenet_v3_small()),
    "efficientnet_b0": lambda: _untrained(torchvision.models.efficientnet_b0()),
    "resnet18": lambda: _pretrained("resnet18.a1_in1k"),
    "resnet50": lambda: _pretrained("resnet50.a1_in1k"),
    "convnext_tiny": lambda: _untrained(timm.create_model("convnext_tiny", ls_init_value=1.0)),
    "vit_b16": lambda: (timm.create_model("vit_base_patch16_224"), (_image(),)),
    "minilm_16": lambda: _minilm(16),
    "minilm_128": lambda: _minilm(128),
    "whisper_encoder": _whisper_encoder,
    "lstm": lambda: (_FirstResult(nn.LSTM(80, 512, 2)), (torch.randn(100, 1, 80),)),
}


def build(name: str) -> Case:
    """The same weights and inputs in every process."""
    torch.manual_seed(0)
    model, inputs = _BUILDERS[name]()
    return model.eval(), inputs
