"""The npm package, in node and in Chromium. With -rP, pytest prints its sizes."""

import gzip
import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import tallow
from test.bindings.models import Total
from test.commands import output_of
from test.packaging import cases
from test.packaging.support import cross, in_environment, package
from test.support import EXAMPLES, ROOT, Function
from test.web.engines import NODES, PAGES, call, in_chromium, in_node, node

pytestmark = pytest.mark.platforms
BOTH = ["node 20", "isolated page"]


def write_methods(path):
    def export(function, *inputs, varies=None):
        shapes = varies and (({0: torch.export.Dim("rows", max=varies)},),)
        return torch.export.export(Function(function), inputs, dynamic_shapes=shapes)

    two, types = torch.ones(2), (torch.float64, torch.int64, torch.bool, torch.float16)
    methods = {
        "forward": export(lambda x: (x * 2, x.argmax(1)), torch.ones(3, 2), varies=8),
        "add": torch.export.export(Total(), (two,)),
        "double": export(lambda x: x.mul_(2).sum(), two.clone()),
        "cast": export(lambda x: [x.to(dtype) for dtype in types], two),
        "noise": export(torch.rand_like, two),
        "repeat": export(lambda x: (x[:, None] * x).cumsum(1)[-1, -1:], two, varies=100_000),
    }
    tallow.compile(methods, metadata={"labels": "cat\n犬 😀"}).save(path)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    package("web", folder / "tallow")
    shutil.copy(Path(__file__).with_name("checks.mjs"), folder)
    write_methods(folder / "methods.tlw")
    return folder


@pytest.fixture(scope="module")
def answers(site):
    answers = cases.write(site)
    for name, answer in answers.items():
        (site / f"{name}.json").write_text(json.dumps([x.shape for x in answer.inputs]))
        for i, x in enumerate(answer.inputs):
            x.contiguous().flatten().view(torch.uint8).numpy().tofile(site / f"{name}.{i}")
    return answers


def tensor_of(output):
    raw = torch.from_numpy(np.array(output["bytes"], np.uint8))
    return raw.view(getattr(torch, output["type"])).reshape(output["shape"])


@pytest.mark.parametrize(
    ("engine", "asked", "threads"),
    [
        ("node 20", 1, 1),
        ("node 20", 3, 3),
        ("node 26", 2, 2),
        ("plain page", 3, 1),
        ("isolated page", 3, 3),
        ("page that forbids workers", 3, 1),
    ],
)
def test_each_operator_and_precision(engine, asked, threads, site, answers):
    results = call(engine, site, "runCases", {"names": list(answers), "threads": asked})
    assert results["threads"] == threads
    for name, answer in answers.items():
        print(name)
        answer.check(map(tensor_of, results[name]))


def test_in_a_web_worker(site, answers):
    results = call("isolated page", site, "inWorker", {"names": ["default"], "threads": 2})
    assert results["threads"] == 2
    answers["default"].check(map(tensor_of, results["default"]))


