"""A rule list as PMML: its formulas are derived fields, and its scorecard is PMML's own.

The rules are the branches of a tree one level deep, which more engines import than a RuleSetModel.
A scorecard comes before them in a chain of models, once for each of its totals.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Ints
from metacost_nb.common.checks import shown
from metacost_nb.costs.formulas import fold
from metacost_nb.export.parts import calibrated, cases_of, class_position
from metacost_nb.export.pmml.source import PmmlSource, as_text, call, field, output, tag
from metacost_nb.rules.conditions import Condition, among, at_most, compared, is_missing
from metacost_nb.rules.definitions import Formula, Line, Scorecard, by_column
from metacost_nb.rules.reasons import codes_for
from metacost_nb.rules.rule_list import RuleList

_RANKS = range(1, 5)  # of the reason codes


class RulesPmml:
    def __init__(self, model: RuleList, out: PmmlSource, wanted: Any, codes: Any) -> None:
        self._model, self._out = model, out
        self._schema = model.wording(out.schema, out.classes).schema  # with the defined columns
        self._code_of = codes_for(codes, model, self._schema)
        self._wanted = None if wanted is None else class_position(out.model, wanted, "wanted")
        self._chain: list[str] = []
        self._totals: list[str] = []
        self._scores: list[str] = []  # the last model's outputs for the points and the reasons

    def model_element(self) -> str:
        model, out = self._model, self._out
        for feature, definition in model.defined.items():
            if isinstance(definition, Formula):
                value = fold(definition.steps, out.number, out.column, out.finite)
                out.fields[feature] = out.derive(str(self._schema.names[feature]), value)
            else:
                self._add_scorecard(definition, feature)
        tests = [*(out.meets(rule.conditions) for rule in model.rules), tag("True")]
        leaves = zip(tests, model.labels, model.counts, model.estimates, model.numbers, strict=True)
        nodes = [out.leaf(test, label, n, shares, id=at) for test, label, n, shares, at in leaves]
        shares = []
        if model.calibration:  # which needs the rule's number before the last model starts
            numbered = (tag("Node", t, score=n) for t, n in zip(tests, model.numbers, strict=True))
            number = self._add_segment("TreeModel", [], tag("Node", tag("True"), *numbered))
            shares = calibrated(model, model.calibration, out, field(number), self._totals)
        rule = output(out.new_name("rule"), "integer", feature="entityId")
        rules = out.classifier(nodes, shares, rule, *self._scores)
        if not self._chain:
            return rules
        segments = (tag("Segment", tag("True"), part) for part in (*self._chain, rules))
        chain = tag("Segmentation", *segments, multipleModelMethod="modelChain")
        return out.element("MiningModel", "classification", chain)

    def _add_segment(self, kind: str, reasons: list[str], body: str, **attributes: Any) -> str:
        """Add a model to the chain, with fields for its `reasons`. Give the field of its score."""
        out, score = self._out, self._out.new_name(f"score {len(self._chain) + 1}")
        outputs = [output(score, "double", feature="predictedValue")]
        for rank, name in enumerate(reasons, 1):
            outputs.append(output(name, "string", feature="reasonCode", rank=rank))
        self._chain.append(out.element(kind, "regression", out.head(outputs), body, **attributes))
        out.scores += [score, *reasons]
        return score

    def _add_scorecard(self, card: Scorecard, feature: int) -> None:
        """With points for each class, the reasons are where the winner gains most on `wanted`."""
        out, each = self._out, np.eye(len(card.start), dtype=np.intp)
        if not card.is_by_class:
            sign = self._adverse_sign(feature)
            out.fields[feature], reasons = self._scorecard(card, each[0], sign)
            self._totals, names = [out.column(feature)], ["points"]
        else:
            self._totals = [field(self._scorecard(card, own, 0)[0]) for own in each]
            names = [f"points({as_text(label)})" for label in out.classes]
            wanted = self._model.class_weights().argmax() if self._wanted is None else self._wanted
            rivals = [k for k in range(len(each)) if k != wanted]
            by_rival = [self._scorecard(card, each[k] - each[wanted], 1)[1] for k in rivals]
            out.fields[feature] = out.derive("most points", out.argmax(self._totals))
            winner, reasons = out.column(feature), []
            for codes in zip(*by_rival, strict=True):
                reason: list[str] = []
                for rival, code in zip(rivals, codes, strict=True):
                    reason = [call("if", call("equal", winner, out.number(rival)), code, *reason)]
                reasons += reason
        for name, total in zip(names, self._totals, strict=True):
            self._scores.append(output(out.new_name(name), "double", total))
        for rank, code in zip(_RANKS, reasons, strict=True):
            self._scores.append(output(out.new_name(f"reason {rank}"), "string", code))

    def _adverse_sign(self, feature: int) -> int:
        """1 if fewer points lead to `wanted`, and -1 if more do."""
        model, wanted = self._model, self._wanted

        def label_at(total: float) -> int:
            is_met = (
                all(c.feature == feature and c.holds(total) for c in r.conditions)
                for r in model.rules
            )
            return int(model.labels[[*is_met, True].index(True)])

        ends = label_at(-1e300), label_at(1e300)
        if wanted is None:
            wanted = max(ends, key=lambda label: model.counts[:, label].sum())
        if wanted not in ends:
            raise ValueError(
                f"wanted is {shown(self._out.classes[wanted])}, but PMML's reason codes need the "
                "class that the fewest or the most points give"
            )
        return 1 if wanted == ends[0] else -1

    def _scorecard(self, card: Scorecard, weights: Ints, sign: int) -> tuple[str, list[str]]:
        """Add a Scorecard for a weighted sum of the totals. Give its field, and its reasons: the
        columns with most points above their least (`sign` 1) or below their most (-1), or none."""
        out, characteristics = self._out, []
        for lines in by_column(card.lines).values():
            points = [(weights * line.points).sum() for line in lines]
            bins = [(test, np.multiply(points, times).sum()) for test, times in self._bins(lines)]
            # As in `reasons`, a blank is no baseline unless a line is about blanks.
            is_blank_tested = any(c.holds(math.nan) for line in lines for c in line.conditions)
            scores = [score for test, score in bins if is_blank_tested or "isMissing" not in test]
            name = " and ".join(dict.fromkeys(self._schema.names[j] for j in lines[0].features))
            characteristics.append(
                tag(
                    "Characteristic",
                    *(tag("Attribute", test, partialScore=score) for test, score in bins),
                    name=name,
                    reasonCode=self._code_of(lines[0].features) or name,
                    baselineScore=min(scores) if sign > 0 else max(scores),
                )
            )
        reasons = [out.new_name(f"code {len(self._chain) + 1}.{rank}") for rank in _RANKS if sign]
        score = self._add_segment(
            "Scorecard",
            reasons,
            tag("Characteristics", *characteristics),
            initialScore=(weights * card.start).sum(),
            useReasonCodes=bool(sign),
            reasonCodeAlgorithm="pointsAbove" if sign > 0 else "pointsBelow",
        )
        return score, list(map(field, reasons))

    def _bins(self, lines: Sequence[Line]) -> Iterator[tuple[str, list[int]]]:
        """Predicates, of which the first that holds says how many times each line is given."""
        out, (feature, *others) = self._out, set(lines[0].features)
        if others:
            yield out.meets(lines[0].conditions), [1] * len(lines)
            yield out.meets([]), [0] * len(lines)
            return
        tests: list[tuple[Sequence[Condition], float]] = [([is_missing(feature)], math.nan)]
        if (known := self._schema.categories[feature]) is not None:
            tests += [([among(feature, [code])], code) for code in range(len(known))]
            tests.append(([], len(known)))
        else:
            own = [c for line in lines for conditions, _ in cases_of(line) for c in conditions]
            for cut in sorted({at for c in own for at in (c.low, c.high) if math.isfinite(at)}):
                below = compared(feature, "<", above := math.nextafter(cut, math.inf))
                is_shorter = len(repr(above)) < len(repr(cut))
                tests.append(([below if is_shorter else at_most(feature, cut)], cut))
            tests.append(([], sys.float_info.max))
        for conditions, value in tests:
            yield out.meets(conditions), [line.times_in({feature: value}) for line in lines]
