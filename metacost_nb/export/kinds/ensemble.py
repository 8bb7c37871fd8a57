"""An ensemble in each language. ensemble/committee.py defines the vote that they repeat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.committee import Committee
from metacost_nb.export.c_source import CSource
from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.python_source import PythonSource
from metacost_nb.export.sql_source import SqlSource, check_terms, indexed, number

_C_ADD = """
static void $self(double *total, const double *ballots, int32_t outcome)
{
    for (int label = 0; label < $K; label++) total[label] += ballots[outcome * $K + label];
}
"""

_C = """
/* The class with the largest total; of several, the first in order of preference. */
static int $self(const $real *x)
{
    double total[$K];
    int at, best = $preference[0];
    (void)x;
    for (at = 0; at < $K; at++) total[at] = 0.0;
$votes
    for (at = 1; at < $K; at++)
        if (total[$preference[at]] > total[best]) best = $preference[at];
    return best;
}
"""

_PYTHON = '''
def _vote(ballots, outcomes, preference):
    """The class with the largest total; of several, the first in order of preference."""
    totals = [0.0] * len(preference)
    for own, outcome in zip(ballots, outcomes):
        for label, vote in own[outcome].items():
            totals[label] += vote
    most = max(totals)
    return [label for label in preference if totals[label] == most][0]
'''


def _ballots(model: Committee, at: int) -> Floats:
    """Outcomes x classes: what a member adds. Adding 0 is exact, so a plain vote is one too."""
    if model.ballots is not None:
        return model.ballots[at]
    classes = np.arange(len(model.preference))
    labels = model.members[at].outcome_labels(len(classes))
    return np.where(np.equal.outer(labels, classes), model.votes[at], 0.0)


def c(model: Committee, out: CSource) -> str:
    lines = []
    for at, member in enumerate(model.members):
        outcome = export_predictor(member, "c", out)
        if model.ballots is None:
            labels = out.integers("prediction", member.outcome_labels(out.n_classes))
            lines.append(
                f"total[{labels}[{outcome}]] += {out.doubles('weight', model.votes)}[{at}];"
            )
        else:
            ballots = out.doubles("ballots", model.ballots[at])
            lines.append(f"{out.function('add', _C_ADD)}(total, {ballots}, {outcome});")
    preference = out.integers("preference", model.preference)
    votes = "\n".join(f"    {line}" for line in lines)
    return out.function("vote", _C, preference=preference, votes=votes) + "(x)"


def python(model: Committee, out: PythonSource) -> str:
    outcomes = "".join(
        f"        {export_predictor(member, 'python', out)},\n" for member in model.members
    )
    ballots = [
        [{c: vote for c, vote in enumerate(row) if vote} for row in _ballots(model, at).tolist()]
        for at in range(len(model.members))
    ]
    out.define(_PYTHON)
    preference = out.constant("PREFERENCE", model.preference.tolist())
    return f"_vote({out.constant('BALLOTS', ballots)}, (\n{outcomes}    ), {preference})"


def sql(model: Committee, out: SqlSource, results: Sequence[str]) -> str:
    check_terms(len(model.members), "members")
    ballots = [_ballots(model, at) for at in range(len(model.members))]
    outcomes = [
        export_predictor(member, "sql", out, list(map(str, range(len(own)))))
        for member, own in zip(model.members, ballots, strict=True)
    ]
    row, ranks = out.relation([outcomes]), out.relation([[str(r)] for r in range(len(results))])
    totals = [
        " + ".join(
            _sql_vote(name, own[:, label]) for name, own in zip(row.columns, ballots, strict=True)
        )
        for label in model.preference
    ]
    rank = out.argmax(indexed(ranks.columns[0], totals), [row, ranks])
    return indexed(rank, [results[label] for label in model.preference])


def _sql_vote(outcome: str, votes: Floats) -> str:
    whens = "".join(f"WHEN {at} THEN {number(votes[at])} " for at in np.flatnonzero(votes))
    return f"CASE {outcome} {whens}ELSE 0 END" if whens else "0"
