"""Every form of X gives the same model, and a bad one gets a clear error."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given

import metacost_nb as mc
from metacost_nb import testing
from metacost_nb.table.tables import as_table
from metacost_nb.table.training import training_set

Y = [0, 0, 0, 0, 1, 1, 1, 1]
SIZE = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]
COLOUR = ["red"] * 4 + ["blue"] * 4


def rows_of(X):
    return [list(row) for row in zip(*(cells.tolist() for cells in X.values()), strict=True)]


def values(X, position):
    return np.asarray(as_table(X).column(position)).tolist()


FORMS = {
    "lists": lambda X: {name: cells.tolist() for name, cells in X.items()},
    "rows": rows_of,
    "records": lambda X: [dict(zip(X, row, strict=True)) for row in rows_of(X)],
    "objects": lambda X: np.array(rows_of(X), dtype=object),
    "structured": lambda X: np.rec.fromarrays(list(X.values()), names=list(X)),
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).convert_dtypes(),
    "polars": lambda X: pl.DataFrame({name: cells.tolist() for name, cells in X.items()}),
    "arrow": lambda X: pa.table(FORMS["lists"](X)),
    "arrow views": lambda X: pa.table(FORMS["polars"](X)),
}


@pytest.mark.filterwarnings("ignore:.*all distinct")
@given(testing.problems())
def test_every_form_of_table_gives_the_same_model(problem):
    X, y, _ = problem
    expected = mc.fit_tree(X, y)
    for form in FORMS.values():
        model = mc.fit_tree(form(X), y, feature_names=list(X))
        assert str(model) == str(expected)
        assert (expected.predict(form(X)) == expected.predict(X)).all()


def test_every_kind_of_array_gives_the_same_model(tmp_path):
    X = np.column_stack([SIZE, SIZE[::-1]])
    disk = np.memmap(tmp_path / "x", np.float32, "w+", shape=X.shape)
    disk[:] = X
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X, 2, axis=1)[:, ::2]
    kinds = [X.astype(t) for t in (np.float16, np.uint8, ">f8", np.longdouble, object)]
    for other in (disk, frozen, strided, np.asfortranarray(X), np.ma.array(X), *kinds):
        assert str(mc.fit_tree(other, Y)) == str(mc.fit_tree(X, Y))
        assert mc.fit_tree(X, Y).predict(other).tolist() == Y


def test_a_masked_cell_is_missing():
    model = mc.fit_rules(np.array(SIZE)[:, None], Y)
    masked = np.ma.array([[1.0], [8.0]], mask=True)
    assert (mc.predict_proba(model, masked) == mc.predict_proba(model, [[None], [None]])).all()


def test_what_counts_as_a_category():
    X = pd.DataFrame(
        {"size": SIZE, "colour": COLOUR, "flag": [True, False] * 4, "code": [2, 1] * 4}
    )
    X["kind"] = X["code"].astype("category")
    expected = {"colour": ("blue", "red"), "flag": (False, True), "kind": (1, 2)}
    assert mc.fit_tree(X, Y).categories == expected
    for declared in ("code", ["code"], [3], [-2], [False, False, False, True, False], {"code"}):
        assert mc.fit_tree(X, Y, categorical_features=declared).categories["code"] == (1, 2)
    enum = pl.DataFrame({"colour": pl.Series(COLOUR, dtype=pl.Categorical)})
    assert mc.fit_tree(enum, Y).categories == {"colour": ("blue", "red")}
    assert mc.fit_tree(np.array(COLOUR, "S")[:, None], Y).categories == {"x0": ("blue", "red")}


def test_named_columns_are_found_by_name():
    model = mc.fit_tree({"size": SIZE, "noise": [0] * 8}, Y)
    assert model.predict({"spare": ["a"], "noise": [9], "size": [1]}).tolist() == [0]
    assert model.predict([[8, 0]]).tolist() == [1]
    assert model.predict([]).shape == (0,)
    with pytest.raises(ValueError, match="lacks the training columns 'size'"):
        model.predict({"Size": [1], "noise": [0]})
    with pytest.raises(ValueError, match="has 1 columns, but the model was trained on 2"):
        model.predict([[1]])
    with pytest.raises(ValueError, match="more than one column named 'size'"):
        model.predict(pd.DataFrame([[1, 2, 3]], columns=["size", "size", "noise"]))


def test_an_unseen_category_is_missing_and_1_is_1_point_0():
    model = mc.fit_tree([[1]] * 3 + [[2]] * 5, [0] * 3 + [1] * 5, categorical_features=[0])
    for rows in ([[1.0], [7], [None], [Decimal(2)]], np.array([[1.0], [7], [np.nan], [2]])):
        assert mc.predict_proba(model, rows)[:, 0].tolist() == [1, 3 / 8, 3 / 8, 0]
    assert mc.predict_proba(model, np.array([[1.5], [-1], [1e300]]))[:, 0].tolist() == [3 / 8] * 3


def test_text_and_numbers_are_not_confused():
    model = mc.fit_lvq({"size": SIZE, "colour": COLOUR}, Y, prototypes=2)  # uses both columns
    with pytest.raises(TypeError, match=r"'size' of X must hold numbers, but row 1 has the text"):
        model.predict({"size": [1, "2"], "colour": ["red", "red"]})
    with pytest.raises(TypeError, match=r"'colour' of X had text in training"):
        model.predict({"size": [1], "colour": [3]})
    with pytest.raises(TypeError, match=r"'colour' of X had text in training"):
        model.predict(np.array([[1.0, 3.0]]))


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["1", "2", "1.5", "?"] * 2, "all numbers"), (list("abcdefgh"), "all distinct")],
)
def test_odd_text_gets_a_warning_unless_declared(cells, message, recwarn):
    mc.fit_tree({"size": SIZE, "odd": cells}, Y, categorical_features=["odd"])
    assert not recwarn
    with pytest.warns(UserWarning, match=f"'odd'.*{message}") as caught:
        mc.fit_tree({"size": SIZE, "odd": cells}, Y)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("X", "keywords", "message"),
    [
        (np.array(SIZE), {}, "two dimensions"),
        (SIZE, {}, "row 0 is a float"),
        ("data.csv", {}, "not a str"),
        ([], {}, "no rows"),
        (np.empty((8, 0)), {}, "no columns"),
        ([[1]] * 7, {}, "7 rows, but y has 8"),
        ([[1]] * 7 + [[1, 2]], {}, "row 7 of X has 2 values"),
        ([{"a": 1}] * 7 + [{"b": 1}], {}, "row 7 of X must be a dict with the keys"),
        ({"a": SIZE, "b": [1]}, {}, "'b' of X has 1 values"),
        ({"a": SIZE, "b": 1}, {}, "must be a sequence"),
        ({"a": np.zeros((8, 2))}, {}, "one value a row"),
        (np.zeros((8, 2), [("a", float)]), {}, "one dimension"),
        ({"a": [*SIZE[:7], np.inf]}, {}, "'a' of X, row 7, is infinite"),
        ({"a": [*range(7), -np.inf]}, {}, "'a' of X, row 7, is infinite"),
        (np.full((8, 1), np.inf), {}, "'x0' of X, row 0, is infinite"),
        (np.full((8, 1), np.inf), {"categorical_features": 0}, "'x0' of X, row 0, is infinite"),
        ({"a": [*SIZE[:7], "n/a"]}, {}, r"mixes text \('n/a', row 7\)"),
        ({"a": [[1]] * 8}, {}, "only numbers, text and booleans"),
        ({"a": [1j] * 8}, {}, "only numbers, text and booleans"),
        ({"a": np.zeros(8, "datetime64[D]")}, {}, "a date"),
        ({"a": [np.datetime64("2020")] * 8}, {}, "a date"),
        ({"a": 2**60 + np.arange(8)}, {}, "equal as float64"),
        ({"a": [10**400] * 8}, {}, "too large for float64"),
        (pd.DataFrame(np.ones((8, 2)), columns=["a", "a"]), {}, "more than one column"),
        ({"a": SIZE}, {"feature_names": ["b"]}, "feature_names differs"),
        ({"a": SIZE}, {"feature_names": "a"}, "list of names"),
        ([[1]] * 8, {"feature_names": ["a", "b"]}, "2 names, but X has 1"),
        ({"a": SIZE}, {"categorical_features": ["b"]}, "categorical_features has 'b'"),
        ({"a": SIZE}, {"categorical_features": [True, True]}, "needs 1 entries"),
        ({"a": SIZE}, {"sample_weight": [1]}, "one number for each of 8 rows"),
        ({"a": SIZE}, {"sample_weight": [-1] * 8}, "cannot be negative"),
        ({"a": SIZE}, {"sample_weight": [0] * 8}, "0 for every row"),
        ({"a": SIZE}, {"sample_weight": Y}, "one class among the rows of positive weight"),
        ({"a": SIZE}, {"sample_weight": [np.nan] * 8}, r"sample_weight\[0\] is NaN"),
        ({"a": SIZE}, {"sample_weight": [1e300] * 8}, "at most 2"),
        ({"a": SIZE}, {"sample_weight": ["1"] * 8}, "array of numbers"),
    ],
)
def test_a_bad_table_is_named(X, keywords, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mc.fit_tree(X, Y, **keywords)


def test_a_category_in_another_case_gets_a_warning():
    model = mc.fit_tree({"colour": COLOUR}, Y)
    with pytest.warns(UserWarning, match="has 'Red ' where training had 'red'"):
        model.predict({"colour": ["green", "Red "]})


def test_ranges_from_pandas_cut_are_categories():
    X = pd.DataFrame({"size": pd.cut(SIZE, [0, 4, 8])})
    model = mc.fit_tree(X, Y)
    assert model.categories == {"size": ("(0, 4]", "(4, 8]")}
    assert model.predict(X).tolist() == model.predict({"size": X["size"].array}).tolist() == Y


@pytest.mark.parametrize(
    "codes",
    [[0, 1, 2], [0, 2, 3], [0, 1, 0.5], [-1, 0, 1], [0, 1, np.nan], [0, 1, 2**32], [-0.0, 1, 1]]
    + [range(n) for n in (30, 31, 32, 33)],
)
def test_codes_in_an_array_are_typed_as_they_are_in_a_list(codes):
    X = np.column_stack([np.resize(np.array(codes, float), 40), np.arange(40) % 2, np.ones(40)])
    y, given = np.arange(40) % 3, X.copy()
    ours, listed = (training_set(table, y, None, None, [0, 1]) for table in (X, X.tolist()))
    assert repr(ours.schema) == repr(listed.schema)
    np.testing.assert_array_equal(ours.matrix, listed.matrix)
    np.testing.assert_array_equal(X, given)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_table_gives_columns_and_splices_as_its_own_kind(form):
    X = FORMS[form]({"size": np.array(SIZE), "colour": np.array(COLOUR)})
    table = as_table(X)
    second, spliced = table.take_columns([1]), table.splice([np.array([7, 7]), np.array([0, 4])])
    assert type(second) is type(spliced) is type(X)
    assert as_table(spliced).names == table.names
    assert values(second, 0) == COLOUR
    assert [values(spliced, j) for j in (0, 1)] == [[8, 8], ["red", "blue"]]
