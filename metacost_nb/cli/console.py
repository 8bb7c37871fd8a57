"""Standard error: warnings always, and progress only on a terminal."""

from __future__ import annotations

import contextlib
import shutil
import sys
import threading
import warnings
from collections.abc import Iterator
from typing import Any

_BAR = 24  # characters, which leaves room for the task and the count on a narrow terminal


class Console:
    def __init__(self) -> None:
        self.is_terminal = sys.stderr.isatty()
        self._lock = threading.RLock()  # workers report compiling from their own threads
        self._task, self._shown = "", 0
        for stream in (sys.stdout, sys.stderr):
            if hasattr(stream, "reconfigure"):  # a label must not be fatal in an ASCII locale
                stream.reconfigure(errors="backslashreplace")

    def say(self, text: str, end: str = "\n") -> None:
        with self._lock, contextlib.suppress(OSError):
            self.clear()
            print(text, end=end, file=sys.stderr, flush=True)

    def result(self, text: object) -> None:
        self.clear()
        print(text, flush=True)

    def begin(self, task: str) -> None:
        self._task = task
        self._status(f"{task}...")

    def progress(self, done: int, total: int) -> None:
        filled = _BAR * done // max(total, 1)
        self._status(f"{self._task} [{'#' * filled:.<{_BAR}}] {done:,}/{total:,}")

    def compiling(self) -> None:
        self._status(f"{self._task}: compiling, which only the first run needs...")

    def clear(self) -> None:
        with self._lock:
            if self._shown:
                sys.stderr.write(f"\r{' ' * self._shown}\r")
                sys.stderr.flush()
                self._shown = 0

    def _status(self, text: str) -> None:
        if self.is_terminal:
            text = text[: max(20, shutil.get_terminal_size().columns - 1)]
            with self._lock:
                sys.stderr.write(f"\r{text:<{self._shown}}")
                sys.stderr.flush()
                self._shown = max(self._shown, len(text))

    @contextlib.contextmanager
    def showing_warnings(self) -> Iterator[None]:
        """Each warning once, without a line of our source."""
        seen: set[str] = set()

        def show(message: Any, *_: Any, **__: Any) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                self.say(f"warning: {message}")

        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = show
            yield
