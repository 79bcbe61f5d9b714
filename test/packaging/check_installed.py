"""Checks an installed wheel on any system, with only NumPy. test_wheels.py writes its folder."""

import gc
import os
import shutil
import signal
import tempfile
import threading
from pathlib import Path

import numpy as np

import tallow

HERE = Path(__file__).resolve().parent
BINDINGS = HERE / "bindings"


def refused(code, action):
    try:
        action()
    except tallow.Error as error:
        assert error.code == code and "\n  cause: " in str(error) and "\n  fix: " in str(error), (
            error
        )
        return str(error)
    raise AssertionError(f"there was no error {code}")


def leaves(tree):
    if not isinstance(tree, tuple | list):
        return [tree]
    return [leaf for branch in tree for leaf in leaves(branch)]


def check_cases():
    paths = sorted(HERE.glob("*.npz"))
    assert len(paths) > 20
    for path in paths:
        arrays = dict(np.load(path))
        inputs = [array for name, array in arrays.items() if name.startswith("input")]
        program = tallow.load(path.with_suffix(".tlw"))
        outputs = tallow.Executor(program, threads=2)(*inputs)
        for i, output in enumerate(leaves(outputs)):
            expected, limit = arrays[f"output_{i}"], arrays[f"limit_{i}"]
            np.testing.assert_allclose(output, expected, 0, limit, err_msg=f"{path.stem} {i}")


def check_files(folder):
    seven = np.fromfile(BINDINGS / "digits.input", np.float32).reshape(1, 1, 8, 8)
    expected = np.fromfile(BINDINGS / "digits.output", np.float32)
    model = folder / "модель.tlw"
    tallow.compile(shutil.copy(HERE / "digits.pt2", folder / "é.pt2")).save(model)
    for _ in range(2):
        executor = tallow.Executor(tallow.load(model, cache_dir=folder / "缓存"))
        tallow.load(model).save(model)
        np.testing.assert_allclose(executor(seven)[0], expected, atol=1e-5)
    assert len(list(folder.glob("缓存/*.packed"))) == 1

    assert "😀" in refused(1, lambda: tallow.load(folder / "none.tlw"))
    refused(2, lambda: tallow.load(__file__))
    (folder / "short.tlw").write_bytes(model.read_bytes()[:-9])
    refused(3, lambda: tallow.load(folder / "short.tlw"))
    refused(6, lambda: tallow.Executor(tallow.load(model), memory_limit=100)(seven))


def check_gpu_library(_):
    """With or without a GPU, the wheel's own library is found, and the answer is right."""
    seven = np.fromfile(BINDINGS / "digits.input", np.float32).reshape(1, 1, 8, 8)
    expected = np.fromfile(BINDINGS / "digits.output", np.float32)
    executor = tallow.Executor(tallow.compile(HERE / "digits.pt2", delegate="vulkan"))
    np.testing.assert_allclose(executor(seven)[0], expected, atol=1e-5)
    reason = executor.device.reason
    assert executor.device.kind == "gpu" or "no GPU to run on" in reason or "faster" in reason, (
        reason
    )


def check_state_and_interrupt(folder):
    program = tallow.load(BINDINGS / "methods.tlw")
    executor, other = tallow.Executor(program), tallow.Executor(program)
    executor.run("add", np.array([1, 2], np.float32))
    executor.save_state(folder / "état", names=["t?t*"])
    other.load_state(folder / "état")
    assert other.get_state("total").tolist() == [1, 2]
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    try:
        executor.run("endless", np.array(2**62, np.int64))
    except KeyboardInterrupt:
        return
    raise AssertionError("an endless run has ended")


def check_tasks(folder):
    def expected(name):
        return (BINDINGS / f"{name}.expected").read_bytes().decode()

    chat = tallow.Chat(tallow.load(BINDINGS / "chat.tlw"), system="Be brief.")
    assert "".join(chat.reply("H\u00e9 \U0001f600", top_k=1, max_tokens=12)) == expected("reply")
    vectors = tallow.Embedder(tallow.load(BINDINGS / "embedder.tlw")).embed(["H\u00e9 there"])
    assert abs(vectors[0, 5] - float(expected("vector"))) < 1e-4
    tokenizer = tallow.Tokenizer(shutil.copy(BINDINGS / "llama/tokenizer.json", folder))
    assert tokenizer.decode(tokenizer.encode("é")) == "é"
    if not os.environ.get("TALLOW_IS_EMULATED"):  # where it would take minutes
        transcriber = tallow.Transcriber(tallow.load(BINDINGS / "whisper.tlw"))
        (segment,) = transcriber.transcribe(shutil.copy(BINDINGS / "speech.wav", folder))
        assert segment.text == expected("speech")


with tempfile.TemporaryDirectory(" 😀") as scratch:
    tempfile.tempdir = scratch
    check_cases()
    for check in (check_files, check_gpu_library, check_state_and_interrupt, check_tasks):
        check(Path(scratch))
    gc.collect()
    assert not list(Path(scratch).glob("tallow-*")), "a temporary file is left"
print("passed")
