"""The quick way to encode one row agrees with the general one, or leaves the row to it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from metacost_nb.table.schema import Schema, row_reader

SCHEMA = Schema(("n", "spare", "kind"), (None, None, (1, "a")), True)
READ = row_reader(SCHEMA, [0, 2])
FORMS = {
    "dict": lambda row: row,
    "record": lambda row: [row],
    "list": lambda row: [list(row.values())],
    "array": lambda row: np.array([list(row.values())], object),
    "pandas": lambda row: pd.DataFrame([row]),
    "polars": lambda row: pl.DataFrame([row]),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_plain_rows_are_encoded_as_in_a_table(form):
    for n, kind in [(1.5, "a"), (3, 1.0), (None, None), (np.nan, np.nan), (np.float32(0.1), 1)]:
        X = form({"n": n, "spare": "anything", "kind": kind})
        quick = READ(X)
        assert list(quick) == [0, 2]
        np.testing.assert_array_equal([*quick.values()], SCHEMA.encode(X, [0, 2]).matrix[0, ::2])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_whatever_may_need_a_message_is_left(form):
    for n, kind in [(np.inf, "a"), ("2", "a"), ([1], "a"), (1, "A"), (1, 2)]:
        assert READ(form({"n": n, "spare": 0, "kind": kind})) is None
    assert READ(form({"n": 1, "spare": 0})) is None


def test_other_shapes_are_left():
    row = {"n": 1, "spare": 0, "kind": "a"}
    twice = pd.DataFrame([[1, 2, "a"]], columns=["n", "n", "kind"])
    for X in ([row, row], pd.DataFrame([row, row]), {"n": [1], "kind": ["a"]}, [], [1], twice):
        assert READ(X) is None
    assert row_reader(SCHEMA._replace(is_named=False), [0])(row) is None
