"""What happens round a compile: a lock that forks wait for, and a notice to whoever listens."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

_lock = threading.RLock()
_listeners: list[Callable[[], object]] = []


@cache
def compile_lock() -> threading.RLock:
    """Held while Numba is imported or at work.

    A fork waits for it, or the child would wait for ever on locks whose owner it does not have.
    """
    # A fork runs the latest hook first. Ours must precede logging's, whose lock Numba needs.
    import logging  # noqa: F401

    if hasattr(os, "register_at_fork"):
        release = _lock.release
        os.register_at_fork(before=_lock.acquire, after_in_parent=release, after_in_child=release)
    return _lock


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back before each kernel that is not in the cache is compiled, on whichever thread."""
    _listeners.append(callback)
    try:
        yield
    finally:
        _listeners.remove(callback)


def announce_compile() -> None:
    for callback in list(_listeners) or [_tell_terminal]:
        callback()


@cache
def _tell_terminal() -> None:
    """Explain the wait to a person, once. Logs and pipes get nothing."""
    with suppress(AttributeError, OSError, ValueError):  # a program may have no usable stderr
        if sys.stderr.isatty():
            notice = "metacost_nb: compiling; this happens once, and later runs use the cache"
            print(notice, file=sys.stderr, flush=True)
