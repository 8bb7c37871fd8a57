"""Local search for the list of rules of least total regret."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, Words
from metacost_nb.distilling.grid import Grid
from metacost_nb.distilling.student.conjunction import (
    EMPTY,
    NO_SEED,
    Conjunction,
    board_for,
    empty_conjunction,
    refit,
)
from metacost_nb.distilling.student.standing import (
    Standing,
    add_worths,
    find_gains,
    find_savings,
    note_insertion,
    note_removal,
)
from metacost_nb.rules.conditions import Condition
from metacost_nb.runtime.batches import checkpoint

_MAX_CONDITIONS = 6
_ROUNDS = 4
_FEWEST_PROPOSALS = 32
# A round ends after this many proposals in a row have failed.
_PATIENCE = 20
# About how many rows choose a condition, as a rule grows and after. All rows then judge it.
_GROWING_DRAWS = 200
_DRAWS = 500


class Draft(NamedTuple):
    conjunction: Conjunction
    cover: Words
    label: int
    price: float

    def conditions(self, grid: Grid) -> tuple[Condition, ...]:
        """In column order, with one test for each column of categories or end of a range."""
        merged: dict[tuple[int, bool], Array] = {}
        for j, passing in zip(self.conjunction.features, self.conjunction.passing, strict=True):
            if j != EMPTY:
                key = int(j), bool(passing[1] and not grid.is_category[j])
                merged[key] = merged.get(key, passing) & passing
        return tuple(grid.condition(key[0], merged[key].nonzero()[0]) for key in sorted(merged))


class Student:
    """A list of rules under improvement. Each change lowers its regret plus its price."""

    def __init__(self, grid: Grid, cells: Array, regrets: Floats, price: float) -> None:
        """`regrets` is rows x answers. A condition must save `price`, and so must a rule."""
        self.rules: list[Draft] = []
        self.default = int(regrets.sum(axis=0).argmin())
        self._board, self._n_rows, self._price = board_for(grid, cells), len(cells), price
        padded = np.zeros((regrets.shape[1], len(self._board.gains)))
        padded[:, : len(cells)] = regrets.T
        deciders = np.zeros(padded.shape[1], np.uint16)
        self._state = Standing(padded, deciders, padded[self.default].copy())
        self._everyone = ~self._board.live

    def learn(self, max_size: int, random: np.random.Generator) -> None:
        for _ in range(_ROUNDS):
            has_grown = self._extend(max_size, random)
            has_grown |= self._invert_default(max_size)
            self._revise()
            if not has_grown:
                break
        while self.rules and (profits := self._profits()).min() <= 0:
            self._remove(int(profits.argmin()))

    def labels(self) -> Ints:
        return np.array([*(rule.label for rule in self.rules), self.default], np.int64)

    def deciders(self) -> Ints:
        """Each row's rule; the default is the last."""
        return self._state.deciders[: self._n_rows].astype(np.int64)

    def _extend(self, max_size: int, random: np.random.Generator) -> bool:
        """Add rules that pay; once the list is full, each displaces the weakest. Did any stay?"""
        failures, has_grown, ends = 0, False, self._state.current.cumsum()
        for _ in range(max(max_size, _FEWEST_PROPOSALS)):
            if failures == _PATIENCE or ends[-1] <= 2 * self._price:
                break
            checkpoint()
            place = self._propose(int(ends[:-1].searchsorted(random.random() * ends[-1], "right")))
            if len(self.rules) > max_size:
                self._remove(weakest := int(self._profits().argmin()))
                place = None if weakest == place else place
            failures += 1
            if place is not None:
                failures, has_grown, ends = 0, True, self._state.current.cumsum()
        return has_grown

    def _propose(self, seed: int) -> int | None:
        """Grow a rule round a row that is answered badly."""
        label, place = self._state.regrets[:, seed].argmin(), self._state.deciders[seed]
        find_gains(self._state, int(label), int(place), self._board.gains, self._board.live)
        rule = self._blank()
        for slot in range(_MAX_CONDITIONS):
            if not refit(self._board, rule, slot, seed, self._price, _GROWING_DRAWS):
                break
        return self._settle(rule)

    def _revise(self) -> None:
        """Take out each rule in turn and fit it afresh to the rest; then the default."""
        for rule in list(self.rules):
            checkpoint()
            place = next(at for at, other in enumerate(self.rules) if other is rule)
            self._remove(place)
            find_gains(self._state, rule.label, place, self._board.gains, self._board.live)
            self._settle(rule.conjunction)
        self._set_default(int(self._undecided_regrets().sum(axis=1).argmin()))

    def _invert_default(self, max_size: int) -> bool:
        """Try another default, with a rule for the old one. No rule can reach a row's gaps."""
        regrets, old, before = self._undecided_regrets(), self.default, self._state.current.sum()
        self._set_default(int(np.maximum(regrets[old] - regrets, 0).sum(axis=1).argmax()))
        find_gains(self._state, old, len(self.rules), self._board.gains, self._board.live)
        if (place := self._settle(self._blank())) is not None:
            profits, is_full = self._profits(), len(self.rules) > max_size
            saved = before - self._state.current.sum() - self.rules[place].price
            if saved > (profits.min() if is_full else 0):
                if is_full:
                    self._remove(int(profits.argmin()))
                return True
            self._remove(place)
        self._set_default(old)
        return False

    def _undecided_regrets(self) -> Floats:
        return self._state.regrets[:, self._state.deciders == len(self.rules)]

    def _set_default(self, label: int) -> None:
        undecided, self.default = self._state.deciders == len(self.rules), label
        self._state.current[undecided] = self._state.regrets[label, undecided]

    def _blank(self) -> Conjunction:
        return empty_conjunction(_MAX_CONDITIONS, len(self._everyone))

    def _settle(self, rule: Conjunction) -> int | None:
        """Refit each condition and try one more. If the rule pays, put it where it does best."""
        for slot in np.flatnonzero(rule.features != EMPTY).tolist():
            refit(self._board, rule, slot, NO_SEED, self._price, _DRAWS)
        for slot in np.flatnonzero(rule.features == EMPTY).tolist():
            if not refit(self._board, rule, slot, NO_SEED, self._price, _DRAWS):
                break
        covers = rule.covers[rule.features != EMPTY]
        if len(covers) == 0:
            return None
        cover, price = np.bitwise_and.reduce(covers), self._price * (1 + len(covers))
        savings = np.zeros((len(self.rules) + 1, len(self._state.regrets)))
        find_savings(self._state, cover, savings)
        place, label = divmod(int(savings.argmax()), savings.shape[1])
        if savings[place, label] <= price:
            return None
        self.rules.insert(place, Draft(rule, cover, label, price))
        note_insertion(self._state, cover, label, place)
        return place

    def _remove(self, place: int) -> None:
        cover = self.rules.pop(place).cover
        note_removal(self._state, cover, place, self._covers(), self.labels())

    def _profits(self) -> Floats:
        """What each rule saves, less its price."""
        profits = np.array([-rule.price for rule in self.rules])
        add_worths(self._state, self._covers(), self.labels(), profits)
        return profits

    def _covers(self) -> Words:
        return np.array([*(rule.cover for rule in self.rules), self._everyone])
