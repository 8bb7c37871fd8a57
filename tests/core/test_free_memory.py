import ctypes
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.core import free_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only glibc is asked")


def test_only_a_large_table_trims_the_heap(monkeypatch):
    calls = []
    monkeypatch.setattr(ctypes, "CDLL", lambda _: SimpleNamespace(malloc_trim=calls.append))
    free_memory.release_free_memory(1000 * 20)
    assert calls == []
    free_memory.release_free_memory(1_000_000 * 20)
    assert [size.value for size in calls] == [0]


@pytest.mark.parametrize("library", [ctypes.CDLL, lambda _: object()], ids=["glibc", "other"])
def test_any_c_library_gives_the_same_model(monkeypatch, library):
    X = np.random.default_rng(0).normal(size=(60, 2))
    usual = str(mc.fit(X, X[:, 0] > 0, {True: 3}, m=3))
    monkeypatch.setattr(free_memory, "_LARGE_TABLE", 1)
    monkeypatch.setattr(ctypes, "CDLL", library)
    assert str(mc.fit(X, X[:, 0] > 0, {True: 3}, m=3)) == usual
