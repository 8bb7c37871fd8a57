"""Chooses the size and the form of the model.

Each student explores within a budget of conditions, and gives sketches of several sizes, which are
judged on the rows that it has not seen. The budget doubles for as long as a student's best sketch
nearly fills it. The plain list's best sketch is then finished on all the rows, and searched further
with formulas. A scorecard is finished only if the unseen rows put it near the list or ahead.

The two or three finished models are compared by their risk on all the rows, with a penalty for each
condition that covers what it could gain from noise. The plain list stays unless another form saves
more than its handicap.
"""

from __future__ import annotations

from contextlib import closing
from itertools import chain
from operator import methodcaller
from typing import Protocol

import numpy as np

from metacost_nb.distilling.lists.student import ListStudent
from metacost_nb.distilling.sample import SEARCH_STREAM
from metacost_nb.distilling.scorecards.student import ScorecardStudent
from metacost_nb.distilling.task import Policy, Sketch, Task
from metacost_nb.runtime.parallel import Workers, stream

FORMS = ("auto", "rules", "formulas", "scorecard")
_FIRST_BUDGET, _NEARLY_FULL = 16, 0.75
# Unless the user sets one, the last budget is this, or so many conditions for each class.
_LAST_BUDGET, _CONDITIONS_PER_CLASS = 128, 4
# A condition must save this share of the best risk. Where a model saves little over a constant
# prediction, it is a share of a few times that saving instead...
_SIZE_PENALTY, _SAVINGS_AS_RISK = 0.0002, 3
# ...and only this part of it if the user has set a budget, and so wants it used.
_PENALTY_WITHIN_A_BUDGET = 0.3
# The share by which a form must beat the plain list, which is the easiest to read.
_HANDICAPS = {"rules": 0.0, "formulas": 0.002, "scorecard": 0.004}
# A scorecard that trails the list by this share explores no further, and is not finished.
_MOST_BEHIND = 0.02
_MOST_CLASSES_ON_A_CARD = 10  # unless a scorecard is asked for


class Student(Protocol):
    form: str

    def explore(self, budget: int) -> list[Sketch]:
        """Search on, up to a larger budget. Returns the sketches that this adds."""


def best_policy(task: Task, form: str, seed: int, workers: Workers) -> Policy | None:
    """None if no model was found that keeps the limits."""
    plain = ListStudent(task, stream(seed, SEARCH_STREAM, 0), form in ("auto", "formulas"))
    students: list[Student] = [] if form == "scorecard" else [plain]
    suits_a_card = len(task.rows.risks) <= _MOST_CLASSES_ON_A_CARD and not task.has_scorecard
    if form == "scorecard" or (form == "auto" and suits_a_card):
        students.append(ScorecardStudent(task, stream(seed, SEARCH_STREAM, 1)))
    # The constant prediction, as a list of no rules, is a rival to every form.
    sketches = _explored(task, students, plain.explore(0), workers)
    penalty, users_budget = _size_penalty(task, sketches), task.limits.max_conditions or 0

    def finished(sketch: Sketch) -> list[Policy]:
        # If it takes over half of the user's budget, a thorough search may put the rest to use.
        budget = users_budget if sketch.size <= users_budget < 2 * sketch.size else sketch.size
        return list(sketch.finish(budget, penalty))

    def score(policy: Policy) -> float:
        risk = task.rows.risks[policy.labels, np.arange(len(policy.deciders))].sum()
        model = task.rule_list(policy.rules, policy.default, policy.definitions)
        handicap = _HANDICAPS[model.form] * (form == "auto")
        return float(risk * (1 + handicap) + (penalty + task.noise_penalty) * model.n_conditions)

    leaders = _leaders(sketches, penalty)
    with closing(workers.aside().map(finished, leaders)) as results:
        return min(chain.from_iterable(results), key=score, default=None)


def _explored(
    task: Task, students: list[Student], sketches: list[Sketch], workers: Workers
) -> list[Sketch]:
    most = task.limits.max_conditions
    if most is None:
        most = max(_LAST_BUDGET, _CONDITIONS_PER_CLASS * len(task.rows.risks))
    budget = 0
    while students and budget < most:
        budget = min(max(2 * budget, _FIRST_BUDGET), most)
        with closing(workers.aside().map(methodcaller("explore", budget), students)) as explored:
            sketches = [*sketches, *chain.from_iterable(explored)]
        leaders = _leaders(sketches, _size_penalty(task, sketches))
        growing = {sketch.form for sketch in leaders if sketch.size > _NEARLY_FULL * budget}
        students = [student for student in students if student.form in growing]
    return sketches


def _leaders(sketches: list[Sketch], penalty: float) -> list[Sketch]:
    """The best list, and the best sketch of each other form that is not far behind it."""

    def score(sketch: Sketch) -> float:
        return sketch.risk + penalty * sketch.size

    # A tie goes to the latest: of sketches that break a limit, it is the nearest to keeping it.
    best = {
        form: min((each for each in reversed(sketches) if each.form == form), key=score)
        for form in dict.fromkeys(sketch.form for sketch in sketches)
    }
    bar = score(best["rules"]) * (1 + _MOST_BEHIND)
    return [sketch for sketch in best.values() if score(sketch) <= bar]


def _size_penalty(task: Task, sketches: list[Sketch]) -> float:
    constant = float(task.held_out_risks.sum(axis=1).min())
    risk = min(min(sketch.risk for sketch in sketches), constant)
    scale = risk if task.limits.has_shares else min(risk, _SAVINGS_AS_RISK * (constant - risk))
    share = _SIZE_PENALTY * (1 if task.limits.max_conditions is None else _PENALTY_WITHIN_A_BUDGET)
    return task.least_penalty + share * scale
