"""What changes between two models: the edits in words, and the rows that move."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from metacost_nb.common.arrays import Array, Ints
from metacost_nb.common.layout import Block, Report, TextTable, figure, percent, span
from metacost_nb.common.pickling import pickled
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.model.model import Model, as_model
from metacost_nb.report.by_rule import rates_shown, rule_name
from metacost_nb.report.decisions import classes_of, decided_by, decided_rows, wanted_class
from metacost_nb.report.evaluation import against
from metacost_nb.report.means import Interval
from metacost_nb.rules.checking import check_constraints
from metacost_nb.rules.definitions import Formula
from metacost_nb.rules.rule_list import RuleList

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
    rates: tuple[float, ...] | None
    old_cost: float | None
    new_cost: float | None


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
    _rates_shown: Sequence[int] = ()

    def _blocks(self) -> list[Block]:
        moved = (
            f"{weight_text(sum(swap.rows for swap in self.swaps))} of {counted(self.rows, 'row')}"
        )
        lines = [f"The decision changes for {moved} ({percent(self.changed)})."]
        if self.swaps and self.saved_interval is not None:
            interval = f"paired 95% interval {span(self.saved_interval)}"
            lines.append(f"The new model saves {figure(self.saved)} a row ({interval}).")
        edits = (
            TextTable(["Edits:"], [[edit] for edit in self.edits]) if self.edits else "No edits."
        )
        return [edits, "\n".join(lines), *self._swap_tables()]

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
    if C is None and y is not None:  # those that price the most decisions, the new one's on a tie
        own = [m for m in (new, old) if isinstance(m, Model) and m.costs is not None]
        C = max(own, key=lambda model: len(model.classes)).costs if own else None
    # Labels or costs that are lacking get stand-ins, and what follows from those is left out.
    labels = (new if hasattr(new, "predict") else as_model(new)).predict(X) if y is None else y
    weighting = class_shares, sample_weight
    after = decided_rows(new, X, labels, {} if C is None else C, *weighting, classes_of(old))
    before, test, names = decided_by(old, "old", X, after), after.test, after.classes.tolist()
    was, now, k, swaps = before.predicted, after.predicted, len(names), []
    pairs = np.where((was != now) & (test.weights > 0), was * k + now, -1)
    totals: Array = np.bincount(test.true, test.real_weights)
    for pair in np.unique(pairs[pairs >= 0]).tolist():
        rows, (i, j) = np.flatnonzero(pairs == pair), divmod(pair, k)
        part = test.take(rows)
        real = np.bincount(part.true, part.real_weights, k)
        sizes = float(part.weights.sum()), float(real.sum() / totals.sum())
        rates = None if y is None else tuple((real / real.sum()).tolist())
        costs = [None if C is None else part.mean(part.costs(label)) for label in (i, j)]
        rules = _movers(before.rules, after.rules, rows, part.weights)
        swaps.append(Swap(names[i], names[j], *sizes, rules, rates, *costs))
    overall = against(test, now, was)
    return Diff(
        classes=after.classes,
        rows=float(test.weights.sum()),
        edits=tuple(_edits(old, new)),
        changed=overall.changed,
        swaps=tuple(sorted(swaps, key=lambda swap: -swap.rows)),
        saved=None if C is None else overall.saved,
        saved_interval=None if C is None else overall.saved_interval,
        _rates_shown=() if y is None else rates_shown(totals, wanted_class(None, new, after)),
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

    name: str
    text: str
    tests: tuple[tuple[str, str], ...]  # each one's column, and its text
    outcome: str


def _edits(old: Any, new: Any) -> Iterator[str]:
    if not all(isinstance(m, Model) and isinstance(m.predictor, RuleList) for m in (old, new)):
        yield "These are not both lists of rules, so only their decisions are compared."
        return
    (before, old_lines, old_rules), (after, new_lines, new_rules) = _parts(old), _parts(new)
    yield from _entry_edits(old_lines, new_lines, is_ordered=False)
    yield from _entry_edits(old_rules, new_rules, is_ordered=True)
    for name in {**before, **after}:
        if name not in after or name not in before:
            verb, value = ("New", after[name]) if name in after else ("Dropped", before[name])
            yield f"{verb} {name}: {value}."
        elif before[name] != after[name]:
            yield f"The {name}: {before[name]} becomes {after[name]}."
    agreed, now = _terms(old), _terms(new)
    yield from (f"New {term}." for term in now if term not in agreed)
    yield from (f"Dropped {term}." for term in agreed if term not in now)


def _terms(model: Model) -> list[str]:
    """Its costs and its constraints, a sentence each."""
    costs = [] if model.costs is None else model.heading[1].splitlines()[1:]
    terms = [f"cost: {line.strip().removesuffix('.')}" for line in costs]
    return terms + [f"constraint: {check.text}" for check in check_constraints(model)]


def _entry_edits(old: list[_Entry], new: list[_Entry], is_ordered: bool) -> Iterator[str]:
    """Rules are ordered, and a scorecard's lines are not."""
    match = _matched(old, new, is_ordered)
    order = [match[j] for j in sorted(match)]
    runs = SequenceMatcher(None, order, sorted(order), autojunk=False).get_matching_blocks()
    in_place = {i for start, _, size in runs for i in order[start : start + size]}
    for j, entry in enumerate(new):
        if (i := match.get(j)) is None:
            yield f"New {entry.name}: {entry.text}."
            continue
        changes = _changes(old[i], entry)
        if is_ordered and i not in in_place:
            changes.append("it moves past other rules")
        if changes:
            name = f"{old[i].name} {old[i].text}"
            if is_ordered:
                name = old[i].name + f" (now {j + 1})" * (i != j)
            yield f"{name[0].upper()}{name[1:]}: {'; '.join(changes)}."
    yield from (f"Dropped {e.name}: {e.text}." for i, e in enumerate(old) if i not in order)


