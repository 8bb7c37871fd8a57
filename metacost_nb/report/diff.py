"""What changes between two models: the edits in words, and the rows that move."""

from __future__ import annotations

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Ints
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import bind_costs
from metacost_nb.model.model import Estimator, Model
from metacost_nb.report.baseline import classes_of, decisions, read_spelt
from metacost_nb.report.by_rule import rates_shown, rule_name
from metacost_nb.report.evaluation import wanted_class
from metacost_nb.report.means import Interval, ScoredRows
from metacost_nb.rules.definitions import Formula
from metacost_nb.rules.rule_list import RuleList
from metacost_nb.table.class_shares import share_factors
from metacost_nb.table.labels import positions_in, sorted_labels
from metacost_nb.table.training import read_weights

_MOST_SWAPS_SHOWN, _MOST_RULES_SHOWN = 20, 3


@pickled
class Swap(NamedTuple):
    """The rows that move from the decision `old` to `new`.

    `rules` has (old rule, new rule, rows), the most rows first; a rule is its printed number, 0
    for the default, or None in a model that is no list. `rates` follow the classes, and the costs
    are means over these rows. Without labels or costs, those are None.
    """

    old: Any
    new: Any
    rows: float
    share: float
    rules: tuple[tuple[int | None, int | None, float], ...]
    rates: tuple[float, ...] | None = None
    old_cost: float | None = None
    new_cost: float | None = None


class Diff(Report):
    """The result of `diff`. `changed` is the share of the rows whose decision changes.

    `saved` is the old model's mean cost less the new one's, with a paired 95% interval.
    """

    classes: Array
    rows: float
    edits: tuple[str, ...]
    changed: float
    swaps: tuple[Swap, ...]
    saved: float | None = None
    saved_interval: Interval | None = None
    _rates_shown: tuple[int, ...] = ()

    def _blocks(self) -> list[Block]:
        moved = counted(sum(swap.rows for swap in self.swaps), "row changes", "rows change")
        lines = [f"Of {weight_text(self.rows)}, {moved} decision ({percent(self.changed)})."]
        if self.swaps and self.saved_interval is not None:
            interval = f"paired 95% interval {span(self.saved_interval)}"
            lines.append(f"The new model saves {figure(self.saved)} a row ({interval}).")
        return ["\n".join(self.edits) or "No edits.", "\n".join(lines), *self._swap_tables()]

    def _swap_tables(self) -> list[Block]:
        if not (swaps := self.swaps[:_MOST_SWAPS_SHOWN]):
            return []
        header, rows, movers = ["from", "to", "rows", "share"], [], []
        header += [f"true {name_text(self.classes.tolist()[j])}" for j in self._rates_shown]
        header += ["old cost a row", "new cost a row"] * (self.saved is not None)
        for swap in swaps:
            names = [name_text(swap.old), name_text(swap.new)]
            rates = [percent(swap.rates[j]) for j in self._rates_shown] if swap.rates else []
            costs = [figure(cost, 3) for cost in (swap.old_cost, swap.new_cost) if cost is not None]
            rows.append([*names, weight_text(swap.rows), percent(swap.share), *rates, *costs])
            for old, new, n in swap.rules[:_MOST_RULES_SHOWN]:
                movers.append([*names, rule_name(old), rule_name(new), weight_text(n)])
        blocks: list[Block] = [TextTable(header, rows, n_text_columns=2)]
        if len(swaps) < len(self.swaps):
            blocks.append(f"{len(self.swaps) - len(swaps):,} smaller sets are in .swaps.")
        if swaps[0].rules[0][:2] != (None, None):
            header = ["from", "to", "old rule", "new rule", "rows"]
            blocks += ["The rules that move the most:", TextTable(header, movers, n_text_columns=4)]
        return blocks


