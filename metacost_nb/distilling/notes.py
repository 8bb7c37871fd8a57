"""Notes to print with a model, of savings that it has no room for."""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.common.checks import listed
from metacost_nb.common.wording import name_text
from metacost_nb.distilling.risks import expected_regrets, row_regrets
from metacost_nb.distilling.sample import BinnedSample
from metacost_nb.distilling.task import Policy, Task
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.training import TrainingSet

# The shares of the model's risk that are worth a note.
_SAVING_BY_CLASSES, _SAVING_BY_LOOKUPS = 0.02, 0.03
_CONDITIONS_FOR_A_CLASS = 4  # a class pays if it would save the penalties of so many


def left_out_notes(task: Task, policy: Policy, training: TrainingSet) -> list[str]:
    """Of classes that would pay, but for which the user's limit on size leaves no room."""
    limits, risks, rows = task.limits, task.held_out_risks, np.arange(len(policy.deciders))
    is_full = len(policy.rules) == limits.max_rules
    if not policy.rules or (limits.max_conditions is None and not is_full):
        return []
    taken, best = risks[policy.labels, rows], task.rows.risks.argmin(axis=0)
    savings = np.bincount(best, taken - risks[best, rows], len(risks))
    savings[policy.labels] = savings[limits.max_shares < np.inf] = 0
    left_out = np.flatnonzero(savings > _CONDITIONS_FOR_A_CLASS * task.least_penalty)
    if savings[left_out].sum() <= _SAVING_BY_CLASSES * taken.sum():
        return []
    which = "a class" if len(left_out) == 1 else f"{len(left_out)} classes"
    return [
        f"Within {'max_size' if is_full else 'max_conditions'} it never predicts {which} that "
        f"would pay: {listed(training.classes[left_out])}."
    ]


def lookup_notes(
    training: TrainingSet,
    sample: BinnedSample,
    transfer: TransferSet,
    costs: Floats,
    rules: RuleList,
) -> list[str]:
    """What it costs that the model cannot hold all of a column's categories, if that is much."""
    if transfer.blind_probabilities is None or not sample.binning.lookups:
        return []
    real = transfer.sources[transfer.n_synthetic :]
    regrets = row_regrets(costs, training, sample, real, transfer.present_classes)
    risks = expected_regrets(regrets, transfer.held_out_probabilities[:, transfer.n_synthetic :])
    decided = rules.labels[rules.first_matches(training.matrix, sample.observations.rows[real])]
    blind = expected_regrets(regrets, transfer.blind_probabilities).argmin(axis=0)
    model_risk, blind_risk = (
        risks[labels, np.arange(len(real))].sum() for labels in (decided, blind)
    )
    # The model trails the teacher for other reasons too, so lookups get no more of the blame than
    # the teacher itself would lose without them.
    saving = min(model_risk, blind_risk) - risks.min(axis=0).sum()
    if saving <= _SAVING_BY_LOOKUPS * model_risk:
        return []
    names = " and ".join(name_text(training.schema.names[j]) for j, *_ in sample.binning.lookups)
    return [
        f"More categories of {names} matter than this model can name: looking each one up, as "
        f"the teacher does, would cost about {saving / model_risk:.0%} less."
    ]
