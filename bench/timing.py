"""Timing that gives us and a peer the same conditions."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any


def best_times(
    jobs: Sequence[Callable[[], Any]],
    repeats: int = 3,
    clock: Callable[[], float] = time.process_time,
) -> list[tuple[float, Any]]:
    """Each job's least CPU time, and its result. The jobs take turns, so drift hits all alike."""
    best: list[tuple[float, Any]] = [(float("inf"), None)] * len(jobs)
    for _ in range(repeats):
        for at, job in enumerate(jobs):
            start = clock()
            result = job()
            best[at] = min(best[at][0], clock() - start), result
    return best


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, so that it can go into the docs as it is."""
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
