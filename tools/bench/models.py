"""The models that are timed, each with one tensor as its result."""

import functools
from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import nn

from tools.bench import real_data

Case = tuple[nn.Module, tuple[torch.Tensor, ...]]


class _Wrapped(nn.Module):
    """Calls `run` on the model and its inputs, which are one or two."""

    def __init__(self, model: nn.Module, run: Callable[..., torch.Tensor]) -> None:
        super().__init__()
        self.model = model
        self.run = run

    def forward(self, x: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        return self.run(self.model, x) if mask is None else self.run(self.model, x, mask)


def _first_result(model: nn.Module) -> nn.Module:
    return _Wrapped(model, lambda model, x: model(x)[0])


def with_realistic_statistics(model: nn.Module, batch: torch.Tensor) -> nn.Module:
    """Fits an untrained model's batch norms to a batch. Without that, its activations vanish."""
    model.eval()
    norms = [module for module in model.modules() if isinstance(module, nn.BatchNorm2d)]
    for norm in norms:
        norm.train().momentum = 1.0
    if norms:
        with torch.no_grad():
            model(batch)
    return model.eval()


def _images(side: int, half: int = 1) -> torch.Tensor:
    return torch.from_numpy(real_data.photographs(half, 1, side)[:, 0])


def _untrained(model: nn.Module, side: int = 224) -> Case:
    batch = torch.cat([_images(side, 0), _images(side)])
    return with_realistic_statistics(model, batch), (batch[:1].clone(),)


def _timm(name: str, side: int = 224, **options: Any) -> Case:
    import timm

    model = timm.create_model(name, **options)
    return (model, (_images(side)[:1],)) if "pretrained" in options else _untrained(model, side)


def _torchvision(name: str, **options: Any) -> Case:
    import torchvision

    return _untrained(torchvision.models.get_model(name, **options))


def _segmenter(name: str) -> Case:
    import torchvision

    model = torchvision.models.get_model(name, weights_backbone=None)
    return _untrained(_Wrapped(model, lambda model, x: model(x)["out"]), 384)


def _detector(name: str) -> Case:
    """Up to each anchor's scores and box."""
    import torchvision

    def run(model: Any, x: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(model.head(list(model.backbone(x).values())).values()), -1)

    model = torchvision.models.get_model(name, weights_backbone=None)
    return _untrained(_Wrapped(model, run), 320)


def _configured(kind: str, head: str, **options: Any) -> Any:
    """A model of transformers, with random weights."""
    return getattr(transformers, kind + head)(getattr(transformers, f"{kind}Config")(**options))


def _espcn() -> Case:
    """Shi et al.'s network, which triples an image's sides."""
    layers = (nn.Conv2d(3, 64, 5, padding=2), nn.Tanh(), nn.Conv2d(64, 32, 3, padding=1), nn.Tanh())
    return _untrained(nn.Sequential(*layers, nn.Conv2d(32, 27, 3, padding=1), nn.PixelShuffle(3)))


def _swin2sr() -> Case:
    """The light variant, which doubles an image's sides."""
    sizes = {"embed_dim": 60, "depths": [6] * 4, "num_heads": [6] * 4}
    model = _configured(
        "Swin2SR", "ForImageSuperResolution", upsampler="pixelshuffledirect", **sizes
    )
    return _untrained(_first_result(model), 64)


def _text(model: nn.Module, tokens: int) -> Case:
    mask = torch.ones(1, tokens, dtype=torch.int64)
    mask[:, tokens - tokens // 16 :] = 0
    wrapped = _Wrapped(model, lambda model, ids, mask: model(ids, attention_mask=mask)[0])
    return wrapped, (torch.randint(1000, 20000, (1, tokens)), mask)


def _minilm(tokens: int) -> Case:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return _text(transformers.AutoModel.from_pretrained(name, add_pooling_layer=False), tokens)


def _whisper_encoder() -> Case:
    model = transformers.WhisperModel.from_pretrained("openai/whisper-tiny", dtype=torch.float32)
    return _first_result(model.encoder), (torch.randn(1, 80, 3000),)


def _encodec_decoder() -> Case:
    decoder = _configured("Encodec", "Model").decoder
    for module in decoder.modules():
        if nn.utils.parametrize.is_parametrized(module):
            nn.utils.parametrize.remove_parametrizations(module, "weight")
        if hasattr(module, "padding_total"):  # as tensors, these would make sizes depend on data
            for name, value in list(module.named_buffers(recurse=False)):
                delattr(module, name)
                setattr(module, name, int(value))
            module._get_extra_padding_for_conv1d = lambda _: 0  # each of these has a stride of 1
    return decoder, (torch.randn(1, 128, 75),)


def _wav2vec2() -> Case:
    model = _configured("Wav2Vec2", "ForCTC")
    nn.utils.parametrize.remove_parametrizations(
        model.wav2vec2.encoder.pos_conv_embed.conv, "weight"
    )
    return _first_result(model), (torch.randn(1, 32000),)


_TINY = {"hidden_size": 192, "num_attention_heads": 3, "intermediate_size": 768}
_TIMM = {
    "ghostnet": "ghostnet_100",
    "mobilenet_v4": "mobilenetv4_conv_small",
    "rexnet": "rexnet_100",
    "efficientnet_v2_b0": "tf_efficientnetv2_b0",
    "repvgg_a0": "repvgg_a0",
    "res2net50": "res2net50_26w_4s",
    "hrnet_w18_small": "hrnet_w18_small",
    "poolformer_s12": "poolformer_s12",
    "efficientformer_l1": "efficientformer_l1",
    "pvt_v2_b0": "pvt_v2_b0",
    "deit_tiny": "deit_tiny_patch16_224",
    "vit_b16": "vit_base_patch16_224",
}
_TORCHVISION = {
    "shufflenet_v2": "shufflenet_v2_x1_0",
    "resnext50": "resnext50_32x4d",
    "mnasnet": "mnasnet1_0",
    "squeezenet": "squeezenet1_1",
}
_BUILDERS: dict[str, Callable[[], Case]] = {
    **{name: functools.partial(_timm, full) for name, full in _TIMM.items()},
    **{name: functools.partial(_torchvision, full) for name, full in _TORCHVISION.items()},
    "resnet18": lambda: _timm("resnet18.a1_in1k", pretrained=True),
    "resnet50": lambda: _timm("resnet50.a1_in1k", pretrained=True),
    "convnext_tiny": lambda: _timm("convnext_tiny", ls_init_value=1.0),
    "mobilevit_xs": lambda: _timm("mobilevit_xs", 256),
    "edgenext_xs": lambda: _timm("edgenext_x_small", 256, ls_init_value=1.0),
    "googlenet": lambda: _torchvision("googlenet", aux_logits=False, init_weights=True),
    "ssdlite": lambda: _detector("ssdlite320_mobilenet_v3_large"),
    "retinanet": lambda: _detector("retinanet_resnet50_fpn"),
    "yolos_tiny": lambda: _untrained(
        _first_result(_configured("Yolos", "ForObjectDetection", image_size=[416, 416], **_TINY)),
        384,
    ),
    "lraspp": lambda: _segmenter("lraspp_mobilenet_v3_large"),
    "deeplab_v3": lambda: _segmenter("deeplabv3_mobilenet_v3_large"),
    "segformer_b0": lambda: _untrained(
        _first_result(_configured("Segformer", "ForSemanticSegmentation", num_labels=19)), 384
    ),
    "swin2sr": _swin2sr,
    "espcn": _espcn,
    "minilm_16": lambda: _minilm(16),
    "minilm_128": lambda: _minilm(128),
    "distilbert": lambda: _text(_configured("DistilBert", "Model"), 128),
    "distilgpt2": lambda: _text(_configured("GPT2", "Model", n_layer=6, use_cache=False), 64),
    "t5_encoder": lambda: _text(_configured("T5", "EncoderModel"), 128),
    "whisper_encoder": _whisper_encoder,
    "wav2vec2": _wav2vec2,
    "ast_tiny": lambda: (
        _first_result(_configured("AST", "ForAudioClassification", max_length=512, **_TINY)),
        (torch.randn(1, 512, 128),),
    ),
    "encodec_decoder": _encodec_decoder,
    "lstm": lambda: (_first_result(nn.LSTM(80, 512, 2)), (torch.randn(100, 1, 80),)),
}


def build(name: str) -> Case:
    """The same weights and inputs in every process. Other names are torchvision's own."""
    torch.manual_seed(0)
    model, inputs = _BUILDERS[name]() if name in _BUILDERS else _torchvision(name)
    return model.eval(), inputs
