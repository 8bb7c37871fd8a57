"""The stages of learning a list: explore on a few rows, choose a size, and refine on all.

A search on a small sample of the synthetic rows is quick, and finds the shape of the list. It also
leaves the other rows unseen, to choose the size by. Only then is the list refined on them all.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.lists.polishing import polished
from metacost_nb.distilling.lists.search import ListSearch
from metacost_nb.distilling.lists.state import CandidateList, ListState
from metacost_nb.distilling.task import Task, opening_multipliers

# The sizes that are compared, and the first budget that is searched.
_SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96)
_FIRST_BUDGET = 16
# Unless the user sets one, the last budget is this, or so many conditions for each class.
_LAST_BUDGET, _CONDITIONS_PER_CLASS = 128, 4
# The effort of a search, in fits of a rule. Four times as much lowers the risk by under 1%.
_EXPLORING_FITS, _REFINING_FITS = 200, 320
# With more classes there are more ways to spend a budget, and the effort is up to this many times.
_MOST_CLASS_FACTOR = 3
# Dozens of classes each need a rule, and this many can be found with the basic effort.
_RULES_PER_EFFORT = 12
# A list whose risk is nearer the teacher's than this has little to gain, and is refined less.
_EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT = 0.15, 0.2


def learn_list(
    task: Task, edges: Sequence[Floats | None], random: np.random.Generator
) -> ListState | None:
    """The best list found, or None if none keeps the limits. `edges` are the numeric columns'."""
    limits, most = task.limits, task.limits.max_conditions
    exploring = ListSearch(ListState(task.exploring_rows, limits), task.least_penalty, random)
    refining = ListSearch(ListState(task.rows, limits), task.least_penalty, random)
    exploring.state.set_multipliers(opening_multipliers(task.rows, limits.max_shares))
    initial = _initial_list(task, exploring, refining.state)
    if most is not None and 2 * initial.size > most:
        budget = most  # a thorough search may put the rest to use
    else:
        # The shares were only estimated, and keeping each exactly may take a further condition.
        budget = initial.size + int(np.isfinite(limits.max_shares).sum())
        budget = budget if most is None else min(budget, most)

    state = refining.state
    state.adopt(initial)
    state.set_multipliers(exploring.state.multipliers)
    initial = state.assess(relabels=False)
    excess = initial.risk / (task.rows.risks.min(axis=0).sum() + 1e-100)
    need = min(max(excess / _EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT), 1)
    refining.run(initial, budget, round(need * _effort(task, budget, _REFINING_FITS)))
    if np.isinf((best := refining.best(budget)).risk):
        return None
    state.restore(polished(state, best, edges, task.least_penalty))
    return state


def _initial_list(task: Task, search: ListSearch, on_all_rows: ListState) -> CandidateList:
    """The shortest list that held-out rows find as good as any.

    The budget doubles until a list of half of it will do.
    """
    if (most := task.limits.max_conditions) is None:
        most = max(_LAST_BUDGET, _CONDITIONS_PER_CLASS * len(task.rows.risks))
    tried: list[tuple[float, CandidateList, Ints]] = []
    budget, tried_up_to, shortest = 0, -1, search.best(0)
    while budget < most:
        budget = min(max(2 * budget, _FIRST_BUDGET), most)
        search.run(search.best(budget), budget, _effort(task, budget, _EXPLORING_FITS))
        for size in [size for size in _SIZES if tried_up_to < size < budget] + [budget]:
            candidate = search.best(size)
            if not tried or candidate is not tried[-1][1]:
                on_all_rows.adopt(candidate)
                labels = on_all_rows.labels()[on_all_rows.deciders()]
                risk = task.held_out.risk(labels) + task.least_penalty * candidate.size
                tried.append((risk if np.isfinite(candidate.risk) else np.inf, candidate, labels))
        best, tried_up_to = min(tried, key=lambda each: each[0]), budget
        feasible = (each for each in tried if each is best or np.isfinite(each[0]))
        shortest = next(
            each for _, each, labels in feasible if not task.held_out.is_worse(labels, best[2])
        )
        if shortest.size <= budget / 2:
            break
    return shortest


def _effort(task: Task, budget: int, n_fits: int) -> int:
    n_labels = len(task.rows.risks)
    usual = min(n_labels - 1, _MOST_CLASS_FACTOR) * max(1, budget // _LAST_BUDGET)
    return n_fits * max(usual, min(n_labels, budget) // _RULES_PER_EFFORT)
