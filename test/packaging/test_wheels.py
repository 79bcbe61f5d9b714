"""The wheel of each platform. Those for macOS can only be looked at."""

import functools
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from test.bindings import models, task_models
from test.commands import output_of
from test.packaging import cases
from test.packaging.support import RUN_MODEL, cross, in_environment, llvm_tools, package
from test.packaging.wine import wine
from test.support import EXAMPLES

pytestmark = pytest.mark.platforms
LIBRARIES = ("tallow", "tallow_compiler", "tallow_tasks", "tallow_vulkan")


@pytest.fixture(scope="module")
def fixtures(tmp_path_factory):
    """For check_installed.py and the Swift tests. The workflows take it to real machines."""
    folder = Path(os.environ.get("TALLOW_FIXTURES") or tmp_path_factory.mktemp("fixtures"))
    (folder / "bindings").mkdir(parents=True)
    models.write(folder / "bindings")
    task_models.write(folder / "bindings")
    for name, answer in cases.write(folder).items():
        if any(x.dtype == torch.bfloat16 for x in answer.outputs):
            continue  # NumPy lacks the type
        arrays = {f"input_{i}": x.numpy() for i, x in enumerate(answer.inputs)}
        for i, x in enumerate(answer.outputs):
            share = x.is_floating_point() and max(answer.tolerance, 2 * torch.finfo(x.dtype).eps)
            limit = share * np.abs(np.nan_to_num(x.double().numpy(), posinf=0, neginf=0)).max(
                initial=0
            )
            arrays |= {f"output_{i}": x.numpy(), f"limit_{i}": limit}
        np.savez(folder / f"{name}.npz", **arrays)
    shutil.copy(EXAMPLES / "digits/digits.pt2", folder)
    shutil.copy(Path(__file__).with_name("check_installed.py"), folder)
    return folder


def test_the_fixtures_pass_on_this_build(fixtures):
    assert output_of(sys.executable, fixtures / "check_installed.py") == "passed\n"


def wheel_for(platform, tag, folder):
    (wheel,) = package("wheel", folder / "dist", platform).iterdir()
    assert re.fullmatch(rf"tallow-[\d.]+-py3-none-{tag}\.whl", wheel.name)
    print(f"{wheel.name}: {wheel.stat().st_size} bytes")
    return wheel


def install(wheel, tag, folder):
    """pip takes the wheel only if it suits a Python of that platform."""
    tags = [f"--platform={tag}", f"--platform={tag.replace('_2_28', '2014')}"]
    flags = ["--quiet", "--python-version=3.10", "--only-binary=:all:", f"--target={folder}"]
    # Newer ones need functions that Wine 8 lacks.
    output_of(sys.executable, "-m", "pip", "install", *tags, *flags, wheel, "numpy==1.26.4")
    return folder


def python_for(subdir):
    name = f"python-{subdir}"
    script = f"CONDA_SUBDIR={subdir} CONDA_OVERRIDE_GLIBC=2.28 conda_environment {name} python=3.10"
    return Path(in_environment(f'{script}; echo "$cache/{name}"'))


@pytest.mark.parametrize(("cpu", "subdir"), [("x86_64", "linux-64"), ("aarch64", "linux-aarch64")])
def test_linux_with_glibc_2_28(cpu, subdir, fixtures, tmp_path):
    tag = f"manylinux_2_28_{cpu}"
    wheel = wheel_for(f"linux-{cpu}", tag, tmp_path)
    auditor = (
        'install_once "$cache/auditwheel" 6.4.2 create_venv "$cache/auditwheel" auditwheel==6.4.2'
    )
    cache = Path(in_environment(f'{auditor}; echo "$cache"'))
    report = " ".join(output_of(cache / "auditwheel/bin/auditwheel", "show", wheel).split())
    assert int(re.search(rf'following platform tag: "manylinux_2_(\d+)_{cpu}"', report)[1]) <= 28
    site = install(wheel, tag, tmp_path / "site")
    for file in (*site.glob("tallow/*.so"), site / "bin/tallow"):
        paths = re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", output_of("readelf", "--dynamic", file))
        assert set(paths) <= {"$ORIGIN"}

    system = cache / f"gcc-{cpu}/{cpu}-conda-linux-gnu/sysroot"
    variables = {"PYTHONPATH": str(site), "LC_ALL": "C.UTF-8"}
    start = [system / "lib64/ld-linux-x86-64.so.2", "--library-path", system / "lib64"]
    if cpu == "aarch64":
        start = [shutil.which("qemu-aarch64"), "-cpu", "cortex-a76", "-L", system]
        variables["TALLOW_IS_EMULATED"] = "1"
    run = functools.partial(output_of, *start, env=variables)
    assert run(python_for(subdir) / "bin/python3.10", fixtures / "check_installed.py") == "passed\n"
    run(site / "bin/tallow", "compile", fixtures / "digits.pt2", "-o", tmp_path / "digits.tlw")
    assert (tmp_path / "digits.tlw").read_bytes() == (fixtures / "bindings/digits.tlw").read_bytes()


