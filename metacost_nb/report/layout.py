"""What all reports share: how they print, and how they write figures."""

from __future__ import annotations

import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from metacost_nb.common.arrays import Frozen
from metacost_nb.common.layout import Block, as_html, as_text


class Report(Frozen, ABC):
    @abstractmethod
    def _blocks(self) -> list[Block]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values, ready for JSON. An undefined one is None."""

    def _public_fields(self) -> dict[str, Any]:
        names = inspect.get_annotations(type(self))
        return {name: getattr(self, name) for name in names if not name.startswith("_")}

    def __repr__(self) -> str:
        return "\n\n".join(map(as_text, self._blocks()))

    def _repr_html_(self) -> str:
        return as_html(self._blocks())


def figure(value: float | None, digits: int = 4) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def percent(share: float) -> str:
    return "-" if math.isnan(share) else f"{round(share, 3) + 0.0:,.1%}"


def span(ends: tuple[float, float], written: Callable[[float], str] | None = None) -> str:
    return " to ".join(written(end) if written else figure(end, 3) for end in ends)


def printable(name: str) -> str:
    return name if name.isprintable() and name.strip() else repr(name)


def jsonable(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: jsonable(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
