"""The architectures that people ship: small and untrained, or with `--full` at their real size."""

import copy

import pytest
import timm
import torch
import torchvision
import transformers as hf
import transformers.integrations.executorch
from torch import nn, randn
from torch.export import Dim
from torch.utils import _pytree as pytree

import tallow
from test.reports import kernels
from test.support import DELEGATES, Function, assert_close, compile_plain, export
from tools.bench.models import with_realistic_statistics

SIZES = [pytest.param(False, id="small"), pytest.param(True, id="full", marks=pytest.mark.full)]
TINY = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 48,
}
WHISPER = {
    "d_model": 24,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "max_source_positions": 50,
    "encoder_ffn_dim": 32,
    "decoder_ffn_dim": 32,
}
# Untrained, ConvNeXt scales its blocks down to nothing.
FULL_OPTIONS = {"convnext_tiny": {"ls_init_value": 1.0}}


def tokens(*shape):
    return torch.randint(5, 100, shape)


def from_hub(kind, full, name, **small):
    return (
        kind.from_pretrained(name, dtype=torch.float32)
        if full
        else kind(kind.config_class(**small))
    )


def calling(model, function, *inputs):
    return Function(lambda m, *xs: function(m.model, *xs), model=model), inputs


def from_timm(full, name, small, **options):
    """A name with a dot has pretrained weights."""
    side = 224 if full else 64
    model = (
        timm.create_model(name, pretrained="." in name, **FULL_OPTIONS.get(name, {}))
        if full
        else timm.create_model(small, **options)
    )
    if not (full and "." in name):
        with_realistic_statistics(model, randn(8, 3, side, side))
    return model, (randn(1, 3, side, side),)


def deeplab(full):
    name, side = ("deeplabv3_resnet50", 224) if full else ("deeplabv3_mobilenet_v3_large", 64)
    model = torchvision.models.get_model(name, weights_backbone=None)
    if full:  # a random backbone this deep amplifies rounding, in PyTorch as much as in Tallow
        trained = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0)
        model.backbone.load_state_dict(trained.state_dict())
    else:
        with_realistic_statistics(model, randn(4, 3, side, side))
    return model, (randn(1, 3, side, side),)


def image_encoder(kind, full, name):
    side = 224 if full else 32
    return calling(
        from_hub(kind, full, name, image_size=32, **TINY),
        lambda m, x: m(x).last_hidden_state,
        randn(1, 3, side, side),
    )


def detr(full):
    backbone = hf.ResNetConfig(hidden_sizes=[16, 32], depths=[1, 1], out_features=["stage2"])
    model = from_hub(
        hf.DetrForObjectDetection,
        full,
        "facebook/detr-resnet-50",
        backbone_config=backbone,
        d_model=32,
        encoder_layers=1,
        decoder_layers=1,
        num_queries=5,
    )
    return calling(
        model, lambda m, x: m(x)[:2], randn(1, 3, 256, 320) if full else randn(1, 3, 48, 64)
    )


def text_model(kind, full, name, options=None, **small):
    mask = torch.arange(12) < torch.tensor([[12], [7]])
    return calling(
        from_hub(kind, full, name, **small),
        lambda m, x, y: m(x, attention_mask=y, **(options or {}))[0],
        tokens(2, 12),
        mask.long(),
    )


def t5(full):
    model = from_hub(
        hf.T5ForConditionalGeneration,
        full,
        "google-t5/t5-small",
        d_model=32,
        d_kv=8,
        d_ff=48,
        num_layers=2,
        vocab_size=100,
    )
    return calling(
        model,
        lambda m, x, y: m(x, decoder_input_ids=y, use_cache=False).logits,
        tokens(1, 12),
        tokens(1, 5),
    )


def whisper_encoder(full):
    model = from_hub(hf.WhisperModel, full, "openai/whisper-tiny", **WHISPER).encoder
    return calling(model, lambda m, x: m(x)[0], randn(1, 80, 3000 if full else 100))


def whisper_decoder(full):
    model = from_hub(hf.WhisperModel, full, "openai/whisper-tiny", **WHISPER).decoder
    states = randn(1, model.config.max_source_positions, model.config.d_model)
    return calling(
        model,
        lambda m, x, y: m(x, encoder_hidden_states=y, use_cache=False)[0],
        tokens(1, 6),
        states,
    )


