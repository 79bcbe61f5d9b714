import hashlib
import os
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest
import torch

import tallow
from test.bindings import models
from test.commands import cli, output_of
from test.packaging.support import in_environment, package
from test.support import EXAMPLES, ROOT, Function
from test.vulkan import lavapipe

CAMERA_APP = EXAMPLES / "camera/android"
JUNIT = ["/usr/share/java/junit4.jar", "/usr/share/java/hamcrest.jar"]
ANDROID_PACKAGE = "pool/main/a/android-framework-23/libandroid-23-java_6.0.1+r72-6_all.deb"
ANDROID_SHA256 = "8af1b6df556971dda0a6da3536ea526a838e0c363afcdd454213d8bce94793e3"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return package("java", tmp_path_factory.mktemp("java"))


def java(library, folder, *arguments, typed="", environment=os.environ):
    """Compiles nothing. -Xcheck:jni only prints what it finds, so this looks for that."""
    path = os.pathsep.join(
        map(str, [library / "tallow.jar", folder, *folder.glob("*.jar"), *JUNIT])
    )
    command = ["java", "-Xcheck:jni", f"-Djava.library.path={library}", "-cp", path, *arguments]
    environment = environment | {"XDG_CACHE_HOME": str(folder / "cache")}
    done = subprocess.run(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        env=environment,
        input=typed,
    )
    assert done.returncode == 0 and "WARNING" not in done.stdout, done.stdout
    return done.stdout


def javac(library, folder, *sources):
    path = os.pathsep.join(map(str, [library / "tallow.jar", *JUNIT]))
    output_of("javac", "-encoding", "UTF-8", "-cp", path, "-d", folder, *sources)


def digit_arguments(folder):
    cli("compile", EXAMPLES / "digits/digits.pt2", "-o", folder / "digits.tlw")
    return folder / "digits.tlw", EXAMPLES / "digits/seven.txt"


def test_junit(library, tmp_path):
    models.write(tmp_path)
    source = Path(__file__).parent / "java/TallowTest.java"
    javac(library, tmp_path, source)
    printed = java(
        library,
        tmp_path,
        f"-Dmodels={tmp_path}",
        "-Xmx128m",
        "org.junit.runner.JUnitCore",
        source.stem,
    )
    assert f"OK ({source.read_text().count('@Test')} tests)" in printed


def test_tasks(library, task_models, tmp_path):
    javac(library, tmp_path, Path(__file__).parent / "java/TasksTest.java")
    runner = ["org.junit.runner.JUnitCore", "TasksTest"]
    assert "OK (3 tests)" in java(library, tmp_path, f"-Dmodels={task_models}", *runner)


def test_each_device(library, tmp_path):
    model = Function(lambda x: (x * 3).sum(1))
    tallow.compile(model, (torch.ones(1, 2),), delegate="vulkan").save(tmp_path / "model.tlw")
    javac(library, tmp_path, Path(__file__).parent / "java/Devices.java")
    environment = lavapipe.child_environment(tmp_path)
    printed = java(library, tmp_path, "Devices", tmp_path / "model.tlw", environment=environment)
    # The validation layers add a line of their own.
    assert re.match(r"(GPU llvmpipe.* 9.0\n)CPU CPU 9.0\n\1", printed)
    assert lavapipe.findings(tmp_path) == ""


def test_the_example(library, tmp_path):
    javac(library, tmp_path, EXAMPLES / "java/Predict.java")
    assert java(library, tmp_path, "Predict", *digit_arguments(tmp_path)) == "7\n"
    assert len(list((tmp_path / "cache/tallow-packed").iterdir())) == 1


def test_a_cache_folder_that_cannot_be_made_is_left_out(library, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    javac(library, tmp_path, EXAMPLES / "java/Predict.java")
    assert java(library, tmp_path, "Predict", *digit_arguments(tmp_path)) == "7\n"


def test_the_camera_app_labels_a_cat_among_stand_ins_for_android(library, tmp_path):
    models.write_camera_files(tmp_path)
    sources = (Path(__file__).parent / "java/camera").rglob("*.java")
    javac(library, tmp_path, *sources, *CAMERA_APP.rglob("Classifier.java"))
    private = f"-Djava.io.tmpdir={tmp_path / 'private'}"
    options = ["--add-opens=java.base/java.io=ALL-UNNAMED", private]
    first, too_soon, again, closed = java(
        library, tmp_path, *options, "Camera", tmp_path
    ).splitlines()
    assert re.fullmatch(r"(tabby|.* cat) \d+%", first)
    assert (too_soon, again, closed) == ("null", first, "1 of 1 closed")
    assert len(list((tmp_path / "private/tallow").iterdir())) == 1


@pytest.mark.platforms
def test_the_examples_in_kotlin(library, task_models, tmp_path):
    kotlin = in_environment(
        'conda_environment kotlin kotlin=2.3.10; echo "$cache/kotlin/libexec/kotlin/bin/kotlinc"'
    )
    flags = [
        "-Werror",
        "-include-runtime",
        "-cp",
        library / "tallow.jar",
        "-d",
        tmp_path / "app.jar",
    ]
    output_of(kotlin, EXAMPLES / "java/Predict.kt", EXAMPLES / "chat/Chat.kt", *flags)
    assert java(library, tmp_path, "PredictKt", *digit_arguments(tmp_path)) == "7\n"
    assert len(java(library, tmp_path, "ChatKt", task_models / "chat.tlw", typed="Hi\n" * 5)) > 20


@pytest.mark.platforms
def test_it_compiles_with_only_androids_classes(tmp_path):
    with urllib.request.urlopen(in_environment("debian_mirror") + ANDROID_PACKAGE) as response:
        archive = response.read()
    assert hashlib.sha256(archive).hexdigest() == ANDROID_SHA256
    (tmp_path / "android.deb").write_bytes(archive)
    output_of("dpkg-deb", "--extract", tmp_path / "android.deb", tmp_path)
    (android,) = {path.resolve() for path in tmp_path.rglob("android.jar")}
    flags = ["-source", "8", "-target", "8", "-bootclasspath", android, "-d", tmp_path / "classes"]
    output_of(
        "javac", *flags, *(ROOT / "bindings/java").rglob("*.java"), *CAMERA_APP.rglob("*.java")
    )
    assert (tmp_path / "classes/org/tallow/Assets.class").exists()
