"""Each kind of predictor in SQL. A list of rules, which has more to it, is in rules.py."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.c45.nodes import depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.ensemble.committee import Committee
from metacost_nb.export.parts import MAX_DEPTH, ballots_of, branches, children
from metacost_nb.export.sql.rules import RulesSql
from metacost_nb.export.sql.source import SqlSource, check_terms, indexed, refusal
from metacost_nb.lvq.prototypes import FARTHEST, NUMERIC, Prototypes
from metacost_nb.rules.rule_list import RuleList

# SQLite before 3.46 parses little more than these; anything deeper moves to the WITH clause.
_NESTED_CASES = 6
_NESTED_SUMS = 14


def prediction(model: Any, out: SqlSource, results: Sequence[str]) -> str:
    """An expression for `results[outcome]`, where the outcome is as in `Predictor.outcomes`."""
    if isinstance(model, RuleList):
        return RulesSql(model, out).first_match([results[label] for label in model.labels])
    if isinstance(model, Tree):
        return _TreeSql(model, out).prediction(results)
    return (_nearest if isinstance(model, Prototypes) else _vote)(model, out, results)


def probability(model: Any, out: SqlSource, label: int) -> str:
    if isinstance(model, RuleList):
        return RulesSql(model, out).probability(label)
    if isinstance(model, Tree):
        return _TreeSql(model, out).probability(label)
    if isinstance(model, Prototypes):
        return _nearest(model, out, list(map(out.number, model.estimates[:, label])))
    check_terms(len(model.members), "members")
    pairs = zip(model.votes, model.members, strict=True)
    terms = (f"{out.number(vote)} * {probability(member, out, label)}" for vote, member in pairs)
    return "(" + "\n+ ".join(terms) + ")"


class _Piece(NamedTuple):
    """Part of an expression, and how many CASEs or brackets deep it is."""

    text: str
    nesting: int = 0


class _TreeSql:
    """A row gets its leaf, or with a missing value the blend that c45/descent.py defines."""

    def __init__(self, tree: Tree, out: SqlSource) -> None:
        self._tree, self._out, self._ratios = tree, out, tree.ratios()
        depths = depths_of(tree.nodes)
        if depths.max() > MAX_DEPTH:
            raise refusal(f"its tree is {depths.max():,} deep, and the limit is {MAX_DEPTH}")
        widest = np.zeros(depths.max() + 1, np.intp)
        np.maximum.at(widest, depths, tree.nodes["n_children"])
        check_terms(int(widest.sum()), "branches, counting the widest test at each depth")
        self._inner = np.flatnonzero(tree.nodes["n_children"])[::-1].tolist()
        self._leaves = np.flatnonzero(tree.nodes["n_children"] == 0).tolist()
        self._conditions = branches(tree, out.schema)

    def prediction(self, results: Sequence[str]) -> str:
        by_node = [results[label] for label in self._tree.nodes["label"]]
        if not self._inner:
            return by_node[0]
        return f"COALESCE({self._leaf(by_node)},\n{self._blended(results)})"

    def probability(self, label: int) -> str:
        estimates = self._tree.estimates[:, label]
        by_node = list(map(self._out.number, estimates))
        if not self._inner:
            return by_node[0]
        return f"COALESCE({self._leaf(by_node)},\n{self._share(estimates)})"

    def _leaf(self, by_node: Sequence[str]) -> str:
        """NULL where a value is missing. The most nested branch carries on in its parent's CASE."""
        out = self._out
        tails = {at: _Piece(f"ELSE {by_node[at]}") for at in self._leaves}
        for at in self._inner:
            feature = self._tree.nodes["feature"][at]
            below = {child: tails.pop(child) for child in children(self._tree, at)}
            last = below.pop(max(reversed(below), key=lambda child: below[child].nesting))
            nesting, lines = max(1, last.nesting), [f"WHEN {out.is_missing(feature)} THEN NULL"]
            for child, (tail, depth) in below.items():
                value = f"CASE {tail} END" if depth else by_node[child]
                if depth >= _NESTED_CASES:
                    value, depth = out.hoisted(value), 0
                lines.append(f"WHEN {out.meets(self._conditions[child])} THEN {value}")
                nesting = max(nesting, depth + 1)
            tails[at] = _Piece("\n".join([*lines, last.text]), nesting)
        return f"CASE {tails[0].text} END"

    def _blended(self, results: Sequence[str]) -> str:
        shares = list(map(self._share, self._tree.votes.T))
        if len(results) == 2:  # this needs no subquery, which not every engine allows
            test = f"{shares[0]}\n>= {shares[1]} - {self._out.number(BLEND_TOLERANCE)}"
            return f"CASE WHEN {test} THEN {results[0]} ELSE {results[1]} END"
        best = self._out.argmax([], [[s] for s in shares], lambda _, own: own[0], BLEND_TOLERANCE)
        return indexed(best, results)

    def _share(self, votes: Floats) -> str:
        """Multiplying by 1 and adding 0 are exact, so a known value needs no sum of its own."""
        sums = {at: _Piece(self._out.number(votes[at])) for at in self._leaves if votes[at]}
        for at in self._inner:
            below = {child: sums.pop(child) for child in children(self._tree, at) if child in sums}
            if below:
                text = "\n+ ".join(self._term(child, piece.text) for child, piece in below.items())
                nesting = 1 + max(piece.nesting for piece in below.values())
                sums[at] = _Piece(f"({text})", nesting)
                if nesting >= _NESTED_SUMS:
                    sums[at] = _Piece(self._out.hoisted(text))
        return sums[0].text if sums else "0"

    def _term(self, child: int, share: str) -> str:
        out, condition = self._out, self._conditions[child]
        factor = (
            f"CASE WHEN {out.meets(condition)} THEN 1 WHEN {out.is_known(condition.feature)} "
            f"THEN 0 ELSE {out.number(self._ratios[child])} END"
        )
        return factor if share == "1" else f"{share} * {factor}"


