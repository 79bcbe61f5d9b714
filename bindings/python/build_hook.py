"""Builds the native parts of the wheel: with Bazel in a checkout, and CMake in the source package.

TALLOW_INSTALLED names a folder into which CMake has installed them already, and TALLOW_WHEEL_TAG
the platform that they are for.
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARIES = ("libtallow.so", "libtallow_compiler.so", "libtallow_tasks.so", "libtallow_vulkan.so")
OLDEST_MACOS = "11.0"


def _own_tag() -> str:
    if sys.platform == "darwin":  # Python's own may say universal2
        return f"macosx_{OLDEST_MACOS}_{platform.machine()}".replace(".", "_")
    return sysconfig.get_platform().replace("-", "_").replace(".", "_")


def _build_with_cmake(root: Path, prefix: Path) -> None:
    build = prefix / "build"
    options = ["-DTALLOW_COMPILER=ON", f"-DCMAKE_OSX_DEPLOYMENT_TARGET={OLDEST_MACOS}"]
    if sys.platform == "win32":  # where CMake would choose Visual Studio
        options += ["-GNinja", "-DCMAKE_C_COMPILER=gcc", "-DCMAKE_CXX_COMPILER=g++"]
    for arguments in (
        ["-S", str(root), "-B", str(build), *options],
        ["--build", str(build), "--parallel", str(os.cpu_count())],
        ["--install", str(build), "--strip", "--prefix", str(prefix)],
    ):
        subprocess.run(["cmake", *arguments], check=True)


def _build_with_bazel(root: Path, prefix: Path) -> None:
    if not sys.platform.startswith("linux"):
        raise RuntimeError(
            "cannot build a checkout of Tallow on this system\n"
            "  cause: its Bazel build is for Linux\n"
            "  fix:   install a wheel, or the folder that `tools/package source` makes on Linux"
        )
    environment = dict(os.environ)
    is_own_output = "TALLOW_OUTPUT_NAME" not in environment
    # pip builds in a new folder each time, which would leave an output folder behind for each.
    environment.setdefault("TALLOW_OUTPUT_NAME", prefix.name)
    for name in ("PYTHONPATH", "PYTHONNOUSERSITE"):  # pip's isolation would hide venv and pip
        environment.pop(name, None)

    def bazel(*arguments: str) -> str:
        command = ["bash", str(root / "tools/bazel"), *arguments]
        return subprocess.run(
            command, cwd=root, env=environment, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    try:
        bazel("build", "--experimental_convenience_symlinks=ignore", "//bindings/python:native")
        built = Path(bazel("info", "bazel-bin").strip())
        paths = {f"bindings/c/{name}": "lib" for name in LIBRARIES} | {"tools/cli/tallow": "bin"}
        for path, folder in paths.items():
            (prefix / folder).mkdir(exist_ok=True)
            Path(shutil.copyfile(built / path, prefix / folder / Path(path).name)).chmod(0o755)
    finally:
        if is_own_output:
            flags = ["--experimental_convenience_symlinks=ignore", "--symlink_prefix=/"]
            bazel("clean", "--expunge", *flags)


class NativeBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self._staging = Path(tempfile.mkdtemp(prefix="tallow-wheel-"))
        prefix = Path(os.environ.get("TALLOW_INSTALLED") or self._staging)
        if prefix == self._staging:
            has_cmake = (root / "CMakeLists.txt").exists()
            (_build_with_cmake if has_cmake else _build_with_bazel)(root, prefix)
        # Plugins for Windows link the import libraries.
        libraries = [*prefix.glob("lib/*tallow*"), *prefix.glob("bin/*.dll")]
        if version == "editable":
            for path in libraries:
                shutil.copy(path, root / "bindings/python/tallow")
        else:
            build_data["force_include"] |= {str(path): f"tallow/{path.name}" for path in libraries}
            headers = [*root.glob("bindings/c/tallow/*.h"), *root.glob("bindings/cpp/tallow/*.hpp")]
            build_data["force_include"] |= {
                str(path): f"tallow/include/tallow/{path.name}" for path in headers
            }
            if (root / "licenses").exists():
                build_data["force_include"][str(root / "licenses")] = "tallow/licenses"
        (program,) = (path for path in prefix.glob("bin/*") if path.suffix != ".dll")
        build_data["shared_scripts"] = {str(program): program.name}
        # The libraries are loaded with ctypes, so they serve every Python.
        tag = os.environ.get("TALLOW_WHEEL_TAG") or _own_tag()
        build_data |= {"pure_python": False, "tag": f"py3-none-{tag}"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._staging)
