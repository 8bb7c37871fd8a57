from threading import Lock
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import metacost_nb as mc
from metacost_nb.table.tables import as_table

COSTS = np.array([[0.0, 3.0], [1.0, 0.0]])
COLUMNS = {"size": np.arange(40.0), "kind": np.array(["a", "b"] * 20)}
LABELS = ["no", "no", "yes", "yes"] * 10


class Oracle:
    """Believes what the labels do not say, and lists the classes backwards."""

    classes_ = ("yes", "no")

    def predict_proba(self, X):
        yes = np.where((np.asarray(X["size"]) > 19) & (np.asarray(X["kind"]) == "a"), 0.4, 0.1)
        return np.column_stack([yes, 1 - yes])


class Fittable(Oracle):
    def fit(self, X, y):
        self.was_fitted = True
        assert len(X) == len(y) == 30


@pytest.mark.parametrize("teacher", [Oracle(), Fittable(), lambda X, y: Fittable()])
def test_the_student_learns_what_the_teacher_believes(teacher):
    model = mc.distill(pd.DataFrame(COLUMNS), LABELS, COSTS, teacher=teacher)
    rows = {"size": [19, 20, 20], "kind": ["a", "a", "b"]}
    assert model.predict(rows).tolist() == ["no", "yes", "no"]
    assert mc.predict_proba(model, rows)[:, 1] == pytest.approx([0.1, 0.4, 0.1])
    assert not hasattr(teacher, "was_fitted")


def test_light_rows_count_for_less_in_a_rules_probabilities():
    weights = np.where((COLUMNS["size"] > 19) & (COLUMNS["kind"] == "a"), 1.0, 0.01)
    model = mc.distill(COLUMNS, LABELS, 1 - np.eye(2), teacher=Oracle(), sample_weight=weights)
    assert mc.predict_proba(model, COLUMNS)[0, 1] > 0.27


@pytest.mark.compiled
@pytest.mark.parametrize("fit", [mc.bag, mc.fit_tree])
def test_our_own_models_can_teach(fit):
    y = COLUMNS["kind"] == "a"
    for teacher in (fit(COLUMNS, y), fit):
        assert mc.distill(COLUMNS, y, COSTS, teacher=teacher).predict(COLUMNS).tolist() == list(y)


@pytest.mark.compiled
def test_lightgbm_can_teach_from_a_frame_with_categories_and_gaps():
    lightgbm = pytest.importorskip("lightgbm")
    X = pd.DataFrame({"size": [1.0, None, 3.0] * 40, "kind": pd.Categorical(list("abcd") * 30)})
    y = X["kind"].isin(["a", "c"]) & X["size"].notna()
    teacher = lightgbm.LGBMClassifier(
        min_child_samples=2, min_data_per_group=1, cat_smooth=1, verbose=-1, n_jobs=1
    )
    assert mc.distill(X, y, COSTS, teacher=teacher).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize(
    ("teacher", "error", "message"),
    [
        ("forest", TypeError, "teacher must be a Model"),
        (Fittable, TypeError, r"Fittable\(\), with brackets"),
        (lambda X, y: SimpleNamespace(predict=None), TypeError, "has no predict_proba"),
        (SimpleNamespace(predict_proba=lambda X: [[0.5, 0.5]]), ValueError, "teacher's .* shape"),
        (lambda X, y: None, TypeError, "teacher must be .* None has no predict_proba"),
        (lambda X, y: SimpleNamespace(predict_proba=lambda X: None), ValueError, "teacher's"),
        (SimpleNamespace(fit=None, lock=Lock()), TypeError, "teacher cannot be copied"),
    ],
)
def test_a_bad_teacher_is_refused(teacher, error, message):
    with pytest.raises(error, match=message):
        mc.distill(COLUMNS, LABELS, COSTS, teacher=teacher)


def test_a_table_read_from_a_file_reaches_the_teacher_with_its_names(tmp_path):
    lines = map("{},{},{}".format, *COLUMNS.values(), LABELS)
    (path := tmp_path / "data.csv").write_text("\n".join(["size,kind,label", *lines]))
    model = mc.distill(*mc.read_table(path), COSTS, teacher=Oracle())
    rows = {"size": [19, 20, 20], "kind": ["a", "a", "b"]}
    assert model.predict(rows).tolist() == ["no", "yes", "no"]


def test_fractional_weights_need_a_teacher_that_takes_them():
    with pytest.raises(ValueError, match="the teacher takes no sample_weight"):
        mc.distill(COLUMNS, LABELS, COSTS, teacher=Fittable(), sample_weight=[0.5] * 40)


FRAME = pd.DataFrame({"n": [1, 2, 3], "word": ["a", "b", "c"]}, index=[7, 7, 5])


@pytest.mark.parametrize(
    "source",
    [
        FRAME,
        FRAME.astype({"word": "category"}),
        FRAME.set_axis([0, 1], axis=1),
        FRAME.to_numpy(),
        FRAME.to_numpy().tolist(),
        FRAME.to_records(index=False),
        FRAME.reset_index(drop=True).to_dict("records"),
        FRAME.to_dict("list"),
        pl.DataFrame(FRAME.to_dict("list")),
    ],
)
def test_splicing_keeps_the_kind_of_table(source):
    table, before = as_table(source), repr(source)
    spliced = as_table(table.splice([np.array([2, 2, 0, 1]), np.array([0, 1, 1, 2])]))
    assert (type(spliced), spliced.names, repr(source)) == (type(table), table.names, before)
    assert [list(spliced.column(j)) for j in (0, 1)] == [[3, 3, 1, 2], list("abbc")]
    assert getattr(spliced.column(1), "dtype", 0) == getattr(table.column(1), "dtype", 0)
