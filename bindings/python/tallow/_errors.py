"""The one exception that Tallow raises."""

import contextlib
from collections.abc import Iterator

# From runtime/core/errors.def.
FILE_ACCESS = 1
DAMAGED_FILE = 3
OUT_OF_MEMORY = 6
BAD_CALL = 7
INPUT_TYPE = 8
INPUT_SHAPE = 9
BAD_DATA = 11
UNSUPPORTED_MODEL = 15


class Error(Exception):
    """Any failure. The message says what happened, the likely cause, and what to do."""

    __module__ = "tallow"

    def __init__(self, message: str, code: int = BAD_CALL) -> None:
        super().__init__(message)
        self.code = code
        """One of the numbers in docs/errors.md."""


def explain(what: str, cause: str, fix: str, code: int = BAD_CALL) -> Error:
    return Error(f"{what}\n  cause: {cause}\n  fix:   {fix}", code)


@contextlib.contextmanager
def pytorch_step(action: str, fix: str) -> Iterator[None]:
    try:
        yield
    except Error:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {str(error).strip()}".replace("\n", "\n         ")
        raise explain(
            f"PyTorch cannot {action} the model", cause, fix, UNSUPPORTED_MODEL
        ) from error
