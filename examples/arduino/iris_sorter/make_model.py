"""Fits the sketch's rules, and writes them beside it as model.c and model.h."""

from pathlib import Path

import metacost_nb as mc

HERE = Path(__file__).resolve().parent


def sources():
    X, y = mc.read_table(HERE.parents[2] / "datasets" / "iris.csv")
    model = mc.fit(X, y, {"Iris-virginica": 5})  # a missed virginica costs five other mistakes
    options = {
        "dtype": "int16",
        "scale": 10,
        "missing": False,
        "test_rows": X[::10],
    }
    return {"model.c": mc.to_c(model, **options), "model.h": mc.to_c_header(model, **options)}


if __name__ == "__main__":
    for name, text in sources().items():
        (HERE / name).write_text(text)
