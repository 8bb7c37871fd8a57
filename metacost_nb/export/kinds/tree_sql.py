"""A tree as SQL: a CASE that finds the leaf, and a blend for the rows that reach none.

Both are built from the leaves up, and grow with the number of nodes, not of paths.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from metacost_nb.c45.branches import branch_conditions
from metacost_nb.c45.nodes import depths_of
from metacost_nb.c45.tree import BLEND_TOLERANCE, Tree
from metacost_nb.common.arrays import Floats
from metacost_nb.export.sql_source import SqlSource, check_terms, indexed, refusal

# The deepest that SQLite is tested to take, alone and as a member of an ensemble.
MAX_DEPTH = 100
# SQLite before 3.46 parses little more than these; anything deeper moves to the WITH clause.
_NESTED_CASES = 6
_NESTED_SUMS = 14


class _Piece(NamedTuple):
    """Part of an expression, and how many CASEs or brackets deep it is."""

    text: str
    nesting: int = 0


class TreeSql:
    def __init__(self, tree: Tree, out: SqlSource) -> None:
        self._tree, self._out, self._ratios = tree, out, tree.ratios()
        depths = depths_of(tree.nodes)
        if depths.max() > MAX_DEPTH:
            raise refusal(f"its tree is {depths.max():,} deep, and the limit is {MAX_DEPTH}")
        widest = np.zeros(depths.max() + 1, np.int64)
        np.maximum.at(widest, depths, tree.nodes["n_children"])
        check_terms(int(widest.sum()), "branches, counting the widest test at each depth")
        self._inner = np.flatnonzero(tree.nodes["n_children"])[::-1].tolist()
        self._leaves = np.flatnonzero(tree.nodes["n_children"] == 0).tolist()
        self._conditions = {
            child: condition
            for at in self._inner
            for child, condition in zip(
                self._children(at),
                branch_conditions(tree.nodes[at], tree.routes, out.schema),
                strict=True,
            )
        }

    def prediction(self, results: Sequence[str]) -> str:
        by_node = [results[label] for label in self._tree.nodes["label"]]
        return f"COALESCE({self._leaf(by_node)},\n{self._blended(results)})"

    def probability(self, label: int) -> str:
        estimates = self._tree.estimates[:, label]
        by_node = list(map(self._out.number, estimates))
        return f"COALESCE({self._leaf(by_node)},\n{self._share(estimates)})"

    def _children(self, at: int) -> range:
        node = self._tree.nodes[at]
        return range(node["first_child"], node["first_child"] + node["n_children"])

    def _leaf(self, by_node: Sequence[str]) -> str:
        """NULL where a value is missing. The most nested branch carries on in its parent's CASE."""
        out = self._out
        tails = {at: _Piece(f"ELSE {by_node[at]}") for at in self._leaves}
        for at in self._inner:
            feature = self._tree.nodes["feature"][at]
            below = {child: tails.pop(child) for child in self._children(at)}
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
            below = {child: sums.pop(child) for child in self._children(at) if child in sums}
            if below:
                text = "\n+ ".join(self._term(child, piece.text) for child, piece in below.items())
                nesting = 1 + max(piece.nesting for piece in below.values())
                is_deep = nesting >= _NESTED_SUMS
                sums[at] = (
                    _Piece(self._out.hoisted(text)) if is_deep else _Piece(f"({text})", nesting)
                )
        return sums[0].text if sums else "0"

    def _term(self, child: int, share: str) -> str:
        out, condition = self._out, self._conditions[child]
        factor = (
            f"CASE WHEN {out.meets(condition)} THEN 1 WHEN {out.is_known(condition.feature)} "
            f"THEN 0 ELSE {out.number(self._ratios[child])} END"
        )
        return factor if share == "1" else f"{share} * {factor}"
