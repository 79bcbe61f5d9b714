"""Bazel's builds for 64-bit Arm, under QEMU."""

import numpy as np
import pytest
import torch

from test.commands import output_of
from test.packaging.support import case, in_environment, package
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


@pytest.mark.parametrize(("bits", "runs"), [(512, True), (256, False)])
def test_sme2(bits, runs):
    """Only a newer QEMU has it. Its kernels are for one length of vector."""
    qemu = in_environment(
        'conda_environment qemu qemu-execve-aarch64=10.2.2; echo "$cache"/qemu/bin/*-aarch64'
    )
    cpu = f"max,sme-default-vector-length={bits // 8},pauth-impdef=on"
    flags = [f"--run_under={qemu} -cpu {cpu} -L /usr/aarch64-linux-gnu", "--test_output=all"]
    if not runs:
        flags.append("--test_filter=Microkernel*")
    printed = output_of(
        ROOT / "tools/bazel",
        "test",
        "--config=aarch64",
        "--symlink_prefix=/",
        *flags,
        "//test:kernels_test",
    )
    assert ("OK ] Microkernel.IsReachedByMasking/f32_gemm_sme2" in printed) == runs


def test_the_sdk(tmp_path):
    sdk, model = package("sdk", tmp_path / "sdk", "--config=aarch64"), case("default", tmp_path)
    sizes = {name: (sdk / name).stat().st_size for name in ("lib/libtallow.so", "bin/tallow-run")}
    print(sizes)
    assert sizes["lib/libtallow.so"] < 2_000_000
    np.savez(tmp_path / "in.npz", *(tensor.numpy() for tensor in model.inputs))
    runner = ["qemu-aarch64", sdk / "bin/tallow-run"]
    output_of(*runner, "run", model.path, tmp_path / "in.npz", "-o", tmp_path)
    assert_close(torch.from_numpy(np.load(tmp_path / "output_0.npy")), model.expected)
