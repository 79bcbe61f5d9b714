"""Each shader against the portable kernels, on each kind of device that lavapipe can be made."""

import json
import os
import re
import sys
from unittest import mock

import numpy as np
import pytest
import torch

import tallow
from test.commands import output_of
from test.reports import delegated, kernels
from test.support import ROOT, assert_close
from test.vulkan import lavapipe
from test.vulkan.cases import CASES

SHADERS = ROOT / "delegates/vulkan/shaders"
# These have an input that no binding of a small device holds.
SPLIT = [
    "cache",
    "chains",
    "long_norms",
    "movement",
    "norms",
    "pools",
    "reductions",
    "resizes",
]
ALL_FEATURES = "subgroups,dot_products,float16,matrices"


def width(lanes):
    return {"LP_NATIVE_VECTOR_WIDTH": str(32 * lanes)}


# The environment, and the feature whose cases it is for.
DEVICES = {
    "as it is": ({}, None),
    "small, with no optional feature": (
        {"BINDING_BYTES": "", "TALLOW_VULKAN_DISABLE": ALL_FEATURES},
        None,
    ),
    "sums in float16": ({"FAULTS": "denormals", "TALLOW_VULKAN_DISABLE": "matrices"}, "matrices"),
    "subgroups of 4": (width(4), "subgroups"),
    # Lavapipe offers its matrices with 16 lanes too, but its compiler needs 8, and crashes.
    "subgroups of 16": (width(16) | {"TALLOW_VULKAN_DISABLE": "matrices"}, "subgroups"),
    **{
        f"without {name}": ({"TALLOW_VULKAN_DISABLE": name}, name)
        for name in ALL_FEATURES.split(",")
    },
    "small": ({"BINDING_BYTES": ""}, None),
}
QUICK = list(DEVICES)[:3]


@pytest.fixture(scope="module")
def prepare(tmp_path_factory):
    folder, known = tmp_path_factory.mktemp("cases"), {}

    def prepare(name, feature):
        """Writes the case's files, and gives what the portable kernels make of it."""
        torch.manual_seed(0)
        case = CASES[name]()
        if feature is not None and feature not in case.features:
            return None
        if name not in known:
            with mock.patch.dict(os.environ, TALLOW_PORTABLE="1"):
                program = tallow.compile(
                    case.model(), case.inputs, delegate="vulkan,none", **case.options
                )
            assert delegated(program.report()) and kernels(program.report()) in ([], ["copy"]), name
            program.save(folder / f"{name}.tlw")
            inputs = [x.numpy() for x in case.inputs]
            np.savez(folder / f"{name}.npz", *inputs)
            known[name] = (
                case,
                folder / f"{name}.tlw",
                tallow.Executor(program, device="cpu")(*inputs),
            )
        return known[name]

    return prepare


def compare(case, actual, expected):
    if case.is_per_element:
        # Denormals may be flushed.
        np.testing.assert_allclose(actual, expected, rtol=case.tolerance, atol=2e-38)
    else:
        assert_close(torch.from_numpy(actual), torch.from_numpy(expected), case.tolerance)


@pytest.mark.parametrize(
    "device",
    [pytest.param(name, marks=[] if name in QUICK else pytest.mark.full) for name in DEVICES],
)
def test_each_case_matches_the_portable_kernels(device, prepare, tmp_path):
    settings, feature = DEVICES[device]
    cases = {name: found for name in CASES if (found := prepare(name, feature))}
    command = [
        sys.executable,
        "-m",
        "test.vulkan.worker",
        tmp_path,
        *(path for _, path, _ in cases.values()),
    ]
    environment = lavapipe.child_environment(tmp_path, **settings)
    output_of(*command, env=environment, cwd=ROOT)
    facts = json.loads((tmp_path / "facts.json").read_text())
    faults = [f"{path.stem}: {path.read_text()}" for path in tmp_path.glob("*.txt")]
    for path in tmp_path.glob("*.npz"):
        case, _, expected = cases.pop(path.stem)
        for i, pair in enumerate(zip(np.load(path).values(), expected, strict=True)):
            try:
                compare(case, *pair)
            except AssertionError as error:
                faults.append(f"{path.stem}, result {i}: " + re.sub(r"\s+", " ", str(error))[:400])
    assert not faults and not cases, "\n".join(faults)
    assert lavapipe.findings(tmp_path) == ""
    if feature is None:
        # A variant of each shader, and both of the chain. Matrices need more shared memory than a
        # small device has.
        lacks_matrices = "BINDING_BYTES" in settings
        assert facts["shaders"] == len(list(SHADERS.glob("*.comp"))) + 1 - lacks_matrices
    if "BINDING_BYTES" in settings:
        for name in SPLIT:
            largest = max(
                x.nbytes for x in np.load(prepare(name, None)[1].with_suffix(".npz")).values()
            )
            assert facts["bindings"][name] < largest, name
