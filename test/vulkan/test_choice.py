"""Which device runs a model, and what happens when the GPU is missing, wrong or slow."""

import json
import os
import shutil
import sys

import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import cli, cli_error, output_of
from test.reports import delegated, kernels
from test.support import PACKAGE, assert_close
from test.vulkan import lavapipe
from test.vulkan.lavapipe import count
from test.vulkan.models import Counter, compiled, small_network

FULL_ERROR = r"(?s){}.*cause: .*fix: "


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    model, x = small_network()
    path = tmp_path_factory.mktemp("network") / "model.tlw"
    compiled(model, x).save(path)
    return path, x, model(x)


def run(network, cache_dir=None, **options):
    path, x, expected = network
    executor = tallow.Executor(tallow.load(path, cache_dir=cache_dir), threads=1, **options)
    assert_close(executor(x), expected)
    return executor.device


@pytest.mark.parametrize("quantize", ["none", "fp16", "int8-dynamic", "int4"])
def test_the_body_is_one_partition_over_the_cpus_weights(quantize):
    model, x = small_network()
    both, plain = (
        tallow.compile(model, (x,), quantize=quantize, delegate=name).report()
        for name in ("vulkan", "xnnpack")
    )
    assert not kernels(both) and len(both["methods"][0]["instructions"]) == 1
    assert "convolution" in " ".join(delegated(both))
    names = [
        [body["name"] for body in report["methods"][0]["bodies"]] or ["base"]
        for report in (both, plain)
    ]
    assert names[0] == ["vulkan", *names[1]]
    assert both["bytes"]["constants"] <= plain["bytes"]["constants"] + 256


def test_the_caller_chooses_and_can_ask(gpu, network):
    assert run(network) == ("gpu", run(network).name, "TALLOW_VULKAN_DEVICE names it")
    assert lavapipe.NAME in run(network, device="gpu").name
    devices = count("devices")
    assert run(network, device="cpu") == ("cpu", "CPU", "the caller chose it")
    assert count("devices") == devices
    with pytest.raises(tallow.Error, match="has no device 'npu'"):
        run(network, device="npu")


def test_a_model_without_the_body(gpu):
    model, x = small_network()
    program = tallow.compile(model, (x,))
    assert "no body" in tallow.Executor(program).device.reason
    with pytest.raises(tallow.Error, match=FULL_ERROR.format("no body")):
        tallow.Executor(program, device="gpu")


@pytest.mark.parametrize(
    ("faults", "reason"),
    [
        ("", "is software"),
        ("phone ancient", "lacks Vulkan 1.1"),
        ("phone unplugged", "cannot start"),
    ],
)
def test_a_device_that_is_of_no_use(gpu, network, monkeypatch, faults, reason):
    monkeypatch.delenv("TALLOW_VULKAN_DEVICE")
    gpu(faults)
    device = run(network)
    assert device.kind == "cpu" and reason in device.reason
    with pytest.raises(tallow.Error, match=f"(?s){reason}.*fix: "):
        run(network, device="gpu")


def test_a_named_device_must_be_there(gpu, network, monkeypatch):
    monkeypatch.setenv("TALLOW_VULKAN_DEVICE", "Adreno")
    with pytest.raises(tallow.Error, match="does not have 'Adreno' in its name"):
        run(network)
    assert run(network, device="cpu").kind == "cpu"
    monkeypatch.setenv("TALLOW_VULKAN_DEVICE", "LLVMpipe")
    monkeypatch.setenv("TALLOW_VULKAN_DISABLE", "subgroups, sparkle")
    with pytest.raises(tallow.Error, match=FULL_ERROR.format("unknown feature 'sparkle'")):
        run(network)


@pytest.mark.parametrize(
    ("missing", "reason"),
    [("driver", "no GPU to run on"), ("library", "tallow_vulkan cannot be loaded")],
)
def test_without_vulkan_the_fast_kernels_run(network, tmp_path, missing, reason):
    ignored = shutil.ignore_patterns("*vulkan*" if missing == "library" else "none", "*compiler*")
    shutil.copytree(PACKAGE, tmp_path / "tallow", ignore=ignored)
    script = f"import tallow; print(*tallow.Executor(tallow.load({str(network[0])!r})).device)"
    settings = {
        "PYTHONPATH": str(tmp_path),
        "VK_DRIVER_FILES": "/none.json",
        "TALLOW_VULKAN_DEVICE": "",
    }
    said = output_of(sys.executable, "-c", script, env=os.environ | settings)
    assert said.startswith("cpu CPU") and reason in said
    timed = json.loads(
        cli("bench", network[0], "--json", "--profile", env=os.environ | settings).stdout
    )
    assert timed["device"]["kind"] == "cpu" and timed["body"] != "vulkan"
    assert any(step["kernel"] != "portable" for step in timed["profile"])