def test_windows(fixtures, tmp_path):
    site = install(
        wheel_for("windows-x86_64", "win_amd64", tmp_path), "win_amd64", tmp_path / "site"
    )
    for file in (*(site / f"tallow/{name}.dll" for name in LIBRARIES), site / "bin/tallow.exe"):
        needed = re.findall(
            r"DLL Name: (\S+)", output_of(f"{llvm_tools()}/llvm-objdump", "-p", file)
        )
        assert needed and all(
            re.match("api-ms-win|ADVAPI|KERNEL|SHELL|tallow.dll", x) for x in needed
        )
    script = "import runpy, sys; sys.path.insert(0, sys.argv[1]); runpy.run_path(sys.argv[2])"
    python = python_for("win-64") / "python.exe"
    shutil.rmtree(python.with_name("lib"), ignore_errors=True)  # pip's, which would hide Lib
    assert wine(python, "-c", script, site, fixtures / "check_installed.py") == b"passed\r\n"
    assert wine(site / "bin/tallow.exe", "--version").startswith(b"tallow ")


@pytest.mark.parametrize("cpu", ["arm64", "x86_64"])
def test_macos(cpu, tmp_path):
    wheel = wheel_for(f"macos-{cpu}", f"macosx_11_0_{cpu}", tmp_path)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path)
    libraries = [tmp_path / f"tallow/lib{name}.dylib" for name in LIBRARIES]
    for file in (*libraries, *tmp_path.glob("*.data/scripts/tallow")):
        headers = output_of(f"{llvm_tools()}/llvm-objdump", "--macho", "--private-headers", file)
        assert cpu.upper() in headers and "minos 11.0" in headers
        # Apple's own CPUs run no code without a signature.
        assert cpu != "arm64" or "LC_CODE_SIGNATURE" in headers
        for needed in re.findall(r"LC_LOAD_DYLIB\n.*\n +name (\S+)", headers):
            assert needed in ("/usr/lib/libSystem.B.dylib", "@rpath/libtallow.dylib")
        assert set(re.findall(r"LC_RPATH\n.*\n +path (\S+)", headers)) <= {"@loader_path"}
    for file in libraries:
        shown = output_of(f"{llvm_tools()}/llvm-nm", "-gUj", file).split()
        assert any(name.startswith("_tallow_") for name in shown)
        assert not [name for name in shown if re.match("_xnn|_cpuinfo|__ZN6tallow", name)]


def test_an_app_links_it_for_apple_arm64(tmp_path):
    build, app = cross("macos-arm64"), tmp_path / "app"
    flags = [f"-I{build.parent}/source/include", build / "libtallow.a", "-lc++", "-o", app]
    tasks = [RUN_MODEL.with_name("run_tasks.cc"), build / "libtallow_tasks.a"]
    output_of(build / "c++", "-std=c++17", *tasks, *flags)
    output_of(build / "cc", RUN_MODEL, *flags)
    image = app.read_bytes()
    assert image[:8] == bytes.fromhex("cffaedfe0c000001")  # Mach-O for arm64
    assert b"_xnn_initialize.tallow" in image and b"_cpuinfo_arm_mach_init" in image
