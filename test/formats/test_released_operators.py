"""Each operator of a release keeps its meaning. Never write these files again."""

from pathlib import Path

import pytest

import tallow
from test.formats.released_models import MODELS
from test.reports import kernels, operators
from test.support import assert_close

FOLDER = Path(__file__).parent
RELEASED = FOLDER / "released"


@pytest.mark.parametrize("portable", ["0", "1"])
@pytest.mark.parametrize("name", MODELS)
def test_a_file_gives_pytorchs_answer(name, portable, monkeypatch):
    monkeypatch.setenv("TALLOW_PORTABLE", portable)
    model, inputs, _ = MODELS[name]
    assert_close(tallow.Executor(tallow.load(RELEASED / f"{name}.tlw"))(*inputs), model(*inputs))


def test_the_files_use_every_released_operator():
    files = [*FOLDER.glob("*.tlw"), *(RELEASED / f"{name}.tlw" for name in MODELS)]
    used = {name for file in files for name in operators(tallow.load(file).report())}
    assert used == set((RELEASED / "operators.txt").read_text().split())


def test_each_step_of_a_chain_is_stored_by_its_number():
    assert kernels(tallow.load(RELEASED / "chains.tlw").report()) == ["chain"] * 21
