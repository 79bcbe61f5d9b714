import gc

import pytest

from test.vulkan import lavapipe


@pytest.fixture
def gpu(monkeypatch, vulkan_findings):
    """Lavapipe in this process. Gives a function that sets the faults of faults.cc."""
    monkeypatch.setenv("TALLOW_VULKAN_DEVICE", lavapipe.NAME)
    gc.collect()  # an executor that lives on would keep its device, and the verdicts
    yield lambda faults: monkeypatch.setenv("FAULTS", faults)
    assert vulkan_findings() == ""


@pytest.fixture
def phone(gpu, monkeypatch):
    """The same, but it passes for a GPU that Tallow finds by itself."""
    monkeypatch.delenv("TALLOW_VULKAN_DEVICE")
    gpu("phone")
    return lambda faults: gpu(f"phone {faults}")
