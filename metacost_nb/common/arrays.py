"""Array types, and the read-only views that give each kernel one signature."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from metacost_nb.common.pickling import pickled, upgraded

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array = NDArray[Any]
    Floats = NDArray[np.float64]
    Ints = NDArray[np.int64]  # made as np.intp, since 32-bit `bincount` and `take` refuse int64
    Bools = NDArray[np.bool_]
    Words = NDArray[np.uint64]
else:
    Array = Floats = Ints = Bools = Words = np.ndarray

A = TypeVar("A", bound=Array)
T = TypeVar("T")


def read_only(array: A) -> A:
    """A C-ordered view that cannot be written; the caller's own array keeps its flags."""
    if not (array.flags.c_contiguous and array.flags.aligned):
        array = array.copy()
    view = array.view()
    view.flags.writeable = False
    return view


def copied(records: A) -> A:
    """Like `copy`, which takes records field by field and is many times slower."""
    copy = np.empty_like(records, order="C")
    _bytes(copy)[:] = _bytes(records)
    return copy


def _bytes(array: Array) -> Array:
    return array.ravel().view(np.uint8)


def enlarged(array: A, length: int) -> A:
    """The array itself if it has that many rows, else a zero-padded copy with room to spare."""
    if length <= len(array):
        return array
    larger: Any = np.zeros((max(length, 2 * len(array)), *array.shape[1:]), array.dtype)
    _bytes(larger)[: array.nbytes] = _bytes(array)
    return larger  # type: ignore[no-any-return]


@pickled
class Frozen:
    """An immutable value whose arrays are read-only, also after pickling or copying."""

    def __init__(self, **fields: object) -> None:
        for name, value in fields.items():
            self.__dict__[name] = read_only(value) if type(value) is np.ndarray else value

    def __setstate__(self, fields: dict[str, object]) -> None:
        fields = upgraded(self, fields)
        Frozen.__init__(self, **{name: _native(value) for name, value in fields.items()})

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"a {type(self).__name__} cannot be changed")


def _native(value: Any) -> Any:
    """Indices from a pickle in this host's own width, which may be narrower than the writer's."""
    if type(value) is np.ndarray and value.dtype == np.int64 and np.dtype(np.intp).itemsize < 8:
        narrow = value.astype(np.intp)
        return narrow if np.array_equal(narrow, value) else value
    return value


def replaced(value: T, **fields: object) -> T:
    """A copy of a `Frozen` value with some fields changed."""
    copy = object.__new__(type(value))
    assert isinstance(copy, Frozen)
    Frozen.__init__(copy, **vars(value) | fields)
    return copy
