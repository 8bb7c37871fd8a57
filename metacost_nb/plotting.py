"""Pictures of reports. Matplotlib is imported only when one is asked for."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from metacost_nb.common.layout import figure, printable
from metacost_nb.common.wording import counted
from metacost_nb.experiments.ranking import Comparison, ranked, sized_name
from metacost_nb.experiments.sweeping import Sweep
from metacost_nb.model.model import Model
from metacost_nb.report.charts import most_points
from metacost_nb.report.evaluation import Evaluation, classes_shown
from metacost_nb.search.optimum import Optimum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# These are distinct to colour-blind readers.
_BLUE, _RED, _GREEN, _GREY = "#0072B2", "#D55E00", "#009E73", "#666666"
# Past each of these four, labels would overlap.
_LONGEST_NAME = 28
_MOST_CLASSES_WRITTEN = 12
_MOST_CLASSES_NAMED = 40
_MOST_RATIOS_NAMED = 12
_LARGEST_ON_LOG_AXIS = 1e150  # Matplotlib's ticks can overflow past this


def plot(report: Comparison | Evaluation | Sweep | Optimum | Model) -> Figure:
    """Draw the result of `compare`, `evaluate`, `sweep`, `pso`, `ga` or `sa`, or a scorecard.

    Returns a Matplotlib figure: call its `savefig`, or `matplotlib.pyplot.show()`.
    """
    if isinstance(report, Model) and not most_points(report):
        raise TypeError(
            "plot draws a model only if it has a scorecard; print this one, or use to_dot"
        )
    if (draw := _DRAWERS.get(type(report))) is None:
        raise TypeError(
            "plot needs a scorecard, or the result of compare, evaluate, sweep, pso, ga or sa, "
            f"not a {type(report).__name__}"
        )
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plot needs Matplotlib: pip install matplotlib") from error
    picture = pyplot.figure(layout="constrained")
    with np.errstate(over="ignore", under="ignore"):
        draw(picture, report)
    return picture


def _comparison(picture: Figure, report: Comparison) -> None:
    names, winners = ranked(report.mean), report.beats_constant
    picture.set_size_inches(11, max(4.2, 1.6 + 0.32 * len(names)))
    costs, sizes = picture.subplots(1, 2)
    for is_winner, colour in ((True, _BLUE), (False, _GREY)):
        if group := [name for name in names if (name in winners) == is_winner]:
            costs.errorbar(
                [report.mean[name] for name in group],
                [names.index(name) for name in group],
                xerr=[report.stderr[name] for name in group],
                fmt="o" if is_winner else "s",
                color=colour,
                capsize=3,
                label="beats the constant" if is_winner else "not shown to beat it",
            )
    costs.axvline(report.mean["constant"], color=_RED, ls="--", label="constant prediction")
    costs.set_yticks(range(len(names)), [_literal(name) for name in names])
    costs.set(xlabel="mean cost a row, ± one standard error", title="Cost (lower is better)")
    costs.invert_yaxis()

    sizes.axhline(report.mean["constant"], color=_RED, ls="--")
    sizes.set_ylabel("mean cost a row")
    if "teacher" in report.mean and report.size["teacher"] is None:
        sizes.axhline(report.mean["teacher"], color=_GREEN, ls=":", label="teacher")
    picture.legend(loc="outside lower center", ncols=4, frameon=False)
    (_against_conditions if report.sizes else _against_size)(picture, sizes, report)


def _against_size(picture: Figure, axes: Any, report: Comparison) -> None:
    points, winners = [], report.beats_constant
    for name in ranked(report.mean):
        if (size := report.size[name]) is not None:
            style = {"c": _BLUE} if name in winners else {"c": _GREY, "marker": "s"}
            axes.scatter(size, report.mean[name], **style)
            points.append((size, report.mean[name], _literal(name)))
    axes.set_xscale("symlog", linthresh=1, linscale=0.3)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_xlim(-0.3, 8 * max(1, *(size for size, _, _ in points)))
    axes.set(xlabel="size: leaves, rules or prototypes", title="Cost against size")
    _name_points(picture, axes, points)


def _against_conditions(picture: Figure, axes: Any, report: Comparison) -> None:
    names = [sized_name(size) for size in report.sizes]
    across, up = [report.n_conditions[n] or 0.0 for n in names], [report.mean[n] for n in names]
    errors = [report.stderr[name] for name in names]
    axes.errorbar(across, up, yerr=errors, fmt="o-", color=_BLUE, capsize=3)
    axes.set_xlim(0, 1.25 * max(1, *across))
    axes.set(xlabel="conditions, as a mean over folds", title="Cost against conditions")
    limits = [f"at most {size}" for size in report.sizes]
    _name_points(picture, axes, list(zip(across, up, limits, strict=True)))


def _evaluation(picture: Figure, report: Evaluation) -> None:
    predictions, truths = classes_shown(report.confusion)
    cells = np.ix_(predictions, truths)
    costs, rows = report.confusion_costs[cells], report.confusion[cells]
    is_written = len(predictions) <= _MOST_CLASSES_WRITTEN
    side = min(4 + 0.55 * len(predictions), 10)
    picture.set_size_inches(side + 1.8, side)
    axes, reach = picture.subplots(), float(np.abs(costs).max()) or 1.0
    shades: dict[str, Any] = {"cmap": "Reds", "vmin": 0}
    if costs.min() < 0:
        shades = {"cmap": "RdBu_r", "vmin": -reach}
    image = axes.imshow(costs, vmax=reach, aspect="auto", **shades)
    picture.colorbar(image, label="total cost")
    if len(predictions) <= _MOST_CLASSES_NAMED:
        names = [_literal(label) for label in report.classes.tolist()]
        is_long = sum(len(names[j]) + 2 for j in truths) > 7 * side
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_long else {}
        axes.set_xticks(range(len(truths)), [names[j] for j in truths], **slant)
        axes.set_yticks(range(len(predictions)), [names[i] for i in predictions])
    else:
        axes.set(xticks=[], yticks=[])
    for i, j in np.argwhere(rows * is_written).tolist():
        text = f"cost {figure(costs[i, j])}\n{counted(rows[i, j], 'row')}"
        colour = "white" if abs(costs[i, j]) > 0.6 * reach else "black"
        size = 11 if len(predictions) < 5 else 8
        axes.text(j, i, text, ha="center", va="center", color=colour, size=size)
    axes.set(xlabel="true class", ylabel="predicted class")
    is_mixed = len(report.constant_shares) > 1
    blind = "a blind choice within max_share" if is_mixed else f"always {_literal(report.constant)}"
    picture.suptitle(
        f"Where the cost comes from\n{figure(report.mean_cost)} a row, against "
        f"{figure(report.constant_cost)} for {blind}"
    )


def _sweep(picture: Figure, report: Sweep) -> None:
    picture.set_size_inches(11, 4.6)
    (costs, roc), name = picture.subplots(1, 2), _literal(report.positive)
    low, high = zip(*(each.interval for each in report.evaluations), strict=True)
    costs.plot(report.ratios, report.mean_cost, "o-", color=_BLUE, label="refitted model")
    costs.fill_between(report.ratios, low, high, color=_BLUE, alpha=0.15, label="95% interval")
    costs.plot(report.ratios, report.constant_cost, "x--", color=_RED, label="constant prediction")
    costs.set(xscale="log", xlabel=f"ratio: multiplies the cost of missing {name}")
    costs.set(ylabel="mean cost a row", title="Cost (lower is better)")
    named = np.unique(
        np.linspace(0, len(report.ratios) - 1, _MOST_RATIOS_NAMED).round().astype(int)
    )
    costs.set_xticks(report.ratios[named], [figure(r, 3) for r in report.ratios[named]])
    costs.minorticks_off()
    costs.legend(frameon=False)

    across, up = report.false_positive_rate, report.true_positive_rate
    roc.plot([0, 1], [0, 1], ":", color=_GREY, label="chance")
    roc.plot(across, up, "o-", color=_BLUE, lw=0.7, label="model, marked with its ratio")
    roc.set(xlim=(-0.03, 1.1), ylim=(-0.03, 1.08), title="ROC")
    roc.set(xlabel="false alarms (false positive rate)")
    roc.set(ylabel=f"{name} caught (true positive rate)")
    roc.legend(loc="lower right", frameon=False)
    ratios_at: dict[tuple[float, float], list[str]] = {}
    for at in named[np.isfinite((across + up)[named])]:
        ratios_at.setdefault((across[at], up[at]), []).append(figure(report.ratios[at], 3))
    _name_points(picture, roc, [(*at, ", ".join(texts)) for at, texts in ratios_at.items()])


def _optimum(picture: Figure, report: Optimum) -> None:
    picture.set_size_inches(6.5, 4.2)
    axes, known = picture.subplots(), np.flatnonzero(np.isfinite(report.history))
    values = report.history[known]
    axes.step(known + 1, values, where="post", color=_BLUE)
    axes.plot(known[-1:] + 1, values[-1:], "o", color=_BLUE)
    if len(values) and 0 < values[-1] < values[0] / 100 < _LARGEST_ON_LOG_AXIS:
        axes.set_yscale("log")
    if len(values) and report.evaluations > 100:  # most of the fall comes early
        axes.set_xscale("log")
    axes.set(xlabel="evaluations", ylabel="best value so far")
    axes.set_title(f"Best value {figure(report.value)} in {report.evaluations:,} evaluations")


def _scorecard(picture: Figure, model: Model) -> None:
    """A bar for each line, in one panel, or in one for each class."""
    texts, points = zip(*most_points(model), strict=True)
    by_panel = np.array(points).T
    picture.set_size_inches(min(6 + 2 * len(by_panel), 30), min(1.6 + 0.3 * len(texts), 60))
    panels = picture.subplots(1, len(by_panel), sharex=True, sharey=True, squeeze=False)[0]
    for axes, label, most in zip(panels, model.classes.tolist(), by_panel, strict=False):
        bars = axes.barh(range(len(most)), most, color=[_RED if p > 0 else _BLUE for p in most])
        axes.bar_label(bars, [f"{p:+}" if p else "" for p in most], padding=2, size=9)
        axes.axvline(0, color=_GREY, lw=0.8)
        axes.set(xmargin=0.25, title=_literal(label) if len(panels) > 1 else "")
        axes.use_sticky_edges = False
    panels[0].set_yticks(range(len(texts)), [_literal(text, 2 * _LONGEST_NAME) for text in texts])
    panels[0].invert_yaxis()
    picture.suptitle("The most points that each line can add or take")


def _name_points(picture: Figure, axes: Any, points: list[tuple[float, float, str]]) -> None:
    """Write each name in the nearest place where it covers no point and no other name."""
    from matplotlib.transforms import Bbox

    picture.draw_without_rendering()  # settles the layout, which the pixels below depend on
    dots = [axes.transData.transform((x, y)) for x, y, _ in points]
    taken = [Bbox([dot - 4, dot + 4]) for dot in dots]
    line = {"arrowstyle": "-", "color": _GREY, "lw": 0.5, "shrinkA": 0}
    for x, y, name in points:
        text = axes.annotate(name, (x, y), (0, 0), textcoords="offset points", size=9)
        for rise, side in ((rise, side) for rise in (-11, 3, -22, 14, -33, 25) for side in (1, -1)):
            text.set(position=(6 * side, rise), ha="left" if side > 0 else "right")
            box = text.get_window_extent()
            is_inside = axes.bbox.contains(*box.p0) and axes.bbox.contains(*box.p1)
            if is_inside and not box.count_overlaps(taken):
                break
        if abs(rise) > 11:
            axes.annotate("", (x, y), (6 * side, rise + 4), "data", "offset points", line)
        taken.append(box)


def _literal(label: Any, longest: int = _LONGEST_NAME) -> str:
    """Matplotlib would read what lies between dollar signs as a formula."""
    text = printable(str(label))
    short = text if len(text) <= longest else text[: longest - 1] + "…"
    return short.replace("$", r"\$")


_DRAWERS: dict[type, Callable[[Figure, Any], None]] = {
    Comparison: _comparison,
    Evaluation: _evaluation,
    Sweep: _sweep,
    Optimum: _optimum,
    Model: _scorecard,
}
