"""What a schema learns of its columns, and how it finds and reads them again."""

import copy

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import metacost_nb as mc
from metacost_nb.table.labels import spelt_as
from metacost_nb.table.schema import Schema
from metacost_nb.table.training import training_set

pytestmark = pytest.mark.filterwarnings("error")

SIZES, ORDER = ["L", "S", "M", None] * 3, ["XS", "S", "M", "L"]
Y = [1, 0, 0, 1] * 3


def schema_of(X, y=Y):
    return training_set(X, y, None, None, None).schema


def ordered_frame(is_ordered=True):
    return pd.DataFrame({"size": pd.Categorical(SIZES, ORDER, is_ordered), "n": range(12)})


def test_ordered_categories_stay_sorted_and_keep_their_order():
    polars = pl.DataFrame({"size": pl.Series(SIZES, dtype=pl.Enum(ORDER)), "n": range(12)})
    arrow = pa.Table.from_pandas(ordered_frame())
    backed = arrow.to_pandas(types_mapper=pd.ArrowDtype)
    for X in (ordered_frame(), polars, polars.to_arrow(), arrow, arrow.to_batches()[0], backed):
        schema = schema_of(X)
        assert (schema.categories[0], schema.orders) == (
            ("L", "M", "S", "XS"),
            ((3, 2, 1, 0), None),
        )
    assert schema.take([1, 0]).orders == (None, (3, 2, 1, 0))
    assert copy.deepcopy(schema) == schema
    assert schema_of(ordered_frame(False)).orders == (None, None)
    assert schema_of({"v": pd.cut(range(12), [-1, 5, 10, 20])}).orders == ((0, 2, 1),)


def test_three_arguments_make_a_whole_schema():
    schema = Schema(("a", "b"), (None, ("x",)), True)
    assert schema.orders == schema.units == (None, None)


def test_only_the_used_columns_are_read_or_required():
    schema = schema_of({"size": SIZES, "n": range(12)})
    for X in ({"n": [7]}, {"n": 7}, {"n": [7], "size": [object()]}, [[3.5, 7]]):
        np.testing.assert_array_equal(schema.encode(X, [1]).matrix, [[np.nan, 7]])
    with pytest.raises(ValueError, match="lacks the training columns 'size'"):
        schema.encode({"n": [7]}, [0, 1])


def test_numbered_columns_are_found_by_their_numbers():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)))
    y, shuffled = X[0] > 0, X[[2, 0, 1]]
    for trained, asked in ((X, shuffled), (shuffled, X), (X[[1, 0]], X), (X, X.to_numpy())):
        assert mc.fit_tree(trained, y).predict(asked).tolist() == y.tolist()
    with pytest.warns(UserWarning, match="numbered 2, 0, 1, and were taken by those numbers"):
        assert mc.fit_tree(X.to_numpy(), y).predict(shuffled).tolist() == y.tolist()
    from_one = X.set_axis([1, 2, 3], axis=1)  # as after dropping a first column of labels
    assert mc.fit_tree(from_one, y).predict(X).tolist() == y.tolist()


@pytest.mark.parametrize("fit", [mc.fit_tree, mc.fit_rules, mc.fit_lvq, mc.distill])
def test_an_id_is_not_learnt_from_or_saved(fit, tmp_path):
    n = np.arange(200)
    X = pd.DataFrame({"id": [f"customer{i}" for i in n.clip(3)], "n": n})
    with pytest.warns(UserWarning, match="'id'.*like an ID, so it was left out"):
        model = fit(X, n > 80, *[{True: 2}] * (fit is mc.distill))
    mc.save(model, tmp_path / "model.json")
    assert "customer" not in (tmp_path / "model.json").read_text() + mc.to_python(model)
    assert (mc.load(tmp_path / "model.json").predict(X) == (n > 80)).mean() > 0.9


@pytest.mark.parametrize("trained", [[False, True], ["False", "True"], ["0", "1"], [0, 1]], ids=str)
@pytest.mark.parametrize("asked", [[False, True], [0, 1], [0.0, 1.0]], ids=str)
def test_true_is_1_as_text_or_not(trained, asked):
    declared = ["flag"] * isinstance(trained[0], str)
    model = mc.fit_tree({"flag": trained * 4}, ["no", "yes"] * 4, categorical_features=declared)
    assert model.predict({"flag": asked}).tolist() == ["no", "yes"]
    if not declared:
        assert model.predict({"flag": ["FALSE", "True"]}).tolist() == ["no", "yes"]


def test_labels_are_respelt_only_where_one_class_fits():
    assert spelt_as([1, 0.0, 2, True], np.array(["0", "1"])) == ["1", "0", 2, "1"]
    assert spelt_as(["1", "TRUE", "x"], np.array([False, True])) == [True, True, "x"]
    assert spelt_as([1, "1.0"], np.array(["1", "+1"])) == [1, "1.0"]


def test_arrow_tables_and_labels():
    frame = ordered_frame().set_axis([5, 3, *range(10, 20)])  # so Arrow keeps the index
    frame["size"] = frame["size"].cat.remove_unused_categories()
    table, y = pa.Table.from_pandas(frame), pa.chunked_array([Y[:5], Y[5:]])
    for labels in (y, pa.table({"y": y})):
        assert str(mc.fit_tree(table, labels)) == str(mc.fit_tree(frame, Y))
    assert mc.fit_tree(table, y).feature_names == ("size", "n")
    large = pa.table({"n": [2**60, 2**60 + 1, None] * 4})
    with pytest.raises(ValueError, match="equal as float64"):
        mc.fit_tree(large, Y)


@pytest.mark.parametrize("name", ["id", "Unnamed: 0", "index", "row_number", "CustomerId"])
def test_row_numbers_are_left_out_of_frames_and_named_arrays(name):
    n = np.arange(60)
    frame, y = pd.DataFrame({name: n, "noise": n % 7}), n > 25
    for X in (frame, pl.from_pandas(frame), frame.to_numpy(float)):
        with pytest.warns(UserWarning, match="row numbers or an ID, so it was left out"):
            schema = training_set(X, y, None, list(frame), None).schema
        assert schema.categories == ((), None)
    assert frame[name].tolist() == n.tolist()
    assert training_set(frame, y, None, None, None, keeps_row_ids=True).schema.categories[0] is None


def test_measurements_and_repeated_ids_are_kept():
    n = np.arange(60)
    X = {"paid": n, "year": 1960 + n, "price_index": n * 3, "store_id": n % 9, "id": n / 7}
    assert schema_of(X, n > 25).categories == (None,) * 5


def test_a_level_that_training_lacks_keeps_its_place():
    def sizes(values):
        return {"size": pd.Categorical(values, ["XS", "S", "M", "L", "XL"], ordered=True)}

    X, y = sizes(["S", "L"] * 20), ["no", "yes"] * 20
    model = mc.parse_rules("if size >= 'M' then yes\notherwise no", X, y, {"yes": 2})
    assert model.predict(sizes(["XS", "M", "XL"])).tolist() == ["no", "yes", "yes"]


def test_intervals_in_single_rows():
    X = pd.DataFrame({"band": pd.cut([*range(1, 40), np.nan], [0, 20, 40]), "n": 1.5})
    y = np.arange(40) < 20
    model = mc.fit_rules(X, y)
    for rows in (X.to_dict("records"), X.to_numpy().tolist(), [dict(X.iloc[i]) for i in range(39)]):
        assert [model.predict([rows[i]])[0] for i in (0, 30)] == [True, False]
    assert [mc.explain(model, X.iloc[i]).label for i in (0, 30)] == [True, False]
