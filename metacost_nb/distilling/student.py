"""Local search for the list of rules of least total regret."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from metacost_nb.c45.conditions import Condition
from metacost_nb.core.arrays import Array, Floats, Ints, Words
from metacost_nb.core.batches import checkpoint
from metacost_nb.distilling.conjunction import EMPTY, Board, Conjunction, refit
from metacost_nb.distilling.grid import Grid
from metacost_nb.distilling.standing import Standing, decide, find_gains, find_savings

MAX_CONDITIONS = 6
ROUNDS = 4
PROPOSALS = 32
GROW_DRAWS = 300
DRAWS = 1000
BOLD = (1.0, 3.0)
PASSES = 2
TOP = 0.5


class Draft(NamedTuple):
    conjunction: Conjunction
    cover: Words
    label: int
    length: int

    def conditions(self, grid: Grid) -> tuple[Condition, ...]:
        features, passing, _ = self.conjunction
        slots = np.flatnonzero(features != EMPTY)
        return tuple(
            sorted(grid.condition(int(features[s]), passing[s].nonzero()[0]) for s in slots)
        )


class Student:
    def __init__(self, grid: Grid, cells: Array, regrets: Floats, price: float) -> None:
        """`regrets` is rows x answers. A condition must save `price`, and so must a rule."""
        self._n_rows = len(cells)
        n_rows = -(-len(cells) // 64) * 64
        padding = (0, n_rows - len(cells)), (0, 0)
        cells, regrets = np.pad(cells, padding), np.pad(regrets, padding)
        offsets = np.cumsum([0, *(grid.n_bins + 1)]).astype(np.uint32)
        self._board = Board(
            cells,
            cells.T.copy(),
            grid.is_category,
            offsets,
            gains=np.zeros(n_rows),
            live=np.zeros(n_rows // 64, np.uint64),
            rows=np.zeros(n_rows, np.uint32),
            sums=np.zeros(offsets[-1]),
            passing=np.zeros(256, np.uint8),
        )
        self._state = Standing(regrets.T.copy(), np.zeros(n_rows, np.uint32), np.zeros(n_rows))
        self._everyone, self._price = ~self._board.live, price
        self.rules: list[Draft] = []
        self.default = int(regrets.sum(axis=0).argmin())
        self._decide()

    def learn(self, max_size: int, random: np.random.Generator) -> None:
        for _ in range(ROUNDS):
            for _ in range(PROPOSALS):
                checkpoint()
                if self._propose(random) and len(self.rules) > max_size:
                    self._drop_weakest()
            self._revise()

    def labels(self) -> Ints:
        return np.array([*(rule.label for rule in self.rules), self.default], np.int64)

    def deciders(self) -> Ints:
        """Each row's rule; the default is the last."""
        return self._state.deciders[: self._n_rows].astype(np.int64)

    def _decide(self, with_worths: bool = False) -> Floats:
        covers = np.array([*(rule.cover for rule in self.rules), self._everyone])
        worths = np.zeros(len(self.rules) * with_worths)
        decide(self._state, covers, self.labels(), worths)
        return worths

    def _propose(self, random: np.random.Generator) -> bool:
        """Grow a rule round a row that is answered badly, and keep it if it pays."""
        ends = self._state.current.cumsum()
        if ends[-1] <= 2 * self._price:
            return False
        seed = int(ends.searchsorted(random.random() * ends[-1], "right"))
        label = int(self._state.regrets[:, seed].argmin())
        place = 0 if random.random() < TOP else int(self._state.deciders[seed])
        rule = Conjunction(
            np.full(MAX_CONDITIONS, EMPTY, np.int64),
            np.zeros((MAX_CONDITIONS, 256), np.uint8),
            np.zeros((MAX_CONDITIONS, len(self._everyone)), np.uint64),
        )
        find_gains(self._state, label, place, self._board.gains, self._board.live)
        bold = random.uniform(*BOLD)
        for slot in range(MAX_CONDITIONS):
            if not refit(self._board, rule, slot, seed, self._price, GROW_DRAWS, bold):
                break
        return self._settle(rule)

    def _revise(self) -> None:
        """Take out each rule in turn, fit it afresh to the rest, and put it where it does best."""
        for rule in list(self.rules):
            checkpoint()
            place = next(at for at, other in enumerate(self.rules) if other is rule)
            del self.rules[place]
            self._decide()
            find_gains(self._state, rule.label, place, self._board.gains, self._board.live)
            self._settle(rule.conjunction)
        undecided = self._state.deciders == len(self.rules)
        self.default = int((self._state.regrets @ undecided).argmin())
        self._decide()

    def _settle(self, rule: Conjunction) -> bool:
        for _ in range(PASSES):
            features = rule.features.tolist()
            slots = [at for at, feature in enumerate(features) if feature != EMPTY]
            slots += [features.index(EMPTY)] if EMPTY in features else []
            if not sum(refit(self._board, rule, at, -1, self._price, DRAWS, 1.0) for at in slots):
                break
        covers = rule.covers[rule.features != EMPTY]
        if len(covers) == 0:
            return False
        cover = np.bitwise_and.reduce(covers)
        savings = np.zeros((len(self.rules) + 1, len(self._state.regrets)))
        find_savings(self._state, cover, savings)
        place, label = divmod(int(savings.argmax()), savings.shape[1])
        if savings[place, label] <= self._price * (1 + len(covers)):
            return False
        self.rules.insert(place, Draft(rule, cover, label, len(covers)))
        self._decide()
        return True

    def _drop_weakest(self) -> None:
        prices = self._price * np.array([rule.length for rule in self.rules])
        del self.rules[int((self._decide(with_worths=True) - prices).argmin())]
        self._decide()
