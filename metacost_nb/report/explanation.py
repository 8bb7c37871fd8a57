"""Why a model gave one row its prediction."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Bools, Floats, Frozen
from metacost_nb.common.checks import shown
from metacost_nb.common.layout import Block, TextTable, as_html, as_text, figure
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import literal, name_text, support
from metacost_nb.costs.forms import stated_costs
from metacost_nb.model.model import Model, as_model, risks_of
from metacost_nb.model.predictor import Part
from metacost_nb.model.profile import given_values
from metacost_nb.rules.checking import rule_space
from metacost_nb.rules.conditions import IS_MISSING, IS_NOT_MISSING, MOST_POINTS, Condition
from metacost_nb.rules.definitions import needed_features, with_defined_columns
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.schema import Encoded
from metacost_nb.table.tables import as_table, is_default_axis, is_frame, is_vector, library_of

# With the table of risks, so many lines fit on one screen.
_MOST_REASONS_SHOWN = 12
# Lenders give an applicant at most about four principal reasons.
_MOST_NEAR_MISSES = 4
# Risks closer than this share of the largest differ only by rounding, and are tied.
_TIE = 1e-9


@pickled
class Reason(NamedTuple):
    """A rule, leaf or prototype that had a say.

    `support` counts its training rows by real class. `share` is its part in the probabilities.
    """

    title: str
    conditions: tuple[str, ...]
    label: Any
    support: dict[Any, float]
    share: float

    def __str__(self) -> str:
        share = "" if self.share == 1 else f" ({100 * self.share:.3g}%)"
        rows = support(np.array(list(self.support.values())), list(self.support))
        tests = " and ".join(self.conditions) or "every row"
        return f"{self.title}{share}: {tests} -> {name_text(self.label)}  [{rows}]"


@pickled
class NearMiss(NamedTuple):
    """A rule whose other prediction the row would get, if only it met `conditions`.

    `values` has the row's own value for each of those, or None where it is missing or unseen.
    """

    rule: int
    label: Any
    conditions: tuple[str, ...]
    values: tuple[Any, ...]

    def __str__(self) -> str:
        values = ("missing or unseen" if value is None else literal(value) for value in self.values)
        pairs = zip(map(_as_need, self.conditions), values, strict=True)
        needs = (f"{text} (it is {value})" for text, value in pairs)
        return f"rule {self.rule} ({name_text(self.label)}) needs {' and '.join(needs)}"


@pickled
class LinePoints(NamedTuple):
    """What a row got from one line of a scorecard: one number, or one for each class."""

    text: str
    points: tuple[int, ...]


def _as_need(condition: str) -> str:
    """A condition as it reads after "needs"."""
    for operator, need in (IS_MISSING, "to be missing"), (IS_NOT_MISSING, "to be known"):
        if condition.endswith(operator):
            return condition.removesuffix(operator) + need
    return condition


class Explanation(Frozen):
    """One row's prediction, and the grounds for it. Print it to read it.

    `reasons` has the largest share first. There are several in an ensemble, and in a tree that
    met a missing value; a black box has none. `missing` names the row's missing or unseen values.
    `probabilities` and `risks` are dicts by class, or None where they are not known. When a list's
    default decides, `near_misses` has the rules with another prediction that the row fails by the
    fewest conditions, and that no earlier rule would take it from. `also` has the later rules that
    would give the same prediction anyway. `points` has a scorecard's start, each line that gave
    the row points, and the total.
    """

    label: Any
    reasons: tuple[Reason, ...]
    missing: tuple[str, ...]
    probabilities: dict[Any, float] | None
    risks: dict[Any, float] | None
    near_misses: tuple[NearMiss, ...] = ()
    also: tuple[Reason, ...] = ()
    points: tuple[LinePoints, ...] = ()

    @property
    def conditions(self) -> tuple[str, ...]:
        """Those of all the reasons, each once."""
        return tuple(dict.fromkeys(c for reason in self.reasons for c in reason.conditions))

    @property
    def support(self) -> dict[Any, float]:
        """The training rows behind the prediction, by real class; the mean over its reasons."""
        classes = self.reasons[0].support if self.reasons else ()
        return {c: sum(r.share * r.support[c] for r in self.reasons) for c in classes}

    @property
    def least_risk(self) -> Any:
        """The prediction of least risk (`label`, if that ties for it), or None without risks."""
        if self.risks is None:
            return None
        best = min(self.risks, key=self.risks.__getitem__)
        slack = _TIE * max(map(abs, self.risks.values()))
        return self.label if self.risks[self.label] <= self.risks[best] + slack else best

    @property
    def summary(self) -> str:
        """The grounds in one line: the largest reason for the prediction, and how many others."""
        if not self.reasons:
            return "a black box"
        first = next((r for r in self.reasons if r.label == self.label), self.reasons[0])
        others = f" (and {len(self.reasons) - 1} more)" if len(self.reasons) > 1 else ""
        grounds = f"{first.title}: {' and '.join(first.conditions) or 'every row'}{others}"
        lines = [f"{line.text}: {' '.join(map(str, line.points))}" for line in self.points]
        grounds += f" ({'; '.join(lines)})" if lines else ""
        also = (
            f"also {rule.title}: {' and '.join(rule.conditions) or 'every row'}"
            for rule in self.also
        )
        return "; ".join([grounds, *also, *map(str, self.near_misses)])

    def __str__(self) -> str:
        return "\n".join(map(as_text, self._blocks()))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return as_html(self._blocks())

    def _blocks(self) -> list[Block]:
        lines = [f"Prediction: {name_text(self.label)}", *(f"  {g}" for g in self._grounds())]
        tables = (table for table in (self._points_table(), self._table()) if table)
        return [
            "\n".join(lines),
            *(TextTable(table[0], table[1:]) for table in tables),
            *self._notes(),
        ]

    def _points_table(self) -> list[list[str]]:
        if not self.points:
            return []
        is_by_class = len(self.points[0].points) > 1
        header = ["line", *(map(name_text, self.support) if is_by_class else ["points"])]
        return [header, *([line.text, *map(str, line.points)] for line in self.points)]

    def _grounds(self) -> list[str]:
        lines = [str(reason) for reason in self.reasons[:_MOST_REASONS_SHOWN]]
        if rest := self.reasons[_MOST_REASONS_SHOWN:]:
            lines.append(f"and {len(rest):,} more ({100 * sum(r.share for r in rest):.3g}%)")
        lines += [f"also {rule}" for rule in self.also]
        lines += map(str, self.near_misses)
        return lines or ["A black box gave it, so there are no conditions to show."]

    def _table(self) -> list[list[str]]:
        if self.probabilities is None:
            return []
        if self.risks is None:
            rows = ([name_text(c), f"{p:.3f}"] for c, p in self.probabilities.items())
            return [["class", "probability"], *rows]
        known = self.probabilities
        rows = ([name_text(c), f"{known.get(c, 0):.3f}", figure(r)] for c, r in self.risks.items())
        return [["class", "probability", "risk of predicting it"], *rows]

    def _notes(self) -> list[str]:
        notes = []
        if self.missing:
            notes.append(f"Missing or unseen: {', '.join(map(name_text, self.missing))}.")
        if self.probabilities is None:
            notes.append("It has no estimate of the real probabilities, and so none of the risks.")
        elif self.risks is None:
            notes.append(
                "The model has no one cost matrix; pass C for the risk of each prediction."
            )
        elif self.least_risk != self.label:
            notes.append(
                f"The model's prediction is not its least-risk one: by these estimates, "
                f"{name_text(self.least_risk)} has the least risk."
            )
        return notes


def explain(model: Model, row: Any, C: Any = None) -> Explanation:
    """What decided one row, and each prediction's risk under `C` or else the model's own costs.

    `row` is a sequence of values, a dict of them by name, a pandas Series, or a table of one row.
    """
    as_model(model)
    X = _as_rows(row)
    if (n_rows := as_table(X).n_rows) != 1:
        raise ValueError(f"row must be one row, but it is a table of {n_rows:,}")
    return next(explain_rows(model, X, C))


def explain_rows(
    model: Model, X: Any, C: Any = None, *, with_risks: bool = True
) -> Iterator[Explanation]:
    """Without risks, the rows need none of the amounts that the model's costs name."""
    data, is_missing = _encoded(as_model(model), X)
    predictor, classes, rows = model.predictor, model.classes.tolist(), np.arange(len(data.matrix))
    labels, C = predictor.decide(data, rows), model.costs if C is None else C
    probabilities = predictor.probabilities(data, rows) if predictor.has_probabilities else None
    choices, risks = model.classes, None
    if C is not None and probabilities is None:
        stated_costs(C, model.classes)  # only to refuse wrong costs
    elif C is not None and probabilities is not None and with_risks:
        choices, risks = risks_of(model, probabilities, C, X)
    column = cache(lambda feature: given_values(data, feature, model.schema))

    def value(row: int, feature: int) -> Any:
        if is_missing[row, feature]:
            return None
        return column(feature).values[column(feature).codes[row]]

    explainer = (
        _ListExplainer(predictor, model, data.matrix) if isinstance(predictor, RuleList) else None
    )
    for row in rows.tolist():
        if explainer:
            grounds = explainer.grounds(row, partial(value, row))
        else:
            parts = sorted(predictor.parts(data, row, model.schema), key=lambda part: -part.share)
            grounds = {"reasons": tuple(_reason(part, classes) for part in parts)}
        yield Explanation(
            label=classes[labels[row]],
            missing=tuple(model.feature_names[j] for j in is_missing[row].nonzero()[0]),
            probabilities=None if probabilities is None else _by(classes, probabilities[row]),
            risks=None if risks is None else _by(choices.tolist(), risks[row]),
            **grounds,
        )


