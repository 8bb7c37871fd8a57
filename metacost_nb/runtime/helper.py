"""Functions for kernels to call. They are compiled into each kernel that uses them."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Helper(Generic[P, R]):
    """A function for kernels to call. Called from Python, it runs uncompiled."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.python = function

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R: ...

    else:  # a method would add a frame to each call, and a tenth to an uncompiled fit
        __call__ = property(attrgetter("python"))


class Inlined(Helper[P, R]):
    """A helper too long for LLVM to inline unasked, whose call would cost as much as its work."""


def with_helpers(function: Callable[..., Any]) -> list[Callable[..., Any]]:
    """The function and each helper that it reaches, once each."""
    found = [function]
    for caller in found:
        for name in caller.__code__.co_names:
            value = caller.__globals__.get(name)
            if isinstance(value, Helper) and value.python not in found:
                found.append(value.python)
    return found
