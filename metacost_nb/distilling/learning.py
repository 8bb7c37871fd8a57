"""From a transfer set to a `RuleList`, of any form: the user's `first` rules, then a `Policy`."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Ints, replaced
from metacost_nb.costs.risk import least_risk
from metacost_nb.distilling.choosing import best_policy
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.notes import left_out_notes
from metacost_nb.distilling.refitting.start import Start, refitted_policy
from metacost_nb.distilling.risks import expected_regrets, row_regrets
from metacost_nb.distilling.sample import (
    SEARCH_STREAM,
    BinnedSample,
)
from metacost_nb.distilling.task import Policy
from metacost_nb.distilling.task_setting import given_deciders, student_task
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.rules.calibration import fit_calibration
from metacost_nb.rules.definitions import without_unused
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.runtime.parallel import Workers, stream
from metacost_nb.table.training import TrainingSet


def learn_rule_list(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    costs: Floats,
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
            start, training, sample, transfer, costs, constraints, undecided, seed
        )
    elif len(undecided):
        random = stream(seed, SEARCH_STREAM)
        task = student_task(training, sample, transfer, costs, constraints, undecided, random)
        if (policy := best_policy(task, form, seed, workers)) is None:
            raise ValueError(
                "no model was found that keeps every class within max_share; raise the shares, "
                "leave one class without a limit, or loosen the other constraints"
            )
        notes = left_out_notes(task, policy, training)
    else:
        regrets = row_regrets(costs, training, sample, transfer.sources, present)
        risks = expected_regrets(regrets, transfer.weighted_probabilities).sum(axis=1)
        default = int(np.where(constraints.max_shares > 0, risks, np.inf).argmin())
        policy = Policy([], default, first.definitions, np.zeros_like(undecided))

    # The policy's rules follow the user's, and any further rows of its task were only counted.
    deciders[undecided] = first.size + policy.deciders[: len(undecided)]
    probabilities = np.zeros((len(training.classes), len(deciders)))
    probabilities[present] = transfer.weighted_probabilities
    estimates = _estimates(probabilities, deciders, first.size + len(policy.rules) + 1)
    labels = [*(rule.label for rule in policy.rules), policy.default]
    is_cheapest = False  # whether every prediction is the one of least expected cost
    if costs.ndim == 2:
        # Rounding may have tipped a prediction, and the search settles ties its own way.
        cheapest = least_risk(estimates[first.size :, present], costs, present).tolist()
        if constraints.leaves_labels_free and start is None and policy.totals is None:
            labels = cheapest
        is_cheapest = all(labels[at] == cheapest[at] for at in np.unique(policy.deciders).tolist())
    rules = [rule._replace(label=label) for rule, label in zip(policy.rules, labels, strict=False)]
    n_features = len(training.schema.names)
    rules, definitions = without_unused([*first.rules, *rules], policy.definitions, n_features)
    counted = count_rules(rules, labels[-1], training.matrix, training.sample, definitions)
    calibration = None
    if policy.totals is not None:
        totals, agreed = policy.totals[: len(undecided)], costs if is_cheapest else None
        calibration = fit_calibration(totals, probabilities[:, undecided], agreed)
    return replaced(counted, estimates=estimates, calibration=calibration), notes


def _estimates(weighted_probabilities: Floats, deciders: Ints, n_deciders: int) -> Floats:
    """Rules x classes: the teacher's mean probabilities over the rows that each rule decides."""
    sums = np.transpose([np.bincount(deciders, own, n_deciders) for own in weighted_probabilities])
    sums[~sums.any(axis=1)] = sums.sum(axis=0)  # a rule may decide no row
    return np.ascontiguousarray(sums / sums.sum(axis=1, keepdims=True))
