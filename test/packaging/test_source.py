"""The source package, built with CMake as Gradle and Xcode would. With -rP, pytest prints sizes."""

import filecmp
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import torch

import tallow
from test.commands import cli, output_of
from test.packaging.support import (
    KINDS,
    RUN_MODEL,
    case,
    cmake,
    exported_symbols,
    in_environment,
    package,
)
from test.support import ALL_ON_XNNPACK, EXAMPLES, Function

pytestmark = pytest.mark.platforms

# The compiler's prefix, CMake's name for the processor, and how its programs are run.
TARGETS = {
    "host": ("", None, []),
    "aarch64": ("aarch64-linux-gnu-", "aarch64", ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]),
    "armv7": (
        "arm-linux-gnueabihf-",
        "armv7-a",
        ["qemu-arm", "-cpu", "cortex-a7", "-L", "/usr/arm-linux-gnueabihf"],
    ),
}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """It stays in the cache with its builds, which take minutes. Only changes are copied."""
    fresh = package("source", tmp_path_factory.mktemp("source"))
    kept = Path(in_environment('echo "$output_base"') + "-cmake") / "source"
    names = {path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file()}
    for path in list(kept.rglob("*")):
        if path.is_file() and path.relative_to(kept) not in names:
            path.unlink()
    for name in names:
        if not (kept / name).exists() or not filecmp.cmp(fresh / name, kept / name, shallow=False):
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(fresh / name, kept / name)
    return kept


def build_for(target, source, selection=""):
    prefix, processor, _ = TARGETS[target]
    options = [f"-DCMAKE_C_COMPILER={prefix}gcc", f"-DCMAKE_CXX_COMPILER={prefix}g++"]
    if processor:
        options += ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    options += ["-DTALLOW_JNI=ON", f"-DTALLOW_SELECTION={selection}"]
    return cmake(source, source.parent / target, *options)


def runner_for(target, source, folder, selection=""):
    """Gives the command that runs a model, and the stripped library's size."""
    prefix, _, emulator = TARGETS[target]
    library = folder / "libtallow.so"
    output_of(f"{prefix}strip", build_for(target, source, selection) / library.name, "-o", library)
    flags = [f"-I{source}/bindings/c", f"-L{folder}", "-ltallow", f"-Wl,-rpath,{folder}"]
    output_of(f"{prefix}gcc", RUN_MODEL, *flags, "-o", folder / "app")
    print(f"{target}: {library.stat().st_size} bytes")
    return [*emulator, folder / "app"], library.stat().st_size


@pytest.mark.parametrize("target", TARGETS)
def test_files_from_this_machine_run(target, source, tmp_path):
    command, size = runner_for(target, source, tmp_path)
    for kind in KINDS:
        case(kind, tmp_path).check(*command)
        if target == "aarch64":
            case(kind, tmp_path).check(*command[:-1], "-cpu", "cortex-a53", command[-1])
    assert target != "aarch64" or size <= 3_000_000


@pytest.mark.parametrize("target", TARGETS)
def test_the_jni_library_suits_android(target, source):
    library = build_for(target, source) / "libtallow_jni.so"
    java = (source / "bindings/java/src/org/tallow/Native.java").read_text()
    methods = re.findall(r"static native \S+ (\w+)\(", java)
    assert exported_symbols(library) == {f"Java_org_tallow_Native_{name}" for name in methods}
    headers = output_of("readelf", "--program-headers", "--wide", library)
    assert set(re.findall(r"LOAD .* (0x\w+)\n", headers)) == {"0x4000"}
    assert "libtallow" not in output_of("readelf", "--dynamic", library).replace(library.name, "")


def test_a_build_for_given_models(source, tmp_path):
    _, whole = runner_for("aarch64", source, tmp_path)
    header = tmp_path / "selection.h"
    cases = [case(kind, tmp_path) for kind in ("default", "xnnpack")]
    cli("select", *(model.path for model in cases), "-o", header)
    command, size = runner_for("aarch64", source, tmp_path, header)
    for model in cases:
        model.check(*command)
    symbols = output_of("nm", source.parent / "aarch64/libtallow.so")
    assert size < whole and "xnn_create_convolution2d" in symbols and "kLstm" in symbols
    assert not re.findall("xnn_create_deconvolution2d|kFft|kInt8Gemm", symbols)
    for function, options in ((torch.cos, {}), (torch.neg, ALL_ON_XNNPACK)):
        tallow.compile(Function(function), (torch.ones(99, 99),), **options).save(
            tmp_path / "other.tlw"
        )
        refusal = subprocess.run(
            [*command, tmp_path / "other.tlw", "."], capture_output=True, text=True
        )
        assert refusal.returncode == 1 and "tallow select" in refusal.stderr

    tallow.compile(EXAMPLES / "digits/digits.pt2", delegate="none").save(tmp_path / "digits.tlw")
    cli("select", tmp_path / "digits.tlw", "-o", header)
    _, size = runner_for("aarch64", source, tmp_path, header)
    symbols = output_of("nm", source.parent / "aarch64/libtallow.so")
    assert size < whole and " xnn_" not in symbols and "kSoftmax" in symbols


def test_clang_accepts_the_sources_for_32_bit_arm(source):
    """The NDK's compiler is Clang, which refuses some of what GCC only warns of."""
    flags = build_for("armv7", source) / "CMakeFiles/tallow_runtime.dir/flags.make"
    words = shlex.split(" ".join(re.findall(r"^CXX_\w+ = (.*)", flags.read_text(), re.M)))
    words.remove("-mfp16-format=ieee")
    folders = ("runtime", "kernels", "delegates", "api", "bindings/c")
    files = [path for folder in folders for path in (source / folder).rglob("*.cc")]
    output_of(
        "clang++", "--target=armv7-linux-gnueabihf", "-std=c++17", "-fsyntax-only", *words, *files
    )


# zig has its own words for Clang's -march.
ZIG_WRAPPER = """#!/usr/bin/env bash
set -- "${@/-march=armv8.2-a/-mcpu=apple_m1}"
exec "%s" %s %s "${@/+fp16/+fullfp16}"
"""


def test_it_links_for_apple_arm64(source, tmp_path):
    zig = in_environment('conda_environment zig zig=0.15.2; echo "$cache/zig/bin/zig"')
    build = source.parent / "apple"
    build.mkdir(exist_ok=True)
    for tool in ("cc", "c++", "ar", "ranlib"):
        target = "-target aarch64-macos.11.0" if tool.startswith("c") else ""
        (build / tool).write_text(ZIG_WRAPPER % (zig, tool, target))
        (build / tool).chmod(0o755)
    tools = {"C_COMPILER": "cc", "CXX_COMPILER": "c++", "AR": "ar", "RANLIB": "ranlib"}
    options = [f"-DCMAKE_{name}={build / tool}" for name, tool in tools.items()]
    options += ["-DCMAKE_SYSTEM_NAME=Darwin", "-DCMAKE_SYSTEM_PROCESSOR=arm64"]
    cmake(source, build, *options, targets=["tallow_static"])
    app = tmp_path / "app"
    output_of(
        build / "cc", f"-I{source}/bindings/c", RUN_MODEL, build / "libtallow.a", "-lc++", "-o", app
    )
    image = app.read_bytes()
    assert image[:8] == bytes.fromhex("cffaedfe0c000001")  # Mach-O for arm64
    assert b"_xnn_create_runtime" in image and b"_cpuinfo_arm_mach_init" in image
