"""The fitted list of rules: its predictions, and how it reads."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only, replaced
from metacost_nb.common.wording import counted, name_text, support
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.predictor import Part, RulePredictor
from metacost_nb.rules.bits import ONE, ZERO, gather, lowest_bit, meeting
from metacost_nb.rules.conditions import (
    IS_MISSING,
    IS_NOT_MISSING,
    NOT_IN,
    Condition,
    Rule,
    among,
    condition_text,
    not_among,
    packed,
)
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Encoded, Schema

if TYPE_CHECKING:
    from metacost_nb.table.training import Sample, TrainingSet

# In the line that opens a printed list, by which parsing.py finds where the rules begin.
HEADING = "The first that matches decides"
# On that line too, if it is true of the list and makes a difference.
UNSEEN_IS_MISSING = "A new category counts as missing."


class RuleList(RulePredictor):
    """The first rule that matches decides. In each array, the last entry is the default's."""

    kind = "rules"
    rules: tuple[Rule, ...]
    labels: Ints
    counts: Floats  # the real class weights of the training rows that each rule decides
    estimates: Floats
    conditions: Array
    members: Ints
    starts: Ints  # rule r's conditions are [starts[r], starts[r + 1])

    def __init__(
        self, rules: Sequence[Rule], default: int, counts: Floats, estimates: Floats
    ) -> None:
        conditions, members = packed([c for rule in rules for c in rule.conditions])
        super().__init__(
            unseen_is_missing=False,
            rules=tuple(rules),
            labels=np.array([*(rule.label for rule in rules), default], np.intp),
            counts=counts,
            estimates=estimates,
            conditions=conditions,
            members=members,
            starts=np.cumsum([0, *(len(rule.conditions) for rule in rules)], dtype=np.intp),
        )

    @property
    def size(self) -> int:
        return len(self.rules)

    @property
    def n_conditions(self) -> int:
        return sum(condition.size for rule in self.rules for condition in rule.conditions)

    @property
    def numbers(self) -> list[int]:
        """Each rule's number as it is printed, and 0 for the default."""
        return [*range(1, self.size + 1), 0]

    def used_features(self) -> set[int]:
        return set(self.conditions["feature"].tolist())

    def decide_row(self, row: dict[int, float]) -> int:
        for conditions, label, _ in self.rules:
            for condition in conditions:
                if not condition.holds(row[condition.feature]):
                    break
            else:
                return label
        return int(self.labels[-1])

    def with_named_categories(self, feature: int) -> tuple[RuleList, list[int]] | None:
        own = [c for rule in self.rules for c in rule.conditions if c.feature == feature]
        if self.unseen_is_missing and any(c.operator for c in own):
            return None
        kept = sorted({code for condition in own for code in condition.named or condition.members})
        code_of = {old: new for new, old in enumerate(kept)}

        def recoded(c: Condition) -> Condition:
            if c.feature != feature or not c.members:
                return c
            codes = [code_of[code] for code in c.named or c.members]
            return not_among(feature, codes, len(kept)) if c.named else among(feature, codes)

        rules = [r._replace(conditions=tuple(map(recoded, r.conditions))) for r in self.rules]
        shorter = RuleList(rules, int(self.labels[-1]), self.counts, self.estimates)
        return replaced(shorter, unseen_is_missing=self.unseen_is_missing), kept

    def possible_classes(self) -> Ints:
        return np.unique(self.labels)

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        return self.labels.take(self.first_matches(data.matrix, rows))

    def deciders(self, data: Encoded, rows: Ints) -> Ints:
        return self.first_matches(data.matrix, rows)

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        return self.estimates.take(self.first_matches(data.matrix, rows), axis=0)

    def probability_table(self, data: Encoded, rows: Ints) -> tuple[Floats, Ints]:
        return self.estimates, self.first_matches(data.matrix, rows)

    def first_matches(self, matrix: Floats, rows: Ints, only: int | None = None) -> Ints:
        """Each row's rule. With `only`, 0 where that rule matches and 1 elsewhere."""
        starts = self.starts if only is None else self.starts[only : only + 2]
        rows, matches = read_only(rows), np.empty(len(rows), np.intp)
        steps = int(starts[-1] - starts[0]) + 1
        match, width = _match.sized(len(rows) * steps), matrix.shape[1]
        for at in in_batches(len(rows), 1 + steps // 8):
            workspace = np.empty((width, 64)), np.full(width, -1, np.intp)
            match(self.conditions, self.members, starts, matrix, rows[at], workspace, matches[at])
        return matches

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        at = int(self.first_matches(data.matrix, np.array([row], np.intp))[0])
        if at == self.size:
            return [Part("the default", ("no rule matches",), self.labels[at], self.counts[at])]
        tests = tuple(condition_text(c, schema) for c in self.rules[at].conditions)
        return [Part(f"rule {at + 1}", tests, self.labels[at], self.counts[at])]

    def recounted(self, training: TrainingSet, sample: Sample) -> RuleList:
        # The error rates were measured on other labels, and would mislead.
        rules = [Rule(rule.conditions, rule.label) for rule in self.rules]
        return count_rules(rules, int(self.labels[-1]), training.matrix, sample)

    def summary(self, schema: Schema) -> str:
        """The line above the rules, which says how they are applied."""
        conditions = [condition for rule in self.rules for condition in rule.conditions]
        is_tested = any(condition.operator == IS_MISSING for condition in conditions)
        fate = f"meets only '{IS_MISSING}'" if is_tested else "fails its condition"
        summary = f"{counted(self.size, 'rule')}. {HEADING}; a missing value {fate}."
        operators = {c.operator for c in conditions if schema.categories[c.feature] is not None}
        if self.unseen_is_missing and operators & {NOT_IN, IS_MISSING, IS_NOT_MISSING}:
            return f"{summary} {UNSEEN_IS_MISSING}"
        return f"{summary} A new category meets '{NOT_IN}'." if NOT_IN in operators else summary

    def html(self, heading: list[str], schema: Schema, classes: Sequence[Any]) -> str:
        from metacost_nb.common.layout import TextTable, as_html  # or each load would import html

        header, *rows = self.rule_table(schema, classes)
        return as_html(["\n".join([*heading, self.summary(schema)]), TextTable(header, rows, 4)])

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        lines = [self.summary(schema)]
        _, *rules, (_, _, default, rest) = self.rule_table(schema, classes)
        width = len(str(self.size))
        for number, tests, label, evidence in rules:
            lines.append(f"  {number:>{width}}. if {tests}")
            lines.append(f"  {'':{width}}  then {label}  [{evidence}]")
        return [*lines, f"  otherwise {default}  [{rest}]"]

    def rule_table(self, schema: Schema, classes: Sequence[Any]) -> list[list[str]]:
        table = [["rule", "if", "then", "training rows"]]
        for at, rule in enumerate(self.rules):
            tests = " and ".join(condition_text(c, schema) for c in rule.conditions) or "true"
            evidence = support(self.counts[at], classes)
            if not math.isnan(rule.error_rate):
                evidence += f"; confidence {1 - rule.error_rate:.3f}"
            table.append([str(at + 1), tests, name_text(classes[rule.label]), evidence])
        default = name_text(classes[self.labels[-1]])
        return [*table, ["", "otherwise", default, support(self.counts[-1], classes)]]


def deciding_rule(model: Model, X: Any) -> Ints:
    """For each row of `X`, the printed number of the rule that decides it, or 0 for the default."""
    rule_list = as_model(model).predictor
    if not isinstance(rule_list, RuleList):
        raise ValueError(
            "this model is not a list of rules, so no one rule decides a row; "
            "explain(model, row) shows what does"
        )
    data, rows = model.encode(X)
    return (rule_list.first_matches(data.matrix, rows) + 1) % (rule_list.size + 1)


def count_rules(rules: Sequence[Rule], default: int, matrix: Floats, sample: Sample) -> RuleList:
    """The list, with each rule's support and probabilities counted on the sample.

    A rule that decides no row takes its probabilities from the rows that it covers.
    """
    n_entries, k = len(rules) + 1, sample.n_classes
    labels, weights = sample.labels[sample.rows], sample.weights[sample.rows]
    bare_list = RuleList(rules, default, np.empty((0, k)), np.empty((0, k)))
    slots = bare_list.first_matches(matrix, sample.rows) * k + labels
    counts = np.bincount(slots, weights, n_entries * k).reshape(n_entries, k)
    evidence = counts.copy()
    for at in np.flatnonzero(~counts.any(axis=1)).tolist():
        covered = bare_list.first_matches(matrix, sample.rows, only=at) == 0
        evidence[at] = np.bincount(labels, weights * covered if covered.any() else weights, k)
    return replaced(bare_list, counts=counts, estimates=shares_of(evidence))


def shares_of(counts: Array) -> Floats:
    with np.errstate(under="ignore"):
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


@kernel
def _match(
    conditions: Array,
    members: Ints,
    starts: Ints,
    matrix: Floats,
    rows: Ints,
    workspace: Any,
    matches: Ints,
) -> None:
    """Bit-parallel matching, 64 rows at a time, so that a condition is a few vector compares.

    `conditions`, `members` and `starts` are as in `RuleList`. `matrix` is the encoded table, and
    `matches[i]` receives the first rule that `rows[i]` meets, or the number of rules if none.
    `workspace` holds the block's columns (features x 64), each gathered when first needed, and
    for each feature the start of the block that it was last gathered for (at first -1).
    """
    (tile, loaded_at), default = workspace, starts.size - 1
    for at in range(0, rows.size, 64):
        block, found = rows[at : at + 64], matches[at : at + 64]
        for i in range(found.size):
            found[i] = default
        undecided = ~ZERO >> np.uint64(64 - block.size)
        for rule in range(default):
            met = undecided
            for c in range(starts[rule], starts[rule + 1]):
                feature = conditions[c]["feature"]
                values = tile[feature, : block.size]
                if loaded_at[feature] != at:
                    loaded_at[feature] = at
                    gather(matrix, block, feature, values)
                met &= meeting(conditions[c], members, values)
                if not met:
                    break
            undecided ^= met
            while met:
                found[lowest_bit(met)] = rule
                met &= met - ONE
            if not undecided:
                break
