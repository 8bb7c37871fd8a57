"""Runs a command, and turns whatever stops it into one message and an exit status."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from argparse import Namespace
from collections.abc import Sequence

from metacost_nb.cli.arguments import parse
from metacost_nb.cli.console import Console

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141  # the last two as a shell reports the signals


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
    from metacost_nb.files.tables.notes import naming_flags
    from metacost_nb.runtime.jit import on_compile

    with console.showing_warnings(), on_compile(console.compiling), naming_flags():
        args.run(args, console)


def _discard_output() -> None:
    """Python flushes again at exit, and would complain again."""
    with contextlib.suppress(OSError, ValueError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
