"""Bazel's builds for 64-bit Arm, under QEMU."""

import numpy as np
import pytest
import torch

from test.commands import output_of
from test.packaging.support import case, package
from test.support import ROOT, assert_close

pytestmark = pytest.mark.platforms


@pytest.mark.parametrize(
    ("cpu", "extensions"), [("cortex-a53", "none"), ("cortex-a76", "dotprod"), ("max", "i8mm")]
)
def test_the_cpp_tests(cpu, extensions):
    flags = [f"--test_env=QEMU_CPU={cpu}", f"--test_env=TALLOW_EXPECTED_EXTENSIONS={extensions}"]
    output_of(
        ROOT / "tools/bazel", "test", "--config=aarch64", "--symlink_prefix=/", *flags, "//test:all"
    )


def test_the_sdk(tmp_path):
    sdk, model = package("sdk", tmp_path / "sdk", "--config=aarch64"), case("default", tmp_path)
    sizes = {name: (sdk / name).stat().st_size for name in ("lib/libtallow.so", "bin/tallow-run")}
    print(sizes)
    assert sizes["lib/libtallow.so"] <= 3_000_000
    np.savez(tmp_path / "in.npz", *(tensor.numpy() for tensor in model.inputs))
    runner = ["qemu-aarch64", sdk / "bin/tallow-run"]
    output_of(*runner, "run", model.path, tmp_path / "in.npz", "-o", tmp_path)
    assert_close(torch.from_numpy(np.load(tmp_path / "output_0.npy")), model.expected)
