"""Past each limit, the refusal is clear, and comes under a cap on memory and on CPU time."""

import json
import resource
import zipfile

import numpy as np
import pytest
import torch

import tallow
from test.commands import cli, cli_error
from test.support import Function, export


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


@pytest.fixture(scope="module")
def entries(tmp_path_factory):
    path = tmp_path_factory.mktemp("limits") / "model.pt2"
    model = Function(lambda own, x: x * own.weight, weight=torch.ones(4))
    torch.export.save(export(model, (torch.ones(3, 4),), ({0: torch.export.Dim("n")},)), path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def guard(text):
    return lambda program: program.update(
        guards_code=[text.replace("N", "L['inputs'][0].size()[0]")]
    )


def graph(program):
    return program["graph_module"]["graph"]


def sizes(*numbers):
    def change(config):
        (meta,) = (entry["tensor_meta"] for entry in config["config"].values())
        meta.update(sizes=[{"as_int": n} for n in numbers], strides=[{"as_int": 0}] * len(numbers))

    return change


PROGRAM, WEIGHTS = "models/model.json", "weights_config.json"
CHANGES = {
    "nodes in a graph": (PROGRAM, lambda p: graph(p).update(nodes=[0] * 1_000_001)),
    "nesting in JSON": (PROGRAM, b"[" * 1_000_000),
    "nesting in a size": (PROGRAM, guard("(" * 100_000)),
    "levels of nesting in a size": (PROGRAM, guard("N" + " // (N + 1 - N % 2)" * 10_000)),
    "characters in a size": (PROGRAM, guard("abs(" * 60 + "N / 3 - 2" + ")" * 60)),
    "terms in a size": (PROGRAM, guard("N" + " ** 8" * 30)),
    "unzipped bytes": ("weight_0", 600_000_000),
    "the limit is 8": (WEIGHTS, sizes(*[1] * 9)),
    "overflows": (WEIGHTS, sizes(2**40, 2**40)),
    "repeats": (WEIGHTS, sizes(2**30, 4)),
}


@pytest.mark.parametrize("words", CHANGES)
def test_refusal(words, entries, tmp_path):
    ending, change = CHANGES[words]
    with zipfile.ZipFile(
        tmp_path / "model.pt2", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for name, contents in entries.items():
            if name.endswith(ending) and callable(change):
                change(document := json.loads(contents))
                contents = json.dumps(document)
            elif name.endswith(ending):
                contents = bytes(change)
            archive.writestr(name, contents)
    arguments = ["compile", tmp_path / "model.pt2", "-o", tmp_path / "model.tlw"]
    message = cli(*arguments, status=1, preexec_fn=capped).stderr
    assert words in message and "\n  fix:" in message


def test_constants_that_keep_doubling_are_left_to_the_run(tmp_path):
    def double(x):
        constant = torch.ones(1)
        for _ in range(34):
            constant = torch.cat([constant, constant])
        return x + constant.sum()

    torch.export.save(export(Function(double), (torch.ones(1),)), tmp_path / "model.pt2")
    cli("compile", tmp_path / "model.pt2", "-o", tmp_path / "model.tlw", preexec_fn=capped)
    refusal = cli("bench", tmp_path / "model.tlw", "--memory-limit", "100MB", status=1).stderr
    assert "memory limit" in refusal


def test_a_memory_limit(tmp_path):
    rows = ({0: torch.export.Dim("rows")},)
    program = tallow.compile(Function(lambda x: x[:, None] * x), (torch.ones(9),), (rows,))
    executor = tallow.Executor(program, memory_limit=1_000_000)
    with pytest.raises(tallow.Error, match="memory limit of 1000000 bytes"):
        executor(torch.ones(100_000))
    assert executor(torch.ones(400)).shape == (400, 400)
    with pytest.raises(tallow.Error, match="cannot be a memory limit"):
        tallow.Executor(program, memory_limit=1e6)
    program.save(tmp_path / "m.tlw")
    np.save(tmp_path / "x.npy", np.ones(1000, "f"))
    arguments = ["run", tmp_path / "m.tlw", tmp_path / "x.npy", "-o", tmp_path, "--memory-limit"]
    assert "limit of 2000000 bytes" in cli_error(*arguments, "2MB")
    cli(*arguments, "5MB")
