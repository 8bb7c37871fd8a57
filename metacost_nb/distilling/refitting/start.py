"""The model that a refit starts from: checked against the new table, and carried over to it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.common.checks import listed, real_number, shown
from metacost_nb.common.wording import name_text
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.formulas import with_definitions
from metacost_nb.distilling.refitting.drafts import Draft
from metacost_nb.distilling.refitting.search import Refit
from metacost_nb.distilling.risks import row_regrets
from metacost_nb.distilling.sample import SEARCH_STREAM, BinnedSample
from metacost_nb.distilling.task import Policy, Task
from metacost_nb.distilling.task_setting import student_task
from metacost_nb.distilling.transfer_set import TransferSet
from metacost_nb.model.model import Model
from metacost_nb.model.record import StatedConstraints
from metacost_nb.rules.definitions import Definition, Scorecard, renumbered
from metacost_nb.rules.parsing import read_rules
from metacost_nb.rules.rule_list import RuleList, count_rules
from metacost_nb.runtime.parallel import stream
from metacost_nb.table.labels import positions_in
from metacost_nb.table.training import TrainingSet

# Sums in another order can differ in their last bits.
_ROUNDING = 1e-12


class Start(NamedTuple):
    model: Model
    max_changed: float  # 1 if there is no limit

    def with_its_constraints(self, given: StatedConstraints, derived: Any) -> StatedConstraints:
        """Those that were agreed for the model hold on, unless the user gives others."""
        agreed = self.model.constraints
        if agreed.first and isinstance(derived, Mapping):  # which may define a column again
            heads = tuple(f"{name_text(name)} = " for name in derived)
            agreed = agreed._replace(
                first=tuple(x for x in agreed.first if not x.startswith(heads))
            )
        pairs = zip(given, agreed, strict=True)
        return StatedConstraints._make(old if new is None else new for new, old in pairs)


def read_start(
    start: Any, max_changed: Any, form: str, training: TrainingSet
) -> tuple[TrainingSet, Start | None]:
    """The training set gains any category that the model names and no row has."""
    if start is None:
        if max_changed is not None:
            raise ValueError("max_changed limits the change from a model, so it needs start=")
        return training, None
    if not isinstance(start, Model) or not isinstance(start.predictor, RuleList):
        raise TypeError(
            "start must be a list of rules or a scorecard, as from distill, load or parse_rules, "
            f"not {shown(start)}"
        )
    # Asking for formulas may have given a plain list, and asking for anything, no rules at all.
    if (
        start.size
        and form not in ("auto", start.form)
        and (form, start.form) != ("formulas", "rules")
    ):
        raise ValueError(f"a refit keeps the form of start, {start.form!r}, but form is {form!r}")
    most = 1.0 if max_changed is None else real_number(max_changed, "max_changed")
    if not 0 <= most <= 1:
        raise ValueError(f"max_changed must lie from 0 to 1, like 0.03, not {shown(max_changed)}")
    _check_match(start, training)
    return read_rules(str(start), training, "start").training, Start(start, most)


def _check_match(start: Model, training: TrainingSet) -> None:
    places, own, schema = (
        positions_in(training.classes, start.classes),
        start.schema,
        training.schema,
    )
    if (places < 0).any() or np.delete(training.sample.class_weights(), places).any():
        raise ValueError(
            f"start has the classes {listed(start.classes)}, but y and the costs have "
            f"{listed(training.classes)}"
        )
    if not own.is_named and len(own.names) != len(schema.names):
        raise ValueError(
            f"start was fitted to {len(own.names)} columns, but X has {len(schema.names)}"
        )
    if absent := [own.names[j] for j in start.used_features if own.names[j] not in schema.names]:
        raise ValueError(
            f"start uses {listed(absent)}, but the columns of X are {listed(schema.names)}"
        )
    for j in start.used_features:
        were_numbers = own.categories[j] is None
        if were_numbers != (schema.categories[schema.names.index(own.names[j])] is None):
            kinds = ("numbers", "categories")[:: 1 if were_numbers else -1]
            raise ValueError(
                f"{shown(own.names[j])} holds {kinds[0]} in start, but {kinds[1]} in X"
            )


def refitted_policy(
    start: Start, training: TrainingSet, sample: BinnedSample, transfer: TransferSet,
    costs: Floats, constraints: Constraints, undecided_rows: Ints, seed: int,
) -> Policy:  # fmt: skip
    """`undecided_rows` are those that the user's `first` leaves."""
    random, stated, limited = stream(seed, SEARCH_STREAM), constraints.stated, start.max_changed < 1
    # A task holds every real row only if some limit counts them, as max_changed does.
    counting = constraints._replace(
        stated=stated._replace(min_support=stated.min_support or limited)
    )
    task = student_task(training, sample, transfer, costs, counting, undecided_rows, random)
    if not stated.min_support:
        task = task._replace(limits=task.limits._replace(min_support=0.0))
    task, draft = _carried_over(start.model, task, training, constraints)
    already = 0.0  # changed before any edit, by a new `first`, `order` or `derived`
    if limited:
        rules = [*constraints.first.rules, *draft.rules]
        carried = count_rules(
            rules, draft.default, training.matrix, training.sample, task.definitions
        )
        already = _share_changed(
            start.model, carried, training.with_class_factors(transfer.class_factors)
        )
    room, sources = start.max_changed - already + _ROUNDING, transfer.sources[undecided_rows]
    regrets = row_regrets(costs, training, sample, sources, transfer.present_classes)
    refit = Refit(task, draft, regrets, sample.effective_rows, training, constraints, room, random)
    if (repaired := refit.repaired()) is None:
        raise ValueError(
            "no edits to start were found that keep every class within max_share; raise the "
            "shares, loosen the other constraints, or leave out start"
        )
    if (forced := refit.changed(refit.rows.decisions(repaired))) > room:
        raise ValueError(
            f"max_changed is {start.max_changed:g}, but start breaks the constraints, and mending "
            f"that changes {already + forced:.2%} of the decisions; raise it, or loosen them"
        )
    unedited, draft = draft, refit.improved(repaired)
    # The conditions of a distilled model have earned their place, until something round them moves.
    if draft != unedited or not start.model.heading[0].startswith("Distilled"):
        draft = refit.pruned(draft)
    totals = None if draft.scorecard is None else refit.rows.totals(draft.scorecard).T
    definitions, deciders = refit.rows.definitions(draft), refit.rows.deciders(draft)
    return Policy(list(draft.rules), draft.default, definitions, deciders, totals)


