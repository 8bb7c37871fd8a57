"""A report shows a model that gives one answer, so each of its many fits need not warn of it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_one_answer_warnings() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*only one answer", UserWarning)
        yield
