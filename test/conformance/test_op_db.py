import pytest
import torch

from test.conformance import exceptions, op_db
from test.support import TYPE_NAMES

PARTS = 8


@pytest.mark.parametrize("part", range(PARTS))
def test_a_quick_slice(part):
    """Every fourth entry, on a few samples, in float32 and in one other type."""
    outcomes = []
    for index, (name, info) in list(enumerate(op_db.entries().items()))[4 * part :: 4 * PARTS]:
        for type_name in {"float32", TYPE_NAMES[index // 4 % len(TYPE_NAMES)]}:
            if getattr(torch, type_name) in info.supported_dtypes(
                "cpu"
            ) and not exceptions.is_random(info):
                outcomes.append(op_db.run_entry(name, type_name, 3))
    assert [outcome for outcome in outcomes if outcome.verdict in op_db.FAULTS] == []
    assert sum(outcome.verdict == "passed" for outcome in outcomes) > len(outcomes) / 2