def _carried_over(
    model: Model, task: Task, training: TrainingSet, constraints: Constraints
) -> tuple[Task, Draft]:
    """The task with the model's definitions, and the model as a draft.

    What `first` and `derived` already hold is not repeated, and theirs is the meaning of a name.
    """
    _, rules, default, definitions = read_rules(str(model), training, "start")
    n_real, card = len(training.schema.names), None
    known: list[Definition] = list(task.definitions)
    new = {j: j for j in range(n_real)}
    for j, definition in enumerate(definitions, n_real):
        own = definition.renumbered(new)
        same = [at for at, each in enumerate(known) if each == own or each.name == own.name != ""]
        new[j] = n_real + min(same, default=len(known))
        known += [] if same else [own]
        if isinstance(own, Scorecard) and not same:
            card = own
    if sum(isinstance(each, Scorecard) for each in known) > 1:
        raise ValueError("first and start have different scorecards, and a model holds only one")
    rules = [rule._replace(conditions=renumbered(rule.conditions, new)) for rule in rules]
    own_rules = [rule for rule in rules if rule not in constraints.first.rules]
    assert default is not None
    if (ranks := constraints.ranks) is not None:
        if any(ranks[rule.label] > ranks[default] for rule in own_rules):
            raise ValueError(
                f"start contradicts order: its default is {shown(training.classes[default])}, so "
                "no rule may predict a class that comes later; change the order, or leave out start"
            )
        own_rules.sort(key=lambda rule: ranks[rule.label])
    task = with_definitions(task, known[len(task.definitions) :], new.values())
    return task, Draft(tuple(own_rules), default, card)


def _share_changed(model: Model, rules: RuleList, training: TrainingSet) -> float:
    before = positions_in(training.classes, model.predict(training.table.source))
    after = rules.labels[rules.first_matches(training.matrix, np.arange(training.n_rows))]
    return float(np.average(before != after, weights=training.sample.weights))
