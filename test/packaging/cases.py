"""Files that this machine has compiled or a release has stored, with PyTorch's answers."""

import shutil
from typing import NamedTuple

import torch
from torch.utils import _pytree as pytree

from test.formats.released_models import MODELS, pattern
from test.formats.test_released_files import QUANTIZED_INPUTS, Delegable, Quantizable
from test.packaging.support import KINDS, case
from test.support import ROOT, assert_close, clone


class Answer(NamedTuple):
    inputs: tuple
    outputs: list
    tolerance: float = 1e-5

    def check(self, outputs):
        assert_close(list(outputs), self.outputs, self.tolerance)


def _leaves(results):
    tensors = (torch.as_tensor(leaf).detach() for leaf in pytree.tree_leaves(results))
    return [torch.view_as_real(x) if x.is_complex() else x for x in tensors]


def write(folder):
    """Gives the answers by the files' stems. Between them, the files use every operator."""
    answers = {}
    for kind in KINDS:
        own = case(kind, folder)
        answers[kind] = Answer(own.inputs, [own.expected], own.tolerance)
    stored = {f"released/{name}": (*MODELS[name][:2], 1e-5) for name in MODELS}
    for name, tolerance in {"float": 1e-5, "int8": 0.05, "dynamic": 0.02}.items():
        inputs = (pattern(2, 4, 10, 10),)
        stored[f"version_1_all_xnnpack_{name}"] = (Delegable(), inputs, tolerance)
    for name, tolerance in {"int8": 0.03, "int8_xnnpack": 0.03, "int4": 0.15, "bf16": 0.02}.items():
        stored[f"version_1_{name}"] = (Quantizable(), QUANTIZED_INPUTS, tolerance)
    for name, (model, inputs, tolerance) in stored.items():
        stem = name.replace("/", "_")
        shutil.copy(ROOT / f"test/formats/{name}.tlw", folder / f"{stem}.tlw")
        answers[stem] = Answer(inputs, _leaves(model(*clone(inputs))), tolerance)
    return answers
