import pytest

from test.packaging.support import cross


@pytest.fixture(scope="session")
def source():
    """It stays in the cache with its builds, which take minutes."""
    return cross("source")
