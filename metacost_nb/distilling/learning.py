"""From a transfer set to a `RuleList`: sets the student its task, and states what it found."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.costs.risk import least_risk
from metacost_nb.distilling.bin_conditions import AT_MOST
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.lists.student import learn_list
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.distilling.task import expected_regrets, student_task, transfer_regrets
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.rules.conditions import Rule
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.table.training import TrainingSet


def learn_rules(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    matrix: Floats,
    constraints: Constraints,
    random: np.random.Generator,
) -> tuple[RuleList, Floats]:
    """The list, with the teacher's probabilities, and the share of rows of each prediction."""
    first, n_classes = constraints.first, len(training.classes)
    regrets = transfer_regrets(matrix, training, sample, transfer)
    deciders = _first_deciders(training, sample, transfer, constraints, random)
    undecided = np.flatnonzero(deciders == len(first))
    task = student_task(training, sample, transfer, regrets, undecided, constraints, random)
    rules = list(first)
    default = int(expected_regrets(regrets, transfer.weighted_probabilities).sum(axis=1).argmin())
    if len(task.rows.bins):
        pairs = zip(sample.binning.edges, training.schema.categories, strict=True)
        state = learn_list(
            task, [edges if known is None else None for edges, known in pairs], random
        )
        if state is None:
            raise ValueError(
                "no list was found that keeps every class within max_share; raise the shares, "
                "leave one class without a limit, or loosen the other constraints"
            )
        # A rule that rests on synthetic rows alone could not be checked by its reader.
        n_synthetic = int((undecided < transfer.n_synthetic).sum())
        decides_real_rows = set(state.deciders()[n_synthetic:].tolist())
        state.rules = [rule for at, rule in enumerate(state.rules) if at in decides_real_rows]
        for rule in state.rules:
            # In column order, with a lower bound before an upper one.
            own = sorted(
                (t.condition for t in rule.terms), key=lambda c: (c.column, c.kind == AT_MOST)
            )
            rules.append(
                Rule(tuple(c.stated(sample.binning, training.schema) for c in own), rule.label)
            )
        deciders[undecided], default = (
            len(first) + state.deciders()[: len(undecided)],
            state.default,
        )

    estimates = np.zeros((len(rules) + 1, n_classes))
    for label, own in zip(transfer.present_classes, transfer.weighted_probabilities, strict=True):
        estimates[:, label] = np.bincount(deciders, own, len(estimates))
    estimates[~estimates.any(axis=1)] = estimates.sum(axis=0)  # a rule may decide no row
    estimates /= estimates.sum(axis=1, keepdims=True)
    if matrix.ndim == 2 and not task.limits.has_shares:
        # Rounding thresholds may have tipped a prediction, and the search settles ties its own way.
        present = transfer.present_classes
        *labels, default = least_risk(estimates[:, present], matrix, present).tolist()
        if not constraints.directions.any():  # else a rule's thresholds fix its prediction
            for at in range(len(first), len(rules)):
                rules[at] = rules[at]._replace(label=labels[at])
    counted = count_rules(rules, default, training.matrix, training.sample)
    factors = 1.0 if transfer.class_factors is None else transfer.class_factors
    population = (counted.counts * factors).sum(axis=1)
    shares = np.bincount(counted.labels, population, n_classes) / population.sum()
    return replaced(counted, estimates=estimates), shares


def _first_deciders(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    constraints: Constraints,
    random: np.random.Generator,
) -> Ints:
    """For each row of the transfer set, the user's rule that decides it, or the number of those."""
    if not constraints.first:
        return np.zeros(len(transfer.bins), np.intp)
    values = np.zeros(transfer.bins.shape)
    used = {condition.feature for rule in constraints.first for condition in rule.conditions}
    for j in sorted(used):
        values[:, j] = transfer.values(training, sample, j)
    values.flags.writeable = False
    return constraints.first_matches(values, np.arange(len(values)))
