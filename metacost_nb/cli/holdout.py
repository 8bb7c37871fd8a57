"""A test of the fitted model on rows that it has not seen."""

from __future__ import annotations

import textwrap
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.learners import fit_rules
from metacost_nb.common.arrays import Array, Bools
from metacost_nb.common.checks import muted
from metacost_nb.common.layout import TextTable, as_text
from metacost_nb.common.wording import counted, name_text
from metacost_nb.model.model import Model
from metacost_nb.report.evaluation import evaluate
from metacost_nb.report.layout import figure, percent
from metacost_nb.report.splits import Splitter
from metacost_nb.table.frame import Frame
from metacost_nb.table.training import training_set


class Holdout(NamedTuple):
    train: Bools
    test: Bools
    notes: list[str]


def held_out(
    X: Frame, y: Array, share: float, seed: int, groups: Any = None, time: Any = None
) -> Holdout:
    with muted(UserWarning):  # the fit gives them
        splitter = Splitter(training_set(X, y, None, None, None), groups, time)
    train, test = (side > 0 for side in splitter.holdout(share, np.random.default_rng(seed)))
    if not test.any():
        raise ValueError(f"--holdout {share:g} leaves none of the {len(y):,} rows to test on")
    notes = ["The held-out rows are the latest."] * splitter.is_by_time + splitter.notes
    if n_unused := int((~train & ~test).sum()):
        notes.append(f"For that, {counted(n_unused, 'row')} had to be left out of both.")
    return Holdout(train, test, notes)


def holdout_report(
    model: Model, X: Frame, y: Array, split: Holdout, class_shares: Any, seed: int
) -> str:
    with muted(UserWarning):  # they would not be about the user's model
        blind = fit_rules(X[split.train], y[split.train], random_state=seed)
    test = X[split.test], y[split.test]
    ours = evaluate(model, *test, baseline=blind, class_shares=class_shares)
    assert ours.baseline is not None
    constant_right = ours.confusion[:, ours.classes == ours.constant].sum() / ours.confusion.sum()
    rows = [
        ("this model", figure(ours.mean_cost), percent(ours.accuracy)),
        ("cost-blind rules", figure(ours.baseline.mean_cost), percent(ours.baseline.accuracy)),
        (
            f"best constant prediction ({name_text(ours.constant)})",
            figure(ours.constant_cost),
            percent(constant_right),
        ),
    ]
    table = as_text(TextTable(("", "cost per row", "accuracy"), rows))
    low, high = ours.saved_interval
    return "\n".join(
        [
            f"Test cost on {split.test.sum():,} held-out rows (fitted to {split.train.sum():,}):",
            textwrap.indent(table, "  "),
            f"The model saves {figure(ours.saved)} a row over the constant prediction "
            f"(95% interval {figure(low)} to {figure(high)}).",
            *split.notes,
            *["Costs are reweighted to the given class shares."] * bool(class_shares),
        ]
    )
