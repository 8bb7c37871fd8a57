"""A user's probability model as the teacher. It sees their own kind of table, and their labels.

One that can be refitted is cross-fitted, and calibrated on the rows that each fit did not see. Any
other is taken at face value.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Ints, replaced
from metacost_nb.common.checks import listed, shown, warn
from metacost_nb.distilling.sample import FOLD_STREAM, BinnedSample
from metacost_nb.distilling.synthetic import DrawnRows
from metacost_nb.distilling.teacher.fitting import Teacher
from metacost_nb.distilling.teacher.mixture import (
    FOLDS,
    fit_mixture,
    mixed,
    stacking_weights,
    unless_noise,
)
from metacost_nb.learners.adapter import BlackBoxLearner
from metacost_nb.learners.black_box import BlackBox, black_box, has_probabilities, unencoded
from metacost_nb.runtime.numerics import log
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.class_shares import shifted
from metacost_nb.table.tables import Table, as_table
from metacost_nb.table.training import Sample, TrainingSet

# Calibration stacks the teacher's logits with a little and with much of the prior mixed in, which
# suits votes of exactly 0, and with the prior itself. Here are the shares, and usual weights.
_SMOOTHINGS, _USUAL_WEIGHTS = (1e-4, 0.1), (0.4, 0.4, 0.2)
# A fitted teacher is checked for noise where there are rows enough to tell, and that is quick.
_FEWEST_ROWS_CHECKED, _MOST_ROWS_CHECKED = 200, 20_000


class _TeacherLearner(BlackBoxLearner):
    def check_model(self, model: Any) -> None:
        _check_teacher(model)


def ask_own_teacher(
    teacher: Any,
    training: TrainingSet,
    sample: BinnedSample,
    drawn: DrawnRows,
    factors: Floats | None,
    seed: int,
    workers: Workers,
) -> tuple[Ints, Floats, Floats]:
    """The classes that can be true, and the rows' probabilities: to learn from, and held out."""
    if isinstance(teacher, type):
        raise TypeError(f"teacher must be an instance; write {teacher.__name__}(), with brackets")
    excluded = sample.binning.excluded
    asked = _spliced(training.table, drawn.donors(sample), excluded)
    if hasattr(teacher, "fit") or (callable(teacher) and not has_probabilities(teacher)):
        random = stream(seed, FOLD_STREAM)
        folds = sample.folds(FOLDS, random)
        answers = _cross_fitted(teacher, training, sample, folds, asked, random)
        # A function may hand back one fitted model, whatever rows it is given.
        if any(not np.array_equal(answers[0], other) for other in answers[1:]):
            return sample.present_classes, *_calibrated(answers, sample, folds, drawn)
        taught = answers[0]
    else:
        _check_teacher(teacher)
        seen = training.sample.class_weights().nonzero()[0]
        taught = _ask(black_box(teacher, training.classes, "teacher", seen), asked)

    if not isinstance(teacher, Teacher):
        _check_fitted_teacher(training, sample, seed, workers)
    elif factors is not None and teacher.class_factors is not None:
        taught = shifted(taught.T, 1 / factors).T  # it has the real base rates already
    present = np.flatnonzero(taught.any(axis=1))
    return present, taught[present], taught[present]


def _check_teacher(model: Any) -> None:
    if not has_probabilities(model):
        raise TypeError(
            "teacher must be a Model, a Bag, a Teacher, a classifier with predict_proba, or a "
            f"function (X, y) that returns one, but {shown(model)} has no predict_proba"
        )


def _check_fitted_teacher(
    training: TrainingSet, sample: BinnedSample, seed: int, workers: Workers
) -> None:
    """It may have seen every row, so only our own teacher can tell its skill from its memory."""
    if names := [training.schema.names[j] for j in sample.binning.excluded]:
        raise ValueError(
            f"exclude cannot keep {listed(names)} from a teacher that is already fitted; pass an "
            "unfitted one, or one from fit_teacher with the same exclude"
        )
    is_checked = _FEWEST_ROWS_CHECKED <= len(sample.labels) <= _MOST_ROWS_CHECKED
    if is_checked and not fit_mixture(sample, seed, workers.aside())[0].has_learnt:
        warn(
            "on held-out rows X does not predict y, so any rules probably copy the teacher's "
            "memory of noise; test the model on new rows, or pass a teacher that is not yet fitted"
        )


def _spliced(table: Table, donors: list[Ints], excluded: tuple[int, ...]) -> Table:
    """Column j has the cells of the rows `donors[j]`; an excluded one has only its first."""
    return as_table(table.splice([rows * (j not in excluded) for j, rows in enumerate(donors)]))


def _ask(teacher: BlackBox, rows: Table) -> Floats:
    """Classes x rows."""
    return teacher.probabilities(unencoded(rows), np.arange(rows.n_rows)).T


def _cross_fitted(
    teacher: Any,
    training: TrainingSet,
    sample: BinnedSample,
    folds: Ints,
    asked: Table,
    random: np.random.Generator,
) -> list[Floats]:
    """The probabilities from a fit without each fold. Each fit is asked before the next is made."""
    if excluded := sample.binning.excluded:
        every_row = [np.arange(training.n_rows)] * training.table.n_columns
        training = replaced(training, table=_spliced(training.table, every_row, excluded))
    learner = _TeacherLearner(teacher, {}, "teacher")
    learner.prepare(training, len(training.sample.rows), "the number of rows")
    kept = [folds != fold for fold in range(folds.max() + 1)] if folds.any() else [folds == 0]
    parts = (_part(training.sample, sample, is_kept) for is_kept in kept)
    return [_ask(learner.fit(training, part, random), asked) for part in parts]


def _part(whole: Sample, sample: BinnedSample, is_kept: Bools) -> Sample:
    """The training rows that these observations stand for. Equal rows are taken in their order."""
    found, weights = sample.observations, whole.weights
    if not found.is_separate.any():
        return whole.reweighted(weights * np.isin(found.merged_into, found.rows[is_kept]))
    wanted = np.bincount(found.rows, found.weights * is_kept, len(weights))
    order = np.argsort(found.merged_into, kind="stable")
    owners, before = found.merged_into[order], weights[order].cumsum() - weights[order]
    lacking = np.empty(len(weights))
    lacking[order] = wanted[owners] - (before - before[owners.searchsorted(owners)])
    return whole.reweighted(np.clip(np.round(lacking), 0, weights))


def _calibrated(
    answers: list[Floats], sample: BinnedSample, folds: Ints, drawn: DrawnRows
) -> tuple[Floats, Floats]:
    """Those of all the fits together, and those of the fit that did not see each row's source."""
    prior, n = sample.prior[:, None], drawn.n_synthetic

    def logits_of(probabilities: Floats) -> Floats:
        own = probabilities[sample.present_classes]
        return log(np.array([(1 - share) * own + share * prior for share in (*_SMOOTHINGS, 1)]))

    unseen = np.choose(folds[drawn.sources], answers)
    logits, labels = logits_of(unseen), sample.labels[drawn.sources[n:]]
    evidence = drawn.weights[n:] * (sample.effective_rows / drawn.weights[n:].sum())
    mix = stacking_weights(logits[:, :, n:], labels, evidence, np.array(_USUAL_WEIGHTS))
    mix = unless_noise(mix, logits[:, :, n:], labels, evidence)
    together = sum(map(logits_of, answers), np.zeros(logits.shape)) / len(answers)
    return mixed(mix, together), mixed(mix, logits)
