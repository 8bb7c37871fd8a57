import itertools
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

import metacost_nb as mc
from metacost_nb.common.arrays import replaced
from tests.rules.forms import hand_built

matplotlib.use("agg")
FORMULA = r"$\oops{$"
y = np.array([FORMULA, "ok", "ok"] * 20)
X = np.random.default_rng(0).normal(size=(60, 1)) + (y == "ok")[:, None]


@pytest.fixture(autouse=True)
def _close_pictures():
    yield
    pyplot.close("all")


def drawn(report):
    picture = mc.plot(report)
    picture.canvas.draw()  # fails if a label is read as a formula
    return picture.axes


def test_a_comparison_shows_each_cost_by_its_name_and_size():
    own = {FORMULA: lambda X, y, C: mc.fit_rules(X, y)}
    report = mc.compare(X, y, {FORMULA: 3}, methods=["rules", "undersample", own], n_jobs=1)
    costs, sizes = drawn(report)
    names = [tick.get_text().replace(r"\$", "$") for tick in costs.get_yticklabels()]
    dots = [dot for bars in costs.containers for dot in bars[0].get_xydata()]
    assert {names[int(at)]: cost for cost, at in dots} == report.mean
    assert sorted(tuple(dots.get_offsets()[0]) for dots in sizes.collections) == sorted(
        (report.size[name], report.mean[name]) for name in names
    )
    boxes = [text.get_window_extent() for text in sizes.texts if text.get_text()]
    assert len(boxes) == 4
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


@pytest.mark.compiled
def test_sizes_are_drawn_between_the_constant_and_the_teacher():
    report = mc.compare(X, y, {FORMULA: 3}, methods=[], sizes=[1, 4], folds=2, repeats=1, n_jobs=1)
    constant, teacher, curve, *_ = drawn(report)[1].lines
    assert (constant.get_ydata()[0], teacher.get_ydata()[0]) == (
        report.mean["constant"],
        report.mean["teacher"],
    )
    names = ["distill_1", "distill_4"]
    assert curve.get_xydata().tolist() == [[report.n_conditions[n], report.mean[n]] for n in names]


@pytest.mark.parametrize("profit", [0, 9])
def test_the_confusion_picture_is_predicted_by_true(profit):
    model = mc.fit_tree(X, y)
    report = mc.evaluate(model, X[::-1], y, [[-profit, 1], [7, 0]])
    axes = drawn(report)[0]
    assert (axes.get_ylabel(), axes.get_xlabel()) == ("predicted class", "true class")
    assert axes.images[0].get_array().tolist() == report.confusion_costs.tolist()
    assert axes.images[0].get_clim()[0] <= report.confusion_costs.min()
    [missed] = [text.get_text() for text in axes.texts if text.get_position() == (0, 1)]
    assert missed.startswith(f"cost {7 * report.confusion[1, 0]:.0f}\n")


def test_many_classes_are_drawn_without_text():
    labels = np.repeat(np.arange(45), 2)
    model = mc.fit_tree(labels[:, None], labels)
    axes = drawn(mc.evaluate(model, labels[::-1, None], labels, {}))[0]
    assert len(axes.texts) == len(axes.get_xticks()) == 0


def test_a_sweep_shows_its_costs_and_its_roc_points():
    report = mc.sweep(mc.bag(X[:30], y[:30], m=3, n_jobs=1), X[30:], y[30:])
    costs, roc = drawn(report)
    assert costs.lines[0].get_ydata().tolist() == report.mean_cost.tolist()
    assert roc.lines[1].get_xdata().tolist() == report.false_positive_rate.tolist()
    assert roc.lines[1].get_ydata().tolist() == report.true_positive_rate.tolist()
    named = ", ".join(text.get_text() for text in roc.texts if text.get_text()).split(", ")
    assert sorted(map(float, named)) == report.ratios.tolist()


@pytest.mark.parametrize(("last", "scale"), [(1e-9, "log"), (0.0, "linear"), (-3.0, "linear")])
def test_an_optimisers_progress_loses_no_value_to_its_scale(last, scale):
    found = mc.sa(lambda x: x[0], [0], [1], max_evaluations=3)
    [axes] = drawn(replaced(found, history=np.array([np.inf, 5.0, last])))
    assert axes.lines[0].get_xydata().tolist() == [[2, 5], [3, last]]
    assert axes.get_yscale() == scale


def test_a_scorecard_has_a_bar_for_the_most_that_each_line_gives():
    card = "points: 3 to start\n+4 if x0 > 1\n-2 for each 0.5 of x0, from 0 to 1.5\n"
    [axes] = drawn(mc.parse_rules(card + "if points > 2 then ok otherwise ok", X, y))
    assert [bar.get_width() for bar in axes.patches] == [4, -6]
    assert axes.get_yticklabels()[0].get_text() == "if x0 > 1"
    model = hand_built("by class")
    assert [axes.get_title() for axes in drawn(model)] == model.classes.tolist()
    with pytest.raises(TypeError, match="only if it has a scorecard"):
        mc.plot(mc.fit_tree(X, y))


def test_what_cannot_be_drawn_is_refused(monkeypatch):
    with pytest.raises(TypeError, match="not a dict"):
        mc.plot({})
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="pip install matplotlib"):
        mc.plot(mc.sa(lambda x: x[0], [0], [1], max_evaluations=3))


@pytest.mark.compiled
def test_matplotlib_is_not_imported_before_it_is_needed():
    code = "import sys, metacost_nb as mc; mc.plot; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
