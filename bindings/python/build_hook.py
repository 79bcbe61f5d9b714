"""Builds the native parts of the wheel with Bazel."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LIBRARIES = ("libtallow.so", "libtallow_compiler.so", "libtallow_tasks.so")
HEADERS = (
    "c/tallow/tallow.h",
    "c/tallow/plugin.h",
    "c/tallow/compiler.h",
    "c/tallow/tasks.h",
    "cpp/tallow/tallow.hpp",
    "cpp/tallow/tasks.hpp",
)


class NativeBuildHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self._staging = Path(tempfile.mkdtemp(prefix="tallow-wheel-"))
        self._build(root)
        if version == "editable":
            for name in LIBRARIES:
                shutil.copy(self._staging / name, root / "bindings/python/tallow" / name)
        else:
            build_data["force_include"] |= {
                str(self._staging / name): f"tallow/{name}" for name in LIBRARIES
            }
            build_data["force_include"] |= {
                str(root / "bindings" / path): f"tallow/include/tallow/{Path(path).name}"
                for path in HEADERS
            }
        build_data["shared_scripts"] = {str(self._staging / "tallow"): "tallow"}
        # The libraries are loaded with ctypes, so they serve every Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data |= {"pure_python": False, "tag": f"py3-none-{platform}"}

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        shutil.rmtree(self._staging)

    def _build(self, root: Path) -> None:
        """Leaves the programs in the staging folder."""
        environment = dict(os.environ)
        is_own_output = "TALLOW_OUTPUT_NAME" not in environment
        # pip builds in a new folder each time, which would leave an output folder behind for each.
        environment.setdefault("TALLOW_OUTPUT_NAME", self._staging.name)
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
            for path in (*(f"bindings/c/{name}" for name in LIBRARIES), "tools/cli/tallow"):
                Path(shutil.copyfile(built / path, self._staging / Path(path).name)).chmod(0o755)
        finally:
            if is_own_output:
                bazel(
                    "clean",
                    "--expunge",
                    "--experimental_convenience_symlinks=ignore",
                    "--symlink_prefix=/",
                )
