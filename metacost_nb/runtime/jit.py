"""The decorators `kernel`, `helper` and `inlined`.

Kernels are ordinary Python that neither allocates nor recurses. Numba is imported only when one
is first needed, so small jobs, and hosts without Numba, run the same source uncompiled.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Generic

from metacost_nb.runtime.compile_hooks import announce_compile, compile_lock, on_compile
from metacost_nb.runtime.helper import Helper, Inlined, P, R

__all__ = ["Kernel", "announce_compile", "eagerly", "helper", "inlined", "kernel", "on_compile"]

# Below this many inner-loop steps, plain Python finishes before Numba would have loaded...
SMALL_JOB = 20_000
# ...or, once it has, before one more kernel would.
TINY_JOB = 500

_eager = threading.local()


class Kernel(Generic[P, R]):
    """A function for Python to call. It may call helpers, but not other kernels."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.python = function
        self._dispatcher: Any = None

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        if self._dispatcher is None:
            with compile_lock():
                if self._dispatcher is None and numba_import_error() is None:
                    from metacost_nb.runtime.compiler import compiled

                    self._dispatcher = compiled(self.python, args)
        result: R = (self._dispatcher or self.python)(*args, **kwargs)
        return result

    def sized(self, steps: float) -> Callable[P, R]:
        """The quicker way to run a job of about this many steps."""
        is_small = steps <= (TINY_JOB if sys.modules.get("numba") else SMALL_JOB)
        if self._dispatcher is None and is_small and not getattr(_eager, "is_on", False):
            return self.python
        return self


@contextmanager
def eagerly() -> Iterator[None]:
    """Compile the kernels that this thread runs, however small their jobs."""
    _eager.is_on = True
    try:
        yield
    finally:
        _eager.is_on = False


@cache
def numba_import_error() -> str | None:
    """Import Numba, or say why it cannot be. A NumPy that is too new is the usual cause."""
    try:
        with compile_lock():
            import numba  # noqa: F401
    except Exception as error:  # a mismatch of binaries can raise nearly anything
        return f"{type(error).__name__}: {error}"
    return None


helper = Helper
inlined = Inlined
kernel = Kernel
