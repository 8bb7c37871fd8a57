"""Spark and a PMML evaluator beside `predict`, on every row of each table, for every form.

    python -m bench.engines [TABLE ...] [--data FOLDER]

FOLDER has a catalog.json, as datasets/business does. It needs Java, pyspark and pypmml.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import metacost_nb as mc
from bench.data import DATASETS, catalog
from bench.timing import print_table

FORMS = ("rules", "formulas", "scorecard")
_TRAINING_ROWS = 4000  # at most, and at most half, so that the rest hold new values
_ROWS_A_CALL = 5000


@contextmanager
def spark_session() -> Iterator[Any]:
    """In local mode, listening on the loopback address alone."""
    from pyspark.sql import SparkSession

    loopback = mock.patch.dict(os.environ, SPARK_LOCAL_IP="127.0.0.1")
    with tempfile.TemporaryDirectory() as folder, loopback:
        settings: dict[str, Any] = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.sql.shuffle.partitions": "1",
            "spark.sql.warehouse.dir": folder,
        }
        with SparkSession.builder.master("local[1]").config(map=settings).getOrCreate() as session:
            session.sparkContext.setLogLevel("OFF")
            yield session


def by_pmml(model: mc.Model, rows: list[Any], **options: Any) -> dict[str, list[Any]]:
    """Each output's values. A missing value is left out, or pypmml would take it for false."""
    import pypmml

    evaluator, results = pypmml.Model.fromString(mc.to_pmml(model, **options)), []
    for start in range(0, len(rows), _ROWS_A_CALL):
        named = (zip(model.feature_names, row, strict=True) for row in rows[start:][:_ROWS_A_CALL])
        cases = [{name: value for name, value in row if value is not None} for row in named]
        results += json.loads(evaluator.predict(json.dumps(cases)))
    return {name: [result[name] for result in results] for name in results[0]}


def on_table(name: str, folder: Path, spark: Any, scratch: Path) -> Iterator[list[object]]:
    import pandas as pd

    entry = catalog(folder)[name]
    types = dict.fromkeys(entry["nominal"], str)
    X = pd.read_csv(folder / entry["file"], dtype=types, na_values="?", keep_default_na=False)
    y = X.pop(X.columns[-1]).astype(str)
    X.assign(row_number=range(len(X))).to_parquet(path := scratch / f"{name}.parquet")
    table = spark.read.parquet(str(path))
    rows = X.astype(object).where(X.notna(), None).to_numpy().tolist()
    train = np.random.default_rng(0).permutation(len(X))[: min(len(X) // 2, _TRAINING_ROWS)]
    costs = (len(train) / y.iloc[train].value_counts()).to_dict()
    for form in FORMS:
        model = mc.distill(X.iloc[train], y.iloc[train], costs, form=form, max_conditions=16)
        first, expected = model.classes[0], model.predict(X)
        label, share = (mc.to_sql(model, dialect="spark", probability_of=p) for p in (None, first))
        _, *in_spark = zip(
            *sorted(table.selectExpr("row_number", label, share).collect()), strict=True
        )
        in_pmml = by_pmml(model, rows)
        labels = in_spark[0], in_pmml["prediction"]
        shares = np.array([in_spark[1], in_pmml[f"probability({first})"]])
        error = abs(shares - mc.predict_proba(model, X)[:, 0]).max()
        agree = [f"{(expected == np.array(own)).sum():,}" for own in labels]
        yield [name, form, model.form, f"{len(X):,}", *agree, f"{error:.0e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="by default, all")
    parser.add_argument("--data", type=Path, default=DATASETS / "business", metavar="FOLDER")
    args = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of blanks that the training rows lack
    with spark_session() as spark, tempfile.TemporaryDirectory() as scratch:
        names = args.tables or catalog(args.data)
        lines = [line for n in names for line in on_table(n, args.data, spark, Path(scratch))]
    header = ["table", "form asked", "form fitted", "rows", "Spark agrees", "PMML agrees"]
    print_table([*header, "largest error in a probability"], lines)


if __name__ == "__main__":
    main()
