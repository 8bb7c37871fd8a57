"""Dates and times in cells."""

from __future__ import annotations

import re
from datetime import datetime, timedelta, timezone

# A date column that is used gets this name, so that rules and exports say what its numbers mean.
DAYS_SUFFIX = " (days since 1970)"

MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{MONTHS})[a-z]*\.?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|\d\d?/\d\d?/\d\d"
    rf"|\d\d[-.]\d\d[-.]\d\d|\d\d?[- ]{_MONTH}[- ]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})"
    rf"(?:[T ]{_TIME})?|\d\d?:\d\d:\d\d",
    re.I,
)
_YEAR_FIRST = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
    r"(?:[T ](\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:Z|UTC|([-+])(\d\d):?(\d\d))?)?"
)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def days(text: str) -> float:
    """Days since 1970, or NaN. Only dates with the year first are read: 01/02/2024 is ambiguous."""
    if not (match := _YEAR_FIRST.fullmatch(text)):
        return float("nan")
    year, month, day, hour, minute = (int(part or 0) for part in match.groups()[:5])
    try:
        moment = datetime(year, month, day, hour, minute, tzinfo=timezone.utc)
    except ValueError:
        return float("nan")
    ahead = timedelta(hours=int(match[8] or 0), minutes=int(match[9] or 0))
    since = moment - _EPOCH + timedelta(seconds=float(match[6] or 0))
    return (since + ahead if match[7] == "-" else since - ahead) / timedelta(days=1)