def test_a_wrong_driver_is_found_and_remembered(gpu, network, tmp_path):
    gpu("wrong")
    device = run(network, tmp_path)
    assert device.kind == "cpu" and "wrong results" in device.reason
    gpu("")
    before = count("recorded_dispatches")
    assert run(network, tmp_path) == device
    with pytest.raises(tallow.Error, match=FULL_ERROR.format("wrong results")):
        run(network, tmp_path, device="gpu")
    assert count("recorded_dispatches") == before
    gpu("updated")
    assert run(network, tmp_path).kind == "gpu"


def test_a_second_start_checks_nothing_and_has_the_pipelines(gpu, network, tmp_path):
    def dispatches():
        before = count("recorded_dispatches")
        assert run(network, tmp_path).kind == "gpu"
        return count("recorded_dispatches") - before

    first, cached = dispatches(), count("cached_bytes")
    second = dispatches()
    assert second < first and count("cached_bytes") > cached
    (cache,) = tmp_path.glob("*.vulkan")
    whole = cache.read_bytes()
    for damaged in (b"", whole[:-1], whole[:32] + bytes([whole[32] ^ 1]) + whole[33:]):
        cache.write_bytes(damaged)
        assert dispatches() == first
    assert dispatches() == second


def test_state_comes_along_to_the_cpu(gpu):
    model, rows = Counter(), torch.export.Dim("rows", min=1, max=64)
    executor = tallow.Executor(compiled(Counter(), randn(2, 8), dynamic_shapes=({0: rows},)))
    for x, faults, kind in (
        (randn(2, 8), "", "gpu"),
        (randn(50, 8), "wrong", "cpu"),
        (randn(2, 8), "", "cpu"),
    ):
        gpu(faults)
        assert_close(executor(x), model(x))
        assert executor.device.kind == kind


def test_a_slower_gpu_loses(phone, network, tmp_path):
    device = run(network, tmp_path)
    assert device.kind == "cpu" and "ms on the CPU" in device.reason
    submissions = count("submissions")
    assert "faster than the GPU when" in run(network, tmp_path).reason
    assert count("submissions") == submissions
    assert run(network, tmp_path, device="gpu").kind == "gpu"


def test_a_race_leaves_no_trace(phone):
    class Model(Counter):
        def forward(self, x):
            return super().forward(x.add_(1))

    model, executor = Model(), tallow.Executor(compiled(Model(), randn(4, 8)))
    ours, theirs = torch.ones(4, 8), torch.ones(4, 8)
    assert_close((executor(ours), ours), (model(theirs), theirs))
    assert "it is faster" in executor.device.reason


def test_a_faster_gpu_wins(phone, monkeypatch):
    # Once checked, this device does nothing at all, against a CPU without its SIMD kernels.
    monkeypatch.setenv("TALLOW_PORTABLE", "1")
    x = randn(256, 1024)
    program = compiled(nn.Linear(1024, 1024), x, delegate="vulkan,none")
    checked = tallow.Executor(program, device="gpu")
    checked(x)
    phone("idle")
    executor = tallow.Executor(program, threads=1)
    executor(x)
    assert executor.device.kind == "gpu" and "ms on the GPU" in executor.device.reason


def test_the_commands(gpu, network, tmp_path):
    environment = lavapipe.child_environment(tmp_path)
    said = cli("bench", network[0], "--profile", "--json", env=environment).stdout
    timed = json.loads(said[said.index("{") :])  # after the validation layer's greeting
    assert timed["body"] == "vulkan" and timed["device"]["kind"] == "gpu"
    layers = [step for step in timed["profile"] if step["operations"] > 0]
    assert len(layers) == 4 and all(
        step["ms"] > 0 and step["dispatches"] == 1 and step["bytes"] > 0 for step in layers
    )
    assert [step["module"] for step in layers] == ["0", "2", "4", "8"]
    text = cli("bench", network[0], "--profile", env=environment).stdout
    assert "(vulkan depthwise)" in text and f"device {lavapipe.NAME}" in text
    assert (
        "device CPU, as the caller chose it"
        in cli("bench", network[0], "--device", "cpu", env=environment).stdout
    )
    assert lavapipe.findings(tmp_path) == ""
    environment["TALLOW_VULKAN_DEVICE"] = ""
    assert "is software" in cli_error("bench", network[0], "--device", "gpu", env=environment)


@pytest.mark.parametrize(("device", "is_on_gpu"), [("gpu", True), ("auto", True), ("cpu", False)])
def test_torch_compile(gpu, device, is_on_gpu):
    model, x = small_network()
    torch._dynamo.reset()
    options = {"device": device, "cache": False}
    for fast in (
        torch.compile(model, backend="tallow", options=options),
        tallow.compile_forward(model, device=device),
    ):
        before = count("submissions")
        with torch.no_grad():
            assert_close(fast(x), model(x))
        assert (count("submissions") > before) == is_on_gpu
