"""The result of a comparison: its figures, its tests, and what they do and do not show."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.checks import listed, one_of
from metacost_nb.common.layout import Block, Report, TextTable, figure, jsonable, percent, printable
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted
from metacost_nb.experiments.significance import corrected_t_test, holm, sign_test, wilcoxon_test
from metacost_nb.report.means import savings

LEVEL = 0.05  # the customary significance level
# Different mistakes of the same total cost can sum to values this far apart.
_ROUNDING = 2e-14


def sized_name(size: int) -> str:
    return f"distill_{size}"


def least_risk_name(name: str) -> str:
    return f"{name} (least risk)"


def ranked(costs: dict[str, float]) -> list[str]:
    return sorted(costs, key=costs.__getitem__)


def tested_over_trained(folds: int, is_by_time: bool) -> float:
    """The test rows of a fold over its training rows. By time, that is their mean number."""
    return 2 / (folds + 1) if is_by_time else 1 / (folds - 1)


@pickled
class PairedTest(NamedTuple):
    """One method against another, fold by fold. A win is a lower cost; p-values are two-sided.

    Only `corrected_p` allows for the training rows that folds share. The others are too small.
    """

    difference: float
    wins: int
    losses: int
    sign_p: float
    wilcoxon_p: float
    corrected_p: float


class Comparison(Report):
    """The result of `compare`. Each dict is by method.

    `stderr` allows for the overlap of folds. `size` and `n_conditions` are means over folds (None
    if unknown), and `seconds` the median time to fit. `skipped` says why a method could not run.
    `cost_blind` names those of your own methods that were not given the costs.
    """

    folds: int
    repeats: int
    mean: dict[str, float]
    stderr: dict[str, float]
    savings: dict[str, float]
    size: dict[str, float | None]
    seconds: dict[str, float]
    fold_costs: dict[str, tuple[float, ...]]
    skipped: dict[str, str]
    n_conditions: dict[str, float | None]
    sizes: tuple[int, ...] = ()
    cost_blind: tuple[str, ...] = ()
    _rare: tuple[Any, ...]
    _is_by_time: bool = False
    _notes: tuple[str, ...] = ()

    @property
    def best(self) -> str:
        """The method of least mean cost, which may be so by chance. A tie goes to "constant"."""
        return ranked(self.mean)[0]

    @property
    def beats_constant(self) -> tuple[str, ...]:
        """The methods that do so beyond chance, allowing for how many were tried."""
        others = [name for name in ranked(self.mean) if name != "constant"]
        tests = [self.test(name) for name in others]
        adjusted = holm([test.corrected_p for test in tests])
        found = zip(others, tests, adjusted, strict=True)
        return tuple(name for name, test, p in found if p < LEVEL and test.difference < 0)

    def test(self, method: str, other: str = "constant") -> PairedTest:
        """Paired tests of one method against another."""
        one_of(method, "method", self.mean)
        one_of(other, "other", self.mean)
        ours, theirs = np.array([self.fold_costs[method], self.fold_costs[other]])
        differences = ours - theirs
        with np.errstate(under="ignore"):
            differences[np.abs(differences) <= _ROUNDING * np.abs(ours)] = 0
        return PairedTest(
            self.mean[method] - self.mean[other],
            int((differences < 0).sum()),
            int((differences > 0).sum()),
            sign_test(differences),
            wilcoxon_test(differences),
            corrected_t_test(differences, tested_over_trained(self.folds, self._is_by_time)),
        )

    def to_dict(self) -> dict[str, Any]:
        tests = {name: self.test(name) for name in self.mean if name != "constant"}
        found = {"best": self.best, "beats_constant": self.beats_constant, "tests": tests}
        return {**super().to_dict(), **jsonable(found)}

    def _blocks(self) -> list[Block]:
        header = ["method", "cost", "stderr", "savings", "size", "conditions", "seconds"]
        header += ["won-lost", "sign p", "Wilcoxon p", "corrected p"]
        times = "once" if self.repeats == 1 else f"{self.repeats} times"
        scheme = f"in {self.folds}-fold stratified cross-validation, run {times}"
        if self._is_by_time:
            scheme = f"in {self.folds} periods, each tested after training on the rows before it"
        return [
            "\n".join([f"Mean cost a row {scheme}.", *self._notes]),
            TextTable(header, [self._row(name) for name in ranked(self.mean)]),
            *self._by_size(),
            "\n".join(self._findings()),
            "Savings and tests are against the constant prediction. Folds share training rows,\n"
            "so the sign and Wilcoxon p are too small; stderr and the corrected p allow for that.",
        ]

    def _row(self, name: str) -> list[str]:
        test = self.test(name)
        tests = [f"{test.wins}-{test.losses}", *map(_p_value, test[3:])]
        return [
            printable(name),
            figure(self.mean[name]),
            figure(self.stderr[name], 2),
            percent(self.savings[name]),
            figure(self.size[name], 3),
            figure(self.n_conditions[name], 3),
            f"{self.seconds[name]:.3f}",
            *(["-"] * len(tests) if name == "constant" else tests),
        ]

    def _by_size(self) -> list[Block]:
        if not self.sizes or "teacher" not in self.mean:
            return []
        limits = {"constant": "0", **{sized_name(size): str(size) for size in self.sizes}}
        rows = [
            [
                name,
                limits.get(name, "-"),
                figure(self.n_conditions[name], 3),
                figure(self.mean[name]),
                figure(self.stderr[name], 2),
                percent(savings(self.mean[name], self.mean["constant"], self.mean["teacher"])),
            ]
            for name in [*limits, "teacher"]
        ]
        header = ["method", "limit", "conditions", "cost", "stderr", "of the teacher's saving"]
        return ["Cost against conditions:", TextTable(header, rows)]

    def _findings(self) -> list[str]:
        level = (
            f"at the {LEVEL:.0%} level, allowing for {counted(len(self.mean) - 1, 'method')} tried"
        )
        if winners := self.beats_constant:
            best, *others = ranked(self.mean)
            lines = [f"Cheaper than the constant prediction {level}: {_names(winners)}."]
            if close := [name for name in others if self.test(name, best).corrected_p >= LEVEL]:
                lines.append(
                    f"The cheapest is {printable(best)}, but these folds do not show that it "
                    f"is cheaper than: {_names(close)}."
                )
        else:
            lines = [f"No method is cheaper than the constant prediction {level}."]
        if self.cost_blind:
            blind = _names(self.cost_blind)
            lines.append(f"Not given the costs, so cost-blind unless they hold their own: {blind}.")
            if any(least_risk_name(name) in self.mean for name in self.cost_blind):
                lines.append(
                    "A row marked (least risk) uses the same classifier's probabilities to predict "
                    "the class of least expected cost."
                )
        if self._rare:
            lines.append(
                f"Classes with fewer rows than folds, barely tested: {listed(self._rare)}."
            )
        return lines + [f"Left out {name}: {reason}" for name, reason in self.skipped.items()]


def _names(methods: Any) -> str:
    return ", ".join(map(printable, methods))


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"
