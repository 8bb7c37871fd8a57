"""What a reader tells its user: its guesses, and how to overrule them."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from metacost_nb.common.checks import warn

# Messages name an option as the user would type it.
on_command_line = ContextVar("on_command_line", default=False)


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    token = on_command_line.set(True)
    try:
        yield
    finally:
        on_command_line.reset(token)


class Notes:
    """All that was guessed about one file. A guess that could change a result is also a warning."""

    def __init__(self, file_name: str) -> None:
        self.file_name = file_name
        self.remarks: dict[str, None] = {}  # each once, in order
        self.warnings: dict[str, None] = {}
        self.n_blank_rows = 0  # skipped between rows of data

    def remark(self, text: str) -> None:
        self.remarks[text] = None

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings[text] = None
            warn(f"{self.file_name}: {text}")


def option(name: str, value: Any) -> str:
    if not on_command_line.get():
        return f"{name}={value!r}"
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"--{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
