"""Why `auto` weighs its members equally: the remedies for overfitted weights, on other sets.

Each remedy takes the best of 200 random weightings of `auto`'s grades. It judges them on the
validation rows or on each member's out-of-bag rows, by the cost or a softmax of it, and may then
go half way back to equal weights. A row's own loss is left out of the grades that it is judged by.
"""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from itertools import product

import numpy as np

from bench.data import catalog, load
from bench.selective import PAPER_SETS, Trial, parser_for, relative, trials
from bench.timing import print_table
from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.fitting import EnsembleBuilder
from metacost_nb.ensemble.grading import ballots
from metacost_nb.ensemble.members import FittedMember, resample
from metacost_nb.ensemble.votes import normalised
from metacost_nb.runtime.parallel import Workers, stream

MEMBERS, CANDIDATES, SOFTNESS, MOST_ROWS = 10, 200, 0.1, 1000


def left_out_grades(builder: EnsembleBuilder, member: FittedMember, losses: Floats) -> Floats:
    cells = member.outcomes.astype(np.int64)
    risks = builder.losses.risks(cells, len(member.labels), builder.training.sample)
    return np.asarray((losses - risks[cells]) / np.bincount(cells)[cells, None])


def remedy_scores(trial: Trial) -> dict[str, float]:
    builder = trial.builder()
    members, sample = builder.fit_members(MEMBERS, Workers(1)), builder.training.sample
    test, rows = (
        builder.training.schema.encode(trial.data.X[trial.test]),
        np.arange(len(trial.test)),
    )
    cast = [
        ballots(it, sample, builder.losses)[it.predictor.outcomes(test, rows)] for it in members
    ]
    scores = {
        label: trial.score(builder.committee(members, name).decide(test, rows))
        for label, name in (("simple", "simple"), ("auto: equal weights", "auto"))
    }
    losses = builder.losses.losses[sample.labels]
    grades = np.array([left_out_grades(builder, member, losses) for member in members])
    unseen = [
        resample(builder.member_rows, stream(trial.seed, at)).weights == 0 for at in range(MEMBERS)
    ]
    voters = {
        "validation": np.tile(builder.validation_rows.weights, (MEMBERS, 1)),
        "out-of-bag": np.array(unseen),
    }
    weights = normalised(np.random.default_rng(trial.seed).random((CANDIDATES, MEMBERS)) ** 2)
    weights[0] = 1 / MEMBERS
    for where, votes in voters.items():
        used = votes.any(axis=0)
        totals = np.tensordot(weights, (grades * votes[..., None])[:, used], 1)
        totals /= (weights @ votes[:, used])[..., None] * SOFTNESS * losses.max(axis=1).mean()
        soft = np.exp(totals - totals.max(axis=2, keepdims=True))
        for (how, chances), back in product((("cost", soft == 1), ("smoothed", soft)), (0, 0.5)):
            costs = ((chances * losses[used]).sum(axis=2) / chances.sum(axis=2)).sum(axis=1)
            chosen = (1 - back) * weights[costs.argmin()] + back / MEMBERS
            name = f"{where}, {how}{', shrunk' if back else ''}"
            scores[name] = trial.score(np.tensordot(chosen, cast, 1).argmax(axis=1))
    return scores


def main(argv: Sequence[str] | None = None) -> None:
    options = parser_for(__doc__, repeats=5).parse_args(argv)
    names = options.sets or [
        name for name in catalog(options.data) if name not in PAPER_SETS.split()
    ]
    sets = [data for name in names if len((data := load(name, options.data)).y) <= MOST_ROWS]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        scores = [[remedy_scores(it) for it in trials(data, options.repeats)] for data in sets]
    means = {
        name: np.array([np.mean([trial[name] for trial in each]) for each in scores])
        for name in scores[0][0]
    }
    rows = [[name, f"{relative(costs, means['simple']):.3f}"] for name, costs in means.items()]
    print_table(["weights", f"test TCR over simple, on {len(sets)} sets"], rows[1:])


if __name__ == "__main__":
    main()
