"""Iterated local search for the rule list of least risk within a number of conditions.

Each iteration perturbs the list, by adding a rule or by replacing one or two. It then refits the
rules, which may overshoot the budget, and removes the conditions that save least until the list
fits. The result is kept if it is better, or as in annealing, not much worse. Every list met on the
way is offered to an archive of the best list of each size.
"""

from __future__ import annotations

import numpy as np

from metacost_nb.common.arrays import Floats, Words
from metacost_nb.distilling.binning import MISSING_BIN
from metacost_nb.distilling.student.condition_search import EMPTY, SIZE
from metacost_nb.distilling.student.state import Draft, DraftList, RuleListState, tests_of
from metacost_nb.distilling.student.trimming import trim_to_shares

# While the list is short, a condition's price is this share of the risk left, over the budget.
_OPENING_PRICE = 0.2
# Once it is nearly full, the price is this share of what each of the last half saved.
_NEARLY_FULL, _CLOSING_PRICE = 0.7, 0.6
# As shares of the price: what a condition must save in a new rule, or to fill spare room...
_LOW_PRICE = 0.25
# ...and by how much a list may be worse and still be kept, typically, at the start.
_TEMPERATURE = 0.5
_OVERSHOOT = 3  # conditions
_PROPOSALS = 3  # for each rule added
_REPLACING_CHANCE = 0.4
# A refitted rule seldom has a better place, so that is looked for only at times.
_MOVING_CHANCE = 0.3
# The chance that a new rule starts from one or two random tests, which finds the interactions
# that no single test shows.
_RANDOM_START_CHANCE = 0.4
# The search ends after this many iterations in a row in which no proposed rule would pay.
_MOST_FAILURES = 25
# A toll moves by this share of itself for each share by which its limit is passed or not reached.
_TOLL_RATE = 0.5


