import ast
import subprocess
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.export.python import literal
from tests.export.consumers import by_python, module_of, needs
from tests.export.models import FEATURES, KINDS, TEXTS, Maker, probes

ROW = {"u": 1.0, "v": 0.1, "wood": "elm", "size": 3}


@pytest.fixture(scope="module")
def model():
    maker = Maker(3, FEATURES, ["a", "b", "c"])
    return maker.model(
        "ensemble",
        members=[
            maker.tree(),
            maker.rules(),
            maker.prototypes(),
            *(maker.tree() for _ in range(3)),
        ],
    )


def test_it_imports_nothing(model):
    nodes = ast.walk(ast.parse(mc.to_python(model)))
    assert not [node for node in nodes if isinstance(node, (ast.Import, ast.ImportFrom))]


@needs("micropython")
@pytest.mark.compiled
@pytest.mark.parametrize("kind", KINDS)
def test_micropython_agrees(kind, tmp_path):
    maker = Maker(1, FEATURES | {TEXTS[8]: TEXTS}, sorted(TEXTS)[-3:])
    for at in range(3):
        model = maker.model(kind)
        rows = probes(model)
        script = f"{mc.to_python(model)}\nfor row in {literal(rows)}:\n"
        (tmp_path / f"{at}.py").write_text(script + "    print(CLASSES.index(predict(row)))\n")
        printed = subprocess.check_output(["micropython", tmp_path / f"{at}.py"], text=True)
        assert (model.classes[list(map(int, printed.split()))] == model.predict(rows)).all()


@pytest.mark.parametrize(
    "change",
    [
        {"u": np.nan, "wood": np.nan},
        {"v": pd.NA, "size": pd.NA},
        {"u": True, "v": np.float32(0.1), "size": 3.0},
        {"u": "TRUE", "size": "3", "v": np.float32(-0.3)},
        {"u": Decimal("0.1"), "size": Decimal("0.1")},
        {"size": "0.1"},
        {"size": "+3,00"},
        {"u": 2**53 + 1, "wood": b"oak", "size": np.int8(-1)},
    ],
)
def test_it_reads_values_as_predict_does(model, change):
    for base in probes(model, count=10)[:20]:
        row = dict(zip(ROW, base, strict=True)) | change
        by_name = {"spare": 1} | dict(reversed(row.items()))
        assert by_python(model, [by_name, list(row.values())]) == [model.predict([row])[0]] * 2


@pytest.mark.parametrize(
    ("row", "error"),
    [
        (ROW | {"u": "1.0"}, TypeError),
        (ROW | {"wood": 1}, TypeError),
        (ROW | {"size": "big"}, TypeError),
        (ROW | {"size": "3,000"}, TypeError),
        (ROW | {"v": -np.inf}, ValueError),
        ({"u": 1.0}, ValueError),
        ([1.0, 0.1, "elm"], ValueError),
        ("abcd", ValueError),
    ],
)
def test_it_refuses_what_predict_does(model, row, error):
    with pytest.raises(error):
        model.predict([row])
    with pytest.raises(error):
        module_of(model)["predict"](row)


@pytest.mark.parametrize("labels", [[False, True], [1.0, 2.0], [-1, 2**70], ["a\0", "\ud800"]])
def test_labels_keep_their_type(labels):
    X = [[0], [0], [1], [1]]
    model = mc.fit_tree(X, [labels[x] for (x,) in X])
    assert repr(by_python(model, [[0], [1]])) == repr(labels)


def test_only_the_columns_in_use_are_read():
    model = mc.fit_tree({"id": [1, 2, 1, 2], "x": [0, 0, 1, 1]}, list("aabb"))
    assert by_python(model, [{"x": 1}, ["text", 0]]) == ["b", "a"]


def test_a_series_is_read_by_name():
    X = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1], "b": [1, 1, 1, 0, 0, 0]})
    module = {}
    exec(mc.to_python(mc.fit_tree(X, X["a"])), module)
    assert [module["predict"](row) for _, row in X[["b", "a"]].iterrows()] == X["a"].tolist()
