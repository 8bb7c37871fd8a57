"""The peak heap of a job: the process's anonymous memory, which leaves out mapped files."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
_SECONDS_BETWEEN_LOOKS = 0.002


def heap_now() -> int:
    """In bytes. Linux only."""
    (kilobytes,) = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024


def peak_heap(job: Callable[[], T]) -> tuple[int, T]:
    """The largest heap seen while the job ran, and its result."""
    peak, is_done = [heap_now()], threading.Event()

    def look() -> None:
        while not is_done.wait(_SECONDS_BETWEEN_LOOKS):
            peak[0] = max(peak[0], heap_now())

    watcher = threading.Thread(target=look)
    watcher.start()
    try:
        result = job()
    finally:
        is_done.set()
        watcher.join()
    return max(peak[0], heap_now()), result
