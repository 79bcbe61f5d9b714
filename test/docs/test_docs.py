"""Runs the code in the README and the docs, and follows their links."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import tallow
from test.commands import build, cli, output_of
from test.frontends import litert_files, onnx_files
from test.support import EXAMPLES, ROOT, assert_close

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These build Tallow itself, download a model or need a device, and have suites of their own.
ELSEWHERE = re.compile(r"(\w+=\w+ )?tools/|pip |adb |cmake |java |tallow-pretrained |.*pkg-config")


def blocks(language):
    return [
        pytest.param(code, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def block_with(language, words):
    (code,) = [block.values[0] for block in blocks(language) if words in block.values[0]]
    return code


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.fc = nn.Linear(4, 32), nn.Linear(32, 3)
        self.fc.lora_scale = nn.Parameter(torch.ones(3))

    def encode(self, x):
        return F.gelu(self.body(x))

    def forward(self, x):
        return self.fc(self.encode(x)) * self.fc.lora_scale


def save_in_other_formats(code, model, x):
    if "model.onnx" not in code:
        return
    from test.frontends import executorch_files

    onnx_files.save(
        "model.onnx",
        """g (float[2, 4] x) => (float[2, 3] y) {
            a = Gemm <transB = 1> (x, body_weight, body_bias)
            b = Gelu (a)
            y = Gemm <transB = 1> (b, fc_weight, fc_bias)
        }""",
        **{name.replace(".", "_"): tensor for name, tensor in model.state_dict().items()},
    )
    litert_files.save_network(Path("model.tflite"))
    executorch_files.save(Path("model.pte"), torch.export.export(model, (x,)))


def add_task_files(code, names, request):
    if not re.search("(chat|whisper|embedder).tlw", code):
        return
    for name in ("chat.tlw", "whisper.tlw", "embedder.tlw", "speech.wav"):
        os.symlink(request.getfixturevalue("task_models") / name, name)
    Path("texts.txt").write_text("A cat sleeps.\n")
    names["microphone"] = np.zeros((3, 4800), np.int16)


@pytest.fixture
def names(tmp_path, monkeypatch):
    """What the docs take for granted, as Python's names and as files in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model, x, batches = Model().eval(), torch.randn(2, 4), torch.randn(8, 2, 4)
    exported = torch.export.export(model, (x,))
    torch.export.save(exported, "model.pt2")
    cli("compile", "forward=model.pt2", "decode=model.pt2", "-o", "model.tlw", "--delegate", "none")
    np.save("x.npy", x.numpy())
    np.savez("inputs.npz", x=x.numpy())
    np.savez("images.npz", x=batches.numpy())
    for original, copies in {
        "model.pt2": ("a.pt2", "b.pt2", "keywords.pt2"),
        "model.tlw": ("a.tlw", "b.tlw", "encoder.tlw", "decoder.tlw"),
        "images.npz": ("clips.npz",),
    }.items():
        for copy in copies:
            shutil.copy(original, copy)
    os.symlink(EXAMPLES, "examples")
    return {
        **{"torch": torch, "F": F, "tallow": tallow, "model": model, "x": x, "tokens": x},
        **{"batches": list(batches), "graph_module": exported.module()},
    }


@pytest.mark.parametrize("code", blocks("python"))
def test_python(code, names, request):
    add_task_files(code, names, request)
    save_in_other_formats(code, names["model"], names["x"])
    exec(code, names)
    run = names.get("fast", names.get("executor"))
    if run is not None:
        reference = names["model"].encode if "model.encode" in code else names["model"]
        with torch.no_grad():
            assert_close(run(names["x"]), reference(names["x"]))


def run_in_shell(code):
    lines = [line for line in code.splitlines() if not ELSEWHERE.match(line)]
    script = re.sub(r" \[(--|inputs)[^#\n]*\]", "", "\n".join(lines))  # what is optional
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    output_of("bash", "-ec", script, env=os.environ | {"PATH": path})


@pytest.mark.parametrize(
    "code",
    [b for b in blocks("sh") if not all(map(ELSEWHERE.match, b.values[0].splitlines()))],
)
def test_shell(code, names, request):
    add_task_files(code, names, request)
    save_in_other_formats(code, names["model"], names["x"])
    run_in_shell(code)
    for output in re.findall(r"^tallow .*? (?:-o|--html|--trace) ([^ \n]+)", code, re.M):
        assert os.path.exists(output)
    if "-o results" in code:
        assert_close(np.load("results/output_0.npy"), names["model"](names["x"]))


def test_cpp(names, tmp_path):
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", "digits.tlw")
    (tmp_path / "main.cc").write_text(
        '#include <cstdio>\n#include "tallow/tallow.hpp"\nint main() {\n'
        + block_with("cpp", "digits.tlw")
        + "for (size_t i = 0; i < chances.size(); ++i)"
        + '  std::printf("%a ", chances.data<float>()[i]); }'
    )
    printed = output_of(build(tmp_path / "app", "main.cc", "-ltallow"))
    expected = torch.export.load(EXAMPLES / "digits/digits.pt2").module()(torch.zeros(1, 1, 8, 8))
    assert_close(torch.tensor([list(map(float.fromhex, printed.split()))]), expected)


def test_firmware(names, tmp_path):
    run_in_shell(block_with("sh", "bundle keywords.tlw"))
    head, _, body = block_with("c", "keywords_init").partition("\nint error")
    (tmp_path / "main.c").write_text(f"{head}\nint main(void) {{ int error{body} return error; }}")
    output_of("gcc", "-std=c11", "-Ikeywords", "-c", "main.c")
    output_of("g++", "main.o", *(tmp_path / "keywords").glob("*.cc"), "-o", "app")
    output_of("./app")
    # A firmware in C has no C++ library to link.
    target = ["-mcpu=cortex-m4", "--specs=nosys.specs", "-Ikeywords"]
    output_of("arm-none-eabi-gcc", *target, "main.c", "keywords.o", "keywords_model.o", "-lm")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_and_paths(page):
    text = page.read_text()
    prose = re.sub("```.*?```", "", text, flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [
            re.sub(r"[^\w-]", "", title.lower().replace(" ", "-")) for title in titles
        ]
    folders = "bindings|compiler|delegates|examples|kernels|runtime|schema|tasks|test|tools"
    for path in re.findall(rf"(?:^|[ `])((?:{folders})/[\w/.*-]*[\w*])", text, re.M):
        assert any(ROOT.glob(path)), path