def diff(
    old: Any,
    new: Any,
    X: Any,
    y: Any = None,
    C: Any = None,
    *,
    class_shares: Any = None,
    sample_weight: Any = None,
) -> Diff:
    """The edits from one model to another, and the rows of `X` that move between decisions.

    With `y`, each set of rows that move has its true rates, and its costs under `C` or else the
    models' own. `old` may also be a decision for each row, such as those of today's policy.
    """
    if y is None and (C is not None or class_shares is not None):
        raise ValueError("C and class_shares need y, the true class of each row")
    known = classes_of(new) or classes_of(old)
    after, before = decisions(new, X, "new", known), decisions(old, X, "old", known)
    n_rows = len(after.codes)
    labels, true = ([], np.zeros(n_rows, np.intp)) if y is None else read_spelt(y, "y", known)
    for name, codes in ("old", before.codes), ("y", true):
        if len(codes) != n_rows:
            raise ValueError(f"X has {n_rows} rows, but {name} gives {len(codes)} labels")
    if n_rows == 0:
        raise ValueError("X has no rows to compare the models on")
    if C is None and y is not None:  # those that price the most decisions, the new one's on a tie
        own = [m for m in (new, old) if isinstance(m, Model) and m.costs is not None]
        C = max(own, key=lambda model: len(model.classes)).costs if own else None
    every = sorted_labels([*after.labels, *before.labels, *labels], "old with new and y")
    schema = new.schema if isinstance(new, Estimator) else None
    classes, matrix = bind_costs(
        {} if C is None else C, every, n_rows, allow_absent=True, X=X, schema=schema
    )
    was, now = (positions_in(classes, each.labels)[each.codes] for each in (before, after))
    true = true if y is None else positions_in(classes, labels)[true]
    weights, k = read_weights(sample_weight, n_rows), len(classes)
    totals: Array = np.bincount(true, weights, k)
    factors = share_factors(class_shares, classes, totals)
    test = ScoredRows(matrix, true, weights, np.ones(k) if factors is None else factors)

    pairs, swaps = np.where((was != now) & (weights > 0), was * k + now, -1), []
    total, names = test.real_weights.sum(), classes.tolist()
    for pair in np.unique(pairs[pairs >= 0]).tolist():
        rows, (i, j) = np.flatnonzero(pairs == pair), divmod(pair, k)
        part = test.take(rows)
        real = np.bincount(part.true, part.real_weights, k)
        rules = _movers(before.rules, after.rules, rows, part.weights)
        swap = Swap(names[i], names[j], float(part.weights.sum()), float(real.sum() / total), rules)
        if y is not None:
            swap = swap._replace(rates=tuple((real / real.sum()).tolist()))
        if C is not None:
            swap = swap._replace(
                old_cost=part.mean(part.costs(i)), new_cost=part.mean(part.costs(j))
            )
        swaps.append(swap)
    test, rows = test.merged(was * k + now)
    was, now = was[rows], now[rows]
    return Diff(
        classes=classes,
        rows=float(weights.sum()),
        edits=tuple(_edits(old, new)),
        changed=test.mean(1.0 * (was != now)),
        swaps=tuple(sorted(swaps, key=lambda swap: -swap.rows)),
        saved=None if C is None else test.mean(test.costs(was) - test.costs(now)),
        saved_interval=None if C is None else test.saving_interval(now, was),
        _rates_shown=()
        if y is None
        else tuple(rates_shown(totals, wanted_class(None, new, classes, test))),
    )


def _movers(
    old: Ints | None, new: Ints | None, rows: Ints, weights: Array
) -> tuple[tuple[int | None, int | None, float], ...]:
    numbers = ([None] * len(rows) if each is None else each[rows].tolist() for each in (old, new))
    totals: dict[tuple[int | None, int | None], float] = {}
    for was, now, weight in zip(*numbers, weights.tolist(), strict=True):
        totals[was, now] = totals.get((was, now), 0.0) + weight
    return tuple(sorted(((*pair, n) for pair, n in totals.items()), key=lambda each: -each[2]))


class _Entry(NamedTuple):
    """A rule or a scorecard's line, as it is printed."""

    tests: tuple[tuple[str, str], ...]  # each one's column, and its text
    outcome: str

    @property
    def text(self) -> str:
        return " and ".join(text for _, text in self.tests) or "true"


