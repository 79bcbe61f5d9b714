"""Tallow from outside the checkout: the SDK, and another Bazel workspace."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch

from test.commands import cli, output_of
from test.packaging.support import RUN_MODEL, case, cmake, exported_symbols, package
from test.support import EXAMPLES, ROOT, assert_close

SEVEN = (EXAMPLES / "digits/seven.txt").read_text()


@pytest.fixture(scope="module")
def sdk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    return package("sdk", folder / "made here").rename(folder / "moved")


def test_cmake(sdk, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(app C CXX)
        find_package(Tallow 0.1 REQUIRED)
        add_executable(shared {EXAMPLES}/digits/predict.cc)
        target_link_libraries(shared Tallow::tallow)
        add_executable(static {RUN_MODEL})
        target_link_libraries(static Tallow::tallow_static)
        """)
    build = cmake(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={sdk}")
    case("xnnpack", tmp_path).check(build / "static")
    assert "libtallow" not in output_of("readelf", "--dynamic", build / "static")
    model = tmp_path / "digits.tlw"
    output_of(sdk / "bin/tallow", "compile", EXAMPLES / "digits/digits.pt2", "-o", model)
    assert output_of(build / "shared", model, input=SEVEN).startswith("digit 7")


def test_tasks_in_cpp_and_in_the_runner(sdk, task_models, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(app CXX)
        set(CMAKE_CXX_STANDARD 17)
        find_package(Tallow 0.1 REQUIRED)
        add_executable(example {EXAMPLES}/chat/chat.cc)
        target_link_libraries(example Tallow::tallow_tasks)
        add_executable(static {ROOT}/test/packaging/run_tasks.cc)
        target_link_libraries(static Tallow::tallow_tasks_static)
        """)
    build = cmake(tmp_path, tmp_path / "build", f"-DCMAKE_PREFIX_PATH={sdk}")
    output_of(build / "static", cwd=task_models)
    assert len(output_of(build / "example", input="Hi\n" * 5, cwd=task_models)) > 20
    assert b"tallow_chat" not in (sdk / "lib/libtallow.so").read_bytes()
    printed = output_of(
        sdk / "bin/tallow-run", "transcribe", "whisper.tlw", "speech.wav", cwd=task_models
    )
    assert printed.strip() == (task_models / "speech.expected").read_text()


def test_the_static_runner_works_when_it_is_bound_to_one_core(sdk, tmp_path):
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", tmp_path / "digits.tlw")
    bound = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    printed = output_of(*bound, sdk / "bin/tallow-run", "bench", tmp_path / "digits.tlw", "--json")
    assert json.loads(printed)["threads"] == 1


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(static, sdk, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(sdk / "lib/pkgconfig")}
    kind = ["--static"] if static else []
    flags = output_of("pkg-config", "--cflags", "--libs", *kind, "tallow", env=environment).split()
    linking = "-static" if static else f"-Wl,-rpath,{sdk / 'lib'}"
    output_of("gcc", "-std=c99", RUN_MODEL, *flags, linking, "-o", tmp_path / "app")
    case("default", tmp_path).check(tmp_path / "app")


def test_only_the_c_abi_can_clash(sdk):
    archive = output_of("nm", "--extern-only", "--defined-only", "-j", sdk / "lib/libtallow.a")
    symbols = {line for line in archive.split() if not line.endswith(":")}
    assert "tallow_executor_run" in symbols and symbols <= exported_symbols(
        sdk / "lib/libtallow.so"
    )


def test_each_dependency_has_its_licence(sdk):
    dependencies = {path.stem for path in (ROOT / "third_party").glob("*.BUILD")}
    licences = {path.stem for path in (sdk / "licenses").iterdir() if path.stat().st_size > 500}
    assert licences == dependencies - {"minizip"} | {"zlib"}


def test_the_runner_stands_alone(sdk, tmp_path):
    runner, model = sdk / "bin/tallow-run", case("default", tmp_path)
    assert "no dynamic section" in output_of("readelf", "--dynamic", runner)
    assert b"aten.convolution" not in runner.read_bytes()
    np.savez(tmp_path / "in.npz", *(tensor.numpy() for tensor in model.inputs))
    output_of(runner, "run", model.path, tmp_path / "in.npz", "-o", tmp_path, "--threads", "2")
    assert_close(torch.from_numpy(np.load(tmp_path / "output_0.npy")), model.expected)
    assert "lstm" in output_of(runner, "bench", model.path, "--profile")
    assert subprocess.run([runner, "compile"], capture_output=True).returncode == 2


def test_a_package_replaces_nothing(tmp_path):
    (tmp_path / "mine").touch()
    result = subprocess.run(
        [ROOT / "tools/package", "sdk", tmp_path], capture_output=True, text=True
    )
    assert result.returncode == 1 and "in the way" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.platforms
def test_another_bazel_workspace(tmp_path):
    # Only where Bazel cannot download its own rule sets does a workspace need the stand-ins.
    stand_ins = "".join(
        f'local_repository(name = "{path.name}", path = "{path}")\n'
        for path in (ROOT / "third_party/stand_ins").iterdir()
    )
    (tmp_path / "WORKSPACE").write_text(
        f'{stand_ins}local_repository(name = "tallow", path = "{ROOT}")\n'
        'load("@tallow//third_party:dependencies.bzl", "tallow_dependencies")\n'
        "tallow_dependencies()\n"
    )
    (tmp_path / "BUILD").write_text(
        'cc_binary(name = "app", srcs = ["predict.cc"], deps = ["@tallow//bindings/cpp:tallow"])\n'
    )
    shutil.copy(EXAMPLES / "digits/predict.cc", tmp_path)
    # A copy of the launcher makes this folder the workspace, without Tallow's .bazelrc.
    shutil.copy(ROOT / ".bazelversion", tmp_path)
    (tmp_path / "tools").mkdir()
    for name in ("bazel", "environment.sh", "conda_install.py"):
        shutil.copy(ROOT / "tools" / name, tmp_path / "tools")
    bazel = tmp_path / "tools/bazel"
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", tmp_path / "digits.tlw")
    try:
        output_of(bazel, "build", "--noenable_bzlmod", "-c", "opt", "--cxxopt=-std=c++17", "//:app")
        printed = output_of(tmp_path / "bazel-bin/app", tmp_path / "digits.tlw", input=SEVEN)
    finally:
        output_of(bazel, "clean", "--noenable_bzlmod", "--expunge")
    assert printed.startswith("digit 7")


def test_bazel_and_cmake_build_highway_for_the_same_instruction_sets():
    bazel, cmake = (
        set(re.findall(r"HWY_\w+", (ROOT / path).read_text()))
        for path in ("third_party/highway.BUILD", "tools/packaging/dependencies.cmake")
    )
    # Only CMake builds for the web.
    assert bazel | {"HWY_WASM"} == cmake and "HWY_AVX2" in bazel
