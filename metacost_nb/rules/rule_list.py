"""The fitted list of rules: its predictions, and how it reads."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.common.arrays import Array, Floats, Ints, read_only, replaced
from metacost_nb.common.wording import counted, name_text, support
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.predictor import Part, Predictor
from metacost_nb.rules.bits import ONE, ZERO, gather, lowest_bit, meeting
from metacost_nb.rules.calibration import Calibration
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
from metacost_nb.rules.definitions import (
    Definition,
    Scorecard,
    needed_features,
    winner_rules,
    with_defined_columns,
)
from metacost_nb.rules.printing import WINNER, StatedRule, Wording
from metacost_nb.runtime.batches import in_batches
from metacost_nb.runtime.jit import kernel
from metacost_nb.table.schema import Encoded, Schema
from metacost_nb.table.tables import row_blocks

if TYPE_CHECKING:
    from metacost_nb.common.layout import Block
    from metacost_nb.table.training import Sample, TrainingSet

# The line that opens a printed list, by which reader.py finds where the rules begin.
SUMMARY = re.compile(
    r"\s*(A scorecard|[0-9]+ rule)[\w ,]*\. The (first that matches|class with most)"
)
# On that line too, if it is true of the list and makes a difference.
UNSEEN_IS_MISSING = "A new category counts as missing."
# Defined columns are worked out for so many values at a time, which stay in the cache.
_VALUES_A_BLOCK = 2**17


class RuleList(Predictor):
    """The first rule that matches decides. In each array, the last entry is the default's."""

    kind = "rules"
    rules: tuple[Rule, ...]
    labels: Ints
    counts: Floats  # the real class weights of the training rows that each rule decides
    estimates: Floats
    conditions: Array
    members: Ints
    starts: Ints  # rule r's conditions are [starts[r], starts[r + 1])
    definitions: tuple[Definition, ...] = ()
    n_features: int = 0  # the real columns, after which the definitions are numbered
    calibration: Calibration | None = None

    def __init__(
        self,
        rules: Sequence[Rule],
        default: int,
        counts: Floats,
        estimates: Floats,
        definitions: Sequence[Definition] = (),
        n_features: int = 0,
        calibration: Calibration | None = None,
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
            definitions=tuple(definitions),
            n_features=n_features,
            calibration=calibration,
        )

    @property
    def size(self) -> int:
        return len(self.rules)

    @property
    def n_conditions(self) -> int:
        return self.conditions_in(self.rules)

    def conditions_in(self, rules: Sequence[Rule]) -> int:
        """What these rules count, with the definitions that they need."""
        card, points = self.scorecard, self.scorecard_feature
        tests = [condition for rule in rules for condition in rule.conditions]
        cuts = {at for c in tests if c.feature == points for at in (c.low, c.high)}
        n_cuts = 0 if card and card.is_by_class else len(cuts - {-math.inf, math.inf})
        sizes = [definition.size for definition in self._needed_definitions(rules).values()]
        return sum(c.size for c in tests if c.feature != points) + sum(sizes) + max(0, n_cuts - 1)

    @property
    def form(self) -> str:
        if self.scorecard:
            return "scorecard"
        return "rules" if all(formula.name for formula in self.definitions) else "formulas"

    @property
    def defined(self) -> dict[int, Definition]:
        """The definitions by feature."""
        return dict(enumerate(self.definitions, self.n_features))

    @property
    def scorecard(self) -> Scorecard | None:
        return next((each for each in self.definitions if isinstance(each, Scorecard)), None)

    @property
    def scorecard_feature(self) -> int | None:
        return next((f for f, each in self.defined.items() if isinstance(each, Scorecard)), None)

    @property
    def n_unscored(self) -> int:
        """How many rules come before the first that depends on the scorecard."""
        points = self.scorecard_feature
        return next((at for at, r in enumerate(self.rules) if points in self.needs([r])), self.size)

    @property
    def n_before_winner(self) -> int | None:
        """If it ends with the `winner_rules`, how many rules come before those."""
        card, feature = self.scorecard, self.scorecard_feature
        if not (card and feature and card.is_by_class):
            return None
        tail, default = winner_rules(feature, len(card.start))
        is_tail = [rule[:2] for rule in self.rules[-len(tail) :]] == [rule[:2] for rule in tail]
        return self.size - len(tail) if is_tail and self.labels[-1] == default else None

    @property
    def all_conditions(self) -> list[Condition]:
        """Those of the rules and of the scorecard's lines."""
        owners: list[Any] = [*self.rules, *(self.scorecard.lines if self.scorecard else ())]
        return [condition for owner in owners for condition in owner.conditions]

    @property
    def numbers(self) -> list[int]:
        """Each rule's number as it is printed, and 0 for the default."""
        return [*range(1, self.size + 1), 0]

    def needs(self, rules: Sequence[Rule]) -> set[int]:
        """The real and defined features on which these rules depend."""
        tested = (condition.feature for rule in rules for condition in rule.conditions)
        return needed_features(tested, self.definitions, self.n_features)

    def _needed_definitions(self, rules: Sequence[Rule]) -> dict[int, Definition]:
        needed = self.needs(rules)
        return {f: each for f, each in self.defined.items() if f in needed}

    def used_features(self) -> set[int]:
        used = self.needs(self.rules).union(*(each.features for each in self.definitions))
        return used.difference(self.defined)

    def decide_row(self, row: dict[int, float]) -> int:
        for feature, definition in enumerate(self.definitions, self.n_features):
            row[feature] = definition.value(row)
        for conditions, label, _ in self.rules:
            for condition in conditions:
                if not condition.holds(row[condition.feature]):
                    break
            else:
                return label
        return int(self.labels[-1])

    def with_named_categories(self, feature: int) -> tuple[RuleList, list[int]] | None:
        own = [condition for condition in self.all_conditions if condition.feature == feature]
        if self.unseen_is_missing and any(c.operator for c in own):
            return None
        kept = sorted({code for condition in own for code in condition.named or condition.members})
        code_of = {old: new for new, old in enumerate(kept)}

        def recoded(c: Condition) -> Condition:
            if c.feature != feature or not c.members:
                return c
            codes = [code_of[code] for code in c.named or c.members]
            return not_among(feature, codes, len(kept)) if c.named else among(feature, codes)

        def each_recoded(owners: Sequence[Any]) -> tuple[Any, ...]:
            return tuple(o._replace(conditions=tuple(map(recoded, o.conditions))) for o in owners)

        definitions = [
            each._replace(lines=each_recoded(each.lines)) if isinstance(each, Scorecard) else each
            for each in self.definitions
        ]
        outcomes = int(self.labels[-1]), self.counts, self.estimates
        shorter = RuleList(
            each_recoded(self.rules), *outcomes, definitions, self.n_features, self.calibration
        )
        return replaced(shorter, unseen_is_missing=self.unseen_is_missing), kept

    def possible_classes(self) -> Ints:
        return np.unique(self.labels)

    def decide(self, data: Encoded, rows: Ints) -> Ints:
        return self.labels.take(self.first_matches(data.matrix, rows))

    def deciders(self, data: Encoded, rows: Ints) -> Ints:
        return self.first_matches(data.matrix, rows)

    def probabilities(self, data: Encoded, rows: Ints) -> Floats:
        matches = self.first_matches(data.matrix, rows)
        probabilities = self.estimates.take(matches, axis=0)
        if self.calibration and self.scorecard:
            at = np.flatnonzero(matches >= self.n_unscored)
            probabilities[at] = self.calibration.probabilities(
                self.totals(data.matrix, rows[at]), self.labels[matches[at]], probabilities[at]
            )
        return probabilities

    def probability_table(self, data: Encoded, rows: Ints) -> tuple[Floats, Ints]:
        if self.calibration:
            return super().probability_table(data, rows)
        return self.estimates, self.first_matches(data.matrix, rows)

    def defined_numbers(self, matrix: Floats) -> dict[int, Floats]:
        wide, card = with_defined_columns(matrix, self.definitions), self.scorecard
        winner = self.scorecard_feature if card and card.is_by_class else None
        return {feature: wide[:, feature] for feature in self.defined if feature != winner}

    def class_weights(self) -> Floats:
        return np.asarray(self.counts.sum(axis=0))

    def totals(self, matrix: Floats, rows: Ints | None = None) -> Ints:
        """Rows x (1 or classes): the scorecard's points."""
        card = self.scorecard
        assert card is not None
        blocks = _wide_blocks(matrix, rows, self.definitions[: self.definitions.index(card)])
        return np.concatenate([card.totals(wide.T.__getitem__, len(wide)) for wide in blocks])

    def first_matches(self, matrix: Floats, rows: Ints) -> Ints:
        if not self.definitions:
            return self._matches(matrix, rows)
        blocks = _wide_blocks(matrix, rows, self.definitions)
        return np.concatenate([self._matches(wide, np.arange(len(wide))) for wide in blocks])

    def _matches(self, matrix: Floats, rows: Ints) -> Ints:
        rows, matches, starts = read_only(rows), np.empty(len(rows), np.intp), self.starts
        steps = len(self.conditions) + 1
        match, width = _match.sized(len(rows) * steps), matrix.shape[1]
        for at in in_batches(len(rows), 1 + steps // 8):
            workspace = np.empty((width, 64)), np.full(width, -1, np.intp)
            match(self.conditions, self.members, starts, matrix, rows[at], workspace, matches[at])
        return matches

    def parts(self, data: Encoded, row: int, schema: Schema) -> list[Part]:
        """For a member of an ensemble, which has no definitions."""
        at = int(self.first_matches(data.matrix, np.array([row], np.intp))[0])
        if at == self.size:
            return [Part("the default", ("no rule matches",), self.labels[at], self.counts[at])]
        tests = tuple(condition_text(c, schema) for c in self.rules[at].conditions)
        return [Part(f"rule {at + 1}", tests, self.labels[at], self.counts[at])]

    def recounted(self, training: TrainingSet, sample: Sample) -> RuleList:
        # The error rates were measured on other labels, and would mislead.
        rules = [Rule(rule.conditions, rule.label) for rule in self.rules]
        return count_rules(rules, int(self.labels[-1]), training.matrix, sample, self.definitions)

    def wording(self, schema: Schema, classes: Sequence[Any]) -> Wording:
        return Wording(schema, self.definitions, classes)

    def stated(self, schema: Schema, classes: Sequence[Any]) -> tuple[list[str], list[StatedRule]]:
        wording = self.wording(schema, classes)
        conditions = [*(wording.stated(rule.conditions) for rule in self.rules), ()]
        supports = [dict(zip(classes, counts, strict=True)) for counts in self.counts.tolist()]
        labels = [classes[label] for label in self.labels]
        rules = map(StatedRule, self.numbers, conditions, labels, supports)
        return wording.definition_lines(), list(rules)

    def first_lines(self, n_rules: int, schema: Schema, classes: Sequence[Any]) -> tuple[str, ...]:
        """The first few rules as text that `first=` takes, after the definitions that they need."""
        wording, rules = self.wording(schema, classes), self.rules[:n_rules]
        lines = wording.definition_lines(self._needed_definitions(rules))
        for conditions, label, _ in rules:
            lines.append(f"if {wording.conditions(conditions)} then {name_text(classes[label])}")
        return tuple(lines)

    def summary(self, schema: Schema) -> str:
        """The line above the rules, which names the form and says how it is applied."""
        operators = {condition.operator for condition in self.all_conditions}
        fate = f"meets only '{IS_MISSING}'" if IS_MISSING in operators else "fails its condition"
        what, how = counted(self.size, "rule"), "The first that matches decides"
        if (n_before := self.n_before_winner) is not None:
            what = f"A scorecard, after {counted(n_before, 'rule')}" if n_before else "A scorecard"
            how = f"{WINNER.capitalize()} wins, the first on a tie"
        elif self.form != "rules":
            what = f"A scorecard and {what}" if self.scorecard else f"{what} with formulas"
        summary = f"{what}. {how}; a missing value {fate}."
        if self.scorecard and any(line.steps for line in self.scorecard.lines):
            summary += " Only whole steps count."
        categorical = {at for at, known in enumerate(schema.categories) if known is not None}
        operators = {c.operator for c in self.all_conditions if c.feature in categorical}
        if self.unseen_is_missing and operators & {NOT_IN, IS_MISSING, IS_NOT_MISSING}:
            return f"{summary} {UNSEEN_IS_MISSING}"
        return f"{summary} A new category meets '{NOT_IN}'." if NOT_IN in operators else summary

    def describe(self, schema: Schema, classes: Sequence[Any]) -> list[str]:
        wording, n_before = self.wording(schema, classes), self.n_before_winner
        lines, table = wording.definition_lines(), self._rule_table(wording)
        n_shown, width = self.size if n_before is None else n_before, len(str(self.size))
        for number, tests, label, evidence in table[:n_shown]:
            lines += [f"{number:>{width}}. if {tests}", f"{'':{width}}  then {label}  [{evidence}]"]
        if n_before is None:
            lines.append(f"otherwise {table[-1][2]}  [{table[-1][3]}]")
        else:
            lines.append(f"otherwise {WINNER}")
            for number, _, label, evidence in table[n_before:]:
                rule = f"rule {number}" if number else "the default"
                lines.append(f"  # {label} wins, as {rule}  [{evidence}]")
        return [self.summary(schema), *(f"  {line}" for line in lines)]

    def html(self, heading: list[str], schema: Schema, classes: Sequence[Any]) -> str:
        from metacost_nb.common.layout import TextTable, as_html  # or each load would import html

        wording = self.wording(schema, classes)
        formulas = [feature for feature in wording.definitions if feature != self.scorecard_feature]
        lines = [self.summary(schema), *wording.definition_lines(formulas)]
        blocks: list[Block] = ["\n".join(heading), "\n".join(lines)]
        if (card := self.scorecard) and (feature := self.scorecard_feature):
            names = map(name_text, classes) if card.is_by_class else [wording.feature(feature)]
            blocks.append(TextTable(["line", *names], wording.scorecard_table(card)))
        header = ["rule", "if", "then", "training rows"]
        return as_html([*blocks, TextTable(header, self._rule_table(wording), len(header))])

    def _rule_table(self, wording: Wording) -> list[list[str]]:
        """Number, conditions, class and support, for each rule and then the default."""
        table, classes = [], wording.classes
        for at, rule in enumerate(self.rules):
            evidence = support(self.counts[at], classes)
            if not math.isnan(rule.error_rate):
                evidence += f"; confidence {1 - rule.error_rate:.3f}"
            tests = wording.conditions(rule.conditions)
            table.append([str(at + 1), tests, name_text(classes[rule.label]), evidence])
        default = name_text(classes[self.labels[-1]])
        return [*table, ["", "otherwise", default, support(self.counts[-1], classes)]]


def _wide_blocks(
    matrix: Floats, rows: Ints | None, definitions: Sequence[Definition]
) -> Iterator[Floats]:
    """These rows, or all, a block at a time and with their defined columns."""
    rows = np.arange(len(matrix)) if rows is None else rows
    for at in row_blocks(len(rows) or 1, matrix.shape[1], _VALUES_A_BLOCK):
        yield with_defined_columns(matrix[rows[at]], definitions)


def rule_list_of(model: Any, consequence: str) -> RuleList:
    if not isinstance(rule_list := as_model(model).predictor, RuleList):
        raise ValueError(
            f"this model is not a list of rules, so {consequence}; "
            "explain(model, row) shows what decides a row"
        )
    return rule_list


def deciding_rule(model: Model, X: Any) -> Ints:
    """For each row of `X`, the printed number of the rule that decides it, or 0 for the default."""
    rule_list = rule_list_of(model, "no one rule decides a row")
    return (rule_list.deciders(*model.encode(X)) + 1) % (rule_list.size + 1)


def points(model: Model, X: Any) -> Ints:
    """Each row's total on the model's scorecard; rows x classes if it has points for each class."""
    rule_list = rule_list_of(model, "it gives no points")
    if (scorecard := rule_list.scorecard) is None:
        raise ValueError('this model has no scorecard; distill(..., form="scorecard") fits one')
    totals = rule_list.totals(model.encode(X)[0].matrix)
    return totals if scorecard.is_by_class else totals[:, 0]


def count_rules(
    rules: Sequence[Rule],
    default: int,
    matrix: Floats,
    sample: Sample,
    definitions: Sequence[Definition] = (),
) -> RuleList:
    """The list, with each rule's support and probabilities counted on the sample.

    A rule that decides no row takes its probabilities from the rows that it covers.
    """
    n_entries, k = len(rules) + 1, sample.n_classes
    labels, weights = sample.labels[sample.rows], sample.weights[sample.rows]
    nothing = np.empty((0, k))
    bare_list = RuleList(rules, default, nothing, nothing, definitions, matrix.shape[1])
    slots = bare_list.first_matches(matrix, sample.rows) * k + labels
    counts = np.bincount(slots, weights, n_entries * k).reshape(n_entries, k)
    evidence = counts.copy()
    for at in np.flatnonzero(~counts.any(axis=1)).tolist():
        alone = RuleList(rules[at : at + 1], default, nothing, nothing, definitions)
        covered = alone.first_matches(matrix, sample.rows) == 0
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
