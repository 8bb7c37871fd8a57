"""An upgrade never runs old code, though the kernel's own source stays as it was."""

import sys
from types import ModuleType

import pytest

from metacost_nb.runtime.jit import on_compile

pytestmark = pytest.mark.compiled

HEAD = """
import math
from enum import IntEnum
from typing import NamedTuple
import numpy as np
from metacost_nb.runtime.jit import helper, kernel
argument = 4.0
@helper
def once(x): return x
@helper
def twice(x): return 2 * x
"""
# The kernel's expression, what it depends on, and what fills the gap there before and after.
UPGRADES = {
    "a helper's code": ("f(x)", "@helper\ndef f(x): return x {} 3", "+", "*"),
    "a helper's constant": ("f(x)", "N = {}\n@helper\ndef f(x): return x + N", 1, 2),
    "a helper's default": ("f(x)", "@helper\ndef f(x, n={}): return x + n", 1, 2),
    "its arguments' names": (
        "f(a=x, b=1)",
        "@helper\ndef f({0}, {1}): return {0}",
        "ab",
        "ba",
    ),
    "which helper a name means": ("once(x) + twice(x) + f(x)", "f = {}", "once", "twice"),
    "which function a name means": ("f(x)", "f = math.{}", "exp", "log"),
    "an array": ("A[700]", "A = np.zeros(2000); A[700] = {}", 1, 2),
    "an array in a tuple": ("T[0][700]", "T = np.zeros(2000),; T[0][700] = {}", 1, 2),
    "a module's constant": ("m.N", "m = type(math)('m'); m.N = {}", 1, 2),
    "a member of an enum": ("E.A.value + x", "class E(IntEnum): A = {}", 1, 2),
    "the order of an argument's fields": (
        "x[0].a",
        "T = NamedTuple('T', [('{0}', int), ('{1}', int)]); argument = (T(1, 2),)",
        "ab",
        "ba",
    ),
}


@pytest.mark.parametrize("upgrade", UPGRADES.values(), ids=UPGRADES)
def test_each_release_gets_its_own_code(upgrade, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    expression, template, before, after = upgrade
    results, compiles = [], []
    for filling in before, after, before:
        monkeypatch.setitem(sys.modules, "release", release := ModuleType("release"))
        gaps = filling if "{1}" in template else [filling]
        source = f"{HEAD}\n{template.format(*gaps)}\n@kernel\ndef answer(x): return {expression}"
        exec(source, vars(release))
        with on_compile(lambda: compiles.append(len(results))):
            results.append(release.answer(release.argument))
        assert results[-1] == release.answer.python(release.argument)
    assert results[0] != results[1]
    assert compiles == [0, 1]  # going back finds the first entry
