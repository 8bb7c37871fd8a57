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
from operator import methodcaller
from typing import Protocol

import numpy as np

from metacost_nb.distilling.lists.student import ListStudent
from metacost_nb.distilling.sample import SEARCH_STREAM
from metacost_nb.distilling.scorecards.student import ScorecardStudent
from metacost_nb.distilling.task import Policy, Sketch, Task
from metacost_nb.rules.definitions import without_unused
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.runtime.parallel import Workers, stream

FORMS = ("auto", "rules", "formulas", "scorecard")
_FIRST_BUDGET, _NEARLY_FULL = 16, 0.75
# Unless the user sets one, the last budget is this, or so many conditions for each class.
_LAST_BUDGET, _CONDITIONS_PER_CLASS = 128, 4
# A condition must save this share of the risk, or of a few times the saving if that is less...
_SIZE_PENALTY, _SAVINGS_AS_RISK = 0.0003, 3
# ...but given a budget, the user wants it used.
_PENALTY_WITHIN_A_BUDGET = 0.3
# The share by which a form must beat the plain list, which is the easiest to read.
_HANDICAPS = {"rules": 0.0, "formulas": 0.002, "scorecard": 0.004}
# A scorecard that trails the list by this share explores no further, or is not finished.
_MOST_BEHIND, _MOST_BEHIND_AT_THE_END = 0.03, 0.04
_MOST_CLASSES_ON_A_CARD = 10  # unless a scorecard is asked for


class Student(Protocol):
    form: str

    def explore(self, budget: int) -> list[Sketch]:
        """Search on, up to a larger budget. Returns the sketches that this adds."""


def best_policy(task: Task, form: str, seed: int, workers: Workers) -> Policy | None:
    """None if no model was found that keeps the limits."""
    plain = ListStudent(task, stream(seed, SEARCH_STREAM, 0))
    students: list[Student] = [] if form == "scorecard" else [plain]
    is_readable = len(task.rows.risks) <= _MOST_CLASSES_ON_A_CARD and not task.has_scorecard
    if form == "scorecard" or (form == "auto" and is_readable):
        students.append(ScorecardStudent(task, stream(seed, SEARCH_STREAM, 1)))
    # A constant prediction is a list, so the plain student offers it in any case.
    sketches = _explored(task, students, plain.explore(0), workers)
    penalty, given = _size_penalty(task, sketches), task.limits.max_conditions

    def finished(sketch: Sketch) -> list[Policy | None]:
        # A thorough search may put the rest of the user's budget to use.
        policy = sketch.finish(given if given and 2 * sketch.size > given else sketch.size)
        if sketch.form == "rules" and form in ("auto", "formulas"):
            return [policy, plain.finish_with_formulas(penalty)]
        return [policy]

    def score(policy: Policy) -> float:
        chosen = policy.labels, np.arange(len(policy.deciders))
        risk = task.rows.risks[chosen].sum()
        model = _as_rule_list(policy, len(task.columns) - len(task.definitions))
        handicap = _HANDICAPS[model.form] * (form == "auto")
        return float(risk * (1 + handicap) + (penalty + task.label_noise) * model.n_conditions)

    leaders = _leaders(sketches, penalty, _MOST_BEHIND_AT_THE_END)
    with closing(workers.aside().map(finished, list(leaders.values()))) as results:
        policies = [policy for own in results for policy in own if policy is not None]
    return min(policies, key=score, default=None)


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
            sketches = sketches + [sketch for own in explored for sketch in own]
        leaders = _leaders(sketches, _size_penalty(task, sketches), _MOST_BEHIND)
        growing = {form for form, sketch in leaders.items() if sketch.size > _NEARLY_FULL * budget}
        students = [student for student in students if student.form in growing]
    return sketches


def _leaders(sketches: list[Sketch], penalty: float, most_behind: float) -> dict[str, Sketch]:
    """The best sketch of each form, but for a scorecard that trails by more than that share."""

    def score(sketch: Sketch) -> float:
        return sketch.risk + penalty * sketch.size

    # The best come last. Of sketches that break a limit, the latest is the nearest to keeping it.
    leaders = {sketch.form: sketch for sketch in sorted(sketches, key=lambda each: -score(each))}
    bar = score(leaders["rules"]) * (1 + most_behind)
    return {form: sketch for form, sketch in leaders.items() if score(sketch) <= bar}


def _as_rule_list(policy: Policy, n_features: int) -> RuleList:
    rules, definitions = without_unused(policy.rules, policy.definitions, n_features)
    return RuleList(
        rules, policy.default, np.empty((0, 0)), np.empty((0, 0)), definitions, n_features
    )


def _size_penalty(task: Task, sketches: list[Sketch]) -> float:
    constant = float(task.held_out_risks.sum(axis=1).min())
    risk = min(min(sketch.risk for sketch in sketches), constant)
    scale = risk if task.limits.has_shares else min(risk, _SAVINGS_AS_RISK * (constant - risk))
    share = _SIZE_PENALTY * (1 if task.limits.max_conditions is None else _PENALTY_WITHIN_A_BUDGET)
    return task.least_penalty + share * scale
