"""When a kernel is compiled. A clock that the kernels wind stands in for real time."""

import itertools
import math
import os
import subprocess
import sys
import warnings
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.runtime import jit
from metacost_nb.runtime.batches import STEPS_PER_CALL, in_batches
from metacost_nb.runtime.cache_files import has_entry
from metacost_nb.runtime.jit import forced_tier, kernel, patient_kernel

pytestmark = pytest.mark.compiled

ROOT = Path(__file__).parent.parent.parent
FEW = np.arange(3)


def first(values):
    return values[0]


def count_up(state):
    for _ in range(min(STEPS_PER_CALL, state[1] - state[0])):
        state[0] += 1


@pytest.fixture(autouse=True)
def clock(monkeypatch, tmp_path):
    """A process that has compiled nothing, in which each uncompiled call takes `clock.tick`."""
    clock = SimpleNamespace(tick=0.0, now=0.0)

    def thread_time():
        clock.now += clock.tick
        return clock.now

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "_cpu_seconds", thread_time)
    monkeypatch.setattr(kernel, "_total_seconds", 0.0)
    monkeypatch.setattr(kernel, "_has_started", False)
    monkeypatch.setattr(kernel, "_has_warned", False)
    start_another_process()
    with forced_tier(None):
        yield clock


def start_another_process():
    jit._is_run_often.cache_clear()
    jit._record_slow_run.cache_clear()


def is_compiled_after(run, *args):
    run(*args)
    return run._dispatcher is not None


def test_a_loop_of_small_jobs_is_compiled_after_three_seconds(clock):
    clock.tick, run = 0.25, kernel(first)
    history = [is_compiled_after(run, FEW) for _ in range(20)]
    assert history == [False] * 13 + [True] * 7


def test_once_numba_has_started_a_kernel_is_compiled_much_sooner(clock):
    clock.tick, run = 0.25, kernel(first)
    kernel(count_up).sized(math.inf)(FEW.copy())
    assert [is_compiled_after(run, FEW) for _ in range(2)] == [False, True]


def test_a_patient_kernel_waits_though_its_calls_are_large_and_numba_has_started(clock):
    clock.tick, run = 1.25, patient_kernel(first)
    kernel(count_up).sized(math.inf)(FEW.copy())
    assert [is_compiled_after(run, np.arange(1_000_000)) for _ in range(4)] == [False] * 3 + [True]


def test_a_large_call_is_compiled_before_it_runs():
    assert is_compiled_after(kernel(first), np.arange(1_000_000))


def test_a_stated_size_outweighs_that_of_the_arrays():
    run = kernel(first)
    run.sized(10_000)(np.arange(1_000_000))
    assert run._dispatcher is None
    run.sized(100_000_000)(FEW)
    assert run._dispatcher is not None


def test_a_batch_knows_how_many_follow_and_a_later_call_does_not():
    run = kernel(first)
    assert len(list(in_batches(1000, STEPS_PER_CALL))) == 1000
    assert not is_compiled_after(run, FEW)
    assert all(is_compiled_after(run, FEW) for _ in in_batches(3, STEPS_PER_CALL))


@pytest.mark.parametrize(("seconds", "third"), [(0.5, True), (0.01, False)])
def test_the_third_run_of_a_script_compiles_unless_it_is_quicker_as_it_is(clock, seconds, third):
    clock.tick, history = seconds, []
    for _ in range(3):
        start_another_process()
        run = kernel(first)
        history.append([is_compiled_after(run, FEW) for _ in range(3)])
    assert history == [[False] * 3, [False] * 3, [third] * 3]


def test_a_long_call_changes_tier_part_way(clock):
    clock.tick, run, state, reached = 2.0, kernel(count_up), np.array([0, 1_000_000]), []
    while state[0] < state[1]:
        run(state)
        reached.append(state[0])
    assert reached == [20_000, 40_000, 1_000_000]


def test_a_cached_kernel_is_loaded_at_once_unless_it_is_for_other_types():
    kernel(first).sized(math.inf)(FEW)
    with jit.on_compile(lambda: pytest.fail("it was compiled")):
        assert is_compiled_after(kernel(first), FEW)
        assert not is_compiled_after(kernel(first), FEW / 2)


def test_either_tier_returns_pythons_numbers_and_no_warning():
    def ratio(values):
        return values[1] / values[0], values[2], values[0] < 1

    results = [kernel(ratio)(FEW), kernel(ratio).sized(math.inf)(FEW)]
    assert list(map(repr, results)) == ["(inf, 2, True)"] * 2


def test_without_numba_only_a_slow_job_warns_and_only_once(monkeypatch):
    monkeypatch.setattr(jit, "numba_import_error", lambda: "ImportError: too new")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert kernel(first)(np.arange(1_000_000)) == 0
        assert not caught
        assert [kernel(first).sized(1e9)(FEW) for _ in range(2)] == [0, 0]
    [warning] = caught
    assert "too new" in str(warning.message)
    assert warning.filename == __file__


def test_a_kernel_that_numba_refuses_still_runs():
    def smallest(values):
        return next(itertools.chain(values))

    with pytest.warns(UserWarning, match="cannot compile"):
        assert kernel(smallest).sized(1e9)(FEW) == 0
    assert kernel(first).sized(1e9)(FEW) == 0
    assert has_entry(first)  # so the cache was not blamed


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_compiling_and_only_once(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    jit._tell_terminal.cache_clear()
    for function in first, count_up:
        kernel(function).sized(math.inf)(FEW.copy())
    assert capsys.readouterr().err.count("compiling; this happens once") == is_terminal


def test_a_small_first_fit_never_imports_numba(monkeypatch):
    script = """
import sys, metacost_nb as mc
X, y = mc.read_table("datasets/german.csv")
print(mc.fit(X, y, {"bad": 5}, m=3, n=len(y) // 10))
assert "numba" not in sys.modules
"""
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=os.environ)
    monkeypatch.undo()
    X, y = mc.read_table(ROOT / "datasets" / "german.csv")
    with forced_tier("compiled"):
        assert printed.decode().strip() == str(mc.fit(X, y, {"bad": 5}, m=3, n=100))


def test_a_host_without_a_clock_for_each_thread_can_fit(tmp_path):
    """As Pyodide is. With an empty cache, so small a job is timed as plain Python."""
    code = (
        "import time; del time.thread_time; import metacost_nb as mc;"
        "print(mc.fit_tree([[n] for n in range(8)], [0] * 4 + [1] * 4).predict([[1], [6]]))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, env=environment)
    assert printed.strip() == b"[0 1]"
