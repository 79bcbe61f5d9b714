"""Real models, from a plain torch.export.save file through `tallow compile` and `tallow run`."""

import json

import numpy as np
import timm
import torch
import torchvision
import transformers
from torch import nn
from torch.export import Dim
from torch.utils import _pytree as pytree

from test.commands import cli
from test.reports import delegated, instructions, kernels
from test.support import assert_close
from tools.bench.models import with_realistic_statistics


def check_through_cli(model, exported, calls, folder):
    """Gives the reports of the default program, and of one with all that it can take on XNNPACK."""
    torch.export.save(exported, folder / "model.pt2")
    path, reports = folder / "model.tlw", []
    for flags in ([], ["--delegate-option", "prefer=xnnpack"], ["--delegate", "none"]):
        cli("compile", folder / "model.pt2", "-o", path, *flags)
        reports.append(json.loads(cli("inspect", path, "--json").stdout))
        for inputs in calls:
            files = [folder / f"input_{i}.npy" for i in range(len(inputs))]
            for file, tensor in zip(files, inputs, strict=True):
                np.save(file, tensor.numpy())
            cli("run", path, *files, "-o", folder)
            with torch.no_grad():
                for i, expected in enumerate(pytree.tree_leaves(model(*inputs))):
                    assert_close(np.load(folder / f"output_{i}.npy"), expected, 1e-4)
    return reports[:2]


def check_one_partition(model, folder):
    inputs = (torch.randn(1, 3, 224, 224),)
    _, report = check_through_cli(model, torch.export.export(model, inputs), [inputs], folder)
    assert len(instructions(report, "delegate")) == 1
    assert kernels(report) == []


def test_resnet18(tmp_path):
    check_one_partition(timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), tmp_path)


def test_mobilenet_v2(tmp_path):
    model = with_realistic_statistics(
        torchvision.models.mobilenet_v2(), torch.randn(4, 3, 224, 224)
    )
    check_one_partition(model, tmp_path)


def test_minilm(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(name).eval(),
        transformers.AutoTokenizer.from_pretrained(name),
    )

    def encode(*sentences):
        batch = tokenizer(list(sentences), padding=True, return_tensors="pt")
        return batch["input_ids"], batch["attention_mask"]

    calls = [
        encode("A cat sat on the mat.", "Hello"),
        encode("One sentence alone."),
        encode("Rain fell all day, and the river rose. " * 12, "", "Short ones are padded."),
    ]
    sizes = {0: Dim("batch", max=64), 1: Dim("length", max=512)}
    exported = torch.export.export(model, calls[0], dynamic_shapes=(sizes, sizes))
    default, report = check_through_cli(model, exported, calls, tmp_path)
    assert kernels(default).count("strided_attention") == model.config.num_hidden_layers
    assert "linear" not in kernels(report)
    assert delegated(report).count("linear") == sum(
        isinstance(m, nn.Linear) for m in model.modules()
    )
