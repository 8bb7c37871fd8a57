"""The options of `read_table`, and the notes that tell a user which one overrules a guess."""

from __future__ import annotations

import codecs
import contextlib
import shlex
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from metacost_nb.common.checks import flag, one_of, plain, shown, warn, whole_number
from metacost_nb.table.tables import one_or_several

FORMATS = ("csv", "arff", "c4.5", "parquet", "excel")

Key = str | int  # a column's name or position

# Messages name an option as the user would type it.
on_command_line = ContextVar("on_command_line", default=False)


class ReadingOptions(NamedTuple):
    target: Key | None = None
    categorical: tuple[Key, ...] = ()
    numeric: tuple[Key, ...] = ()
    ignore: tuple[Key, ...] = ()
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    drop_unlabelled: bool = False
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: Key | None = None


def checked_options(**given: Any) -> ReadingOptions:
    """`None` stands for an option that was not given."""
    return ReadingOptions(
        **{name: _CHECKS[name](value, name) for name, value in given.items() if value is not None}
    )


def _key(value: Any, name: str) -> Key:
    key = plain(value)
    if isinstance(key, bool) or not isinstance(key, (str, int)):
        raise TypeError(f"{name} must be a name or position, not {shown(value)}")
    return key


def _keys(values: Any, name: str) -> tuple[Key, ...]:
    return tuple(_key(value, f"each of {name}") for value in one_or_several(values))


def _words(values: Any, name: str) -> tuple[str, ...]:
    return tuple(str(value).strip() for value in one_or_several(values))


def _encoding(value: Any, name: str) -> str:
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except (LookupError, TypeError, ValueError):
        raise ValueError(
            f"{name} must name a text encoding, such as 'utf-8' or 'cp1251', not {shown(value)}"
        ) from None


def _separator(value: Any, name: str) -> str:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(value), value)
    if not isinstance(text, str) or len(text) != 1 or text in '"\r\n\0':
        raise ValueError(f"{name} must be one character, 'tab' or 'space', not {shown(value)}")
    return text


_CHECKS: dict[str, Any] = {
    "target": _key,
    "categorical": _keys,
    "numeric": _keys,
    "ignore": _keys,
    "missing": _words,
    "not_missing": _words,
    "drop_unlabelled": flag,
    "format": lambda value, name: one_of(value, name, FORMATS),
    "encoding": _encoding,
    "separator": _separator,
    "decimal": lambda value, name: one_of(value, name, ".,"),
    "header": flag,
    "skip_rows": lambda value, name: whole_number(value, name, 0),
    "sheet": _key,
}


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