def _nearest(model: Prototypes, out: SqlSource, results: Sequence[str]) -> str:
    if model.size == 1 or len(model.axes) == 0:
        return results[0]
    check_terms(len(model.axes), "axes (numeric columns and categories)")
    coordinates = [_coordinate(axis, out) for axis in model.axes.tolist()]
    points = [list(map(out.number, point)) for point in model.points]
    return indexed(out.argmax(coordinates, points, _closeness), results)


def _closeness(coordinates: Sequence[str], point: Sequence[str]) -> str:
    pairs = zip(coordinates, point, strict=True)
    return "-(" + " + ".join(f"({a} - {b}) * ({a} - {b})" for a, b in pairs) + ")"


def _coordinate(axis: tuple[int, int, float, float, float], out: SqlSource) -> str:
    feature, category = axis[:2]
    offset, span, fill, far = map(out.number, (*axis[2:], FARTHEST))
    if category != NUMERIC:
        other = "" if fill == "0" else f"WHEN {out.is_known(feature)} THEN 0 "
        return f"CASE WHEN {out.is_among(feature, [category])} THEN 1 {other}ELSE {fill} END"
    scaled = f"({out.value(feature)} - {offset}) / {span}"
    return (
        f"CASE WHEN {out.is_missing(feature)} THEN {fill} "
        f"WHEN {scaled} > {far} THEN {far} WHEN {scaled} < -{far} THEN -{far} ELSE {scaled} END"
    )


def _vote(model: Committee, out: SqlSource, results: Sequence[str]) -> str:
    check_terms(len(model.members), "members")
    ballots = [ballots_of(model, at) for at in range(len(model.members))]
    outcomes = [
        prediction(member, out, list(map(str, range(len(own)))))
        for member, own in zip(model.members, ballots, strict=True)
    ]

    def vote(outcome: str, votes: Floats) -> str:
        whens = "".join(f"WHEN {at} THEN {out.number(votes[at])} " for at in np.flatnonzero(votes))
        return f"CASE {outcome} {whens}ELSE 0 END" if whens else "0"

    def total(names: Sequence[str], rank: Sequence[str]) -> str:
        by_class = ([own[:, label] for own in ballots] for label in model.preference)
        return indexed(rank[0], [" + ".join(map(vote, names, votes)) for votes in by_class])

    best = out.argmax(outcomes, [[str(rank)] for rank in range(len(results))], total)
    return indexed(best, [results[label] for label in model.preference])
