import fcntl
import filecmp
import shutil
from pathlib import Path

import pytest

from test.packaging.support import in_environment, package


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """It stays in the cache with its builds, which take minutes. Only changes are copied."""
    fresh = package("source", tmp_path_factory.mktemp("source"))
    kept = Path(in_environment('echo "$output_base"') + "-cmake") / "source"
    kept.mkdir(parents=True, exist_ok=True)
    lock = (kept.parent / "lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's other workers copy the same files
    names = {path.relative_to(fresh) for path in fresh.rglob("*") if path.is_file()}
    for path in list(kept.rglob("*")):
        if path.is_file() and path.relative_to(kept) not in names:
            path.unlink()
    for name in names:
        if not (kept / name).exists() or not filecmp.cmp(fresh / name, kept / name, shallow=False):
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(fresh / name, kept / name)
    lock.close()
    return kept
