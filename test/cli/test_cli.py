"""The `tallow` program."""

import itertools
import json
import os
import re
import resource
import signal
import zipfile

import numpy as np
import pytest
import torch
from torch import nn, randn
from torch.export import Dim

from test.support import assert_close, cli, cli_error, export


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 40)

    def forward(self, x, offset):
        return self.layer(x).cos() + offset, x.argmax(1)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model, path = Model(), tmp_path_factory.mktemp("saved") / "model.pt2"
    torch.export.save(
        export(model, (randn(4, 3), torch.tensor(1)), ({0: Dim("n", max=9)}, None)), path
    )
    return model, path.read_bytes()


@pytest.fixture
def expected(saved, tmp_path, monkeypatch):
    """Works in a folder with model.pt2, model.tlw, x.npy and offset.npy. Gives PyTorch's answer."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "model.pt2").write_bytes(saved[1])
    cli("compile", "model.pt2", "-o", "model.tlw")
    x = randn(5, 3)
    np.save("x.npy", x.numpy())
    np.save("offset.npy", np.int64(2))
    return saved[0](x, 2)


def run(*inputs, model="model.tlw"):
    cli("run", model, *inputs, "-o", "out/put")
    return tuple(np.load(f"out/put/output_{i}.npy") for i in range(2))


def rezip(path, change=lambda name, data: (name, data)):
    with (
        zipfile.ZipFile("model.pt2") as source,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target,
    ):
        for name in source.namelist():
            target.writestr(*change(name, source.read(name)))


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
    assert re.search(r"1 x cos: XNNPACK has no cos\n +test_cli.py:\d+\n", text)
    assert "on xnnpack, in 1 partition: 1 x linear" in text
    steps = json.loads(cli("inspect", "model.tlw", "--json").stdout)["methods"][0]["instructions"]
    assert (
        next(step for step in steps if step["kind"] == "delegate")["nodes"][0]["module"] == "layer"
    )

    cli("compile", "model.pt2", "-o", "model.tlw", "--strip", "--delegate", "none")
    assert "test_cli.py" not in cli("inspect", "model.tlw", "--check").stdout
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
    assert steps["cos"]["source"].startswith("test_cli.py:")
    assert sum(step["share"] for step in steps.values()) == pytest.approx(1)
    with open("trace.json") as file:
        events = json.load(file)["traceEvents"]
    assert {(event["name"], event["ph"]) for event in events} == {(name, "X") for name in steps}
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in itertools.pairwise(events))
    assert "1 x cos (portable)" in cli("bench", "model.tlw", "--profile").stdout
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


@pytest.mark.parametrize(
    "arguments", [[], ["fly"], ["compile", "a.pt2"], ["run", "a.tlw", "-o", "b", "--threads", "0"]]
)
def test_wrong_usage_exits_with_2(arguments):
    assert "--help" in cli_error(*arguments, status=2)


def write(data):
    return lambda path: path.write_bytes(data)


FOREIGN = {
    "No such file": lambda path: None,
    "a folder": lambda path: path.mkdir(),
    "it is empty": write(b""),
    "git lfs pull": write(b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"),
    "ONNX": write(b"\x08\x0a\x12\x07pytorch"),
    ".pte": write(b"\x20\0\0\0ET12eh00"),
    ".tflite": write(b"\x1c\0\0\0TFL3\0\0"),
    "unknown kind": write(b"hello, world"),
}


@pytest.mark.parametrize("message", FOREIGN)
def test_foreign_files(tmp_path, message):
    path = tmp_path / "file"
    FOREIGN[message](path)
    for command in (
        ["compile", path, "-o", tmp_path / "out"],
        ["run", path, "-o", tmp_path / "out"],
        ["inspect", path],
        ["bench", path],
    ):
        assert message in cli_error(*command)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.save(Model().state_dict(), "other"), "state dict"),
        (lambda: torch.jit.script(nn.ReLU()).save("other"), "TorchScript"),
        (lambda: os.rename("model.tlw", "other"), "a compiled .tlw file"),
        # The names that PyTorch 2.8, and 2.7 and before, gave their entries.
        (
            lambda: rezip(
                "other", lambda n, d: (n.replace("model_weights_config.json", "model.pt"), d)
            ),
            "before PyTorch 2.9",
        ),
        (
            lambda: rezip(
                "other",
                lambda n, d: (
                    n.replace("model/archive_format", "serialized_exported_program.json"),
                    d,
                ),
            ),
            "before PyTorch 2.9",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, d[:100] if n.endswith("/model.json") else d)),
            "malformed",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, b"" if n.endswith("weight_0") else d)),
            "lacks the data of the weight",
        ),
        (
            lambda: rezip("other", lambda n, d: (n, d.replace(b"aten.cos.", b"aten.mystery."))),
            "aten.mystery.default: Tallow lacks",
        ),
        (
            lambda: rezip(
                "other", lambda n, d: (n, d.replace(b'"name": "bias"', b'"name": "gain"'))
            ),
            "argument 'gain'",
        ),
    ],
)
def test_a_failed_compile_explains_itself_and_leaves_the_output(expected, tmp_path, make, message):
    make()
    (tmp_path / "kept.tlw").write_bytes(b"precious")
    assert message in cli_error("compile", "other", "-o", "kept.tlw")
    assert (tmp_path / "kept.tlw").read_bytes() == b"precious"


def test_a_failed_write_leaves_the_output(expected, tmp_path):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = cli(
        "compile", "model.pt2", "-o", "model.tlw", "--strip", status=1, preexec_fn=limit_file_size
    )
    assert "cannot write 'model.tlw'" in result.stderr
    assert "is an input" in cli_error("compile", "model.pt2", "-o", "./model.pt2")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_truncated_files(expected):
    assert "tallow compile" in cli_error("run", "model.pt2", "-o", "out")
    for name, command in (
        ("x.npy", ["run", "model.tlw", "x.npy"]),
        ("model.tlw", ["run", "model.tlw"]),
        ("model.pt2", ["compile", "model.pt2"]),
    ):
        os.truncate(name, os.path.getsize(name) - 30)
        assert "truncated" in cli_error(*command, "-o", "out")


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (
            np.zeros((5, 4), np.float32),
            "input 'x' has shape [5, 4], but the model needs size 3 in dimension 1",
        ),
        (np.zeros((10, 3), np.float32), "sizes from 0 to 9"),
        (np.zeros((5, 3)), "input 'x' has type float64, but the model needs float32"),
        (np.array([{}]), "no element type like '|O'"),
    ],
)
def test_wrong_inputs(expected, array, message):
    np.save("x.npy", array)
    assert message in cli_error("run", "model.tlw", "x.npy", "offset.npy", "-o", "out")
