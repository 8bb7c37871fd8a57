"""Decides which edits to make: first those that the constraints force, then those that pay.

Edits are proposed on the exploring rows and judged on the others. Each must save more than its
price. Together they must also save more than the luck of a table of this size could explain, or
else the teacher's own noise would change the model at every refit.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.constraints import Constraints
from metacost_nb.distilling.refitting.drafts import Draft, DraftRows, Edit
from metacost_nb.distilling.refitting.edits import Proposer
from metacost_nb.distilling.task import Task, opening_multipliers
from metacost_nb.rules.checking import monotone_checks
from metacost_nb.rules.definitions import needed_features
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.runtime.batches import checkpoint
from metacost_nb.table.training import TrainingSet

# An edit's price, and a condition's, as shares of the risk, or of a few times the saving if less.
_EDIT_PRICE, _CONDITION_PRICE, _SAVINGS_AS_RISK = 0.001, 0.0006, 3
# What each edit must save, and all together, in standard errors of a paired test on the real rows.
_ERRORS_FOR_EACH, _ERRORS_FOR_ALL = 0.3, 2.0
# The search stops when it has saved under so many, or a round adds under this share to the saving.
_ERRORS_TO_GO_ON, _LEAST_PROGRESS = 1.0, 0.25
_MOST_ROUNDS, _MOST_REPAIRS = 12, 60
_MULTIPLIER_GROWTH = 1.3  # at each repair, for a prediction that is over its share


class Refit:
    def __init__(
        self, task: Task, start: Draft, regrets: Floats, effective_rows: float,
        training: TrainingSet, constraints: Constraints, max_changed: float,
        random: np.random.Generator,
    ) -> None:  # fmt: skip
        """`regrets` are as `row_regrets` gives them."""
        self._task, self._regrets, self._n_rows = task, regrets, effective_rows
        self._training, self._constraints, self._max_changed = training, constraints, max_changed
        self._n_real = len(training.schema.names)
        self.rows = DraftRows(task, np.arange(len(task.rows.bins)), start)
        self._start, self._at_start = start, self.rows.decisions(start)
        risks = task.held_out_risks
        least = risks.min(axis=0).sum()
        scale = min(least, _SAVINGS_AS_RISK * (risks.sum(axis=1).min() - least))
        self._price = _EDIT_PRICE * scale + task.least_penalty
        self._penalty = _CONDITION_PRICE * scale + task.least_penalty
        self._proposer = Proposer(task, start, self._penalty, random)
        self._multipliers = opening_multipliers(task.rows, task.limits.max_shares)

    def repaired(self) -> Draft | None:
        """The start, with the least harmful edits that bring it within the constraints."""
        draft, state = self._with_allowed_parts(self._start), self._proposer.state
        multipliers, least = self._multipliers, self._task.rows.risks.max(axis=0).sum() / 100
        for _ in range(_MOST_REPAIRS):
            before = draft
            draft = self._with_allowed_parts(self._supported(self._within_size(draft)))
            if draft != before:
                continue
            if not (excess := self._excess(decisions := self.rows.decisions(draft))).any():
                return draft
            multipliers = np.where(
                excess > 0, _MULTIPLIER_GROWTH * multipliers + least, multipliers
            )
            state.set_multipliers(multipliers)
            best, lowest = draft, np.inf
            for other, _ in _outcomes(draft, self._proposer.edits(draft, in_steps=True)):
                own = self.rows.decisions(other := self._within_size(other))
                harm = self._price + max(self._risk(own) - self._risk(decisions), 0)
                if self._max_changed < 1:
                    harm = self.changed(own) - self.changed(decisions) + harm / 100
                freed = excess.sum() - self._excess(own).sum()
                if freed > 0 and harm / freed < lowest and self._is_allowed(other):
                    best, lowest = other, harm / freed
            draft = best
        return None

    def improved(self, start: Draft) -> Draft:
        """After the longest run of paying edits that passes the test as a whole."""
        self._proposer.state.set_multipliers(self._multipliers)
        in_steps = self._max_changed < 1 or self._task.limits.has_shares
        draft = passed = start
        decisions = at_first = self.rows.decisions(start)
        first_risk = risk = self._lagrangian(at_first)
        for _ in range(_MOST_ROUNDS):
            before = risk
            for edit in self._promising(draft, self._proposer.edits(draft, in_steps)):
                if (other := self._if_it_pays(edit, draft, decisions, risk)) is not None:
                    draft, decisions = other, self.rows.decisions(other)
                    risk = self._lagrangian(decisions)
                    saving = self._risk(at_first) - self._risk(decisions)
                    if saving > _ERRORS_FOR_ALL * self._error(decisions, at_first):
                        passed = draft
            is_hopeless = first_risk - risk < _ERRORS_TO_GO_ON * self._error(decisions, at_first)
            if is_hopeless or before - risk <= _LEAST_PROGRESS * (first_risk - risk):
                break
        return passed

    def pruned(self, draft: Draft) -> Draft:
        """Without the rules, lines and conditions that save less than a condition must."""
        while True:
            before, risk = draft, self._risk(self.rows.decisions(draft))
            for edit in self._promising(draft, self._proposer.removals(draft), is_free=True):
                for other, _ in _outcomes(draft, [edit]):
                    own = self.rows.decisions(other)
                    is_idle = self._risk(own) - risk < -edit.growth * self._penalty / 2
                    if is_idle and self._is_feasible(other, own):
                        draft, risk = other, self._risk(own)
            if draft is before:
                return draft

    def changed(self, decisions: Ints) -> float:
        """The share of the real rows that the start decides otherwise."""
        return float(self._task.rows.population[decisions != self._at_start].sum())

    def rule_list(self, draft: Draft) -> RuleList:
        return self._task.rule_list(draft.rules, draft.default, self.rows.definitions(draft))

    def _price_of(self, edit: Edit) -> float:
        return float(edit.n_changes * self._price + max(edit.growth, 0) * self._penalty)

    def _promising(self, draft: Draft, edits: Iterable[Edit], is_free: bool = False) -> list[Edit]:
        """Those that beat their price on the exploring rows, the best first."""
        risks, found = self._proposer.risks(draft), []
        for other, edit in _outcomes(draft, edits):
            gains = risks - self._proposer.risks(other)
            price = edit.growth * self._penalty if is_free else self._price_of(edit)
            if (gain := gains.sum() - price) > 0:
                if self._max_changed < 1:  # each decision that changes uses up some of the room
                    used = self._task.exploring_rows.weights[gains != 0].sum()
                    gain /= abs(self._max_changed) + 4 * used
                found.append((gain, edit))
        return [edit for _, edit in sorted(found, key=lambda each: -each[0])]

    def _if_it_pays(self, edit: Edit, draft: Draft, decisions: Ints, risk: float) -> Draft | None:
        """The draft after the edit, and after any removals that make room for it."""
        if (other := edit.applied(draft)) is None:
            return None
        own, price = self.rows.decisions(other), self._price_of(edit)
        if risk - self._lagrangian(own) <= price:
            return None
        if (smaller := self._within_size(other)) is not other:
            own = self.rows.decisions(smaller)
        pays = risk - self._lagrangian(own) > price + _ERRORS_FOR_EACH * self._error(own, decisions)
        return smaller if pays and self._is_feasible(smaller, own) else None

    def _risk(self, decisions: Ints) -> float:
        risks = self._task.held_out_risks
        return float(risks.take(decisions * len(decisions) + np.arange(len(decisions))).sum())

    def _lagrangian(self, decisions: Ints) -> float:
        charges = self._multipliers.take(decisions) * self._task.rows.weights
        return self._risk(decisions) + float(charges.sum())

    def _error(self, decisions: Ints, others: Ints) -> float:
        """The standard error that the real labels would give to the difference in cost."""
        rows = np.flatnonzero((decisions != others) & (self._task.rows.weights > 0))
        own = rows if self._regrets.shape[2] > 1 else 0
        extra = (self._regrets[decisions[rows], :, own] - self._regrets[others[rows], :, own]).T
        square = (extra * extra * self._task.probabilities[:, rows]).sum()
        return float(np.sqrt(square / self._n_rows))

    def _excess(self, decisions: Ints) -> Floats:
        limits, population = self._task.limits.max_shares, self._task.rows.population
        return np.maximum(np.bincount(decisions, population, len(limits)) - limits, 0)

    def _is_feasible(self, draft: Draft, decisions: Ints) -> bool:
        if self.changed(decisions) > self._max_changed or self._excess(decisions).any():
            return False
        return self._supported(draft) is draft and self._is_allowed(draft)

    def _supported(self, draft: Draft) -> Draft:
        """Removing a rule only adds to the support of the others."""
        while draft.rules and (least := self._task.limits.min_support):
            deciders = self.rows.deciders(draft)
            supports = np.bincount(deciders, self._task.rows.support, len(draft.labels))[:-1]
            if supports[at := int(supports.argmin())] >= least:
                break
            draft = draft._replace(rules=draft.rules[:at] + draft.rules[at + 1 :])
        return draft

    def _within_size(self, draft: Draft) -> Draft:
        """After the removals that lose least for the room that they make."""
        most, proposer = self._task.limits.max_conditions, self._proposer
        while len(draft.rules) > self._task.limits.max_rules:
            others = (other for other, _ in _outcomes(draft, map(Edit, draft.rules)))
            draft = min(others, key=lambda other: proposer.risks(other).sum())
        while most is not None and (extra := self.rule_list(draft).n_conditions - most) > 0:
            risk = proposer.risks(draft).sum()
            losses = (
                ((proposer.risks(other).sum() - risk) / min(-edit.growth, extra), other)
                for other, edit in _outcomes(draft, proposer.removals(draft))
            )
            draft = min(losses, key=lambda each: each[0])[1]
        return draft

    def _with_allowed_parts(self, draft: Draft) -> Draft:
        """Whatever tests an excluded or monotone column is taken out, and put back if it may be."""
        if self._is_allowed(draft):
            return draft
        is_monotone = self._constraints.directions.any(axis=0)
        bound = {*self._constraints.excluded, *np.flatnonzero(is_monotone).tolist()}

        def is_bound(feature: int) -> bool:
            needed = needed_features([feature], self._task.definitions, self._n_real)
            return feature != self.rows.card_feature and not bound.isdisjoint(needed)

        def edited(edits: Iterable[Edit]) -> Draft:
            return reduce(lambda own, edit: edit.applied(own) or own, edits, draft)

        parts: list[Any] = [
            r for r in draft.rules if any(is_bound(c.feature) for c in r.conditions)
        ]
        parts += [line for line in draft.lines if any(map(is_bound, line.features))]
        edits = [Edit(part) for part in parts]
        for at, part in enumerate(parts):
            rest = tuple(c for c in part.conditions if not is_bound(c.feature))
            options = [Edit(part), Edit(part, part._replace(conditions=rest) if rest else None)]
            edits[at] = Edit(part, part)
            if not self._is_allowed(edited(edits)):
                edits[at] = min(options, key=lambda e: self._risk(self.rows.decisions(edited([e]))))
        return edited(edits)

    def _is_allowed(self, draft: Draft) -> bool:
        """By `order`, `exclude` and `monotone`."""
        constraints = self._constraints
        if constraints.ranks is not None and (np.diff(constraints.ranks[draft.labels]) < 0).any():
            return False
        excluded = set(constraints.excluded)
        if excluded and excluded & self.rule_list(draft).used_features():
            return False
        if not constraints.stated.monotone:
            return True
        whole = self.rule_list(draft._replace(rules=(*constraints.first.rules, *draft.rules)))
        wording = whole.wording(self._training.schema, self._training.classes.tolist())
        return all(check.holds for check in monotone_checks(whole, wording, constraints.stated))


def _outcomes(draft: Draft, edits: Iterable[Edit]) -> Iterator[tuple[Draft, Edit]]:
    """What each edit gives, if it still applies and changes anything."""
    for edit in edits:
        checkpoint()
        if (other := edit.applied(draft)) is not None and other != draft:
            yield other, edit
