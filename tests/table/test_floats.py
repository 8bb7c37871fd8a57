"""A float32 stands for the decimal that it prints as, whatever holds it."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import metacost_nb as mc
from metacost_nb.table.floats import as_floats

RATIOS = np.tile(np.arange(11) / 10, 4)
LABELS = np.where(RATIOS > 0.35, "bad", "good")
FORMS = {
    "array": lambda v: v[:, None],
    "big-endian": lambda v: v.astype(">f4")[:, None],
    "half": lambda v: v.astype(np.float16)[:, None],
    "masked": lambda v: np.ma.array(v[:, None]),
    "structured": lambda v: np.rec.fromarrays([v], names="ratio"),
    "rows": lambda v: [[each] for each in v],
    "records": lambda v: [{"ratio": each} for each in v],
    "pandas": lambda v: pd.DataFrame({"ratio": v}),
    "nullable": lambda v: pd.DataFrame({"ratio": v}, dtype="Float32"),
    "sparse": lambda v: pd.DataFrame({"ratio": pd.arrays.SparseArray(v)}),
    "arrow-backed": lambda v: pd.DataFrame({"ratio": v}, dtype="float32[pyarrow]"),
    "polars": lambda v: pl.DataFrame({"ratio": v}),
    "arrow": lambda v: pa.table({"ratio": v}),
}


def test_each_float32_is_the_decimal_that_numpy_prints():
    random = np.random.default_rng(0)
    any_bits = random.integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    powers = np.ldexp(np.float32(1), np.arange(-149, 128))
    short = random.integers(-(10**5), 10**5, 5000) / 10.0 ** random.integers(-6, 9, 5000)
    ties = 2.0**20 + np.arange(200) / 8
    special = [0, -0.0, np.inf, -np.inf, np.nan]
    for values in (any_bits, powers, np.nextafter(powers, np.float32(0)), short, ties, special):
        singles = np.array(values, np.float32)
        np.testing.assert_array_equal(as_floats(singles), [float(str(v)) for v in singles])


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_float32_is_fitted_and_predicted_as_its_decimal(form):
    model, singles = mc.fit_rules({"ratio": RATIOS}, LABELS), RATIOS.astype(np.float32)
    assert "ratio <= 0.3" in str(model) or "ratio > 0.3" in str(model)
    assert str(mc.fit_rules(form(singles), LABELS, feature_names=["ratio"])) == str(model)
    assert model.predict(form(singles)).tolist() == LABELS.tolist()
    assert model.predict(form(singles[3:4])).tolist() == ["good"]


def test_a_large_float32_file_on_disk(tmp_path):
    model = mc.fit_rules({"ratio": RATIOS}, LABELS)
    disk = np.memmap(tmp_path / "x", np.float32, "w+", shape=(7000 * len(RATIOS), 1))
    disk[:, 0] = np.tile(RATIOS, 7000)
    assert (model.predict(disk) == np.tile(LABELS, 7000)).all()


def test_float32_categories():
    singles = RATIOS.astype(np.float32)
    ordered = pd.Categorical(singles, ordered=True)
    for column in (singles, ordered, pa.array(singles).dictionary_encode()):
        model = mc.fit_tree({"ratio": column}, LABELS, categorical_features=["ratio"])
        assert model.categories == {"ratio": tuple(RATIOS[:11])}


def test_float32_beside_unused_columns_and_in_explanations():
    X = np.column_stack([np.ones(len(RATIOS)), RATIOS])
    model, singles = mc.fit_rules(X, LABELS), X.astype(np.float32)
    assert model.predict(singles).tolist() == LABELS.tolist()
    for row in (singles[3], list(singles[3])):
        assert mc.explain(model, row).label == "good"
