"""The commands of the `tallow` program, on sound input."""

import itertools
import json
import os
import re

import numpy as np
import pytest

from test.cli.samples import rezip
from test.commands import cli, cli_error
from test.support import assert_close


def run(*inputs, model="model.tlw"):
    cli("run", model, *inputs, "-o", "out/put")
    return tuple(np.load(f"out/put/output_{i}.npy") for i in range(2))


def test_run(expected):
    assert_close(run("x.npy", "offset.npy"), expected)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("convert", [np.asfortranarray, lambda x: x.astype(">f4")])
def test_npy_variants(expected, version, convert):
    with open("variant.npy", "wb") as file:
        np.lib.format.write_array(file, convert(np.load("x.npy")), version)
    assert_close(run("variant.npy", "offset.npy"), expected)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_by_name(expected, save):
    save("inputs.npz", offset=np.int64(2), x=np.load("x.npy"))
    assert_close(run("inputs.npz"), expected)
    save("inputs.npz", y=np.load("x.npy"))
    assert "input 'x'" in cli_error("run", "model.tlw", "inputs.npz", "-o", "out")


@pytest.mark.parametrize(
    "change",
    [
        lambda name, data: (name, data),
        lambda name, data: (name.replace("model/", "outer/other name/", 1), data),
        lambda name, data: (name.removeprefix("model/"), data),
        # What a GPU leaves in the file.
        lambda name, data: (
            name,
            data.replace(b'"type": "cpu", "index": null', b'"type": "cuda", "index": 0'),
        ),
    ],
)
def test_a_pt2_that_was_renamed_and_zipped_again(expected, change):
    name = os.fsdecode("mon modèle 模型=".encode() + b"\xff")
    rezip(f"{name}.bin", change)
    cli("compile", f"{name}.bin", "-o", f"{name}.tlw")
    assert_close(run("x.npy", "offset.npy", model=f"{name}.tlw"), expected)


def test_several_methods(expected):
    cli("compile", "encode=model.pt2", "decode=model.pt2", "-o", "model.tlw")
    assert_close(run("x.npy", "offset.npy", "--method", "decode", "--threads", "1"), expected)
    assert "encode decode" in cli_error("run", "model.tlw", "-o", "out")


def test_inspect(expected):
    text = cli("inspect", "model.tlw").stdout
    assert "takes x: float32 [x.shape[0] in 0..9, 3]" in text
    assert re.search(r"1 x cum_sum: XNNPACK has no cum_sum\n +samples.py:\d+\n", text)
    assert "on xnnpack, in 1 partition: 1 x linear" in text
    steps = json.loads(cli("inspect", "model.tlw", "--json").stdout)["methods"][0]["instructions"]
    assert (
        next(step for step in steps if step["kind"] == "delegate")["nodes"][0]["module"] == "layer"
    )

    cli("compile", "model.pt2", "-o", "model.tlw", "--strip", "--delegate", "none")
    assert "samples.py" not in cli("inspect", "model.tlw", "--check").stdout
    with open("model.tlw", "r+b") as file:
        file.seek(-200, os.SEEK_END)
        file.write(b"damage")
    cli("inspect", "model.tlw")
    assert "checksum of the model's weights" in cli_error("inspect", "model.tlw", "--check")


def test_bench(expected):
    result = json.loads(cli("bench", "model.tlw", "--threads", "2", "--json").stdout)
    assert result["threads"] == 2 and result["runs"] >= 5
    assert result["min_ms"] <= result["median_ms"] <= result["p90_ms"]
    assert "median" in cli("bench", "model.tlw", "x.npy", "offset.npy").stdout


def test_profile_and_trace(expected):
    result = cli("bench", "model.tlw", "--profile", "--json", "--trace", "trace.json")
    steps = {step["operator"]: step for step in json.loads(result.stdout)["profile"]}
    linear = steps["linear"]
    assert (linear["kernel"], linear["module"], linear["shape"]) == ("xnnpack", "layer", [4, 40])
    assert linear["operations"] == 2 * 4 * 3 * 40
    assert steps["cum_sum"]["source"].startswith("samples.py:")
    assert sum(step["share"] for step in steps.values()) == pytest.approx(1)
    with open("trace.json") as file:
        events = json.load(file)["traceEvents"]
    assert {(event["name"], event["ph"]) for event in events} == {(name, "X") for name in steps}
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(events))
    assert "1 x cum_sum (portable)" in cli("bench", "model.tlw", "--profile").stdout
    assert "is an input" in cli_error("bench", "model.tlw", "--trace", "./model.tlw")
    assert "cannot write" in cli_error("bench", "model.tlw", "--trace", "missing/trace.json")

    cli("compile", "model.pt2", "-o", "model.tlw", "--strip", "--optimize", "size")
    assert "linear (xnnpack)" in cli("bench", "model.tlw", "--profile").stdout


def test_the_portable_switch_turns_the_simd_kernels_off(expected):
    cli("compile", "model.pt2", "-o", "model.tlw", "--delegate", "none")
    for value, kernel in (("0", "gemm"), ("1", "portable")):
        environment = os.environ | {"TALLOW_PORTABLE": value}
        assert (
            f"linear ({kernel})" in cli("bench", "model.tlw", "--profile", env=environment).stdout
        )


def test_a_cache_folder(expected):
    for _ in range(2):
        assert_close(run("x.npy", "offset.npy", "--cache-dir", "cache"), expected)
        assert len(os.listdir("cache")) == 1
