"""The stages of the search: choose a size, explore on a few rows, and refine on all.

A search on a small sample of the synthetic rows is quick, and finds the outline of the list. It
also leaves the other rows unseen, to choose the size by. Only then is the list refined on them all.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.student.search import Search, opening_tolls
from metacost_nb.distilling.student.state import Limits, RuleListState, SearchRows
from metacost_nb.distilling.student.thresholds import tuned_thresholds

_EXPLORING_ROWS = 8000
# The sizes that the default chooses among. The search is run at each power of two.
_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128)
# The effort of a search, in refits of a rule for each condition of its budget.
_SIZING_STEPS, _EXPLORING_STEPS, _REFINING_STEPS = 5, 10, 16
# A small budget is searched as long as this one, for its rules may be hard to find.
_FEWEST_CONDITIONS_OF_EFFORT = 16
# With more classes there are more ways to spend a tight budget, and they get more effort.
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

    def shortest_size(self, risks: Floats, is_worse: IsWorse) -> int:
        """The fewest conditions that the held-out rows, with these `risks`, find as good as any."""
        search, state, rows = self._exploring, self._refining.state, np.arange(risks.shape[1])
        tried: list[tuple[float, int, Ints]] = []
        for size in 0, *_SIZES:
            budget = max(1 << (size - 1).bit_length(), _FEWEST_CONDITIONS_OF_EFFORT)
            if size == 0 or 2 * tried[-1][1] == budget:
                search.run(search.best(budget), budget, _SIZING_STEPS * max(budget, 32))
            state.adopt(search.best(size))
            labels = state.covers_and_labels()[1][state.deciders()]
            tried.append((risks[labels, rows].sum() + self._least_price * size, size, labels))
            if size == budget:
                best = min(tried, key=lambda each: each[0])[2]
                shortest = next(size for _, size, labels in tried if not is_worse(labels, best))
                if shortest <= budget / 2:
                    break
        return shortest

    def learn(self, budget: int, numbers: Sequence[Floats | None]) -> RuleListState | None:
        """The best list found, or None if none keeps the limits. `numbers` are the bins' edges."""
        search, state = self._refining, self._refining.state
        effort = max(budget, _FEWEST_CONDITIONS_OF_EFFORT)
        if budget <= _FEWEST_CONDITIONS_OF_EFFORT * 2:
            effort *= min(state.n_labels - 1, _MOST_CLASS_FACTOR)
        outline = self._exploring.best(budget)
        if not self._exploring.state.n_steps:
            outline = self._exploring.run(outline, budget, _EXPLORING_STEPS * effort)
        state.adopt(outline)
        state.set_tolls(self._exploring.state.tolls)
        outline = state.assess(relabels=False)
        excess = outline.risk / (self._teacher_risk + 1e-100)
        need = min(max(excess / _EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT), 1)
        search.run(outline, budget, round(_REFINING_STEPS * effort * need))
        if np.isinf((best := search.best(budget)).risk):
            return None
        state.restore(tuned_thresholds(state, best, numbers, self._least_price))
        return state
