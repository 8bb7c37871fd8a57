"""The stages of learning a list: explore on a few rows, choose a size, and refine on all.

A search on a small sample of the synthetic rows is quick, and finds the shape of the list. It also
leaves the other rows unseen, to choose the size by. Only then is the list refined on them all.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from metacost_nb.common.arrays import Bools
from metacost_nb.distilling.bin_conditions import AT_MOST
from metacost_nb.distilling.formulas import promising_formulas, with_definitions
from metacost_nb.distilling.lists.polishing import polished
from metacost_nb.distilling.lists.search import ListSearch
from metacost_nb.distilling.lists.state import CandidateList, ListState
from metacost_nb.distilling.task import Policy, Sketch, Task, opening_multipliers
from metacost_nb.rules.conditions import Rule

# The sizes that are compared, besides each budget itself.
_SIZES = (0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96)
# The effort of a search, in fits of a rule. Twice as much lowers the cost by under 1%.
_EXPLORING_FITS, _REFINING_FITS, _FORMULA_FITS = 130, 170, 170
# Formulas grow from a short list, since a long one has already worked round their absence.
_SIZE_BEFORE_FORMULAS = 12
_LEAST_PROMISE = 10  # how many conditions' penalties a formula must look like saving
_LARGE_BUDGET = 128  # past which the effort grows in proportion to the budget
# With more classes there are more ways to spend a budget, and the effort is up to this many times.
_MOST_CLASS_FACTOR = 2
# Dozens of classes each need a rule, and this many can be found with the basic effort.
_RULES_PER_EFFORT = 12
# A list whose risk is nearer the teacher's than this has little to gain, and is refined less.
_EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT = 0.15, 0.2
# A rule needs so many real rows, unless it has this share of those that get its prediction.
_FEWEST_REAL_ROWS, _SHARE_OF_A_RARE_PREDICTION = 3, 0.02


class ListStudent:
    form = "rules"

    def __init__(self, task: Task, random: np.random.Generator, tries_formulas: bool) -> None:
        self._task, self._random, self._budget = task, random, -1
        state = ListState(task.exploring_rows, task.columns, task.limits)
        state.set_multipliers(opening_multipliers(task.rows, task.limits.max_shares))
        self._exploring = ListSearch(state, task.least_penalty, random)
        self._on_all_rows = ListState(task.rows, task.columns, task.limits)
        self._tries_formulas = tries_formulas

    def explore(self, budget: int) -> list[Sketch]:
        search, state, start = self._exploring, self._on_all_rows, self._exploring.best(budget)
        if not start.rules and (ranks := self._task.limits.ranks) is not None:
            # Rules only ever move a row up the order, so the default is the last that is of use.
            useful = np.unique(search.state.lagrangian[:, : search.state.n_rows].argmin(axis=0))
            start = start._replace(default=int(useful[ranks[useful].argmax()]))
        search.run(start, budget, self._effort(budget, _EXPLORING_FITS))
        sizes = [size for size in _SIZES if self._budget < size < budget] + [budget]
        self._budget, sketches = budget, []
        for candidate in {each.size: each for each in map(search.best, sizes)}.values():
            if np.isfinite(candidate.risk) or candidate.size == search.best(budget).size:
                state.adopt(candidate)
                labels, finish = state.labels()[state.deciders()], partial(self._finish, candidate)
                sketch = self._task.sketch(self.form, candidate.size, labels, finish)
                # One that breaks a limit is a last resort, which refining may yet repair.
                sketches.append(
                    sketch if np.isfinite(candidate.risk) else sketch._replace(risk=np.inf)
                )
        return sketches

    def _finish(self, initial: CandidateList, budget: int, penalty: float) -> Iterator[Policy]:
        state, limits = self._on_all_rows, self._task.limits
        # The shares were only estimated, and keeping each exactly may take a further condition.
        budget += int(np.isfinite(limits.max_shares).sum())
        budget = budget if limits.max_conditions is None else min(budget, limits.max_conditions)
        state.set_multipliers(self._exploring.state.multipliers)
        refined = self._refining(state, initial, budget, _REFINING_FITS).best(budget)
        if np.isfinite(refined.risk):
            yield _policy(self._task, state, refined)
        if self._tries_formulas:
            yield from self._with_formulas(refined, budget, penalty)

    def _with_formulas(self, start: CandidateList, budget: int, penalty: float) -> Iterator[Policy]:
        """Search on from a plain list, if some formula would save a few penalties."""
        plain_task, plain_state = self._task, self._on_all_rows
        if start.size > _SIZE_BEFORE_FORMULAS:
            plain_state.adopt(self._exploring.best(_SIZE_BEFORE_FORMULAS))
            start = plain_state.assess(relabels=False)
        plain_state.restore(start)
        if not (formulas := promising_formulas(plain_task, plain_state, _LEAST_PROMISE * penalty)):
            return
        task = with_definitions(plain_task, formulas)
        state = ListState(task.rows, task.columns, task.limits)
        state.set_multipliers(plain_state.multipliers)
        found = self._refining(state, start, budget, _FORMULA_FITS).archive.values()
        penalty += task.noise_penalty
        fitting = (each for each in found if each.size <= budget)
        best = min(fitting, key=lambda each: each.risk + penalty * each.size)
        used = {term.condition.column for rule in best.rules for term in rule.terms}
        # Without a formula it is only another plain list, and any lead that it has is luck.
        if np.isfinite(best.risk) and max(used, default=0) >= len(plain_task.columns):
            yield _policy(task, state, best)

    def _refining(
        self, state: ListState, initial: CandidateList, budget: int, n_fits: int
    ) -> ListSearch:
        search = ListSearch(
            state, self._task.least_penalty + self._task.noise_penalty, self._random
        )
        state.adopt(initial)
        initial = state.assess(relabels=False)
        excess = initial.risk / (self._task.rows.risks.min(axis=0).sum() + 1e-100)
        need = min(max(excess / _EXCESS_FOR_FULL_EFFORT, _LEAST_EFFORT), 1)
        search.run(initial, budget, round(need * self._effort(budget, n_fits)))
        return search

    def _effort(self, budget: int, n_fits: int) -> int:
        n_labels = len(self._task.rows.risks)
        usual = min(n_labels - 1, _MOST_CLASS_FACTOR) * max(1, budget // _LARGE_BUDGET)
        return n_fits * max(usual, min(n_labels, budget) // _RULES_PER_EFFORT)


def _policy(task: Task, state: ListState, best: CandidateList) -> Policy:
    edges = [column.edges if column.is_numeric else None for column in task.columns]
    state.restore(polished(state, best, edges, task.least_penalty))
    state.rules = list(compress(state.rules, _has_real_rows(task, state)))
    rules = []
    for rule in state.rules:
        # In column order, with a lower bound before an upper one.
        conditions = [term.condition for term in rule.terms]
        conditions.sort(key=lambda each: (each.column, each.kind == AT_MOST))
        rules.append(Rule(tuple(map(task.stated, conditions)), rule.label))
    return Policy(rules, state.default, task.definitions, state.deciders())


def _has_real_rows(task: Task, state: ListState) -> Bools:
    """For each rule. One that rests on synthetic rows could not be checked by its reader."""
    labels = state.labels()
    counts = np.bincount(state.deciders()[task.n_synthetic :], minlength=len(labels))
    if task.limits.has_shares:  # which may be kept to the very row
        return counts > 0
    share = _SHARE_OF_A_RARE_PREDICTION * np.bincount(labels, counts)[labels]
    return np.asarray((counts >= _FEWEST_REAL_ROWS) | (counts > share))