def wav2vec2(full):
    model = from_hub(
        hf.Wav2Vec2ForCTC, full, "facebook/wav2vec2-base-960h", conv_dim=[16] * 7, **TINY
    )
    return calling(model, lambda m, x: m(x).logits, randn(1, 16000 if full else 4000))


MODELS = {
    "resnet50": lambda full: from_timm(full, "resnet50.a1_in1k", "resnet26"),
    "mobilenet_v3": lambda full: from_timm(
        full, "mobilenetv3_small_100", "tf_mobilenetv3_small_075"
    ),
    "efficientnet": lambda full: from_timm(full, "efficientnet_b0", "test_efficientnet"),
    "convnext": lambda full: from_timm(
        full,
        "convnext_tiny",
        "convnext_tiny",
        depths=(1, 1, 1, 1),
        dims=(8, 16, 24, 32),
        ls_init_value=1.0,
    ),
    "swin": lambda full: from_timm(
        full,
        "swin_tiny_patch4_window7_224",
        "swin_tiny_patch4_window7_224",
        img_size=64,
        window_size=4,
        embed_dim=12,
        depths=(2, 2),
        num_heads=(2, 2),
    ),
    "deeplab_v3": deeplab,
    "vit": lambda full: image_encoder(hf.ViTModel, full, "google/vit-base-patch16-224"),
    "dinov2": lambda full: image_encoder(hf.Dinov2Model, full, "facebook/dinov2-small"),
    "detr": detr,
    "bert": lambda full: text_model(hf.BertModel, full, "google-bert/bert-base-uncased", **TINY),
    "distilbert": lambda full: text_model(
        hf.DistilBertModel,
        full,
        "distilbert/distilbert-base-uncased",
        dim=24,
        n_layers=2,
        hidden_dim=48,
    ),
    "gpt2": lambda full: text_model(
        hf.GPT2LMHeadModel,
        full,
        "openai-community/gpt2",
        {"use_cache": False},
        n_embd=24,
        n_layer=2,
    ),
    "t5": t5,
    "whisper_encoder": whisper_encoder,
    "whisper_decoder": whisper_decoder,
    "wav2vec2": wav2vec2,
    "lstm": lambda full: (nn.LSTM(80, 512 if full else 16, 2), (randn(100 if full else 9, 2, 80),)),
}


@pytest.mark.parametrize("full", SIZES)
@pytest.mark.parametrize("name", MODELS)
def test_matches_pytorch(name, full, tmp_path):
    model, inputs = MODELS[name](full)
    with torch.no_grad():
        expected = model.eval()(*inputs)
    torch.export.save(export(model, inputs), tmp_path / "model.pt2")
    for delegate in DELEGATES:
        actual = tallow.Executor(tallow.compile(tmp_path / "model.pt2", delegate=delegate))(*inputs)
        assert_close(pytree.tree_leaves(actual), pytree.tree_leaves(expected), 1e-4)


@pytest.mark.parametrize("full", SIZES)
@pytest.mark.parametrize("strict", [False, True])
def test_llama_with_a_static_cache(strict, full, tmp_path):
    model = from_hub(
        hf.LlamaForCausalLM,
        full,
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        num_key_value_heads=2,
        vocab_size=100,
        **TINY,
    ).eval()
    text = tokens(1, 9)
    with torch.no_grad():
        expected = model(text, use_cache=False).logits
    model = copy.deepcopy(model)
    model.generation_config = hf.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": 16},
    )
    wrapper = hf.integrations.executorch.TorchExportableModuleWithStaticCache(model, 1, 16)
    length = Dim("length", max=15)
    exported = torch.export.export(
        wrapper,
        (),
        {"input_ids": text[:, :3], "cache_position": torch.arange(3)},
        dynamic_shapes={"input_ids": {1: length}, "cache_position": {0: length}},
        strict=strict,
    )
    for delegate in DELEGATES:
        program = compile_plain(exported, tmp_path, delegate=delegate)
        executor = tallow.Executor(program)
        steps = [
            executor(input_ids=text[:, a:b], cache_position=torch.arange(a, b))
            for a, b in ((0, 6), (6, 7), (7, 8), (8, 9))
        ]
        assert_close(torch.cat(steps, 1), expected, 1e-4)
        assert (
            kernels(program.report()).count("copy") <= model.config.num_hidden_layers
        )  # no cache is copied
