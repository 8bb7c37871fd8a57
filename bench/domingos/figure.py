"""Figure 1: MetaCost's cost against each rival's, a point for each set and cost model."""

from __future__ import annotations

from pathlib import Path

from bench.domingos.summary import RIVALS, Summary
from bench.protocol import MULTICLASS_MODELS, TWO_CLASS_MODELS

_MARKERS = dict(zip(TWO_CLASS_MODELS + MULTICLASS_MODELS, "os^os", strict=True))


def draw(summary: Summary, path: Path) -> None:
    from matplotlib.figure import Figure

    groups = {"multiclass": MULTICLASS_MODELS, "two classes": TWO_CLASS_MODELS}
    groups = {name: models for name, models in groups.items() if summary.sets(models[0])}
    picture = Figure(figsize=(11, 3.7 * len(groups)), layout="constrained")
    grid = picture.subplots(len(groups), len(RIVALS), squeeze=False, sharex="row", sharey="row")
    for row, (group, cost_models) in zip(grid, groups.items(), strict=True):
        for axes, rival in zip(row, RIVALS, strict=True):
            for cost_model in cost_models:
                ours, theirs = (
                    [summary.ours[name, cost_model, method] for name in summary.sets(cost_model)]
                    for method in ("metacost", rival)
                )
                marker = _MARKERS[cost_model]
                axes.scatter(ours, theirs, s=22, alpha=0.8, marker=marker, label=cost_model)
            axes.axline((0, 0), slope=1, color="grey", lw=0.8)
            axes.set(xlabel="MetaCost's cost", ylabel=f"{rival} cost", title=f"{group}: {rival}")
        most = max(row[0].get_xlim()[1], row[0].get_ylim()[1])
        row[0].set(xlim=(0, most), ylim=(0, most))
        row[0].legend(title="cost model", loc="lower right")
    picture.suptitle("Above the line, MetaCost is cheaper")
    picture.savefig(path, dpi=90)