class Search:
    def __init__(self, state: RuleListState, least_price: float, random: np.random.Generator):
        """`least_price` is what any condition must save."""
        self.state, self._least_price, self._random = state, least_price, random
        self.archive: dict[int, DraftList] = {}
        for label in range(state.n_labels):
            state.rules, state.default = [], label
            self._offer(state.assess(relabels=False))

    def best(self, budget: int) -> DraftList:
        return min(
            (each for each in self.archive.values() if each.size <= budget), key=self._priced
        )

    def run(self, start: DraftList, budget: int, n_steps: int) -> DraftList:
        """Search on from a list, for about so many refits of a rule. Returns the best list met."""
        state, n_failures = self.state, 0
        state.restore(start)
        current = best = self._trimmed(budget)
        end, is_new_here = state.n_steps + n_steps, bool(start.rules)
        while state.n_steps < end and n_failures < _MOST_FAILURES and budget:
            is_full = current.size >= _NEARLY_FULL * budget
            price, changed = self._price(current, budget, is_full, n_failures), state.everyone
            if is_new_here:  # it was fitted to other rows or another budget, so first refit it
                is_new_here = False
            elif (is_full or n_failures) and state.rules and self._chance(_REPLACING_CHANCE):
                self._replace_rules(price, budget)
            elif (added := self._add_rule(price, budget)) is not None:
                changed = added.cover
            else:
                n_failures += 1
                self._adjust_tolls()
                continue
            found = self._settled(price, budget, changed, current.risk)
            if self._priced(found) < self._priced(best) - self._least_price / 10:
                best, n_failures = found, 0
            elif not is_full:
                n_failures += 1
            temperature = _TEMPERATURE * price * max(end - state.n_steps, 0) / n_steps
            if found.risk <= current.risk + temperature * self._random.exponential():
                current = found
            state.restore(current)
        return best

    def _replace_rules(self, price: float, budget: int) -> None:
        """Remove one or two rules at random, and try to fill their room with new ones."""
        state, size = self.state, self.state.size
        n_removed = min(int(self._random.integers(1, 3)), len(state.rules))
        for _ in range(n_removed):
            del state.rules[self._random.integers(len(state.rules))]
        for _ in range(n_removed + 1):
            if state.size < size:
                self._add_rule(price, budget)

    def _price(self, current: DraftList, budget: int, is_full: bool, n_failures: int) -> float:
        risk = self.best(budget).risk
        if is_full:
            price = _CLOSING_PRICE * (self.best(budget // 2).risk - risk) / (budget / 2)
        else:
            price = _OPENING_PRICE * min(current.risk, self.best(0).risk) / budget / 2**n_failures
        return float(max(price, self._least_price)) if np.isfinite(price) else self._least_price

    def _settled(self, price: float, budget: int, changed: Words, rival: float) -> DraftList:
        """Refit the rules that meet the `changed` rows, and bring the list within its limits."""
        self._refit_all(price, budget + _OVERSHOOT, changed)
        self._shrink(price, budget)
        found = self._offer(self.state.assess())
        self._adjust_tolls()
        if (self.state.shares > self.state.limits.max_shares).any():
            found = self._trimmed(budget)
        elif found.size >= _NEARLY_FULL * budget and 0 != found.risk - rival < price:
            # A promising list gets a second pass, which fills any spare room.
            self._refit_all(max(_LOW_PRICE * price, self._least_price), budget, self.state.everyone)
            self._shrink(price, budget)
            found = min(found, self._offer(self.state.assess()), key=self._priced)
        return found

    def _trimmed(self, budget: int) -> DraftList:
        if np.isfinite(self.state.limits.max_shares).any():
            trim_to_shares(self.state, budget)
            self.state.drop_unsupported()
        return self._offer(self.state.assess(relabels=False))

    def _add_rule(self, price: float, budget: int) -> Draft | None:
        """Insert the best of a few proposals, if it pays. Seed rows are drawn by their risk."""
        state, price = self.state, max(_LOW_PRICE * price, self._least_price)
        ends = state.row_risks().cumsum()
        seeds = ends[:-1].searchsorted(self._random.random(_PROPOSALS) * ends[-1], "right")
        proposals = [self._proposal(int(seed), price, budget) for seed in seeds if ends[-1] > price]
        proposals = [(place, rule) for place, rule in proposals if rule.size]
        if proposals:
            place, rule = max(proposals, key=lambda each: each[1].worths[-1] / each[1].size)
            if rule.worths[-1] > price * rule.size:
                state.rules.insert(place, rule)
                return rule
        return None

    def _proposal(self, seed: int, price: float, budget: int) -> tuple[int, Draft]:
        """A rule grown round a row that the list predicts badly, and its best place."""
        state, (word, bit) = self.state, divmod(seed, 64)
        matches = (at for at, rule in enumerate(state.rules) if int(rule.cover[word]) >> bit & 1)
        place, label = next(matches, len(state.rules)), int(state.tolled[:-1, seed].argmin())
        state.find_gains(
            int(self._random.integers(place + 1)) if self._chance(0.5) else place, label
        )
        rule = state.blank(label)
        if self._chance(_RANDOM_START_CHANCE):
            for slot in range(min(int(self._random.integers(1, 3)), budget)):
                self._put_random_test(rule, slot, seed)
        rule = state.improved(state.improved(rule, price, budget, seed), price, budget)
        return state.placed(rule) if rule.size else (0, rule)

    def _put_random_test(self, rule: Draft, slot: int, seed: int) -> None:
        """A test that the seed row passes and a random row fails."""
        bins, limits = self.state.space.bins, self.state.limits
        own, other = bins[seed], bins[self._random.integers(self.state.n_rows)]
        if len(differing := np.flatnonzero(own != other)):
            j = differing[self._random.integers(len(differing))]
            a, b = int(own[j]), int(other[j])
            if self.state.is_unordered[j] or a == MISSING_BIN:
                low, high = a, a
            else:
                low, high = (1, b - 1) if a < b else (b + 1, int(limits.n_bins[j]))
            rule.slots[slot], rule.passing[slot, low : high + 1] = (j, 1), 1

    def _refit_all(self, price: float, budget: int, changed: Words) -> None:
        rules = self.state.rules
        for rule in [rules[at] for at in self._random.permutation(len(rules))]:
            if (rule.cover & changed).any():
                place = next((at for at, other in enumerate(rules) if other is rule), None)
                if place is not None:
                    self._refit(place, price, budget)

    def _refit(self, place: int, price: float, budget: int) -> None:
        """Take a rule out, fit it to the rest, and put it back where it does best, if it pays."""
        state = self.state
        rule = state.rules.pop(place)
        state.find_gains(place, rule.label)
        rule = state.improved(rule, price, max(budget - state.size, 0))
        if rule.size:
            if self._chance(_MOVING_CHANCE):
                place, rule = state.placed(rule)
            if rule.worths[-1] > max(_LOW_PRICE * price, self._least_price) * rule.size:
                state.rules.insert(place, rule)
        elif rule.worths[-1] > 0:  # it does best to take every row that reaches it
            state.rules[place:], state.default = [], rule.label

    def _shrink(self, price: float, budget: int) -> None:
        """Remove the rule or test that saves least for its size, until the list fits."""
        state = self.state
        state.drop_unsupported()
        while (excess := state.size - budget) > 0 or len(state.rules) > state.limits.max_rules:
            # Freeing much more room than is needed is no merit.
            options = [
                (rule.worths[-1] / min(rule.size, max(excess, 0) + 2), at, EMPTY)
                for at, rule in enumerate(state.rules)
            ]
            for at, rule in enumerate(state.rules if excess > 0 else ()):
                for s, _ in tests_of(rule) if rule.size > 1 else ():
                    # A set of categories need lose only its last few values.
                    size = rule.slots[s, SIZE]
                    loss = rule.worths[s] if size == 1 else min(rule.worths[[s, -1]]) / size
                    options.append((loss, at, s))
            _, at, slot = min(options)
            if slot == EMPTY:
                del state.rules[at]
            else:
                # Refitting may put back a smaller set of categories.
                slots = state.rules[at].slots.copy()
                smaller = max(state.size - int(slots[slot, SIZE]), budget)
                slots[slot] = EMPTY, 0
                state.rules[at] = state.rules[at]._replace(slots=slots)
                self._refit(at, price, smaller)
            state.drop_unsupported()

    def _adjust_tolls(self) -> None:
        """A subgradient step: raise the toll of a share over its limit, and lower the others'."""
        state, limits = self.state, self.state.limits.max_shares
        if state.is_constrained and np.isfinite(limits).any():
            state.assess(relabels=False)
            excess = np.clip(state.shares / np.maximum(limits, 1e-9) - 1, -0.3, 1)
            scale = np.maximum(state.tolls, self._least_price + state.tolls.max() / 100)
            # Just over the limit is no use, so that step is never small.
            steps = _TOLL_RATE * scale * np.where(excess > 0, excess + 0.05, excess)
            state.set_tolls(np.maximum(state.tolls + steps, 0))

    def _offer(self, drafts: DraftList) -> DraftList:
        if drafts.size not in self.archive or drafts.risk < self.archive[drafts.size].risk:
            self.archive[drafts.size] = drafts
        return drafts

    def _priced(self, drafts: DraftList) -> float:
        """Of two lists with equal conditions, the one with fewer rules is the easier read."""
        return drafts.risk + self._least_price * (drafts.size + len(drafts.rules) / 4)

    def _chance(self, probability: float) -> bool:
        return bool(self._random.random() < probability)


def opening_tolls(risks: Floats, masses: Floats, max_shares: Floats) -> Floats:
    """The toll at which each limited prediction would be the best for just its share of rows."""
    tolls, has_mass = np.zeros(len(risks)), masses > 0
    risks, masses = risks[:, has_mass], masses[has_mass]
    for label in np.flatnonzero(max_shares < masses.sum()).tolist():
        savings = (np.delete(risks, label, axis=0).min(axis=0) - risks[label]) / masses
        order = np.argsort(-savings, kind="stable")
        last = masses[order].cumsum()[:-1].searchsorted(max_shares[label])
        tolls[label] = max(savings[order[last]], 0.0)
    return tolls
