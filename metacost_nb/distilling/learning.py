"""From a transfer set to a `RuleList`: sets the students their task, and states what they found."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.common.checks import listed
from metacost_nb.costs.risk import least_risk
from metacost_nb.distilling.choosing import best_policy
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.refitting.start import Start, refitted_policy
from metacost_nb.distilling.sample import (
    SEARCH_STREAM,
    BinnedSample,
    expected_regrets,
    row_regrets,
)
from metacost_nb.distilling.task import Policy, Task
from metacost_nb.distilling.task_setting import given_deciders, student_task
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.rules.calibration import fit_calibration
from metacost_nb.rules.definitions import without_unused
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import TrainingSet

# Classes that a limit leaves out earn a note if together they would save this share of the risk.
_LEAST_SAVING_NOTED = 0.02


def learn_rules(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    matrix: Floats,
    constraints: Constraints,
    form: str,
    start: Start | None,
    seed: int,
    workers: Workers,
) -> tuple[RuleList, list[str]]:
    """The model, with the teacher's probabilities, and notes to print with it."""
    first, present, notes = constraints.first, transfer.present_classes, []
    deciders = given_deciders(training, sample, transfer, constraints)
    undecided = np.flatnonzero(deciders == first.size)
    policy: Policy | None
    if len(undecided) and start is not None:
        policy = refitted_policy(
            start, training, sample, transfer, matrix, constraints, undecided, seed
        )
        deciders[undecided] += policy.deciders[: len(undecided)]
    elif len(undecided):
        random = stream(seed, SEARCH_STREAM)
        task = student_task(training, sample, transfer, matrix, constraints, undecided, random)
        if (policy := best_policy(task, form, seed, workers)) is None:
            raise ValueError(
                "no model was found that keeps every class within max_share; raise the shares, "
                "leave one class without a limit, or loosen the other constraints"
            )
        deciders[undecided] += policy.deciders[: len(undecided)]
        notes = _left_out_notes(task, policy, training)
    else:
        regrets = row_regrets(matrix, training, sample, transfer.sources, present)
        risks = expected_regrets(regrets, transfer.weighted_probabilities).sum(axis=1)
        default = int(np.where(constraints.max_shares > 0, risks, np.inf).argmin())
        policy = Policy([], default, first.definitions, undecided)

    probabilities = np.zeros((len(training.classes), len(deciders)))
    probabilities[present] = transfer.weighted_probabilities
    estimates = _estimates(probabilities, deciders, first.size + len(policy.rules) + 1)
    labels = [*(rule.label for rule in policy.rules), policy.default]
    is_bayes = False
    if matrix.ndim == 2:
        # Rounding may have tipped a prediction, and the search settles ties its own way.
        cheapest = least_risk(estimates[first.size :, present], matrix, present).tolist()
        if constraints.leaves_labels_free and start is None and policy.totals is None:
            labels = cheapest
        is_bayes = all(labels[at] == cheapest[at] for at in np.unique(policy.deciders).tolist())
    rules = [rule._replace(label=label) for rule, label in zip(policy.rules, labels, strict=False)]
    n_features = len(training.schema.names)
    rules, definitions = without_unused([*first.rules, *rules], policy.definitions, n_features)
    counted = count_rules(rules, labels[-1], training.matrix, training.sample, definitions)
    calibration = None
    if policy.totals is not None:
        totals, costs = policy.totals[: len(undecided)], matrix if is_bayes else None
        calibration = fit_calibration(totals, probabilities[:, undecided], costs)
    return replaced(counted, estimates=estimates, calibration=calibration), notes


def _estimates(weighted_probabilities: Floats, deciders: Ints, n_deciders: int) -> Floats:
    """Rules x classes: the teacher's mean probabilities over the rows that each rule decides."""
    sums = np.transpose([np.bincount(deciders, own, n_deciders) for own in weighted_probabilities])
    sums[~sums.any(axis=1)] = sums.sum(axis=0)  # a rule may decide no row
    return np.ascontiguousarray(sums / sums.sum(axis=1, keepdims=True))


def _left_out_notes(task: Task, policy: Policy, training: TrainingSet) -> list[str]:
    """Of classes that would pay, but for which the user's limit on size leaves no room."""
    limits, risks, rows = task.limits, task.held_out_risks, np.arange(len(policy.deciders))
    names = ["max_conditions"] * (limits.max_conditions is not None)
    names = ["max_size"] if len(policy.rules) == limits.max_rules else names
    labels = policy.labels
    own, best = risks[labels, rows], task.rows.risks.argmin(axis=0)
    savings = np.bincount(best, own - risks[best, rows], len(risks))
    savings[labels] = savings[limits.max_shares < np.inf] = 0
    left_out = np.flatnonzero(savings > 4 * task.least_penalty)
    if not names or not policy.rules or savings[left_out].sum() <= _LEAST_SAVING_NOTED * own.sum():
        return []
    which = "a class" if len(left_out) == 1 else f"{len(left_out)} classes"
    return [
        f"Within {names[0]} it never predicts {which} that would pay: "
        f"{listed(training.classes[left_out])}."
    ]