def _edits(old: Any, new: Any) -> Iterator[str]:
    if not all(isinstance(m, Model) and isinstance(m.predictor, RuleList) for m in (old, new)):
        yield "These are not both lists of rules, so only their decisions are compared."
        return
    (before, old_lines, old_rules), (after, new_lines, new_rules) = _parts(old), _parts(new)
    for name in {**before, **after}:
        if (was := before.get(name, "none")) != (now := after.get(name, "none")):
            yield f"{name}: {was} becomes {now}."
    for i, j in _paired(old_lines, new_lines):
        if i is None or j is None:
            line = old_lines[i or 0] if j is None else new_lines[j]
            yield f"{'Dropped' if j is None else 'New'} line: {line.outcome} {line.text}."
        elif changes := _changes(old_lines[i], new_lines[j]):
            yield f"Line {old_lines[i].outcome} {old_lines[i].text}: {'; '.join(changes)}."
    pairs = _paired(old_rules, new_rules)
    order = [i for i, j in pairs if i is not None and j is not None]
    runs = SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
    in_place = {i for start, _, size in runs for i in order[start : start + size]}
    for i, j in pairs:
        if i is None or j is None:
            rule, at = (old_rules[i or 0], i or 0) if j is None else (new_rules[j], j)
            verb = "Dropped" if j is None else "New"
            yield f"{verb} rule {at + 1}: if {rule.text} then {rule.outcome}."
            continue
        changes = _changes(old_rules[i], new_rules[j])
        if i not in in_place:
            changes.append("it moves past other rules")
        if changes:
            yield f"Rule {i + 1}{f' (now {j + 1})' * (i != j)}: {'; '.join(changes)}."


def _parts(model: Model) -> tuple[dict[str, str], list[_Entry], list[_Entry]]:
    """What has a name of its own, the scorecard's lines, and the rules."""
    rule_list, classes = model.predictor, model.classes.tolist()
    assert isinstance(rule_list, RuleList)
    words, card = rule_list.wording(model.schema, classes), rule_list.scorecard
    named = {"Form": rule_list.form, "Default": name_text(classes[rule_list.labels[-1]])}
    if model.costs is not None:
        named["Costs"] = f"'{' '.join(str(model.costs).split())}'"
    for name, value in model.constraints._asdict().items():
        if value is not None and name != "first":
            named[f"Constraint {name}"] = repr(value)
    for formula in rule_list.definitions:
        if isinstance(formula, Formula) and formula.name:
            named[f"Formula {name_text(formula.name)}"] = words.formula(formula)

    def points(values: tuple[int, ...]) -> str:
        by_class = (f"{name_text(c)} {p:+}" for c, p in zip(classes, values, strict=False))
        return f"{values[0]:+}" if len(values) == 1 else f"({', '.join(by_class)})"

    if card is not None:
        named["Starting points"] = points(card.start)
    lines = [
        _Entry(
            ((", ".join(map(words.feature, line.features)), words.line(line)),), points(line.points)
        )
        for line in (card.lines if card else ())
    ]
    rules = [
        _Entry(
            tuple((words.feature(c.feature), words.condition(c)) for c in rule.conditions),
            name_text(classes[rule.label]),
        )
        for rule in rule_list.rules
    ]
    return named, lines, rules


def _paired(old: list[_Entry], new: list[_Entry]) -> list[tuple[int | None, int | None]]:
    """Each new entry with the old one that it is most like, if any; then the old ones left over."""
    likeness = []
    for i, before in enumerate(old):
        for j, after in enumerate(new):
            ours, theirs = ({column for column, _ in e.tests} for e in (before, after))
            is_same_outcome, same = (
                before.outcome == after.outcome,
                {*before.tests} & {*after.tests},
            )
            shared = len(ours & theirs) / len(ours | theirs) if ours | theirs else 1.0
            if shared == 1 or (shared >= 0.5 and is_same_outcome):
                exact = len(same) / max(len(before.tests), len(after.tests), 1)
                likeness.append((-shared - exact, not is_same_outcome, abs(i - j), i, j))
    match: dict[int, int] = {}
    left = set(range(len(old)))
    for *_, i, j in sorted(likeness):
        if i in left and j not in match:
            match[j] = i
            left.remove(i)
    return [*((match.get(j), j) for j in range(len(new))), *((i, None) for i in sorted(left))]


def _changes(old: _Entry, new: _Entry) -> list[str]:
    gained, changes = [test for test in new.tests if test not in old.tests], []
    for column, text in (test for test in old.tests if test not in new.tests):
        if successor := next((test for test in gained if test[0] == column), None):
            gained.remove(successor)
        changes.append(f"{text} becomes {successor[1]}" if successor else f"it drops {text}")
    changes += [f"it adds {text}" for _, text in gained]
    return changes + [f"{old.outcome} becomes {new.outcome}"] * (old.outcome != new.outcome)
