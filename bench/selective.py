"""The second paper's study: each combiner's test TCR over 50 trials, and by ensemble size."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import metacost_nb as mc
from bench.data import DATASETS, Dataset, catalog, load
from bench.timing import print_table
from metacost_nb.common.arrays import Floats, Ints
from metacost_nb.costs.forms import bind_costs
from metacost_nb.ensemble.fitting import EnsembleBuilder
from metacost_nb.ensemble.members import plan_for
from metacost_nb.experiments.significance import wilcoxon_test
from metacost_nb.judgements.priorities import SCALE
from metacost_nb.runtime.parallel import Workers
from metacost_nb.table.training import training_set

PAPER_SETS = "horse-colic german lung-cancer credit iris wine abalone glass zoo"
SCHEMES = ("simple", "direct", "pso", "ga", "sa", "best")
COMBINERS = ("auto", *SCHEMES, "worst")
BY_SIZE = ("auto", "simple", "pso", "best")
SIZES = (10, 20, 30, 40, 50)
FOLDS = 5

# The mean TCR on each set, by method and number of members.
Results = Mapping[tuple[str, int], Floats]


class Trial(NamedTuple):
    data: Dataset
    train: Ints
    test: Ints
    priorities: mc.Priorities
    seed: int

    def builder(self) -> EnsembleBuilder:
        """What `fit_ensemble` builds on with its defaults, so that combiners can share members."""
        X, y, nominal, *_ = self.data
        training = training_set(X[self.train], y[self.train], None, None, nominal)
        classes, matrix = bind_costs(self.priorities, training.classes, len(self.train))
        plan = plan_for("lvq", (10, 100), 20, 0.05, self.seed)
        return EnsembleBuilder(training.over(classes), matrix, plan, 0.25)

    def score(self, predicted: Any) -> float:
        return mc.total_cost_ratio(self.data.y[self.test], predicted, self.priorities)


def random_priorities(n_classes: int, random: np.random.Generator) -> mc.Priorities:
    """Noisy ratios of random weights, rounded to Saaty's scale, and redrawn until consistent."""
    while True:
        weights = np.log(random.uniform(1, 9, n_classes))
        logs = weights[:, None] - weights + random.normal(0, 0.25, (n_classes, n_classes))
        matrix = SCALE[abs(logs[..., None] - np.log(SCALE)).argmin(axis=-1)]
        matrix[np.tril_indices(n_classes)] = np.nan
        if (priorities := mc.ahp(matrix, classes=list(range(n_classes)))).consistent:
            return priorities


def trials(data: Dataset, repeats: int) -> Iterator[Trial]:
    """Stratified folds, with new judgements for each repeat."""
    for repeat in range(repeats):
        random = np.random.default_rng(repeat)
        priorities = random_priorities(len(data.labels), random)
        order = random.permutation(len(data.y))
        order = order[np.argsort(data.y[order], kind="stable")]
        for fold in range(FOLDS):
            test = order[fold::FOLDS]
            yield Trial(data, np.setdiff1d(order, test), test, priorities, repeat * FOLDS + fold)


def ensemble_scores(trial: Trial, sizes: Sequence[int]) -> dict[tuple[str, int], float]:
    builder = trial.builder()
    members = builder.fit_members(max(sizes), Workers(1))
    test, rows = (
        builder.training.schema.encode(trial.data.X[trial.test]),
        np.arange(len(trial.test)),
    )
    return {
        (name, size): trial.score(builder.committee(members[:size], name).decide(test, rows))
        for size in sizes
        for name in (COMBINERS if size == sizes[0] else BY_SIZE)
    }


def bag_scores(trial: Trial, size: int) -> dict[tuple[str, int], float]:
    """Bagged C4.5 trees: by majority, by least risk, and by least risk on half of the columns."""
    X, y, nominal, *_ = trial.data
    options: dict[str, Any] = {"learner": "tree", "random_state": trial.seed, "n_jobs": 1}
    options["categorical_features"] = nominal
    scores = {}
    for name, share in (("bag, risk", None), ("subspace, risk", 0.5)):
        bag = mc.bag(X[trial.train], y[trial.train], size, features_per_model=share, **options)
        chances = mc.predict_proba(bag, X[trial.test])
        if share is None:
            scores["bag", size] = trial.score(bag.classes[chances.argmax(axis=1)])
        scores[name, size] = trial.score(mc.relabel(chances, trial.priorities, classes=bag.classes))
    return scores


def study(sets: Sequence[Dataset], repeats: int, sizes: Sequence[int]) -> Results:
    scores = [
        [ensemble_scores(it, sizes) | bag_scores(it, sizes[0]) for it in trials(data, repeats)]
        for data in sets
    ]
    return {
        key: np.array([np.mean([trial[key] for trial in each]) for each in scores])
        for key in scores[0][0]
    }


def relative(costs: Floats, base: Floats) -> float:
    """The geometric mean of the ratios, over the sets where neither is 0."""
    usable = (costs > 0) & (base > 0)
    return float(np.exp(np.log(costs[usable] / base[usable]).mean())) if usable.any() else np.nan


def stability(costs: Floats) -> Floats:
    """Each scheme's TCR as a share of the worst scheme's, summed over the sets (the columns)."""
    worst = costs.max(axis=0)
    return np.asarray(np.divide(costs, worst, np.ones(costs.shape), where=worst > 0).sum(axis=1))


def report(names: Sequence[str], results: Results, sizes: Sequence[int]) -> None:
    main = {name: costs for (name, size), costs in results.items() if size == sizes[0]}
    rows = [[name, *(f"{it[at]:.3f}" for it in main.values())] for at, name in enumerate(names)]
    for base in ("simple", "best"):
        rows.append([f"over {base}", *(f"{relative(it, main[base]):.3f}" for it in main.values())])
    sums = dict(zip(SCHEMES, stability(np.array([main[name] for name in SCHEMES])), strict=True))
    rows.append(["stability", *(f"{sums[name]:.2f}" if name in sums else "" for name in main)])
    print_table(["mean test TCR", *main], rows)

    tested = COMBINERS[:-1]
    print_table(
        ["Wilcoxon p", *tested[1:]],
        [
            [a, *[""] * at, *(f"{wilcoxon_test(main[a] - main[b]):.3f}" for b in tested[at + 1 :])]
            for at, a in enumerate(tested[:-1])
        ],
    )
    print_table(
        [f"TCR over simple with {sizes[0]} members", *map(str, sizes)],
        [
            [name, *(f"{relative(results[name, size], main['simple']):.3f}" for size in sizes)]
            for name in BY_SIZE
        ],
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATASETS, metavar="FOLDER")
    parser.add_argument("--sets", nargs="+", metavar="NAME", help="only these of the catalog")
    parser.add_argument("--repeats", type=int, default=10, help="each of five folds")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    options = parser.parse_args(argv)
    known, papers = list(catalog(options.data)), PAPER_SETS.split()
    names = options.sets or (papers if set(papers) <= set(known) else known)
    print("We do not have the paper's tenth set, of French firms.\n")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        results = study([load(it, options.data) for it in names], options.repeats, options.sizes)
    report(names, results, options.sizes)


if __name__ == "__main__":
    main()
