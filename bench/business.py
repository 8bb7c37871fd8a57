"""`distill` on business and sensor tables, beside LightGBM.

    python -m bench.business [PART ...] [--data FOLDER]

FOLDER has a catalog.json, as datasets/business does. If it also has a peer-costs.csv, the peers'
costs are read from that; otherwise LightGBM is run. Without --data, the project's own larger sets
are used.
"""

from __future__ import annotations

import argparse
import time
import tracemalloc
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from bench import protocol
from bench.data import DATASETS, Dataset, catalog, load, synthetic
from bench.distill import geometric_mean
from bench.peers import lightgbm_boosting
from bench.reference import read_figures
from bench.timing import best_times, print_table
from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.distilling.sample import binned_sample
from metacost_nb.distilling.teacher.boosting import BoostingOptions, fit_booster
from metacost_nb.runtime.numerics import softmax
from metacost_nb.table.training import training_set

RUNS = 5
# What a lender would take for granted: 1 if raising the column makes the costly class likelier.
DIRECTIONS = {
    "hmeq": {"DEROG": 1, "DELINQ": 1, "NINQ": 1, "DEBTINC": 1, "CLAGE": -1, "YOJ": -1},
    "taiwan-default": {
        **{f"PAY_{month}": 1 for month in (0, 2, 3, 4, 5, 6)},
        **{f"PAY_AMT{month}": -1 for month in range(1, 7)},
        "LIMIT_BAL": -1,
    },
}


class Case(NamedTuple):
    """One trial of one data set."""

    data: Dataset
    train: Ints
    test: Ints
    C: Floats

    def fit(self, function: Any, *arguments: Any, **options: Any) -> Any:
        X, y, nominal, names, _ = self.data
        shared = {"categorical_features": nominal, "feature_names": names, "n_jobs": 1}
        return function(X[self.train], y[self.train], *arguments, **shared | options)

    def distilled(self, **options: Any) -> Any:
        return self.fit(mc.distill, self.C, **options)

    def lightgbm(self) -> Any:
        X, y, nominal, *_ = self.data
        model = lightgbm_boosting.fit_stopped_early(X[self.train], y[self.train], nominal)
        return model.predict_proba(X[self.test])

    def cost(self, model: Any) -> float:
        """Of a `Model`, a `Teacher` or the test rows' probabilities."""
        X, y = self.data.X[self.test], self.data.y[self.test]
        if isinstance(model, mc.Model):
            return float(self.C[model.predict(X), y].mean())
        probabilities = mc.predict_proba(model, X) if isinstance(model, mc.Teacher) else model
        return float(self.C[(probabilities @ self.C.T).argmin(axis=1), y].mean())


def data_sets(folder: Path | None) -> Iterator[tuple[str, dict[str, Any], list[Case]]]:
    for place in [folder] if folder else [DATASETS / "business", DATASETS / "larger"]:
        for name, entry in catalog(place).items():
            data = load(name, place)
            trials = protocol.trials(data.y, "r5" if data.y.max() == 1 else "fixed", RUNS)
            yield name, entry, [Case(data, *trial) for trial in trials]


def cost(folder: Path | None) -> None:
    stored = folder / "peer-costs.csv" if folder else None
    peers = read_figures(stored) if stored and stored.exists() else {}
    budgets = {"8": 8, "16": 16, "32": 32, "default": None}
    rows, groups = [], defaultdict(list)
    for name, _, cases in data_sets(folder):
        found, sizes = defaultdict(list), []
        for case in cases:
            teacher = case.fit(mc.fit_teacher)
            for column, budget in budgets.items():
                model = case.distilled(teacher=teacher, max_conditions=budget)
                found[column].append(case.cost(model))
            sizes.append(model.n_conditions)
            found["teacher"].append(case.cost(teacher))
        theirs = {peer: mean for (own, _, peer), mean in peers.items() if own == name}
        lightgbm = theirs.get("lightgbm") or np.mean([c.cost(c.lightgbm()) for c in cases])
        means = {column: float(np.mean(costs)) for column, costs in found.items()}
        means |= {peer: theirs[peer] for peer in ("cart16", "streed15") if peer in theirs}
        ratios = [float(mean / lightgbm) for mean in means.values()]
        groups["two-class" if len(case.C) == 2 else "multiclass"].append((ratios, np.mean(sizes)))
        rows.append([name, *(f"{ratio:.3f}" for ratio in ratios), f"{np.mean(sizes):.0f}"])
    for group, results in groups.items():
        columns = np.transpose([ratios for ratios, _ in results])
        median = np.median([size for _, size in results])
        rows.append([group, *(f"{geometric_mean(each):.3f}" for each in columns), f"{median:.0f}"])
    print_table(["cost over LightGBM's", *means, "conditions by default"], rows)


def stability(folder: Path | None) -> None:
    rows = []
    for name, _, cases in data_sets(folder):
        shares = []
        for case in cases:
            X = case.data.X[case.test]
            one, other = (case.distilled(random_state=seed).predict(X) for seed in (0, 1))
            shares.append((one != other).mean())
        rows.append([name, f"{np.mean(shares):.1%}"])
    print_table(["set", "test rows on which two seeds disagree"], rows)


def constraints(folder: Path | None) -> None:
    rows = []
    for name, entry, cases in data_sets(folder):
        if len(cases[0].C) == 2:
            totals = np.sum([_constrained(name, entry, case) for case in cases], axis=0)
            ratios = [f"{ours / theirs:.3f}" if theirs else "" for ours, theirs in totals]
            rows.append([name, *ratios])
    header = "monotone / free cost", "share / limit", "caught / teacher's", "by amount / by mean"
    print_table(["set", *header], rows)


