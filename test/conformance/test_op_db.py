import pytest

from test.conformance import op_db
from test.support import TYPE_NAMES

PARTS = 8


@pytest.mark.parametrize("part", range(PARTS))
def test_a_quick_slice(part):
    """Every fourth entry, on a few samples, in float32 and in one other type."""
    outcomes = []
    for index, name in list(enumerate(op_db.entries()))[4 * part :: 4 * PARTS]:
        for type_name in {"float32", TYPE_NAMES[index // 4 % len(TYPE_NAMES)]}:
            if op_db.can_be_compared(name, type_name):
                outcomes.append(op_db.run_entry(name, type_name, 3))
    assert [outcome for outcome in outcomes if outcome.verdict in op_db.FAULTS] == []
    assert sum(outcome.verdict == "passed" for outcome in outcomes) > len(outcomes) / 2
