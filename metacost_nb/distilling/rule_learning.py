"""From a lesson to a `RuleList`: sets the student its task, and states what it found."""

from __future__ import annotations

from functools import partial

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.common.checks import shown
from metacost_nb.costs.risk import least_risk
from metacost_nb.distilling.binned import BinnedSample
from metacost_nb.distilling.binning import Binning
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.lesson import Lesson
from metacost_nb.distilling.risks import is_measurably_worse, lesson_regrets, lesson_risks
from metacost_nb.distilling.student.learning import LARGEST_DEFAULT, Student
from metacost_nb.distilling.student.state import Draft, DraftList, Limits, SearchRows, tests_of
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import TrainingSet

# Any condition must save this share of the noise in the teacher's cost, which is that cost over
# the root of the number of rows...
_NOISE_PRICE = 0.01
# ...and, where there is no noise, this share of what one real row stands to save.
_ROW_PRICE = 0.02
# Given a budget, the user wants it used: a shorter list must come within this many standard errors.
_ERRORS_WITHIN_A_BUDGET = 0.3
# Sums in another order can differ in their last bits, so limits get a margin where that could tip.
_ROUNDING = 1e-12


def learn_rules(
    training: TrainingSet,
    sample: BinnedSample,
    lesson: Lesson,
    matrix: Floats,
    constraints: Constraints,
    random: np.random.Generator,
) -> tuple[RuleList, Floats]:
    """The list, with the teacher's probabilities, and the share of rows of each prediction."""
    first, n_classes = constraints.first, len(training.classes)
    regrets = lesson_regrets(matrix, lesson, sample, training.sample)
    deciders = _first_deciders(training, sample, lesson, constraints, random)
    left = np.flatnonzero(deciders == len(first))  # to the learnt rules
    rows, limits = _task(training, sample, lesson, regrets, left, constraints)
    rules, default = list(first), int(lesson_risks(regrets, lesson.masses).sum(axis=1).argmin())
    if len(rows.bins):
        n_synthetic = int((left < lesson.n_synthetic).sum())
        student = Student(rows, n_synthetic, limits, _least_price(rows, sample), random)
        outline, budget = _outline(student, lesson, regrets, left, len(rows.bins), constraints)
        pairs = zip(sample.binning.edges, training.schema.categories, strict=True)
        numbers = [edges if known is None else None for edges, known in pairs]
        state = student.refine(outline, budget, numbers)
        if state is None:
            raise ValueError(
                "no list was found that keeps every class within max_share; raise the shares, "
                "leave one class without a limit, or loosen the other constraints"
            )
        # A rule that rests on synthetic rows alone could not be checked by its reader.
        decides_real_rows = set(state.deciders()[n_synthetic:].tolist())
        state.rules = [rule for at, rule in enumerate(state.rules) if at in decides_real_rows]
        rules += [_stated(rule, sample.binning, training.schema) for rule in state.rules]
        deciders[left], default = len(first) + state.deciders()[: len(left)], state.default

    estimates = np.zeros((len(rules) + 1, n_classes))
    for truth, masses in zip(lesson.truths, lesson.masses, strict=True):
        estimates[:, truth] = np.bincount(deciders, masses, len(estimates))
    estimates[~estimates.any(axis=1)] = estimates.sum(axis=0)  # a rule may decide no row
    estimates /= estimates.sum(axis=1, keepdims=True)
    if matrix.ndim == 2 and not np.isfinite(limits.max_shares).any():
        # Rounding thresholds may have tipped a prediction, and the search settles ties its own way.
        *labels, default = least_risk(estimates[:, lesson.truths], matrix, lesson.truths).tolist()
        if not constraints.directions.any():  # else a rule's thresholds fix its prediction
            for at in range(len(first), len(rules)):
                rules[at] = rules[at]._replace(label=labels[at])
    counted = count_rules(rules, default, training.matrix, training.sample)
    population = counted.counts @ _factors(lesson, n_classes)
    shares = np.bincount(counted.labels, population, n_classes) / population.sum()
    return replaced(counted, estimates=estimates), shares


def _least_price(rows: SearchRows, sample: BinnedSample) -> float:
    n_rows = sample.weights.sum() ** 2 / (sample.weights @ sample.weights)  # Kish's effective size
    least = rows.risks.min(axis=0).sum()
    savings = rows.risks.sum(axis=1).min() - least  # of the teacher, over a constant prediction
    return float(_NOISE_PRICE * least / np.sqrt(n_rows) + _ROW_PRICE * savings / n_rows + 1e-100)


