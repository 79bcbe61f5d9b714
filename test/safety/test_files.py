"""Damaged and overwritten models never run, and files that Tallow writes harm no others."""

import os
import shutil
import struct
import subprocess

import numpy as np
import pytest
import torch
from torch import nn, randn

import tallow
from test.commands import build, cli, cli_error
from test.support import Function, assert_close, export

X = torch.ones(2, 256)


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path="m.tlw", seed=0):
    """Gives PyTorch's answer for X."""
    torch.manual_seed(seed)
    model = nn.Sequential(nn.Linear(256, 256), nn.Tanh(), nn.Linear(256, 256))
    tallow.compile(model, (X,)).save(path)
    return model(X)


def damage(path, section=2):
    """In place, and keeping its time of writing."""
    before = os.stat(path)
    with open(path, "r+b") as file:
        start, length = struct.unpack_from("<QQ", file.read(120), 24 + section * 24)
        file.seek(start + length // 2)
        file.write(b"\x55")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def run(path="m.tlw", **options):
    return tallow.Executor(tallow.load(path, **options))(X)


def test_damaged_weights_neither_run_nor_reach_a_cache():
    expected = save()
    damage(shutil.copy2("m.tlw", "bad.tlw"))
    for options in ({}, {"cache_dir": "cache"}):
        with pytest.raises(tallow.Error, match="checksum of the model's weights"):
            run("bad.tlw", **options)
    assert os.listdir("cache") == []
    assert_close(run(cache_dir="cache"), expected)
    damage("m.tlw")  # which the cache has known to be sound
    for path in ("bad.tlw", "m.tlw"):
        with pytest.raises(tallow.Error, match="checksum"):
            run(path, cache_dir="cache")


def test_damaged_wide_constants_do_not_run():
    tallow.compile(Function(lambda m, x: x * m.k, k=randn(256).double()), (X,)).save("m.tlw")
    damage("m.tlw", section=1)
    with pytest.raises(tallow.Error, match="checksum of the model's constants"):
        run()


OVERWRITES = {
    "another model": lambda: shutil.copyfile("other.tlw", "m.tlw"),
    "one byte": lambda: damage("m.tlw"),
    "cut short": lambda: os.truncate("m.tlw", 0),
}


@pytest.mark.parametrize("way", OVERWRITES)
def test_a_file_that_is_overwritten_in_place_gives_errors(way):
    save("other.tlw", seed=1), save()
    program = tallow.load("m.tlw")
    executor = tallow.Executor(program)
    executor(X)
    OVERWRITES[way]()
    uses = (
        lambda: executor(X),
        executor.reset,
        lambda: tallow.Executor(program),
        program.inputs,
        program.report,
        lambda: program.save("copy.tlw"),
    )
    for use in uses:
        with pytest.raises(tallow.Error, match=r"(?s)written to since.*cause: .*fix: "):
            use()


def test_a_file_may_be_touched_moved_replaced_and_deleted():
    expected = save()
    descriptors = len(os.listdir("/proc/self/fd"))
    executor = tallow.Executor(tallow.load("m.tlw"))
    for change in (
        "touch m.tlw",
        "chmod 600 m.tlw",
        "ln m.tlw a",
        "mv a b",
        "rm m.tlw",
        "touch c; mv c b",
    ):
        subprocess.run(change, shell=True, check=True)
        assert_close(executor(X), expected)
    assert len(os.listdir("/proc/self/fd")) <= descriptors


def test_a_cache_that_is_overwritten_in_place_gives_an_error(tmp_path):
    save(), run(cache_dir="cache")
    executor = tallow.Executor(tallow.load("m.tlw", "cache"))
    (file,) = (tmp_path / "cache").iterdir()
    file.write_bytes(bytes(file.stat().st_size))
    with pytest.raises(tallow.Error, match=r"the cache .* has been written to"):
        executor(X)


def mode_of(path):
    return os.stat(path).st_mode & 0o777


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o400])
def test_a_replaced_file_keeps_its_mode(mode):
    torch.export.save(export(nn.Linear(256, 2), (X,)), "m.pt2")
    save()
    os.chmod("m.tlw", mode)
    for write in (save, lambda: cli("compile", "m.pt2", "-o", "m.tlw")):
        write()
        assert mode_of("m.tlw") == mode


