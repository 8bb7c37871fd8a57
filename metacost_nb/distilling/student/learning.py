"""The stages of the search: choose a size, explore on a few rows, and refine on all.

A search on a small sample of the synthetic rows is quick, and finds the outline of the list. It
also leaves the other rows unseen, to choose the size by. Only then is the list refined on them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.student.polishing import polished
from metacost_nb.distilling.student.search import Search, opening_tolls
from metacost_nb.distilling.student.state import DraftList, Limits, RuleListState, SearchRows

_EXPLORING_ROWS = 8000
# The sizes that are compared, and the first budget that is searched.
_SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96)
_FIRST_BUDGET, LARGEST_DEFAULT = 16, 128
# The effort of a search, in refits of a rule. Four times as much lowers the risk by under 1%.
_EXPLORING_STEPS, _REFINING_STEPS = 200, 320
# With more classes there are more ways to spend a budget, and the effort is up to this many times.
_MOST_CLASS_FACTOR = 3
# A list whose risk is nearer the teacher's than this has little to gain, and is refined less.
_EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT = 0.15, 0.2

# Given two lists' predictions for the held-out rows: can those rows tell that the first is worse?
IsWorse = Callable[[Ints, Ints], bool]


class Student:
    def __init__(
        self,
        rows: SearchRows,
        n_synthetic: int,
        limits: Limits,
        least_price: float,
        random: np.random.Generator,
    ) -> None:
        """The first `n_synthetic` rows are synthetic. Exploring uses a sample of those alone."""
        n_synthetic = n_synthetic or len(rows.bins)
        self.explored = np.sort(
            random.permutation(n_synthetic)[: min(_EXPLORING_ROWS, n_synthetic * 2 // 3 + 1)]
        )
        part = rows.take(self.explored)
        scale = rows.masses.sum() / max(part.masses.sum(), 1e-300)
        shares = part.masses * (scale / max(rows.masses.sum(), 1e-300))
        estimates = shares * rows.support.sum(), shares * rows.population.sum()
        part = SearchRows(part.bins, part.risks * scale, part.masses * scale, *estimates)
        self._exploring = Search(RuleListState(part, limits), least_price, random)
        self._refining = Search(RuleListState(rows, limits), least_price, random)
        self._tolls = opening_tolls(rows.risks, rows.masses, limits.max_shares)
        self._least_price, self._teacher_risk = least_price, rows.risks.min(axis=0).sum()
        self._exploring.state.set_tolls(self._tolls)

    def outline(self, most: int, risks: Floats, is_worse: IsWorse) -> DraftList:
        """The shortest list, of at most so many conditions, that held-out rows find as good as any.

        `risks` (predictions x rows) are 0 for the rows that were explored. The budget doubles until
        a list of half of it will do.
        """
        search, state, rows = self._exploring, self._refining.state, np.arange(risks.shape[1])
        tried: list[tuple[float, DraftList, Ints]] = []
        budget, tried_up_to = 0, -1
        while budget < most:
            budget = min(max(2 * budget, _FIRST_BUDGET), most)
            search.run(search.best(budget), budget, self._effort(budget, _EXPLORING_STEPS))
            for size in [size for size in _SIZES if tried_up_to < size < budget] + [budget]:
                drafts = search.best(size)
                if not tried or drafts is not tried[-1][1]:
                    state.adopt(drafts)
                    labels = state.covers_and_labels()[1][state.deciders()]
                    risk = risks[labels, rows].sum() + self._least_price * drafts.size
                    tried.append((risk if np.isfinite(drafts.risk) else np.inf, drafts, labels))
            best, tried_up_to = min(tried, key=lambda each: each[0]), budget
            feasible = (each for each in tried if each is best or np.isfinite(each[0]))
            shortest = next(
                drafts for _, drafts, labels in feasible if not is_worse(labels, best[2])
            )
            if shortest.size <= budget / 2:
                break
        return shortest if tried else search.best(0)

    def refine(
        self, outline: DraftList, budget: int, numbers: Sequence[Floats | None]
    ) -> RuleListState | None:
        """The best list found, or None if none keeps the limits. `numbers` are the bins' edges."""
        search, state = self._refining, self._refining.state
        state.adopt(outline)
        state.set_tolls(self._exploring.state.tolls)
        outline = state.assess(relabels=False)
        excess = outline.risk / (self._teacher_risk + 1e-100)
        need = min(max(excess / _EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT), 1)
        search.run(outline, budget, round(need * self._effort(budget, _REFINING_STEPS)))
        if np.isinf((best := search.best(budget)).risk):
            return None
        state.restore(polished(state, best, numbers, self._least_price))
        return state

    def _effort(self, budget: int, n_steps: int) -> int:
        n_labels = self._refining.state.n_labels
        return n_steps * min(n_labels - 1, _MOST_CLASS_FACTOR) * max(1, budget // LARGEST_DEFAULT)
