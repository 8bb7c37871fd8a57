"""Text in cells: its one spelling, what stands for a missing value, and what looks alike."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.table.cells import MISSING_WORDS, number_key, text_key

# Stands on both sides of a cell that its format marks as a value, to be taken just as it is. No
# file's own text holds this character, since reading drops it.
VERBATIM = "\0"

# Among numbers these can only be missing values. Among words they may be real categories.
_MISSING_NUMBER = re.compile(
    r"n[./]?a\.?|-?nan|null|none|nil|missing|unknown|[-.?\u2013\u2014]+|#[\w/ ]+[!?]|#n/?[av]", re.I
)
_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")
_HARMLESS = re.compile(r"[-+/=@]+|[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?%?")


class MissingValues:
    """Which cells are missing. `added` are the spellings that the user gave."""

    def __init__(self, options: ReadingOptions) -> None:
        self.added = options.missing
        self._kept = frozenset(options.not_missing)
        self._words = (MISSING_WORDS | set(options.missing)) - self._kept | {""}

    def among_words(self, text: str) -> bool:
        return text in self._words

    def among_numbers(self, text: str) -> bool:
        if text in self._words:
            return True
        return text not in self._kept and _MISSING_NUMBER.fullmatch(text) is not None


USUAL_MISSING = MissingValues(ReadingOptions())


def tidy(cell: str) -> str:
    """A cell without the differences that nobody can see."""
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u200b", "")
    return cell.strip()


def cell_text(value: Any, decimal: str) -> str:
    """A value from a workbook or a Parquet file, as a CSV would have it."""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return "" if value is None else str(value)


def label_key(text: str) -> str:
    """Equal for values that differ only in case, spacing, letter width or a final period."""
    key = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") or key


def name_key(name: str) -> str:
    """Equal for `credit_amount` and `Credit Amount`."""
    return re.sub(r"[-_.]", "", label_key(name)) or name


class Spellings:
    """Finds which of some known values, of any type, a cell's text stands for."""

    def __init__(self, values: Iterable[Any], is_lenient: bool) -> None:
        texts = [str(value) for value in values]
        self._keys = [str, tidy, text_key, number_key, *([label_key] if is_lenient else [])]
        self._positions: list[dict[str, int]] = []
        for key in self._keys:
            position: dict[str, int] = {}
            for at, text in enumerate(map(key, texts)):
                position[text] = -1 if text in position else at
            self._positions.append(position)

    def find(self, text: str) -> int:
        """The value's position, or -1 if there is none or more than one."""
        for key, position in zip(self._keys, self._positions, strict=True):
            if (at := position.get(key(text), -1)) >= 0:
                return at
        return -1


def defused(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Numbers and bare signs are left alone."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(text)
    return "'" + text if is_formula else text


def undefused(text: str) -> str:
    return text[1:] if text == defused(text[1:]) else text
