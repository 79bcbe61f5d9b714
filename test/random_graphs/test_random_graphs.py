import pytest

from test.random_graphs.search import BATCH, check_seeds


@pytest.mark.parametrize("first", range(0, 10 * BATCH, BATCH))
def test_a_quick_slice(first):
    verdicts = check_seeds(range(first, first + BATCH))
    assert set(verdicts) <= {"equal", "not exportable"}
    assert verdicts.count("equal") >= BATCH * 3 // 4
