"""The one place that says how kernels are compiled.

Kernels are ordinary Python that neither allocates nor recurses. Numba is imported only when one
is first needed, so small jobs, and hosts without Numba, run the same source uncompiled.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

# Below this many inner-loop steps, plain Python finishes before Numba would have loaded...
SMALL_JOB = 20_000
# ...or, once it has, before one more kernel would.
TINY_JOB = 500

compiling = threading.RLock()  # held while Numba is being imported, or is at work
_listeners: list[Callable[[], object]] = []
_eager = threading.local()


class Helper(Generic[P, R]):
    """A function for kernels to call. Called from Python, it runs uncompiled."""

    _is_entry = False
    _is_inlined = False

    def __init__(self, function: Callable[P, R]) -> None:
        self.python = function
        self._dispatcher: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.python(*args, **kwargs)

    def _compiled(self) -> Any:
        _make_forks_wait()
        with compiling:
            if self._dispatcher is None:
                from metacost_nb.runtime.compiler import dispatcher_for

                self._dispatcher = dispatcher_for(self.python, self._is_entry, self._is_inlined)
        return self._dispatcher

    @property
    def _numba_type_(self) -> Any:
        """Numba asks this of a global that it does not know."""
        return self._compiled()._numba_type_


class Inlined(Helper[P, R]):
    """A helper too long for LLVM to inline unasked, whose call would cost as much as its work."""

    _is_inlined = True


class Kernel(Helper[P, R]):
    """A function for Python to call. It may call helpers, but not other kernels."""

    _is_entry = True

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        result: R = (self._dispatcher or self._compiled())(*args, **kwargs)
        return result

    def sized(self, steps: float) -> Callable[P, R]:
        """The quicker way to run a job of about this many steps."""
        is_small = steps <= (TINY_JOB if sys.modules.get("numba") else SMALL_JOB)
        if self._dispatcher is None and (is_small or not _numba_is_installed()):
            return self if getattr(_eager, "is_on", False) else self.python
        return self


@contextmanager
def eagerly() -> Iterator[None]:
    """Compile the kernels that this thread runs, however small their jobs."""
    _eager.is_on = True
    try:
        yield
    finally:
        _eager.is_on = False


@contextmanager
def on_compile(callback: Callable[[], object]) -> Iterator[None]:
    """Call back before each kernel that is not in the cache is compiled, on whichever thread."""
    _listeners.append(callback)
    try:
        yield
    finally:
        _listeners.remove(callback)


def announce_compile() -> None:
    for callback in list(_listeners):
        callback()


@cache
def _make_forks_wait() -> None:
    """A child forked in mid-compile would wait for ever on locks whose owner it does not have."""
    # A fork runs the latest hook first. Ours must precede logging's, whose lock Numba needs.
    import logging  # noqa: F401

    if hasattr(os, "register_at_fork"):
        release = compiling.release
        os.register_at_fork(
            before=compiling.acquire, after_in_parent=release, after_in_child=release
        )


def _numba_is_installed() -> bool:
    from importlib.util import find_spec

    return sys.modules.get("numba") is not None or find_spec("numba") is not None


helper = Helper
inlined = Inlined
kernel = Kernel
