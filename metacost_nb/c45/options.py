"""The options that trees and rules share."""

from __future__ import annotations

from typing import Any, NamedTuple

from metacost_nb.common.checks import flag, real_number, whole_number
from metacost_nb.common.pickling import pickled


@pickled
class Options(NamedTuple):
    min_cases: int = 2
    confidence: float = 0.25
    subsets: bool = False
    prune: bool = True
    max_depth: int | None = None

    def checked(self) -> Options:
        confidence = real_number(self.confidence, "confidence")
        if not 0 < confidence < 1:
            raise ValueError(f"confidence must lie between 0 and 1, like 0.25, not {confidence}")
        depth: Any = self.max_depth
        return Options(
            whole_number(self.min_cases, "min_cases"),
            confidence,
            flag(self.subsets, "subsets"),
            flag(self.prune, "prune"),
            None if depth is None else whole_number(depth, "max_depth"),
        )
