"""An ensemble in each language. ensemble/committee.py defines the vote that they repeat."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.committee import Committee
from metacost_nb.export.c_binary64 import SIGN_BIT, bits, function
from metacost_nb.export.c_source import CSource
from metacost_nb.export.kinds import export_predictor
from metacost_nb.export.python import PythonSource
from metacost_nb.export.sql import SqlSource, check_terms, indexed

_C_GRADE = """
static void $self(uint64_t *total, int outcome)
{
    for (int label = 0; label < $K; label++)
        total[label] = $add(total[label], $ballots(outcome * $K + label));
}
"""

_C = f"""
/* The class with the largest total; of several, the first in order of preference. */
static int $self(const $input *x)
{{
    uint64_t total[$K];
    int at, best = $preference(0);
    (void)x;
    for (at = 0; at < $K; at++) total[at] = 0;
$votes
    for (at = 1; at < $K; at++)
        if ($add(total[best], total[$preference(at)] ^ {SIGN_BIT}) >> 63)
            best = $preference(at);
    return best;
}}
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


def c(model: Committee, out: CSource, results: Sequence[int]) -> str:
    lines, add = [], function(out, "add")
    for at, member in enumerate(model.members):
        labels = member.outcome_labels(out.n_classes)
        if model.ballots is None:
            label, weight = export_predictor(member, "c", out, labels), model.votes[at]
            lines.append(f"at = {label}, total[at] = {add}(total[at], {bits(weight)});")
        else:
            outcome = export_predictor(member, "c", out, range(len(labels)))
            ballots = out.binary64s("ballots", model.ballots[at])
            grade = out.define("grade", _C_GRADE, add=add, ballots=ballots)
            lines.append(f"{grade}(total, {outcome});")
    out.stack_bytes += 8 * out.n_classes
    preference = out.integers("preference", model.preference)
    votes = "\n".join(f"    {line}" for line in lines)
    name = out.define("vote", _C, add=add, preference=preference, votes=votes)
    return out.indexed(f"{name}(x)", results)


def c_probability(model: Committee, out: CSource) -> str:
    weight = out.values("weight", model.votes)
    members = [export_predictor(member, "c_probability", out) for member in model.members]
    return "\n        + ".join(f"{weight}({at}) * ({own})" for at, own in enumerate(members))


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

    def total(names: Sequence[str], rank: Sequence[str]) -> str:
        sums = (
            " + ".join(
                _sql_vote(n, own[:, label], out) for n, own in zip(names, ballots, strict=True)
            )
            for label in model.preference
        )
        return indexed(rank[0], list(sums))

    best = out.argmax(outcomes, [[str(rank)] for rank in range(len(results))], total)
    return indexed(best, [results[label] for label in model.preference])


def sql_probability(model: Committee, out: SqlSource, label: int) -> str:
    check_terms(len(model.members), "members")
    terms = (
        f"{out.number(weight)} * {export_predictor(member, 'sql_probability', out, label)}"
        for member, weight in zip(model.members, model.votes, strict=True)
    )
    return "(" + "\n+ ".join(terms) + ")"


def _sql_vote(outcome: str, votes: Floats, out: SqlSource) -> str:
    whens = "".join(f"WHEN {at} THEN {out.number(votes[at])} " for at in np.flatnonzero(votes))
    return f"CASE {outcome} {whens}ELSE 0 END" if whens else "0"
