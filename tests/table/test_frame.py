import copy

import numpy as np
import pytest

import metacost_nb as mc
from bench.data import DATASETS
from metacost_nb.table.cells import Cells
from tests.files.reading import COLUMNS, LOANS, cells, read


@pytest.fixture(scope="module")
def X():
    return read(LOANS)[0]


@pytest.mark.parametrize(
    "rows",
    [slice(1, 6, 2), [1, 3, -1], np.array([1, 3, 5]), np.arange(6) % 2 == 1, ([1, 3, 5], ...)],
)
def test_rows(X, rows):
    assert X[rows].shape == (3, 3)
    assert cells(X[rows]) == {name: values[1::2] for name, values in COLUMNS.items()}


def test_one_row_one_column_and_several(X):
    assert X[1] == X[np.int64(-5)] == list(X)[1] == ("south", -35, 2.25)
    assert (X[1]["amount"], X["amount"][1]) == (-35, -35)
    assert X[["rate", "region"]][0] == (1.5, "north")
    assert X[:0].shape == (0, 3)
    assert "6 rows" in repr(X)
    for key, error in ((6, IndexError), ("age", KeyError), ((0, 1), TypeError)):
        with pytest.raises(error):
            X[key]


def test_it_converts_and_cannot_be_changed(X):
    assert np.asarray(X)[0].tolist() == ["north", 1200, 1.5]
    assert np.asarray(X[["amount"]]).dtype == np.float64
    assert cells(copy.deepcopy(X)) == COLUMNS
    with pytest.raises(ValueError, match="read-only"):
        X["amount"][0] = 1


def test_levels_are_only_those_in_use(X):
    levels = Cells(X[[3, 1, 3]]._cells[0], "region").levels()
    assert [levels.values[code] for code in levels.codes] == ["None", "south", "None"]
    assert len(levels.values) == 2


def test_it_fits_and_predicts_as_a_dict_of_columns_does():
    X, y = mc.read_table(DATASETS / "credit.csv")
    X, y = X[::6], y[::6]
    model = mc.fit_tree(X, y)
    assert str(model) == str(mc.fit_tree(X.to_dict(), y))
    expected = model.predict(X.to_dict()).tolist()
    reordered = X[list(X.columns[::-1])]
    for table in (X, reordered, list(reordered), np.asarray(X)):
        assert model.predict(table).tolist() == expected
    assert str(mc.explain(model, reordered[3])) == str(mc.explain(model, X[3:4]))


def test_a_black_box_gets_the_same_kind_of_table():
    def learner(X, y):
        assert set(X.types.values()) == {"numeric"}
        return mc.fit_tree(np.asarray(X), y)

    X, y = mc.read_table(DATASETS / "iris.csv")
    model = mc.fit(X, y, {}, m=3, p=False, learner=learner, n_jobs=1)
    assert (model.predict(X[list(X.columns[::-1])]) == y).mean() > 0.9
