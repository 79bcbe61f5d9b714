"""The build with MinGW, under Wine."""

import re
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
import torch

from test.commands import cli, output_of
from test.formats.released_models import MODELS
from test.frontends import executorch_files, litert_files, onnx_files
from test.packaging import cases
from test.packaging.support import RUN_MODEL, Mixed, case, cross, in_environment
from test.packaging.wine import wine
from test.support import EXAMPLES, Function

pytestmark = pytest.mark.platforms
SUITES = "bindings compiler delegates files kernels memory runtime stored_numbers tasks threads"


@pytest.fixture(scope="module")
def build():
    return cross("windows-x86_64")


@pytest.fixture
def windows(build, tmp_path, monkeypatch):
    """Runs tallow.exe in a folder with a name that no code page has."""
    (tmp_path / "Ελληνικά 日本語 😀").mkdir()
    monkeypatch.chdir(tmp_path / "Ελληνικά 日本語 😀")
    return lambda *arguments, **options: wine(build / "tallow.exe", *arguments, **options)


def mingw(tool):
    return in_environment(f'echo "$cache/gcc-windows/bin/x86_64-w64-mingw32-{tool}"')


@pytest.mark.parametrize("suite", SUITES.split())
def test_the_cpp_tests(suite, build):
    printed = wine(build / f"{suite}_test.exe", cwd=build.parent / "source").decode()
    assert re.search(r"PASSED  \] [1-9]", printed)


def test_each_operator_and_precision(windows):
    for name, answer in cases.write(Path()).items():
        inputs = [f"вход {i}.npy" for i in range(len(answer.inputs))]
        for path, tensor in zip(inputs, answer.inputs, strict=True):
            np.save(path, tensor.numpy())
        windows("run", f"{name}.tlw", *inputs, "-o", f"出力\\{name}", "--cache-dir", "缓存")
        outputs = (np.load(f"出力/{name}/output_{i}.npy") for i in range(len(answer.outputs)))
        answer.check(
            torch.from_numpy(own).to(wanted.dtype)
            for own, wanted in zip(outputs, answer.outputs, strict=True)
        )


def save_sources():
    """Gives the arguments of `tallow compile` for each."""
    inputs = (torch.randn(1, 3, 21, 21), torch.arange(25)[None])
    torch.export.save(torch.export.export(Mixed().eval(), inputs), "mixed.pt2")
    np.savez("mixed.npz", image=inputs[0][None].numpy(), positions=inputs[1][None].numpy())
    resnet = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    torch.export.save(torch.export.export(resnet, (torch.zeros(1, 3, 224, 224),)), "resnet.pt2")
    graph = "g (float[2, 64] x) => (float[2, 64] y) { a = MatMul (x, w)\n y = Gelu (a) }"
    onnx_files.save("é.onnx", graph, w=torch.randn(64, 64))
    litert_files.save_network(Path("é.tflite"))
    executorch_files.save(Path("é.pte"), torch.export.load(EXAMPLES / "digits/digits.pt2"))
    for name, (model, inputs, _) in MODELS.items():
        torch.export.save(torch.export.export(model, inputs), f"{name}.pt2")
    modes = ("fp16", "bf16", "int8-dynamic", "int4")
    return [
        *([path.name] for path in Path().iterdir() if path.suffix != ".npz"),
        *([name, "--quantize", mode] for mode in modes for name in ("mixed.pt2", "resnet.pt2")),
        ["mixed.pt2", "--delegate-option", "prefer=xnnpack"],
        ["mixed.pt2", "--quantize", "int8", "--calibration", "mixed.npz"],
    ]


def test_it_compiles_to_the_same_bytes_as_linux(windows):
    different = []
    for arguments in save_sources():
        cli("compile", *arguments, "-o", "linux.tlw")
        windows("compile", *arguments, "-o", "windows.tlw")
        if Path("linux.tlw").read_bytes() != Path("windows.tlw").read_bytes():
            different.append(arguments)
    assert different == []


