"""The Swift package on Linux: with the machine's Swift, or else Debian 13's in a chroot."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from test.bindings import models, task_models
from test.packaging.support import in_environment, package
from test.support import EXAMPLES, ROOT

INSTALL = """
need mmdebstrap mmdebstrap
install_once "$cache/swift" swiftlang-6.0.3 mmdebstrap --variant=apt \
  --include=swiftlang,swiftlang-dev,pkgconf,g++,git trixie "$cache/swift" "$(debian_mirror)"
echo "$cache/swift"
"""
# The mounts are private to this command, and end with it.
IN_TREE = """
mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && mount --bind "$1" "$0/mnt" &&
  shift && exec chroot "$0" "$@"
"""


@pytest.mark.platforms
def test_swift(tmp_path):
    package("sdk", tmp_path / "sdk")
    shutil.copytree(ROOT / "bindings/swift", tmp_path / "package", ignore=lambda *_: [".build"])
    models.write(tmp_path)
    task_models.write(tmp_path)
    models.write_camera_files(tmp_path)
    tests = tmp_path / "package/Tests/TallowTests"
    shutil.copy(EXAMPLES / "camera/ios/Classifier.swift", tests)
    shutil.copy(Path(__file__).with_name("CameraTests.swift"), tests)
    shutil.copy(EXAMPLES / "camera/ios/CameraApp.swift", tmp_path)
    prefix, folder = [], tmp_path
    if not shutil.which("swift"):
        assert os.geteuid() == 0, "install Swift, or run this as root so that it can get Debian's"
        prefix = ["unshare", "--mount", "sh", "-c", IN_TREE, in_environment(INSTALL), tmp_path]
        folder = "/mnt"
    variables = {
        "PKG_CONFIG_PATH": f"{folder}/sdk/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{folder}/sdk/lib",
        "TALLOW_TEST_MODELS": str(folder),
        "XDG_CACHE_HOME": f"{folder}/caches",
        "TMPDIR": str(folder),
    }
    done = subprocess.run(
        [*prefix, "swift", "test", "--package-path", f"{folder}/package"],
        env=os.environ | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0 and "warning:" not in done.stdout, done.stdout
    assert re.search(r"Executed [1-9]\d* tests, with 0 failures", done.stdout)
    assert any((tmp_path / "caches/tallow-packed").iterdir())
    # Without Apple's frameworks, only its syntax can be checked.
    subprocess.run(
        [*prefix, "swiftc", "-parse", "-parse-as-library", f"{folder}/CameraApp.swift"], check=True
    )
