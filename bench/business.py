"""`distill` on business and sensor tables, beside LightGBM.

    python -m bench.business [PART ...] [--data FOLDER] [--measure-peers]

FOLDER has a catalog.json, as datasets/business does. If it also has a peer-costs.csv, LightGBM's
costs are read from that; otherwise it is run. Without --data, the project's own larger sets are
used. `peers` reads the other small models' costs from reference/small-model-costs.csv, and
--measure-peers, which needs the `peers` extra, first measures them again on these tables.
"""

from __future__ import annotations

import argparse
import csv
import time
import tracemalloc
import warnings
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product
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
BUDGET = 16
GROUPS = "two-class", "multiclass"
SMALL_MODEL_COSTS = Path(__file__).parent / "reference" / "small-model-costs.csv"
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


def _cost_model(y: Ints) -> str:
    return "r5" if y.max() == 1 else "fixed"


def data_sets(folder: Path | None) -> Iterator[tuple[str, dict[str, Any], list[Case]]]:
    for place in [folder] if folder else [DATASETS / "business", DATASETS / "larger"]:
        for name, entry in catalog(place).items():
            data = load(name, place)
            trials = protocol.trials(data.y, _cost_model(data.y), RUNS)
            yield name, entry, [Case(data, *trial) for trial in trials]


def _group(cases: list[Case]) -> str:
    return GROUPS[len(cases[0].C) > 2]


def _yardsticks(folder: Path | None, name: str, cases: list[Case]) -> dict[str, float]:
    """LightGBM's mean cost on this table, and any others that the folder records."""
    stored = folder / "peer-costs.csv" if folder else None
    figures = read_figures(stored) if stored and stored.exists() else {}
    found = {peer: mean for (own, _, peer), mean in figures.items() if own == name}
    if "lightgbm" not in found:
        found["lightgbm"] = float(np.mean([case.cost(case.lightgbm()) for case in cases]))
    return found


def cost(folder: Path | None) -> None:
    budgets = {str(BUDGET): BUDGET, "default": None}
    rows, groups, worst = [], defaultdict(list), defaultdict(list)
    for name, _, cases in data_sets(folder):
        costs, defaults = defaultdict(list), []
        for case in cases:
            teacher = case.fit(mc.fit_teacher)
            for size, budget in budgets.items():
                for form in ("auto", "rules"):
                    model = case.distilled(teacher=teacher, form=form, max_conditions=budget)
                    costs[f"{form}, {size}"].append(case.cost(model))
                    if form == "auto" and budget is None:
                        defaults.append(model)
            costs["teacher"].append(case.cost(teacher))
        lightgbm = _yardsticks(folder, name, cases)["lightgbm"]
        ratios = {column: float(np.mean(each)) / lightgbm for column, each in costs.items()}
        for size in budgets:
            worst[size].append((ratios[f"auto, {size}"] / ratios[f"rules, {size}"], name))
        rows.append([name, *(f"{ratio:.3f}" for ratio in ratios.values()), *_shapes(defaults)])
        groups[_group(cases)].append((list(ratios.values()), defaults))
    for group, results in groups.items():
        columns = np.transpose([ratios for ratios, _ in results])
        shapes = _shapes([model for _, defaults in results for model in defaults])
        rows.append([group, *(f"{geometric_mean(each):.3f}" for each in columns), *shapes])
    print_table(["cost over LightGBM's", *costs, "default's conditions", "default's forms"], rows)
    rows = [[size, max(each)[1], f"{max(each)[0]:.3f}"] for size, each in worst.items()]
    print_table(["size", "worst table", "auto over rules"], rows)


def _shapes(models: list[mc.Model]) -> list[str]:
    """Their median size, and how many have each form."""
    forms = Counter(model.form for model in models).most_common()
    size = np.median([model.n_conditions for model in models])
    return [f"{size:.0f}", ", ".join(f"{n} {form}" for form, n in forms)]


def peers(folder: Path | None) -> None:
    """A peer with several settings gets, on each table, the one that did best on the test rows."""
    recorded, tables = read_figures(SMALL_MODEL_COSTS), {}
    for name, _, cases in data_sets(folder):
        theirs, key = _yardsticks(folder, name, cases), _fingerprint(name, cases)
        for (own, _, method), mean in recorded.items():
            if own == key:
                peer = method.partition("/")[0]
                theirs[peer] = min(mean, theirs.get(peer, mean))
        ours = np.mean([case.cost(case.distilled(max_conditions=BUDGET)) for case in cases])
        tables[name] = _group(cases), theirs | {"distill": float(ours)}
    columns = "distill", "FastRiskScore", "optbinning", "FIGS", "cart16", "streed15"
    rows = [
        [name, *(f"{costs[c] / costs['lightgbm']:.3f}" if c in costs else "" for c in columns)]
        for name, (_, costs) in tables.items()
    ]
    print_table(["cost over LightGBM's", *columns], rows)
    rows = []
    for peer, group in product(columns[1:], GROUPS):
        met = [costs for own, costs in tables.values() if own == group and peer in costs]
        if ratios := [costs["distill"] / costs[peer] for costs in met]:
            wins = f"{sum(ratio < 1 for ratio in ratios)} of {len(ratios)}"
            rows.append([peer, group, f"{geometric_mean(ratios):.3f}", wins])
    print_table(["peer", "tables", "our cost over its", "we are cheaper on"], rows)


def _fingerprint(name: str, cases: list[Case]) -> str:
    """So that recorded costs are never shown for another table of the same name."""
    X, y, *_ = cases[0].data
    return f"{name}#{zlib.crc32(np.column_stack([X, y]).astype('<f8').tobytes()):08x}"


def measure_peers(folder: Path | None) -> None:
    from bench.peers.small_models import Problem, methods

    warnings.simplefilter("ignore")  # again, since importing the peers turns some back on
    recorded = read_figures(SMALL_MODEL_COSTS)
    for name, _, cases in data_sets(folder):
        X, y, nominal, *_ = cases[0].data
        problems = [Problem(X[c.train], y[c.train], nominal, c.C, X[c.test], BUDGET) for c in cases]
        for method, fit in methods(len(cases[0].C)).items():
            costs = [case.cost(fit(each)) for case, each in zip(cases, problems, strict=True)]
            recorded[_fingerprint(name, cases), _cost_model(y), method] = float(np.mean(costs))
        with SMALL_MODEL_COSTS.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["dataset", "cost_model", "method", "mean"])
            writer.writerows([*key, f"{mean:.2f}"] for key, mean in sorted(recorded.items()))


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
        runs = [
            best_times([case.distilled, partial(case.distilled, form="rules"), case.lightgbm], 2)
            for case in cases[:2]
        ]
        means = np.mean([[seconds for seconds, _ in run] for run in runs], axis=0)
        ratios.append(means[:2] / means[2])
        rows.append([name, *(f"{each:.2f}" for each in (*means, *ratios[-1]))])
    overall = [f"{geometric_mean(each):.2f}" for each in np.transpose(ratios)]
    rows.append(["geometric mean", "", "", "", *overall])
    header = "default (s)", "rules (s)", "LightGBM (s)", "default / LightGBM", "rules / LightGBM"
    print_table(["set", *header], rows)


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
        "peers": peers,
        "stability": stability,
        "constraints": constraints,
        "time": times,
        "large": large,
        "booster": booster,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, metavar="FOLDER")
    parser.add_argument("--measure-peers", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        if options.measure_peers:
            measure_peers(options.data)
        for name in options.parts or parts:
            parts[name](options.data)


if __name__ == "__main__":
    main()
