"""A test of the fitted model on rows that it has not seen."""

from __future__ import annotations

import textwrap

import numpy as np

from metacost_nb.c45.learners import fit_rules
from metacost_nb.common.arrays import Array, Bools
from metacost_nb.common.checks import muted
from metacost_nb.common.layout import TextTable, as_text
from metacost_nb.common.wording import name_text
from metacost_nb.model.model import Model
from metacost_nb.report.evaluation import evaluate
from metacost_nb.report.layout import figure, percent
from metacost_nb.table.frame import Frame

Rows = tuple[Frame, Array]


def held_out(y: Array, share: float, seed: int) -> Bools:
    """That share of each class, at random. Every class keeps a row to learn from."""
    random, is_test = np.random.default_rng(seed), np.zeros(len(y), bool)
    _, codes = np.unique(y, return_inverse=True)
    for code in range(codes.max() + 1):
        rows = random.permutation(np.flatnonzero(codes == code))
        is_test[rows[: min(round(share * len(rows)), len(rows) - 1)]] = True
    if not is_test.any():
        raise ValueError(f"--holdout {share:g} leaves none of the {len(y):,} rows to test on")
    return is_test


def holdout_report(model: Model, training: Rows, test: Rows, seed: int) -> str:
    with muted(UserWarning):  # they would not be about the user's model
        blind = fit_rules(*training, random_state=seed)
    ours, theirs = evaluate(model, *test), evaluate(blind, *test, model.costs)
    share_right = float(np.mean(test[1] == ours.constant))
    rows = [
        ("this model", figure(ours.mean_cost), percent(ours.accuracy)),
        ("cost-blind rules", figure(theirs.mean_cost), percent(theirs.accuracy)),
        (
            f"best constant prediction ({name_text(ours.constant)})",
            figure(ours.constant_cost),
            percent(share_right),
        ),
    ]
    table = as_text(TextTable(("", "cost per row", "accuracy"), rows))
    low, high = ours.saved_interval
    return "\n".join(
        [
            f"Test cost on {len(test[1]):,} held-out rows (fitted to {len(training[1]):,}):",
            textwrap.indent(table, "  "),
            f"The model saves {figure(ours.saved)} a row over the constant prediction "
            f"(95% interval {figure(low)} to {figure(high)}).",
        ]
    )
