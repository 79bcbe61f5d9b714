"""The one exception that Tallow raises."""

# From runtime/core/errors.def.
FILE_ACCESS = 1
DAMAGED_FILE = 3
OUT_OF_MEMORY = 6
BAD_CALL = 7
INPUT_TYPE = 8
INPUT_SHAPE = 9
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
