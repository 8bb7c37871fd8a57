"""One self-contained page that says what a model is, how it did, and how it was made."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import numpy as np

from metacost_nb.common.arrays import Floats, Frozen, read_only
from metacost_nb.common.checks import muted, shown
from metacost_nb.common.layout import TextTable, as_html, figure, percent, ranged, span
from metacost_nb.common.wording import counted, name_text, weight_text
from metacost_nb.costs.forms import stated_costs
from metacost_nb.model.model import Model, as_model
from metacost_nb.model.record import data_hash
from metacost_nb.report.by_rule import rule_name
from metacost_nb.report.charts import Point, dot_chart, most_points
from metacost_nb.report.decisions import DecidedRows, decided_rows
from metacost_nb.report.diff import Diff, diff
from metacost_nb.report.discrimination import band_name
from metacost_nb.report.drift import Drift, drift
from metacost_nb.report.evaluation import Evaluation, evaluate, rated_classes, sections, verdict
from metacost_nb.report.segments import SegmentScore, segment_name, segment_scores
from metacost_nb.rules.checking import ConstraintCheck, check_constraints
from metacost_nb.table.labels import positions_in
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import training_set

# Every rule is scoped to the article, so that it restyles no notebook that shows it.
_STYLE = """
.validation { max-width: 50rem; margin: 0 auto; padding: 1.5rem; color: #1a1a1a; background: #fff;
  font: 14px/1.5 system-ui, Helvetica, Arial, sans-serif; overflow-wrap: break-word }