def _encoded(model: Model, X: Any) -> tuple[Encoded, Bools]:
    """Every training column that `X` has, and where their values are missing or unseen."""
    schema, names = model.schema, as_table(X).names
    features = list(range(len(schema.names)))
    if names is not None and schema.is_named:
        given = {*names, *(schema.names[feature] for feature in model.used_features)}
        features = [feature for feature in features if schema.names[feature] in given]
    data = schema.encode(X, features, unseen_is_missing=model.predictor.unseen_is_missing)
    is_missing = np.zeros(data.matrix.shape, bool)
    is_missing[:, features] = np.isnan(data.matrix[:, features])
    for feature in features if len(is_missing) else ():
        if (known := schema.categories[feature]) == () or feature in model.abridged:
            is_missing[:, feature] = given_values(data, feature, schema).codes < 0
        elif known:
            is_missing[:, feature] |= data.matrix[:, feature] == len(known)
    return data, is_missing


class _ListExplainer:
    """The grounds that a list of rules has, for each row of one table."""

    def __init__(self, rule_list: RuleList, model: Model, matrix: Floats) -> None:
        self.rule_list, self.classes = rule_list, model.classes.tolist()
        self.wording = rule_list.wording(model.schema, self.classes)
        self.matrix = with_defined_columns(matrix, rule_list.definitions)
        self.boxes = rule_space(rule_list.rules, self.wording.schema)[1]
        self.inputs = {
            feature: needed_features([feature], rule_list.definitions, rule_list.n_features)
            for box in self.boxes
            for feature in box
        }

    def grounds(self, at: int, category: Callable[[int], Any]) -> dict[str, Any]:
        """`category` gives the row's own value in a categorical column."""
        row, labels = dict(enumerate(self.matrix[at].tolist())), self.rule_list.labels
        failed = [
            tuple(c for c in rule.conditions if not c.holds(row[c.feature]))
            for rule in self.rule_list.rules
        ]
        decider, *later = [rule for rule, own in enumerate(failed) if not own] or [len(failed)]
        also = takewhile(lambda rule: labels[rule] == labels[decider], later)
        is_default = decider == len(failed)
        return {
            "reasons": (self._reason(decider),),
            "also": tuple(map(self._reason, also)),
            "near_misses": tuple(self._near_misses(row, failed, category)) if is_default else (),
            "points": tuple(self._points(row)),
        }

    def _reason(self, at: int) -> Reason:
        rule_list = self.rule_list
        label, rows = self.classes[rule_list.labels[at]], _by(self.classes, rule_list.counts[at])
        if at < rule_list.size:
            tests = tuple(map(self.wording.condition, rule_list.rules[at].conditions))
            return Reason(f"rule {at + 1}", tests, label, rows, 1.0)
        is_winner = rule_list.n_before_winner is not None
        test = f"{name_text(label)} {MOST_POINTS}" if is_winner else "no rule matches"
        return Reason("the default", (test,), label, rows, 1.0)

    def _points(self, row: dict[int, float]) -> Iterator[LinePoints]:
        if (card := self.rule_list.scorecard) is None:
            return
        lines = [LinePoints("to start", card.start)]
        for line in card.lines:
            if times := line.times_in(row):
                lines.append(
                    LinePoints(self.wording.line(line), tuple(times * p for p in line.points))
                )
        yield from lines
        yield LinePoints(
            "in all", tuple(map(sum, zip(*(each.points for each in lines), strict=True)))
        )

    def _near_misses(
        self,
        row: dict[int, float],
        failed: list[tuple[Condition, ...]],
        category: Callable[[int], Any],
    ) -> Iterator[NearMiss]:
        labels, categories = self.rule_list.labels, self.wording.schema.categories
        nearest: dict[tuple[Condition, ...], int] = {}
        for at in sorted(
            range(len(failed))[: self.rule_list.n_before_winner], key=lambda at: len(failed[at])
        ):
            if len(nearest) == _MOST_NEAR_MISSES or len(failed[at]) > len(
                next(iter(nearest), failed[at])
            ):
                break
            if labels[at] != labels[-1] and self._would_decide(at, failed):
                nearest.setdefault(failed[at], at)  # two rules may give the same reason

        def value(feature: int) -> Any:
            if feature < self.wording.n_features and categories[feature] is not None:
                return category(feature)
            return None if math.isnan(row[feature]) else row[feature]

        for needs, at in nearest.items():
            texts, values = map(self.wording.condition, needs), (value(c.feature) for c in needs)
            yield NearMiss(at + 1, self.classes[labels[at]], tuple(texts), tuple(values))

    def _would_decide(self, at: int, failed: list[tuple[Condition, ...]]) -> bool:
        """Whether the row gets the rule's prediction, however it comes to meet its conditions."""
        box, labels, changed = (
            self.boxes[at],
            self.rule_list.labels,
            {c.feature for c in failed[at]},
        )
        moved = set().union(*(self.inputs[feature] for feature in changed))
        shaken = {feature for feature, inputs in self.inputs.items() if inputs & moved}
        rivals = (
            self.boxes[rival]
            for rival in range(at)
            if labels[rival] != labels[at] and all(c.feature in shaken for c in failed[rival])
        )
        is_taken = any(all(own.get(f, -1) & box[f] for f in changed) for own in rivals)
        return all(box.values()) and not is_taken and shaken & box.keys() == changed


