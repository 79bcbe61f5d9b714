"""The cache of packed weights."""

import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import finish, start_python
from test.reports import delegated, kernels
from test.support import ALL_ON_XNNPACK, Function, assert_close, export


def make(path, seed=0):
    """Has weights that XNNPACK packs, and ones for Tallow's kernels. Gives a check of a program."""
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Conv2d(3, 32, 1), nn.Conv2d(32, 40, 3), nn.Linear(22, 40)).eval()
    x = randn(1, 3, 24, 24)
    program = tallow.compile(model, (x,))
    assert "convolution" in delegated(program.report())
    assert "fused_convolution" in kernels(program.report())
    program.save(path)
    return lambda program: assert_close(tallow.Executor(program)(x), model(x))


@pytest.fixture
def warm(tmp_path):
    """Gives a function that loads the model and checks its answer, and the cache file."""
    check = make(tmp_path / "model.tlw")

    def run():
        check(tallow.load(tmp_path / "model.tlw", cache_dir=tmp_path / "a cache" / "inner"))

    run()
    (file,) = (tmp_path / "a cache" / "inner").iterdir()
    return run, file


def test_it_is_written_once(warm):
    run, file = warm
    before = file.stat()
    run()
    assert (file.stat().st_ino, file.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize("options", [{}, ALL_ON_XNNPACK])
def test_the_original_weights_are_not_read_again(options, tmp_path):
    model, x, path = nn.Linear(300, 300, bias=False), randn(2, 300), tmp_path / "model.tlw"
    tallow.compile(model, (x,), **options).save(path)
    weights = model.weight.detach().numpy().tobytes()
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        # Only the first write to a page changes the file's times.
        start = memory.find(weights)
        memory[start : start + len(weights)] = weights
        tallow.Executor(tallow.load(path, tmp_path))(x)
        before = path.stat().st_ctime_ns
        memory[start : start + len(weights)] = bytes(len(weights))
        if path.stat().st_ctime_ns != before:
            pytest.skip("this file system stamps each write to a mapping")
        assert_close(tallow.Executor(tallow.load(path, tmp_path))(x), model(x))


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 0x40]) + data[position + 1 :]


DAMAGE = {
    "another build or CPU": flip(0),
    "count": flip(15),
    "index": flip(100),
    "weights": lambda data: flip(len(data) // 2)(data),
    "truncated": lambda data: data[: len(data) // 2],
    "empty": lambda data: b"",
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_one_is_rebuilt(warm, damage):
    run, file = warm
    size, damaged = file.stat().st_size, DAMAGE[damage](file.read_bytes())
    file.write_bytes(damaged)
    run()
    assert file.read_bytes() != damaged and abs(file.stat().st_size - size) < 256
    repaired = file.stat().st_ino
    run()
    assert file.stat().st_ino == repaired


def test_damage_that_keeps_the_time_of_writing_is_noticed(warm):
    run, file = warm
    before, damaged = file.stat(), DAMAGE["weights"](file.read_bytes())
    time.sleep(0.05)  # the clock that stamps files is coarse
    file.write_bytes(damaged)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    run()
    assert file.read_bytes() != damaged


def test_a_sound_copy_is_checked_once_and_kept(warm):
    run, file = warm
    file.write_bytes(file.read_bytes())
    stamps = [file.stat()]
    for _ in range(2):
        run()
        stamps.append(file.stat())
    assert len({stamp.st_ino for stamp in stamps}) == 1
    assert stamps[0].st_mtime_ns != stamps[1].st_mtime_ns == stamps[2].st_mtime_ns


def test_that_of_other_weights_is_not_used(warm, tmp_path):
    _, file = warm
    check = make(tmp_path / "model.tlw", seed=1)
    check(tallow.load(tmp_path / "model.tlw", cache_dir=file.parent))
    (own,) = set(file.parent.iterdir()) - {file}
    file.replace(own)
    check(tallow.load(tmp_path / "model.tlw", cache_dir=file.parent))


def test_a_second_method_adds_to_it(tmp_path):
    layers, x = {name: nn.Linear(200, 200) for name in "ab"}, randn(2, 200)
    tallow.compile({name: export(layers[name], (x,)) for name in layers}).save(tmp_path / "m.tlw")
    sizes = []
    for name in "abab":
        executor = tallow.Executor(tallow.load(tmp_path / "m.tlw", tmp_path / "cache"))
        assert_close(executor.run(name, x), layers[name](x))
        sizes += [file.stat().st_size for file in (tmp_path / "cache").iterdir()]
    assert sizes[0] < sizes[1] == sizes[2] == sizes[3]


def test_weights_that_are_state_are_never_cached(tmp_path):
    model = Function(lambda m, x: x @ m.weight.add_(1).T, weight=randn(200, 200))
    x = randn(3, 200)
    tallow.compile(export(model, (x,))).save(tmp_path / "model.tlw")
    executor = tallow.Executor(tallow.load(tmp_path / "model.tlw", tmp_path / "cache"))
    for _ in range(2):
        assert_close(executor(x), model(x))


def test_many_may_fill_it_at_once(tmp_path):
    check = make(tmp_path / "model.tlw")
    programs = [tallow.load(tmp_path / "model.tlw", tmp_path / "cache") for _ in range(3)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(check, programs * 2))
    assert len(os.listdir(tmp_path / "cache")) == 1
    check(tallow.load(tmp_path / "model.tlw", tmp_path / "cache"))


def test_a_full_disk_costs_only_the_cache(tmp_path):
    make(tmp_path / "model.tlw")
    script = """
        import resource, numpy, tallow
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        executor = tallow.Executor(tallow.load("model.tlw", "cache"))
        print(executor(numpy.ones((1, 3, 24, 24), "float32")).shape)"""
    printed = finish(start_python(script, cwd=tmp_path))
    assert printed == "(1, 40, 22, 40)" and os.listdir(tmp_path / "cache") == []


def test_a_file_is_no_folder_for_it(tmp_path):
    make(tmp_path / "model.tlw")
    with pytest.raises(tallow.Error, match=r"(?s)cannot keep a cache.*cause: .*fix: "):
        tallow.load(tmp_path / "model.tlw", cache_dir=tmp_path / "model.tlw")
