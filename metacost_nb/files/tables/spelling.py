"""What one cell of a file says: a word, a missing value, a number as people write it, or a date.

A cell is text that is still to be interpreted, or what its file states it to be: `Exact` text, a
number, a boolean, a date, or None. Only text is ever parsed.
"""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone
from typing import Any, NamedTuple

from metacost_nb.table.cells import MISSING_WORDS, is_numeral, number_key, text_key
from metacost_nb.table.schema import CURRENCIES, is_currency

Cell = Any

# Among numbers these can only be missing values. Among words they may be real categories.
_MISSING_NUMBER = re.compile(
    r"n[./]?a\.?|-?nan|null|none|nil|missing|unknown|[-.?\u2013\u2014]+|#[\w/ ]+[!?]|#n/?[av]", re.I
)
_FORMULA_STARTS = tuple("=+-@\t\r\n\uff1d\uff0b\uff0d\uff20")
_HARMLESS = re.compile(r"[-+/=@]+|[-+](\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?%?")

_FORMATTED = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>[A-Z]{{0,2}}[{CURRENCIES}]|(?:USD|EUR|GBP|CHF) )? ?"
    r"(?P<inner>-?)(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?(?:[eE][-+]?\d+)?)(?P<last>-?)"
    rf"(?P<after> ?[%{CURRENCIES}]| ?\xb0[CF]?|[kmc]?[gm]| [^\W\d_]{{1,8}}(?:/[^\W\d_]+)?[23]?)?",
)
# A spreadsheet's accounting format writes zero as a dash beside the currency sign.
_ACCOUNTING_ZERO = re.compile(rf"([A-Z]{{0,2}}[{CURRENCIES}]) *-|- +([{CURRENCIES}])")
# Currencies whose users mostly group thousands with a point.
_POINT_GROUPED = re.compile(r"[\u20ac\u20bd]|R\$|EUR|\b(kr|z\u0142|K\u010d|Ft)\b")
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{group}' ]\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}})"
        rf"(?:[{mark}]\d*)?(?:[eE][-+]?\d+)?"
    )
    for mark, group in ((".", ","), (",", r"\."))
}
_LOOKALIKES = str.maketrans("\u2212\u2013\u2019", "--'")
_TO_PYTHON = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_LONGEST_FORMATTED = 100  # matching takes quadratic time

_YEAR_FIRST = re.compile(
    r"(\d{4})(?:-(\d\d)|[-/.](\d\d?)[-/.](\d\d?))"
    r"(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|UTC|([-+])(\d\d):?(\d\d))?)?"
)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


class Exact(NamedTuple):
    """Text that its file marks as a value, so that it is neither trimmed nor taken for missing."""

    text: str


class MissingValues:
    """Which tidy cells are missing, given the spellings that the user added and removed."""

    def __init__(self, added: tuple[str, ...] = (), kept: tuple[str, ...] = ()) -> None:
        self.added, self._kept = added, kept
        self._words = MISSING_WORDS.union(added).difference(kept) | {"", None}

    def among_words(self, cell: Cell) -> bool:
        return cell in self._words or (not isinstance(cell, str) and text_of(cell) in self.added)

    def among_numbers(self, cell: Cell) -> bool:
        text = text_of(cell)
        return text in self._words or (
            text not in self._kept and bool(_MISSING_NUMBER.fullmatch(text))
        )


def tidy(cell: Cell) -> Cell:
    """A cell without the differences that nobody can see."""
    if not isinstance(cell, str):
        return cell
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell).replace("\xa0", " ").replace("\u200b", "")
    return cell.strip()


def text_of(cell: Cell) -> str:
    """A cell as the name of a column or a category, or as a message quotes it."""
    if isinstance(cell, Exact):
        return cell.text
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return "" if cell is None else str(cell)


def label_key(text: str) -> str:
    """Equal for values that differ only in case, spacing, letter width or a final period."""
    key = "".join(unicodedata.normalize("NFKC", text).casefold().split())
    return key.removesuffix(".") or key


def name_key(name: str) -> str:
    """Equal for `credit_amount` and `Credit Amount`."""
    return re.sub(r"[-_.]", "", label_key(name)) or name


def lookalikes(values: Iterable[str]) -> tuple[str, str] | None:
    """Two values that differ only in case or spacing."""
    seen: dict[str, str] = {}
    for value in values:
        if (first := seen.setdefault(label_key(value), value)) != value:
            return first, value
    return None