def _reason(part: Part, classes: list[Any]) -> Reason:
    rows = _by(classes, part.counts)
    return Reason(part.title, part.conditions, classes[part.label], rows, part.share)


def _by(classes: list[Any], values: Floats) -> dict[Any, float]:
    return dict(zip(classes, values.tolist(), strict=True))


def _as_rows(row: Any) -> Any:
    """The row as a table, of its own kind where it has one, since a black box may need that."""
    if is_frame(row):
        return row
    if isinstance(row, Mapping):
        return row if row and all(map(is_vector, row.values())) else [row]
    if library_of(row) == "pandas" and hasattr(row, "to_frame"):
        frame = row.to_frame().T.infer_objects()
        return [list(row.to_numpy())] if is_default_axis(list(row.index)) else frame
    if isinstance(row, (np.ndarray, np.void)) and row.dtype.names:
        return np.asarray(row).reshape(-1)
    if not is_vector(row):
        raise TypeError(f"row must be a sequence or a dict of one row's values, not {shown(row)}")
    if isinstance(row, np.ndarray):
        return row[None] if row.ndim == 1 else row
    first = next(iter(row), None)
    is_table = is_vector(first) or isinstance(first, Mapping)
    return row if is_table else [row]  # whole, since a row from `read_table` knows its names