def test_a_link_leads_to_a_file_that_is_not_there_yet():
    os.mkdir("store")
    os.symlink("store/next", "m.tlw"), os.symlink("real.tlw", "store/next")
    save()
    assert os.path.islink("m.tlw") and sorted(os.listdir("store")) == ["next", "real.tlw"]
    os.symlink("circle", "circle")
    with pytest.raises(tallow.Error, match="cannot write 'circle'"):
        save("circle")


def test_caches_are_private(tmp_path):
    save(), run(cache_dir="packed/inner")
    tallow.compile_forward(nn.Linear(256, 2), cache_dir="traced")(X)
    found = [path for name in ("packed", "traced") for path in (tmp_path / name).glob("**/*")]
    assert len(found) >= 4 and not any(
        mode_of(path) & 0o077 for path in (*found, "packed", "traced")
    )


def test_the_cache_keeps_to_its_size_and_drops_old_versions(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/notes.packed").write_bytes(bytes(1 << 21))
    for seed in range(4):
        save(seed=seed), run(cache_dir="cache")
    assert len(os.listdir("cache")) == 1 + 2
    for seed in range(4, 9):
        save(f"{seed}.tlw", seed), run(f"{seed}.tlw", cache_dir="cache", cache_size=1_700_000)
    names = set(os.listdir("cache"))
    assert len(names) == 1 + 3 and "notes.packed" in names
    run("8.tlw", cache_dir="cache"), run("7.tlw", cache_dir="cache")
    assert set(os.listdir("cache")) == names


def test_files_are_written_where_links_are_forbidden(tmp_path):
    source = '#include <cerrno>\nextern "C" int linkat() { errno = EACCES; return -1; }\n'
    (tmp_path / "deny.cc").write_text(source)
    denial = {"LD_PRELOAD": str(build(tmp_path / "deny.so", "-shared", "-fPIC", "deny.cc"))}
    expected = save()
    np.save("x.npy", X.numpy())
    cli("run", "m.tlw", "x.npy", "-o", "out", env=os.environ | denial)
    assert os.listdir("out") == ["output_0.npy"] and mode_of("out/output_0.npy") == mode_of("x.npy")
    assert_close(np.load("out/output_0.npy"), expected)


def test_run_replaces_none_of_its_inputs():
    save()
    np.save("output_0.npy", X.numpy())
    for folder in (".", "new/.."):
        assert "is an input" in cli_error("run", "m.tlw", "output_0.npy", "-o", folder)
    assert_close(np.load("output_0.npy"), X)


FAILING_RENAME = """
#include <cerrno>
#include <cstring>
#include <fcntl.h>
extern "C" int renameat(int, const char*, int, const char*);
extern "C" int rename(const char* from, const char* to) {
  if (std::strstr(to, "output_1") == nullptr) return renameat(AT_FDCWD, from, AT_FDCWD, to);
  errno = EBUSY;
  return -1;
}"""


@pytest.mark.parametrize("trouble", ["ulimit -f 64;", "LD_PRELOAD=./busy.so"])
def test_results_are_all_old_or_all_new(trouble, tmp_path):
    (tmp_path / "busy.cc").write_text(FAILING_RENAME)
    build("busy.so", "-shared", "-fPIC", "busy.cc")
    tallow.compile(Function(lambda x: (x * 2, x.repeat(100, 1))), (X,)).save("m.tlw")
    np.save("x.npy", X.numpy())
    cli("run", "m.tlw", "x.npy", "-o", "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    np.save("x.npy", 5 * X.numpy())
    assert subprocess.run(f"{trouble} tallow run m.tlw x.npy -o out", shell=True).returncode != 0
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before