def _parts(model: Model) -> tuple[dict[str, str], list[_Entry], list[_Entry]]:
    """What has a name of its own, the scorecard's lines, and the rules."""
    rule_list, classes = model.predictor, model.classes.tolist()
    assert isinstance(rule_list, RuleList)
    words, card = rule_list.wording(model.schema, classes), rule_list.scorecard
    named = {"form": rule_list.form, "default": name_text(classes[rule_list.labels[-1]])}
    for formula in rule_list.definitions:
        if isinstance(formula, Formula) and formula.name:
            named[f"formula {name_text(formula.name)}"] = words.formula(formula)

    def points(values: tuple[int, ...]) -> str:
        by_class = (f"{name_text(c)} {p:+}" for c, p in zip(classes, values, strict=False))
        return f"{values[0]:+}" if len(values) == 1 else f"({', '.join(by_class)})"

    if card is not None:
        named["starting points"] = points(card.start)
    lines, rules = [], []
    for line in card.lines if card else ():
        asked, columns = words.line(line), ", ".join(map(words.feature, line.features))
        gives = points(line.points)
        lines.append(_Entry("line", f"{gives} {asked}", ((columns, asked),), gives))
    for number, (conditions, label, _) in enumerate(rule_list.rules, 1):
        tests = tuple((words.feature(c.feature), words.condition(c)) for c in conditions)
        text = f"if {words.conditions(conditions)} then {name_text(classes[label])}"
        rules.append(_Entry(f"rule {number}", text, tests, name_text(classes[label])))
    return named, lines, rules


def _matched(old: list[_Entry], new: list[_Entry], are_rules: bool) -> dict[int, int]:
    """By position, the old entry that each new one is most like, if it is like any."""
    likeness = []
    for (i, before), (j, after) in product(enumerate(old), enumerate(new)):
        ours, theirs = ({column for column, _ in entry.tests} for entry in (before, after))
        shared, same = _overlap(ours, theirs), _overlap({*before.tests}, {*after.tests})
        is_other_outcome = before.outcome != after.outcome
        if same == 1 or (shared >= 0.5 and not (are_rules and is_other_outcome)):
            likeness.append((-shared - same, is_other_outcome, abs(i - j), i, j))
    match: dict[int, int] = {}
    for *_, i, j in sorted(likeness):
        if j not in match and i not in match.values():
            match[j] = i
    return match


def _overlap(first: set[Any], second: set[Any]) -> float:
    return len(first & second) / len(first | second) if first or second else 1.0


def _changes(old: _Entry, new: _Entry) -> list[str]:
    gained, changes = [test for test in new.tests if test not in old.tests], []
    for column, text in (test for test in old.tests if test not in new.tests):
        if successor := next((test for test in gained if test[0] == column), None):
            gained.remove(successor)
        changes.append(f"{text} becomes {successor[1]}" if successor else f"it drops {text}")
    changes += [f"it adds {text}" for _, text in gained]
    return changes + [f"{old.outcome} becomes {new.outcome}"] * (old.outcome != new.outcome)