.validation h1 { font-size: 1.8em; margin: 0 0 .6em }
.validation h2 { font-size: 1.25em; margin: 1.8em 0 .5em; border-bottom: 2px solid #0072b2 }
.validation section { overflow-x: auto }
.validation table { border-collapse: collapse; margin: .8em 0; font-size: .92em; width: 100% }
.validation th, .validation td { padding: .25em .5em; border-bottom: 1px solid #ddd;
  vertical-align: top; font-variant-numeric: tabular-nums }
.validation th { border-bottom-color: #555; vertical-align: bottom }
.validation table:has(th:nth-child(8)) { font-size: .8em }
.validation .interval { white-space: nowrap }
.validation p, .validation pre { white-space: pre-wrap } .validation pre { font-size: .85em }
.validation .findings { background: #f1f6fa; border-left: 4px solid #0072b2; padding: .7em 2em }
.validation .warning { color: #a33f00; font-weight: 600 }
.validation .signatures td { height: 2.6em; width: 33%; border-bottom-color: #555 }
.validation figure { margin: 1.2em 0 }
.validation figcaption { color: #555; font-size: .92em; margin-bottom: .4em }
.validation svg { width: 100%; font-size: 12px }
.validation .name { text-anchor: end; font: 11.5px Menlo, Consolas, monospace }
.validation .tick { text-anchor: middle; fill: #555 }
.validation .grid { stroke: #e3e3e3 } .validation .zero { stroke: #777 }
.validation .plain { color: #0072b2 } .validation .marked { color: #d55e00 }
.validation .bar { stroke: currentColor; stroke-width: 2 } .validation .dot { fill: currentColor }
.validation .ring { fill: none; stroke: #1a1a1a }
@media print {
  .validation { max-width: none; padding: 0; font-size: 10pt }
  .validation section { overflow-x: visible }
  .validation :is(h2, p:has(+ table, + div), section:nth-last-child(2)) { break-after: avoid }
  .validation :is(tr, figure, section:last-child) { break-inside: avoid }
  .validation table:not(:has(tr:nth-child(11))) { break-inside: avoid }
}"""


class ValidationReport(Frozen):
    """The result of `validation_report`. `str()` gives the page, and a notebook shows it."""

    title: str
    _article: str

    def __str__(self) -> str:
        return (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            '<meta http-equiv="Content-Security-Policy" '
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
            f"<title>{_in_ascii(escape(self.title))}</title><style>{_STYLE}</style></head>\n"
            f"<body>{self._article}</body></html>\n"
        )

    def __repr__(self) -> str:
        return f"<ValidationReport {shown(self.title)}; write str() of it to an .html file>"

    def _repr_html_(self) -> str:
        return f"<style>{_STYLE}</style>{self._article}"


def validation_report(
    model: Model,
    X: Any,
    y: Any,
    C: Any = None,
    *,
    baseline: Any = None,
    by: Any = None,
    time: Any = None,
    capacity: int | None = None,
    wanted: Any = None,
    title: str = "Model validation report",
    class_shares: Any = None,
    sample_weight: Any = None,
) -> ValidationReport:
    """One document to sign, from rows that the model has not seen.

    It has the policy, the results of `evaluate` (whose options it takes), `diff` and `drift`, the
    effect of blanks, each constraint checked afresh, and the record of the fit.
    """
    if not isinstance(title, str):
        raise TypeError(f"title must be text, not {shown(title)}")
    weighting = {"class_shares": class_shares, "sample_weight": sample_weight}
    segments = {"by": by, "time": time, "capacity": capacity, "wanted": wanted}
    report = evaluate(as_model(model), X, y, C, baseline=baseline, **segments, **weighting)
    with muted(UserWarning):  # `evaluate` has given them
        decided = decided_rows(model, X, y, C, **weighting)
        moved = _drift(model, X, decided.test.real_weights)
        checks = [*check_constraints(model), *_shares_now(model, decided)]
        blanks = _blanks(model, X, decided)
        changes = "" if baseline is None else _changes(diff(baseline, model, X, y, C, **weighting))
    parts = {name: as_html(blocks) for name, blocks in sections(report).items()}
    warnings = [f"Not kept: {check.text}." for check in checks if not check.holds]
    if _are_training_rows(model, X, y, decided.test.weights):
        warnings.append("These are the model's own training rows, so its costs look too low.")
    if failed := [score.rule for score in report.by_rule if not score.held_up]:
        names = (f"rule {number}" if number else 'the "otherwise" line' for number in failed)
        warnings.append(f"Did not hold up on these rows: {' and '.join(names)}.")
    if moved.shifted:
        warnings.append("These rows have drifted from the training rows.")
    rows = [[c.text, "kept" if c.holds else "NOT KEPT", c.evidence] for c in checks]
    constraints = TextTable(["constraint", "result", "evidence"], rows, 3)
    no_limit = "<p>This section leaves out the limit on reviews.</p>" * (capacity is not None)
    contents = {
        "Findings": _findings(report, warnings),
        "The policy": _policy(model),
        "What it costs": _given_costs(C, decided) + parts["cost"] + _cost_chart(report),
        "Changes from the baseline": changes and no_limit + changes,
        "How each rule held up": parts["rules"] and no_limit + parts["rules"] + _rule_chart(report),
        "Ranking and calibration": parts["ranking"] + _calibration_chart(report),
        "By group": parts["groups"] + _segment_charts(report, report.by_group),
        "By period": parts["periods"] + _segment_charts(report, report.by_period),
        "Drift since training": moved._repr_html_(),
        "What a blank does": no_limit + blanks,
        "Constraints": as_html([constraints if checks else "The model was given no constraints."]),
        "To reproduce the fit": _record(model),
        "Sign-off": _SIGN_OFF,
    }
    filled = [(heading, html) for heading, html in contents.items() if html]
    body = "\n".join(
        f"<section><h2>{number}. {heading}</h2>{html}</section>"
        for number, (heading, html) in enumerate(filled, 1)
    )
    body = re.sub(
        r"(\([^\s<>]+ to [^\s<>]+\))</td>", r'<span class="interval">\1</span></td>', body
    )
    start = f'<article class="validation tex2jax_ignore mathjax_ignore"><h1>{escape(title)}</h1>'
    return ValidationReport(title=title, _article=_in_ascii(f"{start}\n{body}</article>"))


_SIGN_OFF = (
    "<p>This report measures the model on the rows given to it. Its intervals allow for chance in "
    "those rows, taken as independent. It does not show that any law or regulation is met.</p>"
    '<table class="signatures"><tr><td>Name</td><td>Signature</td><td>Date</td></tr></table>'
)


def _in_ascii(html: str) -> str:
    """So that the page is right in whatever encoding it is written."""
    return html.encode("ascii", "xmlcharrefreplace").decode()


def _drift(model: Model, X: Any, weights: Floats) -> Drift:
    """Of rows thinned in proportion to their weights, so that they stand for the population."""
    is_kept = np.diff(np.floor((weights / weights.max()).cumsum()), prepend=0) > 0
    return drift(model, X if is_kept.all() else as_table(X).take_rows(np.flatnonzero(is_kept)))


def _findings(report: Evaluation, warnings: list[str]) -> str:
    lines = [f"On {counted(report.rows, 'row')} the model costs {figure(report.mean_cost)} a row."]
    blind = "constant prediction" + " within the limits" * (len(report.constant_shares) > 1)
    for name, other in (blind, report), ("baseline", report.baseline):
        if other is not None:
            lines.append(
                f"{verdict(other.saved_interval, name)} It saves {figure(other.saved)} a row "
                f"(95% interval {span(other.saved_interval)})."
            )
    if report.capacity is not None:
        lines.append(f"These figures allow {counted(report.capacity.limit, 'review')} a period.")
    at = report.classes.tolist().index(report.wanted)
    if behind := [group for group in report.by_group if group.ratio_intervals[at][1] < 1]:
        least = min(behind, key=lambda group: group.ratios[at])
        best = next(group for group in report.by_group if group.ratio_intervals[at] == (1, 1))
        lines.append(
            f'The group "{segment_name(least)}" is predicted {name_text(report.wanted)} '
            f'{least.ratios[at]:.2f} times as often as the best-treated, "{segment_name(best)}" '
            f"(95% interval {span(least.ratio_intervals[at], '{:.2f}'.format)})."
        )
    items = [f"<li>{escape(line)}</li>" for line in lines]
    items += [f'<li class="warning">{escape(line)}</li>' for line in warnings]
    return f'<ul class="findings">{"".join(items)}</ul>'


def _policy(model: Model) -> str:
    lines = [(text, points[0]) for text, points in most_points(model) if len(points) == 1]
    points = [Point(text, most, (min(most, 0), max(most, 0))) for text, most in lines]
    chart = dot_chart("The most points that each line can add or take.", points)
    return (model._repr_html_() or f"<pre>{escape(str(model))}</pre>") + chart


def _given_costs(C: Any, decided: DecidedRows) -> str:
    if C is None:
        return ""
    costs = stated_costs(C, decided.classes)._in_words(np.flatnonzero(decided.test.factors))
    return as_html([f"These rows are priced by costs that were given for this report.\n{costs}"])


def _cost_chart(report: Evaluation) -> str:
    points = [
        Point("this model", report.mean_cost, report.interval),
        Point("best constant prediction", report.constant_cost),
        Point("baseline", report.baseline.mean_cost if report.baseline else np.nan),
    ]
    return dot_chart("Cost a row. Here and below, a bar is a 95% interval.", points)


def _changes(found: Diff) -> str:
    points = []
    for swap in found.swaps:
        saved = swap.share * ((swap.old_cost or 0) - (swap.new_cost or 0))
        points.append(
            Point(f"{name_text(swap.old)} to {name_text(swap.new)}", saved, is_marked=saved < 0)
        )
    return found._repr_html_() + dot_chart("What each move adds to the saving a row.", points)


def _rule_chart(report: Evaluation) -> str:
    classes, rated, points = report.classes.tolist(), rated_classes(report), []
    for s in report.by_rule:
        j = rated[0] if len(rated) == 1 else classes.index(s.predicted)
        rates = s.rates[j], s.rate_intervals[j], s.training_rates[j]
        points.append(
            Point(f"{rule_name(s.rule)} ({name_text(s.predicted)})", *rates, not s.held_up)
        )
    rate = f"true {name_text(classes[rated[0]])}" if len(rated) == 1 else "correct"
    caption = f"Share {rate} in each rule, on these rows (dot) and in training (ring)."
    return dot_chart(caption, points, _short_percent)


def _calibration_chart(report: Evaluation) -> str:
    if len(report.rankings) != 1:
        return ""
    [(label, _, _, bands)] = report.rankings
    points = [
        Point(band_name(band), band.observed, band.interval, band.predicted) for band in bands
    ]
    caption = (
        f"Share true {name_text(label)} by its probability, observed (dot) and predicted (ring)."
    )
    return dot_chart(caption, points, _short_percent)


def _segment_charts(report: Evaluation, scores: Sequence[SegmentScore]) -> str:
    at = report.classes.tolist().index(report.wanted)
    rates = [Point(segment_name(s), s.decision_rates[at], s.decision_intervals[at]) for s in scores]
    costs = [Point(segment_name(s), s.mean_cost, s.interval) for s in scores]
    chart = dot_chart(f"Share predicted {name_text(report.wanted)}.", rates, _short_percent)
    return chart + dot_chart("Cost a row.", costs)


def _short_percent(share: float) -> str:
    return f"{100 * share:g}%"


def _blanks(model: Model, X: Any, decided: DecidedRows) -> str:
    """The decisions if one column that the model uses were blank in every row."""
    if model.predictor.kind is None:
        return as_html(["Not measured, since a black box may not take a blank."])
    (data, rows), test = model.encode(X), decided.test
    places, names = positions_in(decided.classes, model.classes), decided.classes.tolist()
    matrix, table = data.matrix.copy(), []
    for feature in model.used_features:
        matrix[:, feature] = np.nan
        now = places[model.predictor.decide(data._replace(matrix=read_only(matrix)), rows)]
        matrix[:, feature] = data.matrix[:, feature]
        is_changed = now != decided.predicted
        moves = np.bincount(decided.predicted * len(names) + now, test.real_weights * is_changed)
        was, becomes = (name_text(names[at]) for at in divmod(int(moves.argmax()), len(names)))
        shares = (test.mean(1.0 * each) for each in (np.isnan(data.matrix[:, feature]), is_changed))
        name = name_text(model.feature_names[feature])
        move = f"{was} to {becomes}" if moves.any() else "none"
        table.append([name, move, *map(percent, shares), figure(test.mean(test.costs(now)))])
    if not table:
        return as_html(["The model uses no column."])
    header = ["column", "commonest move", "blank now", "decisions changed", "cost a row"]
    cost = figure(test.mean(test.costs(decided.predicted)))
    intro = f"Each used column in turn is made blank in every row. As given, a row costs {cost}:"
    return as_html([intro, TextTable(header, table, n_text_columns=2)])


def _shares_now(model: Model, decided: DecidedRows) -> Iterator[ConstraintCheck]:
    """A limit that training just met is passed on half of all test sets, so chance is allowed."""
    together = np.zeros_like(decided.predicted)
    for label, limit in (model.constraints.max_share or {}).items():
        [score] = segment_scores(decided.test, decided.predicted, [None], together)
        at = decided.classes.tolist().index(label)
        share, interval = score.decision_rates[at], score.decision_intervals[at]
        text = f"These rows keep the limit of {100 * limit:g}% on {name_text(label)}, within chance"
        yield ConstraintCheck(text, interval[0] <= limit, ranged(share, interval, percent))


def _are_training_rows(model: Model, X: Any, y: Any, weights: Floats) -> bool:
    if model.record is None or model.record.n_rows != len(weights):
        return False
    try:
        if (table := as_table(X)).names and {*model.feature_names} < {*table.names}:
            X = table.take_columns([*map(table.names.index, model.feature_names)])
        with muted(UserWarning):
            rows = training_set(X, y, weights, model.feature_names, [*model.categories] or None)
            return data_hash(rows.over(model.classes)) == model.record.data_hash
    except (TypeError, ValueError):  # such as of a column that is absent: these are other rows
        return False


def _record(model: Model) -> str:
    if (record := model.record) is None:
        return as_html(["The model holds no record of its fit."])
    options = ", ".join(f"{name}={value}" for name, value in record.options.items())
    rows = [
        ["method", model.heading[0]],
        ["metacost_nb version", record.version],
        ["seed", "none is used" if record.seed is None else str(record.seed)],
        ["options", options or "none"],
        ["training rows", weight_text(record.n_rows)],
        ["SHA-256 of the training data", record.data_hash],
    ]
    return as_html(["With the costs and constraints above:", TextTable(["item", "value"], rows, 2)])
