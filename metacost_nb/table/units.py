"""Units, such as "kg" or "%", that a file writes beside its numbers."""

from __future__ import annotations

CURRENCIES = "$\u20ac\xa3\xa5\u20b9\u20a9\u20bd"

_SIGNS = {"USD": "$", "EUR": "\u20ac", "GBP": "\xa3"}


def is_currency(unit: str) -> bool:
    return unit.endswith(tuple(CURRENCIES))


def check_unit(where: str, unit: str | None, trained: str | None) -> str | None:
    """Refuse a column in another unit than in training. Gives a warning if only one has a unit.

    A currency sign that comes or goes is only formatting.
    """
    unit, trained = (_SIGNS.get(each or "", each) for each in (unit, trained))
    if unit == trained or ((not unit or not trained) and is_currency(unit or trained or "")):
        return None
    if unit and trained:
        raise ValueError(
            f"{where} is in {unit!r}, but the model was trained on {trained!r}; convert it"
        )
    if unit:
        return (
            f"{where} is in {unit!r}, but the model knows no unit for it; 5 {unit} was read as 5, "
            "so check that training was on that scale"
        )
    return (
        f"{where} has no {trained!r}, which it had in training; 0.25 was read as 0.25 {trained}, "
        "so check that it is on that scale"
    )
