import resource

import numpy as np
import pytest
import torch
from torch import nn

from test.commands import cli
from test.support import assert_close


class Huge(nn.Module):
    """Its last weights lie past 4 GiB, and so do the last rows of its table."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(1_100_000, 1024)
        self.layers = nn.Sequential(nn.Linear(1024, 2048), nn.GELU(), nn.Linear(2048, 16))

    def forward(self, ids):
        return self.layers(self.table(ids))


def in_a_tenth_of_its_size():
    resource.setrlimit(resource.RLIMIT_DATA, (450_000_000, 450_000_000))


@pytest.mark.full
def test_a_model_above_4_gib(tmp_path):
    model, ids = Huge().eval(), torch.tensor([0, 600_000, 1_099_999])
    source, path = tmp_path / "model.pt2", tmp_path / "model.tlw"
    try:
        torch.export.save(torch.export.export(model, (ids,)), source)
        np.save(tmp_path / "ids.npy", ids.numpy())
        for flags in ([], ["--delegate-option", "prefer=xnnpack"]):
            cli("compile", source, "-o", path, *flags, preexec_fn=in_a_tenth_of_its_size)
            assert path.stat().st_size > 2**32
            cli(
                "run", path, tmp_path / "ids.npy", "-o", tmp_path, preexec_fn=in_a_tenth_of_its_size
            )
            assert_close(torch.from_numpy(np.load(tmp_path / "output_0.npy")), model(ids))
            path.unlink()
    finally:
        source.unlink(missing_ok=True)
