"""Chooses the form and the size of the model, on rows that the students have not seen.

Each student explores within a budget of conditions, and gives sketches of several sizes. The budget
doubles for as long as the best sketch nearly fills it, and only for the students still in the
running. The best sketch is then finished on all the rows.
"""

from __future__ import annotations

from contextlib import closing
from operator import methodcaller
from typing import Protocol

import numpy as np

from metacost_nb.distilling.formulas import promising_formulas, with_definitions
from metacost_nb.distilling.lists.student import ListStudent
from metacost_nb.distilling.sample import SEARCH_STREAM
from metacost_nb.distilling.scorecards.student import ScorecardStudent
from metacost_nb.distilling.task import Policy, Sketch, Task
from metacost_nb.runtime.parallel import Workers, stream

FORMS = ("auto", "rules", "formulas", "scorecard")
_FIRST_BUDGET, _NEARLY_FULL = 16, 0.75
# Unless the user sets one, the last budget is this, or so many conditions for each class.
_LAST_BUDGET, _CONDITIONS_PER_CLASS = 128, 4
# A condition must save this share of the risk, or of a few times the saving if that is less...
_SIZE_PENALTY, _SAVINGS_AS_RISK = 0.0006, 3
# ...but given a budget, the user wants it used.
_PENALTY_WITHIN_A_BUDGET = 0.3
# The share by which a form must beat the plain list, which is the easiest to read.
_HANDICAPS = {"rules": 0.0, "formulas": 0.01, "scorecard": 0.015}
# A form that trails by this share is dropped.
_MOST_BEHIND = 0.03
_MOST_CLASSES_ON_A_CARD = 10  # unless a scorecard is asked for


class Student(Protocol):
    form: str

    def explore(self, budget: int) -> list[Sketch]:
        """Search on, up to a larger budget. Returns the sketches that this adds."""


def best_policy(task: Task, form: str, seed: int, workers: Workers) -> Policy | None:
    """None if no model was found that keeps the limits."""
    given = task.limits.max_conditions
    most = (
        max(_LAST_BUDGET, _CONDITIONS_PER_CLASS * len(task.rows.risks)) if given is None else given
    )
    budget = min(_FIRST_BUDGET, most)
    plain = ListStudent("rules", task, stream(seed, SEARCH_STREAM, 0))
    sketches = plain.explore(0 if form == "scorecard" else budget)
    students: list[Student] = [] if form == "scorecard" else [plain]
    if form in ("auto", "formulas") and budget > 1:
        state, start = plain.exploring.state, plain.exploring.best(budget)
        state.restore(start)
        if formulas := promising_formulas(task, state, 4 * _size_penalty(task, sketches)):
            wider = with_definitions(task, formulas)
            students.append(ListStudent("formulas", wider, stream(seed, SEARCH_STREAM, 1), start))
    is_readable = len(task.rows.risks) <= _MOST_CLASSES_ON_A_CARD and not task.has_scorecard
    if form == "scorecard" or (form == "auto" and is_readable and budget):
        students.append(ScorecardStudent(task, stream(seed, SEARCH_STREAM, 2)))

    while True:
        with closing(workers.aside().map(methodcaller("explore", budget), students)) as explored:
            sketches += [sketch for own in explored for sketch in own]
        leaders = _best_of_each_form(task, sketches, is_handicapped=form == "auto")
        least = min(score for score, _ in leaders.values())
        running = {
            name
            for name, (score, sketch) in leaders.items()
            if score <= least * (1 + _MOST_BEHIND) and sketch.size > _NEARLY_FULL * budget
        }
        students = [student for student in students if student.form in running]
        if budget == most or not students:
            break
        budget = min(2 * budget, most)

    for _, sketch in sorted(leaders.values(), key=lambda each: each[0]):
        # A thorough search may put the rest of the user's budget to use.
        size = given if given is not None and 2 * sketch.size > given else sketch.size
        if (policy := sketch.finish(size)) is not None:
            return policy
    return None


def _size_penalty(task: Task, sketches: list[Sketch]) -> float:
    constant = float(task.held_out_risks.sum(axis=1).min())
    risk = min(min(sketch.risk for sketch in sketches), constant)
    scale = risk if task.limits.has_shares else min(risk, _SAVINGS_AS_RISK * (constant - risk))
    share = _SIZE_PENALTY * (1 if task.limits.max_conditions is None else _PENALTY_WITHIN_A_BUDGET)
    return task.least_penalty + share * scale


def _best_of_each_form(
    task: Task, sketches: list[Sketch], is_handicapped: bool
) -> dict[str, tuple[float, Sketch]]:
    """Each with its score: its held-out risk, with penalties for its size and its form."""
    penalty = _size_penalty(task, sketches)
    leaders: dict[str, tuple[float, Sketch]] = {}
    for sketch in sketches:
        handicap = _HANDICAPS[sketch.form] * is_handicapped
        score = sketch.risk * (1 + handicap) + penalty * sketch.size
        rival = leaders[sketch.form][0] if sketch.form in leaders else np.inf
        if score < rival or np.isinf(rival):  # of those that break a limit, the last is nearest
            leaders[sketch.form] = score, sketch
    return leaders
