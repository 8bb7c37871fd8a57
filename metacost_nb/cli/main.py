"""Runs a command, and turns whatever stops it into one message and an exit status."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import sys
import threading
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from metacost_nb.cli.arguments import parse

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141  # the last two as a shell reports the signals
_BAR = 24  # characters, which leaves room for the task and the count on a narrow terminal


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        # Under PYTHONUNBUFFERED, a write to a full disk is cut short without an error.
        encoding, number = sys.stdout.encoding, sys.stdout.fileno()
        sys.stdout = open(number, "w", encoding=encoding, closefd=False)  # noqa: SIM115
    console = Console()
    try:
        try:
            _run(parse(sys.argv[1:] if argv is None else argv), console)
        finally:
            console.clear()
            sys.stdout.flush()
    except SystemExit as stop:  # how argparse and drift --exit-code end
        return int(stop.code or 0)
    except KeyboardInterrupt:
        console.say("\nInterrupted." if console.is_terminal else "Interrupted.")
        return INTERRUPTED
    except BrokenPipeError:
        _discard_output()
        return PIPE_CLOSED
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        console.say(f"metacost-nb: error: {place}{error.strerror or error}")
        if not error.filename:
            _discard_output()
        return BAD_INPUT
    except (ValueError, TypeError, ImportError, MemoryError) as error:
        console.say(f"metacost-nb: error: {str(error) or 'out of memory'}")
        return BAD_INPUT
    return 0


def _run(args: Namespace, console: Console) -> None:
    from metacost_nb.files.tables.options import naming_flags
    from metacost_nb.runtime.jit import on_compile

    with console.showing_warnings(), on_compile(console.compiling), naming_flags():
        getattr(import_module(args.module), f"run_{args.command}")(args, console)


def _discard_output() -> None:
    """Python flushes again at exit, and would complain again."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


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
