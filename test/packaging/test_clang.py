"""The source package for Arm, with each Clang that an NDK or Xcode may have."""

import shutil

import pytest

from test.commands import output_of
from test.packaging.support import KINDS, RUN_MODEL, TARGETS, case, cmake, in_environment

# The first is that of NDK r25.
VERSIONS = [14, *(pytest.param(n, marks=pytest.mark.platforms) for n in range(15, 23))]
# As an app that also has LiteRT would.
OTHER_USER = """
#include <stdlib.h>
#include "cpuinfo.h"
#include "xnnpack.h"
__attribute__((constructor)) static void Start(void) {
  if (!cpuinfo_initialize() || xnn_initialize(NULL) != xnn_status_success) abort();
}
"""


def clang(version):
    name = f"clang-{version}"
    return shutil.which(name) or in_environment(
        f'conda_environment {name} {name}; echo "$cache/{name}/bin/{name}"'
    )


@pytest.mark.parametrize("target", ["aarch64", "armv7"])
@pytest.mark.parametrize("version", VERSIONS)
def test_the_static_library_runs_beside_another_xnnpack(version, target, source, tmp_path):
    prefix, processor, emulator = TARGETS[target]
    options = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_SYSTEM_PROCESSOR={processor}"]
    # Only to compile, as a Clang on its own may find no linker.
    options += ["-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    options += [
        f"-DCMAKE_{tool.upper()}={shutil.which(prefix + tool)}"
        for tool in ("nm", "objcopy", "ar", "ranlib")
    ]
    for language in ("C", "CXX", "ASM"):
        options += [
            f"-DCMAKE_{language}_COMPILER={clang(version)}",
            f"-DCMAKE_{language}_FLAGS=--target={prefix[:-1]} --gcc-toolchain=/usr",
        ]
    build = source.parent / f"clang-{version}-{target}"
    library = cmake(source, build, *options, targets=["tallow_static"]) / "libtallow.a"
    lines = output_of(f"{prefix}nm", "--defined-only", "--extern-only", "-j", library).split()
    shown = {name for name in lines if not name.endswith((".tallow", ".o:"))}
    assert "tallow_executor_run" in shown and all(name.startswith("tallow_") for name in shown)

    # The dependencies' objects, under their own names, are the other copy.
    other = [
        path for path in build.glob("CMakeFiles/tallow_*/**/*.o") if "third_party" in path.parts
    ]
    (tmp_path / "other.c").write_text(OTHER_USER)
    folders = [source / "include", *source.glob("third_party/*/include")]
    output_of(
        f"{prefix}gcc",
        *(f"-I{folder}" for folder in folders),
        RUN_MODEL,
        tmp_path / "other.c",
        *other,
        "-Wl,--whole-archive",
        library,
        "-Wl,--no-whole-archive,--gc-sections",
        "-lstdc++",
        "-lm",
        "-o",
        tmp_path / "app",
    )
    for kind in KINDS:
        case(kind, tmp_path).check(*emulator, tmp_path / "app")
