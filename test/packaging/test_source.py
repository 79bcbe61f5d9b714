"""The source package, built with CMake as Gradle and Xcode would. With -rP, pytest prints sizes."""

import re
import subprocess

import pytest
import torch

import tallow
from test.commands import cli, output_of
from test.packaging.support import (
    KINDS,
    RUN_MODEL,
    TARGETS,
    case,
    cmake,
    exported_symbols,
)
from test.support import ALL_ON_XNNPACK, EXAMPLES, Function

pytestmark = pytest.mark.platforms


def build_for(target, source, selection=""):
    prefix, processor, _ = TARGETS[target]
    options = [f"-DCMAKE_C_COMPILER={prefix}gcc", f"-DCMAKE_CXX_COMPILER={prefix}g++"]
    if processor:
        options += ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    options += [f"-DTALLOW_{part}=ON" for part in ("JNI", "TASKS", "VULKAN")]
    options.append(f"-DTALLOW_SELECTION={selection}")
    return cmake(source, source.parent / target, *options)


def runner_for(target, source, folder, selection=""):
    """Gives the command that runs a model, and the stripped library's size."""
    prefix, _, emulator = TARGETS[target]
    library = folder / "libtallow.so"
    output_of(f"{prefix}strip", build_for(target, source, selection) / library.name, "-o", library)
    flags = [f"-I{source}/include", f"-L{folder}", "-ltallow", f"-Wl,-rpath,{folder}"]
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
    assert target != "aarch64" or size < 2_000_000


@pytest.mark.parametrize("target", TARGETS)
def test_the_tasks_run(target, source, task_models, tmp_path):
    (prefix, _, emulator), build = TARGETS[target], build_for(target, source)
    program = ["-std=c++17", f"-I{source}/include", RUN_MODEL.with_name("run_tasks.cc")]
    output_of(
        f"{prefix}g++",
        *program,
        build / "libtallow_tasks.a",
        build / "libtallow.a",
        "-o",
        tmp_path / "app",
    )
    output_of(*emulator, tmp_path / "app", cwd=task_models)
    output_of(f"{prefix}strip", build / "libtallow_tasks.so", "-o", tmp_path / "stripped.so")
    print(f"{target}: the tasks have {(tmp_path / 'stripped.so').stat().st_size} bytes")


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("name", "kind"), [("tallow", "Native"), ("tallow_tasks", "NativeTasks")])
def test_the_jni_library_suits_android(name, kind, target, source):
    library = build_for(target, source) / f"lib{name}_jni.so"
    java = (source / f"bindings/java/src/org/tallow/{kind}.java").read_text()
    methods = re.findall(r"static native \S+ (\w+)\(", java)
    abi = exported_symbols(library.with_name(f"lib{name}.so"))
    assert exported_symbols(library) == abi | {f"Java_org_tallow_{kind}_{x}" for x in methods}
    headers = output_of("readelf", "--program-headers", "--wide", library)
    assert set(re.findall(r"LOAD .* (0x\w+)\n", headers)) == {"0x4000"}
    needed = re.findall(r"NEEDED.*(libtallow\w*)", output_of("readelf", "--dynamic", library))
    assert needed == (["libtallow_jni"] if name == "tallow_tasks" else [])


@pytest.mark.parametrize("target", TARGETS)
def test_the_vulkan_library_suits_android(target, source, tmp_path):
    library = build_for(target, source) / "libtallow_vulkan.so"
    assert exported_symbols(library) == {"tallow_private_vulkan"}
    headers = output_of("readelf", "--program-headers", "--wide", library)
    assert set(re.findall(r"LOAD .* (0x\w+)\n", headers)) == {"0x4000"}
    needed = re.findall(r"NEEDED.*\[(.*)\]", output_of("readelf", "--dynamic", library))
    assert needed and not any(re.search("tallow|vulkan", name) for name in needed)
    output_of(f"{TARGETS[target][0]}strip", library, "-o", tmp_path / "stripped.so")
    print(f"{target}: the GPU's library has {(tmp_path / 'stripped.so').stat().st_size} bytes")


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
