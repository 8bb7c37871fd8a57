"""Guesses what a column is from its distinct cells."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.files.tables.raw_table import ColumnSpec, LeftOut
from metacost_nb.files.tables.text.dates import is_date
from metacost_nb.files.tables.text.numerals import fits_unit, is_plain, unit_of, usual_unit
from metacost_nb.files.tables.text.words import MissingValues, label_key
from metacost_nb.table.column_types import why_not_categories

# Up to this many different values may well be codes or grades, such as 2, 4 and "more".
_FEW = 10
_MOST_ASKED = 5000  # distinct cells; a bound on the time that guessing takes
_VAGUE = ("none", "nil", "unknown")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|unnamed: 0|row ?(number|num|no)?|#)|.*[a-z]I[dD]"
)
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?(date|datum|day|timestamp)|date[\W_].*)|.*[a-z]Date")
_LONG = 16  # digits; from here on, float64 may run whole numbers together
_LONG_INTEGER = re.compile(rf"\d{{{_LONG},}}")


def guess_kind(counts: Counter[str], missing: MissingValues) -> str:
    """One of "numeric", "mixed" (categories, some of them numbers) and "text".

    A numeric column may hold stray words; they are refused when it is converted.
    """
    if all(map(is_plain, counts)) and max(map(len, counts), default=0) < _LONG:
        return "numeric"
    known = [text for text in list(counts)[:_MOST_ASKED] if not missing.among_numbers(text)]
    if not known:
        return "numeric" if all(map(missing.among_words, counts)) else "text"
    units = list(map(unit_of, known))
    usual = usual_unit(units)
    numbers = [text for text, unit in zip(known, units, strict=True) if fits_unit(unit, usual)]
    if not numbers or (usual.isalpha() and len(numbers) <= _FEW):
        return "text"
    long = list(filter(_LONG_INTEGER.fullmatch, numbers))
    if len(long) == len(numbers) or len(set(map(float, long))) < len(long):
        return "mixed"  # account numbers
    n_cells, n_numbers = sum(counts[text] for text in known), sum(counts[text] for text in numbers)
    n_words, n_word_cells = len(known) - len(numbers), n_cells - n_numbers
    if not n_words:
        # Among a few codes, a common "none" or "unknown" is likelier a code than a missing value.
        n_vague = sum(
            n
            for text, n in counts.items()
            if text.lower() in _VAGUE and not missing.among_words(text)
        )
        are_codes = len(numbers) <= _FEW and all(map(str.isdecimal, numbers))
        return "mixed" if are_codes and n_vague > max(1, n_cells / 20) else "numeric"
    are_strays = n_word_cells <= max(1, n_cells / 20) and n_numbers > n_word_cells
    if are_strays or (len(numbers) > _FEW and n_words <= min(_FEW, len(numbers) / 4)):
        return "numeric"
    return "mixed" if 4 * n_numbers >= n_cells else "text"


def why_useless(values: list[str], n_known: int) -> str | None:
    """Why these words, the distinct ones among so many cells, are not categories."""
    sample = values[:200]
    if sample and sum(map(is_date, sample)) >= 0.9 * len(sample):
        return LeftOut.DATES
    if n_known < _FEW:
        return None
    if len(values) > n_known / 2 and sum(text.count(" ") for text in sample) >= 4 * len(sample):
        return LeftOut.FREE_TEXT
    return why_not_categories(values, n_known)


def mixed_units(values: list[str], kind: str) -> list[str]:
    """The units of a column that would be numbers if it had only one, with "" for no unit."""
    if kind == "categorical" or (kind == "text" and len(values) <= _FEW):
        return []
    units = dict.fromkeys(map(unit_of, values[:_MOST_ASKED]))
    return [] if None in units or len(units) < 2 else [unit or "" for unit in units]


def is_row_id(spec: ColumnSpec, numbers: Floats, is_first_under_header: bool) -> bool:
    """Only its name makes a column of numbers an ID: a measurement can be all distinct too."""
    is_named_so = _ID_NAME.fullmatch(spec.name) if spec.is_named else is_first_under_header
    if not is_named_so or spec.kind != "guess" or len(numbers) < 3:
        return False
    return bool((numbers == np.floor(numbers)).all()) and len(np.unique(numbers)) == len(numbers)


def are_serial_dates(spec: ColumnSpec, numbers: Floats) -> bool:
    """A spreadsheet that loses a date's format leaves its days since 1900."""
    if spec.kind != "guess" or not _DATE_NAME.fullmatch(spec.name):
        return False
    known = numbers[~np.isnan(numbers)]
    return len(known) > 0 and bool(known.min() > 20_000 and known.max() < 60_000)  # 1954 to 2064


def lookalikes(values: Iterable[str]) -> tuple[str, str] | None:
    """Two values that differ only in case or spacing."""
    seen: dict[str, str] = {}
    for value in values:
        if (first := seen.setdefault(label_key(value), value)) != value:
            return first, value
    return None
