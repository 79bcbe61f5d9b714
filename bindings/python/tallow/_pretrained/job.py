"""What the user asked for, and the checkpoint's files."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import tqdm
import transformers

from tallow._errors import FILE_ACCESS, UNSUPPORTED_MODEL, Error, explain

# The cache takes memory only as it fills, but compiling writes all of it to a temporary file.
DEFAULT_CONTEXT = 8192


def refuse(
    reason: str, fix: str = "use another model, or export it yourself and call tallow.compile"
) -> Error:
    return explain("cannot compile this pretrained model", reason, fix, UNSUPPORTED_MODEL)


@dataclass(frozen=True)
class Job:
    name: str
    mode: str
    context: int | None
    cache_type: str
    delegate: str
    shows_progress: bool

    def say(self, step: str) -> None:
        if self.shows_progress:
            print(step, file=sys.stderr, flush=True)

    def bar(self, step: str, total: int) -> Any:
        interval = 0.2 if sys.stderr.isatty() else 30
        return tqdm.tqdm(
            desc=step, total=total, mininterval=interval, disable=not self.shows_progress
        )

    def context_within(self, most: int | None) -> int:
        if self.context is not None and most is not None and self.context > most:
            raise explain(
                f"the model cannot have a context of {self.context} tokens",
                f"it numbers only {most} positions in one way",
                "give at most that, or leave it out",
            )
        return self.context or min(most or DEFAULT_CONTEXT, DEFAULT_CONTEXT)

    @contextlib.contextmanager
    def loading(self, what: str) -> Iterator[None]:
        try:
            yield
        except Error:
            raise
        except Exception as error:
            raise explain(
                f"cannot load {what} of '{self.name}'",
                f"{type(error).__name__}: {str(error).strip()}".replace("\n", "\n         "),
                "check the name or the folder, and the network. A model's own code is never run",
                FILE_ACCESS if isinstance(error, OSError) else UNSUPPORTED_MODEL,
            ) from error

    def load(self, kind: Any, what: str, **options: Any) -> Any:
        with self.loading(what):
            return kind.from_pretrained(self.name, trust_remote_code=False, **options)

    def file(self, name: str) -> str | None:
        if os.path.isdir(self.name):
            return path if os.path.isfile(path := os.path.join(self.name, name)) else None
        with self.loading(name):
            found = transformers.utils.cached_file(
                self.name, name, _raise_exceptions_for_missing_entries=False
            )
        return None if found is None else str(found)

    def json(self, name: str) -> Any:
        """None if there is no such file."""
        if (path := self.file(name)) is None:
            return None
        with self.loading(name), open(path, "rb") as file:
            return json.load(file)