def test_the_other_commands_give_what_linux_does(windows, task_models):
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", "digits.tlw", "--delegate", "none")
    for system, run in {"linux": cli, "windows": windows}.items():
        run("bundle", "digits.tlw", "-o", f"{system}/пакет")
        run("select", "digits.tlw", "-o", f"{system}/selection.h")
        run("inspect", "digits.tlw", "--html", f"{system}/page.html")
    output_of("diff", "-r", "linux", "windows")
    assert windows("inspect", "digits.tlw").decode() == cli("inspect", "digits.tlw").stdout
    assert b"convolution" in windows("bench", "digits.tlw", "--profile", "--threads", "2")

    for name in ("chat.tlw", "embedder.tlw", "whisper.tlw"):
        Path(name).symlink_to(task_models / name)
    shutil.copy(task_models / "speech.wav", "речь.wav")
    speech = (task_models / "speech.expected").read_text()
    assert windows("transcribe", "whisper.tlw", "речь.wav").decode().strip() == speech
    flags = ["chat", "chat.tlw", "--system", "Be brief.", "--top-k", "1", "--max-tokens", "12"]
    reply = (task_models / "reply.expected").read_bytes() + b"\n"
    assert windows(*flags, "--prompt", "H\u00e9 \U0001f600") == reply
    assert windows(*flags, typed="H\u00e9 \U0001f600\r\n".encode()) == reply
    Path("тексты.txt").write_text("a\r\nH\u00e9 there\r\n", "utf-16")
    windows("embed", "embedder.tlw", "тексты.txt", "-o", "vectors.npy")
    vector = float((task_models / "vector.expected").read_text())
    assert np.load("vectors.npy")[1, 5] == pytest.approx(vector, abs=1e-4)


def test_errors_are_whole(windows):
    def error(*arguments, **options):
        message = windows(*arguments, status=1, **options).decode()
        assert re.match(r"error: .*\n  cause: .*\n  fix:   .", message, re.S)
        return message

    digits = shutil.copy(EXAMPLES / "digits/digits.pt2", "é.pt2")
    windows("compile", digits, "-o", "é.tlw")
    Path("short.tlw").write_bytes(Path("é.tlw").read_bytes()[:-9])
    Path("short.pt2").write_bytes(Path(digits).read_bytes()[:-99])
    assert "'没有.tlw'" in error("bench", "没有.tlw")
    assert error("bench", "short.tlw") == cli("bench", "short.tlw", status=1).stderr
    error("bench", digits)
    error("compile", "short.pt2", "-o", "a.tlw")
    assert "is an input" in error("compile", digits, "-o", ".\\É.PT2")
    assert "cannot write" in error("compile", digits, "-o", "none\\a.tlw")
    assert "no DLL" in error("bench", "é.tlw", "--plugin", "é.tlw")

    square = Function(lambda x: (x[:, None] * x).cumsum(1)[-1])
    torch.export.save(torch.export.export(square, (torch.ones(60_000),), strict=False), "huge.pt2")
    cli("compile", "huge.pt2", "-o", "huge.tlw")
    limit = (8 << 30,) * 2
    message = error(
        "bench", "huge.tlw", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )
    assert "memory" in message


def test_a_plugin(windows, build):
    output_of("python", EXAMPLES / "plugin/model.py")
    flags = [f"-I{build.parent}/source/include", "-std=c++17", "-shared", "-static"]
    output_of(mingw("g++"), *flags, EXAMPLES / "plugin/plugin.cc", "-o", "плагин.dll")
    windows("compile", "model.pt2", "-o", "model.tlw", "--plugin", "плагин.dll")
    assert b"ms" in windows("bench", "model.tlw", "--plugin", "плагин.dll")


@pytest.mark.parametrize("library", ["libtallow.dll.a", "libtallow.a"])
def test_an_app_links_it(library, build, tmp_path):
    shutil.copy(build / "tallow.dll", tmp_path)
    flags = [f"-I{build.parent}/source/include", "-static", "-o", tmp_path / "app.exe"]
    system = ["-lstdc++", "-lpthread", "-lsynchronization"]
    output_of(mingw("gcc"), RUN_MODEL, build / library, *system, *flags)
    model = case("xnnpack", tmp_path)
    model.check(tmp_path / "app.exe", run=wine)
