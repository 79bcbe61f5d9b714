"""A bundle's folder in the hands of other compilers and build systems."""

import json
import shutil

import numpy as np
import pytest
from torch import nn

from test.commands import cli, output_of
from test.firmware.support import STRICT, int8_bundle
from tools.bench.boards import EXAMPLE, on_board

MAIN = """
#include <model.h>
static uint64_t arena[MODEL_ARENA_BYTES / 8];
static int8_t x[MODEL_INPUT_0_COUNT];
int main(void) { return model_init(arena, sizeof(arena)) || model_run(x, NULL); }
"""


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toolchains")
    layers = [
        nn.Conv2d(3, 9, 3),
        nn.ReLU(),
        nn.Conv2d(9, 9, 3, groups=9),
        nn.MaxPool2d(2),
        nn.Flatten(),
    ]
    return folder, *int8_bundle(folder, nn.Sequential(*layers, nn.Linear(81, 7)), (1, 3, 10, 10))


@pytest.fixture
def library(case, tmp_path):
    return shutil.copytree(case[0] / "model", tmp_path / "libraries/model")


def test_it_needs_no_library_at_all(library):
    flags = ["-march=rv32imc", "-mabi=ilp32", "-ffreestanding", "-Os", "-std=c++11", *STRICT]
    output_of("riscv64-unknown-elf-g++", *flags, "-c", "model.cc", cwd=library)
    needed = output_of(
        "riscv64-unknown-elf-nm", "--undefined-only", "-j", library / "model.o"
    ).split()
    assert set(needed) <= {"model_model", "memcpy", "memset"}


@pytest.mark.parametrize("cpu", ["cortex-m0", "cortex-m3", "cortex-m4", "cortex-m55"])
def test_clang(cpu, case, tmp_path):
    folder, x, expected = case
    shutil.copytree(folder / "model", tmp_path / "model")
    flags = [
        "--target=arm-none-eabi",
        f"-mcpu={cpu}",
        "-ffreestanding",
        "-O2",
        "-fshort-enums",
        *STRICT,
    ]
    flags += ["-mfloat-abi=hard" if cpu == "cortex-m55" else "-mfloat-abi=soft", "-fno-exceptions"]
    output_of("clang++", *flags, "-c", "model/model.cc", "-o", "clang.o", cwd=tmp_path)
    (tmp_path / "model/model.cc").write_text("")
    found = on_board(tmp_path, x, expected, cpu, [f"-Wl,{tmp_path}/clang.o"])
    np.testing.assert_array_equal(found.output, expected)


def test_models_share_their_kernels(case, library):
    cli("bundle", case[0] / "model.tlw", "-o", library, "--name", "other")
    output_of(
        "arm-none-eabi-g++", "-mcpu=cortex-m4", "-Os", "-c", "model.cc", "other.cc", cwd=library
    )
    output_of("arm-none-eabi-ld", "-r", "model.o", "other.o", "-o", "both.o", cwd=library)
    one, both = (
        int(output_of("arm-none-eabi-size", library / name).split()[6])
        for name in ("model.o", "both.o")
    )
    assert both < 1.5 * one


# Stand-ins for the commands of each system, with the effects that its manual gives them.
ZEPHYR = """
include_directories(${CMAKE_SOURCE_DIR})
add_library(zephyr_interface INTERFACE)
macro(zephyr_library_named name)
  set(ZEPHYR_CURRENT_LIBRARY ${name})
  add_library(${name} STATIC "")
  target_link_libraries(${name} PUBLIC zephyr_interface)
endmacro()
function(zephyr_library_sources)
  target_sources(${ZEPHYR_CURRENT_LIBRARY} PRIVATE ${ARGN})
endfunction()
function(zephyr_include_directories)
  target_include_directories(zephyr_interface INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/${ARGN})
endfunction()
set(ZEPHYR_CURRENT_MODULE_DIR ${CMAKE_SOURCE_DIR}/libraries/model)
set(built model)
"""
ESP_IDF = """
set(ESP_PLATFORM 1)
set(built __idf_model)
macro(idf_component_register)
  cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
  set(COMPONENT_LIB __idf_model)
  add_library(${COMPONENT_LIB} STATIC ${given_SRCS})
  target_include_directories(${COMPONENT_LIB} PUBLIC ${given_INCLUDE_DIRS})
endmacro()
"""


@pytest.mark.parametrize("system", [ZEPHYR, ESP_IDF], ids=["Zephyr", "ESP-IDF"])
def test_as_a_module_or_a_component(system, library, tmp_path):
    (tmp_path / "main.c").write_text(MAIN)
    (tmp_path / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.20)\nproject(app C CXX)\n{system}"
        "add_subdirectory(libraries/model)\nadd_executable(app main.c)\n"
        "target_link_libraries(app ${built})\n"
    )
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build")
    output_of("cmake", "--build", tmp_path / "build")
    output_of(tmp_path / "build/app")


PLATFORM = """
name=Bare
version=1.0.0
tool=arm-none-eabi-g++ -mcpu=cortex-m0 -DARDUINO -Os -std=gnu++11 -fno-exceptions --specs=nano.specs
recipe.cpp.o.pattern={tool} -c {includes} "{source_file}" -o "{object_file}"
recipe.c.o.pattern={tool} -x c -w -c {includes} "{source_file}" -o "{object_file}"
recipe.preproc.macros={tool} -w -x c++ -E -CC {includes} "{source_file}" \
-o "{preprocessed_file_path}"
recipe.ar.pattern=arm-none-eabi-ar rcs "{archive_file_path}" "{object_file}"
recipe.c.combine.pattern=arm-none-eabi-gcc -mcpu=cortex-m0 -nostartfiles -T SCRIPT {object_files} \
-Wl,--whole-archive "{archive_file_path}" -Wl,--no-whole-archive -o "{build.path}/sketch.elf"
"""


def test_as_an_arduino_library(library, tmp_path):
    core = tmp_path / "hardware/test/arm/cores/bare"
    core.mkdir(parents=True)
    for name in ("board.c", "board.h"):
        shutil.copy(EXAMPLE / name, core)
    (core / "Arduino.h").touch()
    (core / "../../boards.txt").write_text(
        "bit.name=Bit\nbit.build.core=bare\nbit.build.board=BIT\n"
    )
    (core / "../../platform.txt").write_text(PLATFORM.replace("SCRIPT", str(EXAMPLE / "board.ld")))
    for name in ("sketch", "build"):
        (tmp_path / name).mkdir()
    (tmp_path / "sketch/sketch.ino").write_text(MAIN)
    folders = [
        "-hardware",
        "hardware",
        "-hardware",
        "/usr/share/arduino-builder",
        "-tools",
        "/usr/bin",
    ]
    folders += ["-libraries", "libraries", "-build-path", tmp_path / "build"]
    output_of(
        "arduino-builder", *folders, "-fqbn", "test:arm:bit", "sketch/sketch.ino", cwd=tmp_path
    )
    qemu = ["qemu-system-arm", "-machine", "mps2-an385", "-nographic", "-semihosting", "-kernel"]
    output_of(*qemu, tmp_path / "build/sketch.elf", input="", timeout=60)
    assert (
        library / json.loads((library / "library.json").read_text())["build"]["srcDir"]
    ).is_dir()