def test_through_webpack(site, answers, tmp_path):
    """The one that comes with Emscripten."""
    (webpack,) = Path(node("node 26")).parents[1].glob("lib/emscripten-*/node_modules/webpack")
    config = {
        "mode": "production",
        "entry": str(site / "checks.mjs"),
        "experiments": {"outputModule": True},
        "output": {"path": str(tmp_path), "filename": "checks.mjs", "library": {"type": "module"}},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    output_of(node("node 26"), webpack / "bin/webpack.js", "--config", tmp_path / "config.json")
    for path in site.glob("default.*"):
        shutil.copy(path, tmp_path)
    results = call("isolated page", tmp_path, "runCases", {"names": ["default"], "threads": 2})
    assert results["threads"] == 2
    answers["default"].check(map(tensor_of, results["default"]))


@pytest.mark.parametrize("engine", [*NODES, "plain page", "isolated page"])
@pytest.mark.parametrize("check", ["theInterface", "errors"])
def test_the_interface(check, engine, site):
    call(engine, site, check)


@pytest.mark.usefixtures("answers")
@pytest.mark.parametrize("engine", BOTH)
def test_a_damaged_file_is_an_exception(engine, site):
    counts = call(engine, site, "damage")
    assert counts["refused"] > 10 * counts["harmless"]


@pytest.mark.parametrize("engine", ["node 20", "plain page"])
def test_running_out_of_memory_is_an_exception(engine, site):
    assert call(engine, site, "outOfMemory") > 10


@pytest.fixture(scope="module")
def task_site(site, task_models):
    for path in task_models.iterdir():
        (site / path.name).symlink_to(path)
    return site


@pytest.mark.parametrize("engine", ["node 20", "plain page", "isolated page"])
def test_the_tasks(engine, task_site):
    for name, result in call(engine, task_site, "tasks").items():
        expected = (task_site / f"{name}.expected").read_bytes().decode()
        is_text = isinstance(result, str)
        assert result == (expected if is_text else pytest.approx(float(expected), abs=1e-4))


@pytest.mark.parametrize(
    ("page", "model", "module"),
    [
        ("plain page", "methods.tlw", "runtime"),
        ("isolated page", "methods.tlw", "runtime_threads"),
        ("plain page", "embedder.tlw", "tasks"),
    ],
)
def test_a_page_downloads_only_what_it_needs(page, model, module, task_site):
    requested = []
    in_chromium(PAGES[page], task_site, "loadOnly", model, requested)
    assert [name for name in requested if name.endswith(".wasm")] == [f"{module}.wasm"]
    files = [path for path in (task_site / "tallow").rglob("*") if path.name in requested]
    size = sum(len(gzip.compress(path.read_bytes())) for path in files)
    print(f"{module}: {size} bytes, gzipped")
    assert module == "tasks" or size <= 700_000


def test_the_cpp_tests_of_the_kernels():
    printed = output_of(node("node 26"), cross("web", "kernels_test") / "kernels_test.js")
    assert "OK ] Microkernel.IsReachedByMasking/f32_gemm_wasm" in printed


def test_the_example_page(site):
    example = shutil.copytree(EXAMPLES / "web", site / "example")
    (example / "tallow").symlink_to(site / "tallow")
    output_of(sys.executable, EXAMPLES / "camera/export_model.py", example)
    Image.fromarray(data.chelsea()).resize((4510, 3000)).save(site / "cat.jpg")
    Image.fromarray(data.coffee()).save(site / "cup.png")
    names = ["cat.jpg", "checks.mjs", "cup.png"]
    cat, wrong, cup = call("plain page", site, "dropOnTheExample", names)
    assert len(cat) == 6 and re.match("tabby|(Egyptian|tiger) cat", cat[1])
    assert wrong == ["checks.mjs is not a picture that this browser can read."]
    assert cup[1].startswith("espresso")


def test_the_types_have_each_member(site):
    types = (site / "tallow/index.d.mts").read_text()
    for name in in_node("node 20", site, "members", None):
        assert re.search(rf"(class|function|readonly|^ ) {name}\b", types, re.M), name


def test_the_docs_code_runs_from_the_installed_package(site, task_site, tmp_path):
    """It is type-checked too, as a user's would be."""
    path = in_environment(f'echo "{Path(node("node 20")).parent}:$PATH"')
    options = {"cwd": tmp_path, "env": {"PATH": path, "HOME": str(tmp_path)}}
    archive = output_of("npm", "pack", "--offline", site / "tallow", **options).strip()
    output_of("npm", "install", "--offline", "--no-audit", "--prefix", ".", archive, **options)
    for name in ("chat.tlw", "embedder.tlw", "whisper.tlw", "speech.wav"):
        (tmp_path / name).symlink_to(task_site / name)
    tallow.compile(EXAMPLES / "digits/digits.pt2").save(tmp_path / "digits.tlw")
    tsc = in_environment('conda_environment typescript typescript=5.9.3; echo "$cache/typescript"')
    blocks = re.findall("```js\n(.*?)```", (ROOT / "docs/web.md").read_text(), re.S)
    assert len(blocks) >= 2
    for code in blocks:
        given = 'const wave = process.getBuiltinModule("fs").readFileSync("speech.wav");'
        (tmp_path / "run.mjs").write_text(f"{given}\n{code}")
        assert output_of("node", "run.mjs", **options)
        (tmp_path / "typed.mts").write_text(f"declare const wave: ArrayBuffer;\n{code}")
        flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022"]
        output_of(
            "node", f"{tsc}/lib/node_modules/typescript/bin/tsc", *flags, "typed.mts", **options
        )
