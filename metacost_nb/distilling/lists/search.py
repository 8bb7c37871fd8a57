"""Iterated local search for the rule list of least risk within a budget of conditions.

Each iteration perturbs the list, by adding a rule or by replacing one or two. It then refits the
rules, which may overshoot the budget, and removes the conditions that save least until the list
fits. The result is kept if it is better, or as in annealing, not much worse. Every list met on the
way is offered to an archive of the best list of each size.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Words
from metacost_nb.distilling.bin_conditions import (
    ABOVE,
    AT_MOST,
    IN,
    IS_KNOWN,
    IS_MISSING,
    BinCondition,
)
from metacost_nb.distilling.binning import MISSING_BIN
from metacost_nb.distilling.lists.repairs import (
    adjust_multipliers,
    drop_unsupported,
    trim_to_shares,
)
from metacost_nb.distilling.lists.state import CandidateList, CandidateRule, ListState, Term

# While the list is short, a condition's penalty is this share of the risk left, over the budget.
_OPENING_PENALTY = 0.2
# Once it is nearly full, the penalty is this share of what each of the last half saved.
_NEARLY_FULL, _CLOSING_PENALTY = 0.7, 0.6
# As shares of the penalty: what a condition must save in a new rule, or to fill spare room...
_LOW_PENALTY = 0.25
# ...and by how much a list may be worse and still be kept, typically, at the start.
_TEMPERATURE = 0.5
_OVERSHOOT = 3  # conditions
_PROPOSALS = 2  # for each rule added
_REPLACING_CHANCE = 0.4
# A refitted rule seldom has a better place, so that is looked for only at times.
_MOVING_CHANCE = 0.3
# The chance that a new rule starts from one or two random conditions, which finds the interactions
# that no single condition shows.
_RANDOM_START_CHANCE = 0.4
# The search ends after this many iterations in a row in which no proposed rule would pay.
_MOST_FAILURES = 25
# Until so many iterations in a row add nothing, the list only grows, whatever effort that takes.
# Or one that ran out of time would pass for one that needs no more room.
_STALLS_WHILE_GROWING = 4
_WHOLE_RULE = -1


class ListSearch:
    def __init__(self, state: ListState, least_penalty: float, random: np.random.Generator):
        """`least_penalty` is what any condition must save."""
        self.state, self._least_penalty, self._random = state, least_penalty, random
        self.archive: dict[int, CandidateList] = {}
        for label in range(state.n_labels):
            state.rules, state.default = [], label
            self._offer(state.assess(relabels=False))

    def best(self, budget: int) -> CandidateList:
        fitting = (each for each in self.archive.values() if each.size <= budget)
        return min(fitting, key=self._penalised_risk)

    def run(self, start: CandidateList, budget: int, n_fits: int) -> None:
        """Search on from a list, for about so many fits of a rule, or while it grows."""
        state, n_failures = self.state, 0
        state.restore(start)
        current = best = self._repaired(budget)
        # A list that was fitted to other rows or another budget is first refitted as it stands.
        end, is_unsettled = state.n_fits + n_fits, bool(start.rules)
        n_stalls = 0  # iterations since the best list last grew
        while n_failures < _MOST_FAILURES and budget:
            is_growing = n_stalls < _STALLS_WHILE_GROWING and best.size < budget
            if state.n_fits >= end and not is_growing:
                break
            is_full = current.size >= _NEARLY_FULL * budget
            penalty = self._penalty(current, budget, is_full, n_failures)
            changed_rows, n_stalls = state.all_rows, n_stalls + 1
            may_replace = (is_full or n_failures) and state.rules and not is_growing
            if is_unsettled:
                is_unsettled = False
            elif may_replace and self._chance(_REPLACING_CHANCE):
                self._replace_rules(penalty, budget)
            elif (added := self._add_rule(penalty, budget)) is not None:
                changed_rows = added.cover
            else:
                n_failures += 1
                adjust_multipliers(state, self._least_penalty)
                continue
            found = self._settled(penalty, budget, changed_rows, current.risk, is_growing)
            if self._penalised_risk(found) < self._penalised_risk(best) - self._least_penalty / 10:
                n_stalls = 0 if found.size > best.size else n_stalls
                best, n_failures = found, 0
            elif not is_full:
                n_failures += 1
            temperature = _TEMPERATURE * penalty * max(end - state.n_fits, 0) / n_fits
            if found.risk <= current.risk + temperature * self._random.exponential():
                current = found
            state.restore(current)

    def _penalty(
        self, current: CandidateList, budget: int, is_full: bool, n_failures: int
    ) -> float:
        if is_full:
            saved_by_last_half = self.best(budget // 2).risk - self.best(budget).risk
            penalty = _CLOSING_PENALTY * saved_by_last_half / (budget / 2)
        else:
            risk_left = min(current.risk, self.best(0).risk)
            penalty = _OPENING_PENALTY * risk_left / budget / 2**n_failures
        return max(penalty, self._least_penalty) if np.isfinite(penalty) else self._least_penalty

    def _lowered(self, penalty: float) -> float:
        return max(_LOW_PENALTY * penalty, self._least_penalty)

    def _replace_rules(self, penalty: float, budget: int) -> None:
        """Remove one or two rules at random, and try to fill their room with new ones."""
        state, size = self.state, self.state.size
        n_removed = min(int(self._random.integers(1, 3)), len(state.rules))
        for _ in range(n_removed):
            del state.rules[self._random.integers(len(state.rules))]
        for _ in range(n_removed + 1):
            if state.size < size:
                self._add_rule(penalty, budget)

    def _add_rule(self, penalty: float, budget: int) -> CandidateRule | None:
        """Insert the best of a few proposals, if it pays. Seed rows are drawn by their risk."""
        state, penalty = self.state, self._lowered(penalty)
        ends = state.row_risks().cumsum()
        seed_rows = ends[:-1].searchsorted(self._random.random(_PROPOSALS) * ends[-1], "right")
        if ends[-1] <= penalty:
            return None
        grown = [self._grown_rule(row, penalty, budget) for row in seed_rows.tolist()]
        if proposals := [state.best_place(rule) for rule in grown if rule.terms]:
            place, rule = max(proposals, key=lambda each: each[1].gain / each[1].size)
            if rule.gain > penalty * rule.size:
                state.rules.insert(place, rule)
                return rule
        return None

    def _grown_rule(self, seed_row: int, penalty: float, budget: int) -> CandidateRule:
        """A rule grown round a row that the list predicts badly."""
        state, (word, bit) = self.state, divmod(seed_row, 64)
        matches = (at for at, rule in enumerate(state.rules) if int(rule.cover[word]) >> bit & 1)
        place, label = next(matches, len(state.rules)), int(state.lagrangian[:, seed_row].argmin())
        if self._chance(0.5):
            place = int(self._random.integers(place + 1))
        if (ranks := state.limits.ranks) is not None:
            place = int(ranks[state.labels()[:-1]].searchsorted(ranks[label], "right"))
        terms = []
        if self._chance(_RANDOM_START_CHANCE):
            for _ in range(min(int(self._random.integers(1, 3)), budget)):
                if (condition := self._random_condition(seed_row)) is not None:
                    terms.append(Term(condition))
        return state.fitted(state.rule(terms, label), place, penalty, budget, seed_row)

    def _random_condition(self, seed_row: int) -> BinCondition | None:
        """One that the seed row passes and a random row fails."""
        bins = self.state.bins
        own, other = bins[seed_row], bins[self._random.integers(self.state.n_rows)]
        if not len(differing := np.flatnonzero((own != other) & self.state.allowed.any(axis=0))):
            return None
        column = int(differing[self._random.integers(len(differing))])
        passing, failing = int(own[column]), int(other[column])
        if passing == MISSING_BIN:
            return BinCondition(column, IS_MISSING)
        if self.state.is_unordered[column]:
            return BinCondition(column, IN, categories=frozenset([passing]))
        if failing == MISSING_BIN:
            return BinCondition(column, IS_KNOWN)
        if passing < failing:
            return BinCondition(column, AT_MOST, failing - 1)
        return BinCondition(column, ABOVE, failing)

    def _settled(
        self, penalty: float, budget: int, changed_rows: Words, rival_risk: float, is_growing: bool
    ) -> CandidateList:
        """Refit the rules that meet the changed rows, and bring the list within its limits."""
        state = self.state
        self._refit_all(penalty, budget + _OVERSHOOT, changed_rows)
        self._shrink(penalty, budget)
        found = self._offer(state.assess())
        adjust_multipliers(state, self._least_penalty)
        if (state.shares > state.limits.max_shares).any():
            return self._repaired(budget)
        is_new, is_promising = found.risk != rival_risk, found.risk - rival_risk < penalty
        if is_new and is_promising and not is_growing and found.size >= _NEARLY_FULL * budget:
            self._refit_all(self._lowered(penalty), budget, state.all_rows)  # fills any spare room
            self._shrink(penalty, budget)
            found = min(found, self._offer(state.assess()), key=self._penalised_risk)
        return found

    def _repaired(self, budget: int) -> CandidateList:
        if self.state.limits.has_shares:
            trim_to_shares(self.state, budget)
            drop_unsupported(self.state)
        return self._offer(self.state.assess(relabels=False))

    def _refit_all(self, penalty: float, budget: int, changed_rows: Words) -> None:
        rules = self.state.rules
        for rule in [rules[at] for at in self._random.permutation(len(rules))]:
            if (rule.cover & changed_rows).any():
                place = next((at for at, other in enumerate(rules) if other is rule), None)
                if place is not None:
                    self._refit(place, penalty, budget)

    def _refit(self, place: int, penalty: float, budget: int) -> None:
        """Take a rule out, fit it to the rest, and put it back where it does best, if it pays."""
        state = self.state
        rule = state.rules.pop(place)
        rule = state.fitted(rule, place, penalty, max(budget - state.size, 0))
        if rule.terms:
            if self._chance(_MOVING_CHANCE):
                place, rule = state.best_place(rule)
            if rule.gain > self._lowered(penalty) * rule.size:
                state.rules.insert(place, rule)
        elif rule.gain > 0 and state.limits.ranks is None:
            # It does best to take every row that reaches it.
            state.rules[place:], state.default = [], rule.label

    def _shrink(self, penalty: float, budget: int) -> None:
        """Remove the rule or term that saves least for its size, until the list fits."""
        state = self.state
        drop_unsupported(state)
        while (excess := state.size - budget) > 0 or len(state.rules) > state.limits.max_rules:
            place, at = self._cheapest_removal(excess)
            if at == _WHOLE_RULE:
                del state.rules[place]
            else:
                rule = state.rules[place]
                # Refitting may put back a smaller set of categories.
                smaller = max(state.size - rule.terms[at].condition.size, budget)
                state.rules[place] = rule._replace(terms=rule.terms[:at] + rule.terms[at + 1 :])
                self._refit(place, penalty, smaller)
            drop_unsupported(state)

    def _cheapest_removal(self, excess: int) -> tuple[int, int]:
        """The place of a rule, and that of one of its terms or _WHOLE_RULE."""
        removals = []
        for place, rule in enumerate(self.state.rules):
            # Freeing much more room than is needed is no merit.
            removals.append((rule.gain / min(rule.size, max(excess, 0) + 2), place, _WHOLE_RULE))
            if excess > 0 and rule.size > 1:
                for at, term in enumerate(rule.terms):
                    # A set of categories need lose only its last few values.
                    size = term.condition.size
                    loss = term.gain if size == 1 else min(term.gain, rule.gain) / size
                    removals.append((loss, place, at))
        return min(removals)[1:]

    def _offer(self, candidate: CandidateList) -> CandidateList:
        if candidate.size not in self.archive or candidate.risk < self.archive[candidate.size].risk:
            self.archive[candidate.size] = candidate
        return candidate

    def _penalised_risk(self, candidate: CandidateList) -> float:
        """Of two lists with equal conditions, the one with fewer rules is the easier read."""
        return candidate.risk + self._least_penalty * (candidate.size + len(candidate.rules) / 4)

    def _chance(self, probability: float) -> bool:
        return bool(self._random.random() < probability)