def _outline(
    student: Student,
    lesson: Lesson,
    regrets: Floats,
    left: Ints,
    n_rows: int,
    constraints: Constraints,
) -> tuple[DraftList, int]:
    """The outline that the held-out rows choose, and the conditions that refining it may use.

    The student's rows are the lesson's `left` ones, and then any that are only there to be counted.
    """
    masses = np.pad(lesson.held_out_masses[:, left], ((0, 0), (0, n_rows - len(left))))
    masses[:, student.explored] = 0
    masses /= max(masses.sum(), 1e-300)
    if regrets.shape[2] > 1:
        regrets = np.pad(regrets[:, :, left], ((0, 0), (0, 0), (0, n_rows - len(left))))
    most, risks = constraints.max_conditions, lesson_risks(regrets, masses)
    errors = 1.0 if most is None else _ERRORS_WITHIN_A_BUDGET
    is_worse = partial(is_measurably_worse, regrets, masses, errors)
    outline = student.outline(LARGEST_DEFAULT if most is None else most, risks, is_worse)
    if most is not None and 2 * outline.size > most:
        return outline, most  # a thorough search may put the rest to use
    # The shares were only estimated, and keeping each exactly may take a further test.
    budget = outline.size + int(np.isfinite(constraints.max_shares).sum())
    return outline, budget if most is None else min(budget, most)


def _factors(lesson: Lesson, n_classes: int) -> Floats:
    return np.ones(n_classes) if lesson.class_factors is None else lesson.class_factors


def _first_matches(constraints: Constraints, matrix: Floats, rows: Ints) -> Ints:
    nothing = np.empty((0, 0))
    return RuleList(constraints.first, 0, nothing, nothing).first_matches(matrix, rows)


def _first_deciders(
    training: TrainingSet,
    sample: BinnedSample,
    lesson: Lesson,
    constraints: Constraints,
    random: np.random.Generator,
) -> Ints:
    """For each row of the lesson, the user's own rule that decides it, or the number of those."""
    if not constraints.first:
        return np.zeros(len(lesson.bins), np.int64)
    values = np.zeros(lesson.bins.shape)
    for j in sorted(
        {condition.feature for rule in constraints.first for condition in rule.conditions}
    ):
        values[:, j] = training.matrix[lesson.donors(sample, j, random), j]
    values.flags.writeable = False
    return _first_matches(constraints, values, np.arange(len(values), dtype=np.int64))


def _task(
    training: TrainingSet,
    sample: BinnedSample,
    lesson: Lesson,
    regrets: Floats,
    left: Ints,
    constraints: Constraints,
) -> tuple[SearchRows, Limits]:
    """The `left` rows of the lesson; and if limits count rows, every real row, to count them on."""
    none, shares = np.zeros(len(lesson.bins)), constraints.max_shares
    risks, masses = lesson_risks(regrets, lesson.masses), lesson.masses.sum(axis=0)
    rows = SearchRows(lesson.bins, risks, masses, none, none).take(left)
    if constraints.min_support or np.isfinite(shares).any():
        found, labels = sample.observations, [rule.label for rule in constraints.first]
        population = found.weights * _factors(lesson, len(shares))[sample.truths[sample.labels]]
        population /= population.sum()
        deciders = _first_matches(constraints, training.matrix, found.rows)
        is_left = deciders == len(labels)
        taken = np.array([*labels, 0])[deciders[~is_left]]
        shares = shares + _ROUNDING - np.bincount(taken, population[~is_left], len(shares))
        if shares[label := shares.argmin()] < 0:
            raise ValueError(
                f"first contradicts max_share: its rules predict {shown(training.classes[label])} "
                f"for {constraints.max_shares[label] - shares[label]:.1%} of the rows, and the "
                f"limit is {constraints.max_shares[label]:.1%}"
            )
        # A weighted or copied row is one real row, unless it is a line of a table of counts.
        is_count = np.bincount(found.rows)[found.rows] > 1
        support = np.where(is_count, found.weights, np.minimum(found.weights, 1))
        padding = 0, int(is_left.sum())
        rows = SearchRows(
            np.concatenate([rows.bins, sample.table.bins[is_left]]),
            np.pad(rows.risks, ((0, 0), padding)),
            np.pad(rows.masses, padding),
            np.concatenate([rows.support, support[is_left]]),
            np.concatenate([rows.population, population[is_left]]),
        )
    allowed, least = constraints.allowed(training.schema), constraints.min_support * (1 - _ROUNDING)
    return rows, Limits(sample.table.n_bins, allowed, constraints.max_size, least, shares)


def _stated(rule: Draft, binning: Binning, schema: Schema) -> Rule:
    """Its tests in column order, with a lower bound before an upper one."""
    tests = sorted((j, bool(rule.passing[slot, 1]), slot) for slot, j in tests_of(rule))
    conditions = (binning.condition(j, rule.passing[slot], schema) for j, _, slot in tests)
    return Rule(tuple(conditions), rule.label)
