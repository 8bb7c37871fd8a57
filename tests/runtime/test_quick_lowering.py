"""The short code for indexing, slicing and loops does what Python does."""

import itertools
import sys

import numba
import numpy as np
import pytest

from metacost_nb.runtime import compiler, quick_pipeline
from metacost_nb.runtime.jit import forced_tier, helper, kernel

pytestmark = pytest.mark.compiled

BLOCK = np.arange(24).reshape(2, 3, 4)
ENDS = list(itertools.product(range(-6, 7), repeat=2))
NUMBERS = [-np.inf, -2.5, -0.0, 0.0, 3.75, np.inf, np.nan]


@helper
def _fingerprint(values):
    total = values.size + 100 * values.shape[0]
    for value in values.flat:
        total = (31 * total + value) % 1_000_003
    return total


def elements(block, i, j, k):
    return block[i, j, k], block[i][j][k], block[i, j][k], block[-1, 0, k], block[1, np.uint8(2), 3]


def slices(block, start, stop):
    return (
        _fingerprint(block[1, 2, start:stop]),
        _fingerprint(block[-1, start:stop]),
        _fingerprint(block[start:stop]),
        _fingerprint(block[0, 1][start:]),
        _fingerprint(block[0, 1][:stop]),
        _fingerprint(block[0][1:]),
        _fingerprint(block[0, :, 1][start:stop]),
        _fingerprint(block[0, 1, start:stop:2]),
    )


def stores(flags, narrow, i, j):
    flags[i] = j < 0
    flags[0] = not flags[i]
    narrow[i, j] += 1
    narrow[i][j - 1 if j > 0 else 0] = i + 7
    narrow[1, -1] = 9


def loops(start, stop):
    total, last, previous, count = 0, -99, -99, 0
    for last in range(start, stop):
        total = 3 * total + previous
        previous = last
        for inner in range(last):
            if inner == 3:
                break
            count += inner
    for down in range(stop, start, -2):
        count = 2 * count + down
    steps = range(start, stop, 3) if start < 0 else range(stop)
    for step in steps:
        count = 2 * count + step
    return total, last, count


def swaps(start, stop):
    while start + stop < 9:
        start, stop = stop + 2, start + 1
    return start, stop


def extremes(a, b):
    return min(a, b), max(a, b), min(a, 1.0), max(0.0, b)


def whole_numbers(a, b):
    return min(a, b), max(a, 0), min(a, b, 2), int(a / 4), int(np.int8(b)), int(a < b), a**2


CASES = {
    elements: [(BLOCK, *at) for at in itertools.product(*(range(-n, n) for n in BLOCK.shape))],
    slices: [(BLOCK, *ends) for ends in ENDS],
    stores: [
        (np.zeros(2, bool), np.ones((2, 3), np.int16), i, j)
        for i, j in itertools.product(range(-2, 2), range(-3, 3))
    ],
    loops: ENDS,
    swaps: ENDS,
    extremes: list(itertools.product(NUMBERS, repeat=2)),
    whole_numbers: ENDS,
}


def outcome(run, args):
    """As text, which tells -0.0 from 0.0 and makes NaN equal to itself."""
    args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
    return repr((run(*args), args))


def assert_tiers_agree(function):
    run = kernel(function)
    with forced_tier("uncompiled"):
        expected = [outcome(run, args) for args in CASES[function]]
    with forced_tier("compiled"):
        assert [outcome(run, args) for args in CASES[function]] == expected
    assert run._dispatcher.signatures
    assert compiler.mode == compiler.Mode.QUICK  # and not the fallback


@pytest.fixture(autouse=True)
def set_option(monkeypatch, tmp_path):
    """Sets one of Numba's environment variables. Every test has an empty cache."""

    def set_option(name, value):
        monkeypatch.setenv(name, value)
        numba.config.reload_config()

    set_option("NUMBA_CACHE_DIR", str(tmp_path))
    yield set_option
    monkeypatch.undo()
    numba.config.reload_config()


@pytest.mark.parametrize("function", CASES)
def test_compiled_code_agrees_with_python(function):
    assert_tiers_agree(function)


def test_debug_information_changes_no_result(set_option):
    set_option("NUMBA_DEBUGINFO", "1")
    assert_tiers_agree(extremes)


def test_bounds_are_checked_when_asked(set_option):
    set_option("NUMBA_BOUNDSCHECK", "1")
    with forced_tier("compiled"), pytest.raises(IndexError):
        kernel(elements)(BLOCK, 0, 3, 0)


def test_a_later_numba_keeps_its_own_lowering(monkeypatch):
    monkeypatch.setattr(quick_pipeline, "_LAST_RELEASE_WITH_STAND_INS", (0, 0))
    monkeypatch.setitem(sys.modules, "metacost_nb.runtime.quick_lowering", None)
    monkeypatch.setitem(sys.modules, "metacost_nb.runtime.quick_passes", None)
    assert_tiers_agree(extremes)
