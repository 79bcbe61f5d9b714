"""The folder of compiled programs."""

import json
import warnings

import pytest
import torch
from torch import nn, randn

import tallow
from tallow._torch import cache
from test.commands import finish, start_python
from test.torch_compile.support import agree, compiled


@pytest.fixture
def run(tmp_path, activity):
    """Compiles as a new process would, and says whether the compiler was needed."""

    def run(model, x, **options):
        torch._dynamo.reset()
        tallow.reset()
        agree(compiled(model, **{"cache_dir": tmp_path / "cache"} | options), model, x)
        return activity.take("compiles") + activity.take("checks") > 0

    return run


def linear(seed=0, size=4):
    torch.manual_seed(seed)
    return nn.Sequential(nn.Linear(size, size), nn.Tanh())


def test_the_key_covers_all_that_matters(run, monkeypatch):
    x = randn(4, 4)
    passes = tallow.PatternPass()
    passes.register("tanh", torch.tanh, lambda x: 2 * torch.sigmoid(2 * x) - 1, (randn(3),))
    cases = [
        (linear(), x, {}),
        (linear(1), x, {}),
        (linear().append(nn.ReLU()), x, {}),
        (linear().double(), x.double(), {}),
        (linear(), randn(5, 4), {}),
        (linear(), x.t(), {}),
        (linear(), x, {"schedule": "bfs"}),
        (linear(), x, {"freeze": False}),
        (linear(), x, {"passes": passes}),
    ]
    assert all(run(model, x, **options) for model, x, options in cases)
    assert not any(run(model, x, **options) for model, x, options in cases)
    monkeypatch.setattr(torch, "__version__", "99")
    monkeypatch.setattr(cache, "_versions", cache._versions.__wrapped__)
    assert run(linear(), x)


def test_it_is_on_by_default_and_can_be_off(run, tmp_path):
    assert [run(linear(), randn(4), cache=False) for _ in range(2)] == [True, True]
    assert not list(tmp_path.iterdir())
    assert [run(linear(), randn(4), cache_dir=None) for _ in range(2)] == [True, False]
    assert list((tmp_path / "home cache").rglob("*.tlw"))


@pytest.mark.parametrize("suffix", ["tlw", "json"])
def test_a_damaged_entry_is_rebuilt(run, tmp_path, suffix):
    model, x = linear(size=64), randn(64)
    run(model, x)
    (file,) = (tmp_path / "cache").glob(f"*.{suffix}")
    sound = file.read_bytes()
    middle = len(sound) // 2
    for damaged in (
        b"",
        sound[:middle],
        sound[:middle] + bytes([sound[middle] ^ 1]) + sound[middle + 1 :],
    ):
        file.unlink()
        file.write_bytes(damaged)
        assert run(model, x) and file.read_bytes() == sound


def test_the_oldest_use_goes_first_and_other_files_stay(run, tmp_path):
    x, limit = randn(128), {"cache_size": 150_000}  # two programs
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / "mine.tlw").write_bytes(bytes(200_000))
    compiles = [run(linear(seed, 128), x, **limit) for seed in (0, 1, 0, 2, 0, 1)]
    assert compiles == [True, True, False, True, False, True]
    assert sum(file.stat().st_size for file in (tmp_path / "cache").iterdir()) <= 350_000
    assert (tmp_path / "cache" / "mine.tlw").exists()


def test_a_folder_that_cannot_be_written_gives_one_warning(tmp_path):
    (tmp_path / "file").touch()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for model in (linear(0), linear(1).append(nn.ReLU())):
            agree(compiled(model, cache_dir=tmp_path / "file" / "cache"), model, randn(4))
    assert sum("cannot write to its cache" in str(warning.message) for warning in caught) == 1


def test_processes_may_share_it_and_nothing_is_pickled(tmp_path):
    script = """
        import torch
        for seed in range(12):
            torch.manual_seed(seed % 4)
            model, x = torch.nn.Linear(128, 128).requires_grad_(False), torch.ones(128)
            options = {"cache_dir": "cache", "cache_size": 150_000, "fallback": "error"}
            fast = torch.compile(model, backend="tallow", options=options)
            torch.testing.assert_close(fast(x), model(x))"""
    for process in [start_python(script, cwd=tmp_path) for _ in range(2)]:
        finish(process)
    files = list((tmp_path / "cache").iterdir())
    assert files
    for file in files:
        assert tallow.load(file) if file.suffix == ".tlw" else json.loads(file.read_text())
