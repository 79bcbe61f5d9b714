"""What holds for each of the three formats."""

import numpy as np
import pytest

import tallow
from test.commands import cli, cli_error, finish, start_python
from test.frontends import litert_files, onnx_files
from test.frontends.support import normal


def save_executorch(path):
    from test.frontends import executorch_files

    return executorch_files.save_network(path)


FORMATS = {
    "onnx": (onnx_files.save_network, (1, 3, 16, 16), "ONNX Runtime"),
    "tflite": (litert_files.save_network, (1, 16, 16, 3), "LiteRT"),
    "pte": (save_executorch, (1, 3, 16, 16), "ExecuTorch"),
}


@pytest.fixture(scope="module", params=FORMATS)
def model(request, tmp_path_factory):
    """Its name does not tell its format."""
    save, shape, runtime = FORMATS[request.param]
    path = save(tmp_path_factory.mktemp("format") / f"model.{request.param}")
    return path.rename(path.with_suffix(".bin")), normal(*shape), runtime


def test_the_commands_apply(model, tmp_path):
    path, x, _ = model
    program = tmp_path / "model.tlw"
    np.save(tmp_path / "x.npy", x)
    cli("compile", path, "-o", program)
    cli("run", program, tmp_path / "x.npy", "-o", tmp_path)
    expected = tallow.Executor(tallow.compile(path))(x)
    assert np.allclose(np.load(tmp_path / "output_0.npy"), expected, atol=1e-5)
    assert "convolution" in cli("inspect", program, "--check").stdout
    assert "tallow compile" in cli_error("run", path, "-o", tmp_path)
    shape = f"{tallow.load(program).inputs()[0].name}={','.join(map(str, x.shape))}"
    cli("compile", path, "-o", program, "--input-shape", shape)
    cli("bundle", program, "-o", tmp_path / "sources")
    assert (tmp_path / "sources/model.h").exists()


def test_a_cut_file_is_called_so(model, tmp_path):
    contents = model[0].read_bytes()
    for length in range(64, len(contents) - 64, len(contents) // 50):
        (tmp_path / "cut").write_bytes(contents[:length])
        with pytest.raises(tallow.Error, match="damaged or cut short"):
            tallow.compile(tmp_path / "cut")


def test_compare_agrees_with_the_home_runtime(model):
    path, x, runtime = model
    found = tallow.compare(path, (x,))
    assert found.first is None and found.modules
    assert max(found.outputs.values()) < 1e-5
    rough = tallow.compare(path, (x,), quantize="bf16", tolerance=1e-4)
    assert rough.error > 1e-4 and f"{runtime} and Tallow first part in" in str(rough)


def test_compare_finds_the_first_node(tmp_path):
    path = onnx_files.save_network(tmp_path / "model.onnx")
    found = tallow.compare(
        path, [normal(1, 3, 16, 16)], quantize="bf16", quantize_skip=["stem"], tolerance=1e-4
    )
    assert (found.first.module, found.first.operator) == ("block", "Conv")


def test_compare_names_the_package_that_it_needs(tmp_path):
    script = """
        import sys, numpy, tallow
        sys.modules["onnxruntime"] = None
        try:
            tallow.compare(sys.argv[1], [numpy.zeros((1, 3, 8, 8), "f")])
        except tallow.Error as error:
            print(error)
    """
    path = onnx_files.save_network(tmp_path / "model.onnx")
    assert "pip install onnxruntime" in finish(start_python(script, path))