def _constrained(name: str, entry: dict[str, Any], case: Case) -> list[tuple[float, float]]:
    """Each figure as ours and the one that it is measured against."""
    X, y, costly = case.data.X, case.data.y, int(case.C.sum(axis=0).argmax())
    teacher = case.fit(mc.fit_teacher)
    free, monotone = case.distilled(teacher=teacher), (0.0, 0.0)
    if name in DIRECTIONS:
        model = case.distilled(teacher=teacher, monotone={costly: DIRECTIONS[name]})
        monotone = case.cost(model), case.cost(free)

    limit = (free.predict(X[case.train]) == costly).mean() / 2
    limited = case.distilled(teacher=teacher, max_share={costly: limit})
    is_flagged, is_costly = limited.predict(X[case.test]) == costly, y[case.test] == costly
    ranked = np.argsort(-mc.predict_proba(teacher, X[case.test])[:, costly], kind="stable")
    caught = is_costly[is_flagged].sum(), is_costly[ranked[: is_flagged.sum()]].sum()

    by_amount = 0.0, 0.0
    if "amount" in entry:  # a miss costs the amount, and a false alarm a fifth of the mean amount
        amounts = X[:, case.data.names.index(entry["amount"])]
        mean, other = float(amounts[case.train].mean()), 1 - costly
        formula = {costly: f"'{entry['amount']}'", other: mean / 5}
        fitted = [case.fit(mc.distill, C, teacher=teacher) for C in (formula, {costly: 5})]
        stakes = np.where(y == costly, amounts, mean / 5)[case.test]
        by_amount = tuple(stakes @ (m.predict(X[case.test]) != y[case.test]) for m in fitted)
    return [monotone, ((limited.predict(X[case.train]) == costly).mean(), limit), caught, by_amount]


def _large_case(n_rows: int = 1_000_000) -> Case:
    data = Dataset(
        *synthetic(n_rows + 100_000), np.zeros(20, bool), [f"x{j}" for j in range(20)], []
    )
    rows = np.arange(len(data.y))
    return Case(data, rows[:n_rows], rows[n_rows:], np.array([[0.0, 5.0], [1.0, 0.0]]))


def times(folder: Path | None) -> None:
    rows, ratios = [], []
    for name, _, cases in data_sets(folder):
        pairs = [best_times([case.distilled, case.lightgbm], 2) for case in cases[:2]]
        ours, theirs = np.mean([[seconds for seconds, _ in pair] for pair in pairs], axis=0)
        ratios.append(ours / theirs)
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{ratios[-1]:.2f}"])
    rows.append(["geometric mean", "", "", f"{geometric_mean(ratios):.2f}"])
    print_table(["set", "distill (s)", "LightGBM (s)", "ratio"], rows)


def large(_: Path | None) -> None:
    case = _large_case()
    _large_case(20_000).distilled()  # so that nothing is compiled on the clock
    (ours, model), (theirs, probabilities) = best_times([case.distilled, case.lightgbm], 1)
    jobs = [partial(case.distilled, n_jobs=n) for n in (1, 2)]
    (one, _), (two, _) = best_times(jobs, 1, time.perf_counter)
    X, y = case.data.X[case.train], case.data.y[case.train]
    tracemalloc.start()
    mc.distill(X, y, case.C, n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    figures = ours, theirs, ours / theirs, case.cost(model) / case.cost(probabilities), one / two
    header = "distill (s)", "LightGBM (s)", "ratio", "cost over LightGBM's", "two threads' speed"
    print_table([*header, "memory over X's"], [[f"{each:.2f}" for each in (*figures, peak)]])


def booster(_: Path | None) -> None:
    """One booster, binning included, with LightGBM's rounds, leaves, bins and sampling shares."""
    bank, rows, rounds = load("bank-marketing", DATASETS / "business"), [], 200
    options = BoostingOptions(rounds, 0.05, 15, 1.0, 20.0, 0.6, 0.8, patience=rounds)
    cases = {"bank-marketing": Case(bank, *next(protocol.trials(bank.y, "r5")))}
    for name, case in (cases | {"1,000,000 x 20": _large_case()}).items():
        X, y, nominal = case.data.X[case.train], case.data.y[case.train], case.data.nominal

        def fit_ours(X: Floats = X, y: Ints = y, nominal: Any = nominal) -> Any:
            training = training_set(X, y, None, None, nominal)
            sample, random = binned_sample(training), np.random.default_rng(0)
            known = (
                sample.teacher_table,
                sample.labels,
                sample.weights,
                np.zeros(len(sample.labels), bool),
            )
            return training.schema, sample.binning, fit_booster(*known, options, random)

        jobs: list[Any] = [fit_ours, partial(lightgbm_boosting.fit_rounds, X, y, nominal, rounds)]
        (ours, (schema, binning, fitted)), (theirs, peer) = best_times(jobs, 2)
        X, y, places = case.data.X[case.test], case.data.y[case.test], np.arange(len(case.test))
        columns = binning.bins_of(schema.encode(X).matrix, places).T.copy()
        estimates = softmax(fitted.logits(columns)).T, peer.predict_proba(X)
        losses = [f"{-np.log(each[places, y]).mean():.4f}" for each in estimates]
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}", *losses])
    print_table(["set", "ours (s)", "LightGBM (s)", "speed", "our log loss", "LightGBM's"], rows)


def main() -> None:
    parts = {
        "cost": cost,
        "stability": stability,
        "constraints": constraints,
        "time": times,
        "large": large,
        "booster": booster,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        for name in options.parts or parts:
            parts[name](options.data)


if __name__ == "__main__":
    main()