class Spellings:
    """Finds which of some known values, of any type, a cell's text stands for."""

    def __init__(self, values: Iterable[Any], is_lenient: bool) -> None:
        texts = [str(value) for value in values]
        keys: list[Any] = [str, tidy, text_key, number_key, *([label_key] if is_lenient else [])]
        self._positions = {key: unique_positions(map(key, texts)) for key in keys}

    def find(self, text: str) -> int:
        """The value's position, or -1 if there is none or more than one."""
        for key, positions in self._positions.items():
            if (at := positions.get(key(text))) is not None:
                return at
        return -1


def unique_positions(texts: Iterable[str]) -> dict[str, int]:
    counts = Counter(texts := list(texts))
    return {text: at for at, text in enumerate(texts) if counts[text] == 1}


def defused(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. Numbers and bare signs are left alone."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and not _HARMLESS.fullmatch(text)
    return "'" + text if is_formula else text


def undefused(text: str) -> str:
    return text[1:] if text == defused(text[1:]) else text


def parse(text: Cell, decimal: str) -> tuple[float, str] | None:
    """A number and its unit, if that is what the cell is under this decimal mark."""
    if not isinstance(text, str):
        return (float(text), "") if type(text) in (int, float) else None
    if decimal == "." and is_numeral(text):
        return float(text), ""
    if len(text) > _LONGEST_FORMATTED:
        return None
    text = unicodedata.normalize("NFKC", text).translate(_LOOKALIKES).strip()
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return 0.0, zero[1] or zero[2]
    is_bracketed = text.startswith("(") and text.endswith(")")
    match = _FORMATTED.fullmatch(text[1:-1] if is_bracketed else text)
    if not match or not _DIGITS[decimal].fullmatch(match["digits"]):
        return None
    signs = "-" * is_bracketed + match["sign"] + match["inner"] + match["last"]
    if len(signs) > 1:
        return None
    size = float(match["digits"].translate(_TO_PYTHON[decimal]))
    unit = (match["before"] or "").strip() + (match["after"] or "").strip()
    return -size if signs == "-" else size, unit


def unit_of(text: Cell) -> str | None:
    """The unit of a number under either decimal mark ("" if it has none); None for a word."""
    number = parse(text, ".") or parse(text, ",")
    return number[1] if number else None


def is_number(text: Cell) -> bool:
    return unit_of(text) is not None


def fits_unit(unit: str | None, usual: str) -> bool:
    """People leave out a currency sign now and then, but 12% among 0.3s is another scale."""
    return unit == usual or (unit == "" and is_currency(usual))


def usual_unit(units: Iterable[str | None]) -> str:
    counts = Counter(unit for unit in units if unit is not None)
    ranked = [unit for unit, _ in counts.most_common(2)] or [""]
    return ranked[1] if ranked[1:] and ranked[0] == "" and fits_unit("", ranked[1]) else ranked[0]


def mark_shown_by(text: Cell) -> str | None:
    """The only decimal mark under which the text is a number, or "?" for the likes of 1,234."""
    if not isinstance(text, str) or ("." not in text and "," not in text):
        return None
    point, comma = parse(text, "."), parse(text, ",")
    if point and comma:
        return "?"
    return "." if point else "," if comma else None


def mark_of(texts: Iterable[Cell]) -> str | None:
    """The decimal mark that these cells show, unless they show both or neither."""
    marks = {mark_shown_by(text) for text in texts} & {".", ","}
    return marks.pop() if len(marks) == 1 else None


def is_ambiguous(text: str, separator: str) -> bool:
    """Whether this could be read with either decimal mark, if no other cell shows which.

    Where commas part the cells, a point is a decimal mark and a comma groups thousands, but
    `1.500 EUR` is in doubt anywhere.
    """
    if "," in text:
        is_usual = separator == ","
    else:
        is_usual = separator != ";" and not _POINT_GROUPED.search(text)
    return not is_usual and mark_shown_by(text) == "?"


def days(cell: Cell) -> float:
    """Days since 1970, or NaN. Only dates with the year first are read: 01/02/2024 is ambiguous."""
    if isinstance(cell, datetime):
        return (cell.replace(tzinfo=cell.tzinfo or timezone.utc) - _EPOCH) / timedelta(days=1)
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).days
    if not (match := _YEAR_FIRST.fullmatch(text_of(cell))):
        return math.nan
    year, month, day = int(match[1]), int(match[2] or match[3]), int(match[4] or 1)
    hour, minute, second, sign, hours_ahead, minutes_ahead = match.groups("0")[4:]
    try:
        moment = datetime(year, month, day, int(hour), int(minute), tzinfo=timezone.utc)
    except ValueError:
        return math.nan
    ahead = timedelta(hours=int(hours_ahead), minutes=int(minutes_ahead))
    since = moment - _EPOCH + timedelta(seconds=float(second))
    return (since + ahead if sign == "-" else since - ahead) / timedelta(days=1)
