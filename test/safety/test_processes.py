"""Signals, forks, kills, and files that change under a running program."""

import os
import resource
import signal
import subprocess
import threading

import numpy as np
import pytest
import torch
import torchvision
from torch import nn

import tallow
from test.bindings.models import endless
from test.commands import cli, finish, start_python
from test.support import ALL_ON_XNNPACK, EXAMPLES, Function, assert_close

FOR_GOOD = 2**62


@pytest.fixture
def loop(tmp_path):
    tallow.compile(Function(endless), (torch.tensor(3),)).save(tmp_path / "loop.tlw")
    return tmp_path / "loop.tlw"


def interrupt_until_it_ends(process):
    """A signal that comes before the run has begun may be taken by Python itself."""
    for _ in range(600):
        try:
            return process.wait(0.5)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)
    process.kill()
    pytest.fail("it ignores Ctrl-C")


def with_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it


def test_ctrl_c_in_python(loop):
    script = f"""
        import numpy, os, sys, tallow
        executor = tallow.Executor(tallow.load(sys.argv[1]))
        executor(numpy.array(1))
        try:
            print("running", flush=True)
            executor(numpy.array({FOR_GOOD}))
        except KeyboardInterrupt:
            print(executor(numpy.array(0))[0], flush=True)
            os._exit(0)
        """
    process = start_python(script, loop, preexec_fn=with_ctrl_c)
    assert process.stdout.readline() == "running\n"
    assert interrupt_until_it_ends(process) == 0 and process.stdout.read() == "1.0\n"


def test_ctrl_c_stops_a_compile(tmp_path):
    """Its calibration would take hours."""
    model = torch.nn.Sequential(
        torch.nn.Linear(1, 2048), *(torch.nn.Linear(2048, 2048) for _ in range(4))
    )
    torch.export.save(torch.export.export(model, (torch.ones(256, 1),)), tmp_path / "model.pt2")
    np.save(tmp_path / "samples.npy", np.random.default_rng(0).random((20_000, 256, 1), np.float32))
    script = """
        import pathlib, sys, tallow, threading
        folder = pathlib.Path(sys.argv[1])
        threading.Timer(1, print, ["running"], {"flush": True}).start()
        samples = folder / "samples.npy"
        try:
            tallow.compile(folder / "model.pt2", quantize="int8", calibration=samples)
        except KeyboardInterrupt:
            print("stopped", flush=True)
        """
    process = start_python(script, tmp_path, preexec_fn=with_ctrl_c)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[0] == "stopped\n" and process.returncode == 0


def test_ctrl_c_on_the_command_line(loop, tmp_path):
    np.save(tmp_path / "steps.npy", np.array(FOR_GOOD))
    command = ["tallow", "run", loop, tmp_path / "steps.npy", "-o", tmp_path / "out"]
    assert (
        interrupt_until_it_ends(subprocess.Popen(command, preexec_fn=with_ctrl_c)) == -signal.SIGINT
    )


def test_python_goes_on_during_a_run_and_can_cancel_it(loop):
    executor, codes, messages = tallow.Executor(tallow.load(loop)), [], {}

    def call(steps):
        try:
            executor(np.array(steps))
        except tallow.Error as error:
            messages[error.code] = str(error)
            return error.code
        return 0

    def run():
        while not codes or codes[-1] == 14:
            codes.append(call(FOR_GOOD))

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while call(0) != 14:  # which needs the GIL while the other thread runs
        pass
    while thread.is_alive():
        executor.cancel()
    assert codes[-1] == 13 and "stopped" in messages[13] and "already running" in messages[14]
    assert_close(executor(torch.tensor(2)), torch.ones(64).sin().sin())


def _boxes(x):
    corners = x.cumsum(0)[:, None] * 2 + torch.tensor([0, 0, 1, 1])
    return torchvision.ops.nms(corners, x, 0.5)


# On two million numbers, each would take an hour or more within one task.
@pytest.mark.parametrize(
    "function",
    [
        lambda x: nn.functional.scaled_dot_product_attention(*[x[:, None]] * 3),
        _boxes,
    ],
    ids=["attention", "suppression"],
)
def test_a_cancel_ends_a_quadratic_kernel(function):
    x = torch.ones(2_000_003, dtype=torch.float64)
    executor = tallow.Executor(tallow.compile(Function(function), (x,)))
    # Late enough that the run is usually inside that kernel, and again in case it had not begun.
    done = threading.Event()

    def cancel():
        while not done.wait(1):
            executor.cancel()

    threading.Thread(target=cancel, daemon=True).start()
    with pytest.raises(tallow.Error, match="stopped"):
        executor(x)
    done.set()


@pytest.mark.parametrize("options", [{}, ALL_ON_XNNPACK], ids=["kernels", "xnnpack"])
def test_a_fork_after_use(options, tmp_path):
    model = nn.Sequential(nn.Linear(256, 512), nn.ReLU(), nn.Linear(512, 256)).eval()
    tallow.compile(model, (torch.ones(64, 256),), **options).save(tmp_path / "model.tlw")
    script = """
        import numpy, os, sys, tallow
        program, x = tallow.load(sys.argv[1]), numpy.ones((64, 256), "f")
        used, idle = tallow.Executor(program, 2), tallow.Executor(program, 2)
        expected = used(x)
        if (child := os.fork()) == 0:
            del idle
            same = (numpy.array([used(x), tallow.Executor(program, 2)(x)]) == expected).all()
            del used
            os._exit(0 if same else 1)
        print(os.waitpid(child, 0)[1], (used(x) == expected).all())
        """
    assert finish(start_python(script, tmp_path / "model.tlw")) == "0 True"


def killed_at(size):
    """The system kills the process as a file grows past this size."""

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit, "env": os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}}


@pytest.mark.parametrize("size", [0, 1000, 20000])
def test_a_kill_while_writing_leaves_the_old_file_and_nothing_else(size, tmp_path):
    source, folder = EXAMPLES / "digits/digits.pt2", tmp_path / "folder"
    cli("compile", source, "-o", tmp_path / "new.tlw")
    folder.mkdir()
    (folder / "model.tlw").write_text("old")
    cli("compile", source, "-o", folder / "model.tlw", status=-signal.SIGXFSZ, **killed_at(size))
    bench = ["bench", tmp_path / "new.tlw", "--cache-dir", folder]
    cli(*bench, status=-signal.SIGXFSZ, **killed_at(size))
    script = """
        import signal, sys, tallow
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        tallow.load(sys.argv[1]).save(sys.argv[2])
        """
    process = start_python(script, tmp_path / "new.tlw", folder / "model.tlw", **killed_at(size))
    assert process.wait() == -signal.SIGXFSZ
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == {"model.tlw": b"old"}


@pytest.mark.parametrize("writer", ["python", "command line"])
def test_a_new_compile_leaves_a_mapped_model_as_it_was(writer, tmp_path):
    old, new, x, path = nn.Linear(300, 300), nn.Linear(300, 2), torch.randn(300), tmp_path / "m.tlw"
    tallow.compile(old, (x,)).save(path)
    program = tallow.load(path)  # its weights are not read until the first run
    if writer == "python":
        tallow.compile(new, (x,)).save(path)
    else:
        torch.export.save(torch.export.export(new, (x,)), tmp_path / "new.pt2")
        cli("compile", tmp_path / "new.pt2", "-o", path)
    assert_close(tallow.Executor(program)(x), old(x))
    assert_close(tallow.Executor(tallow.load(path))(x), new(x))
