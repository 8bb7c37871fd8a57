"""Formulas and scorecards in Python and C. Their SQL is tested with each engine."""

import re
import subprocess

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.export.c.inputs import C_TYPES
from metacost_nb.export.python import literal
from tests.export.consumers import check_all_functions, coded, module_of, needs, scaled
from tests.export.models import (
    CARD,
    CARD_BY_CLASS,
    NUMBERS,
    beside,
    grid_rows,
    loans,
    with_definitions,
)

pytestmark = [needs("gcc"), pytest.mark.filterwarnings("ignore:no input lies between")]


def test_python_agrees_and_gives_the_points():
    cases = [(model, grid_rows(model)) for model in with_definitions(range(8))]
    cases += [(model, grid_rows(model, NUMBERS)) for model in with_definitions(range(3), NUMBERS)]
    for model, rows in cases:
        module = module_of(model)
        assert list(map(module["predict"], rows)) == model.predict(rows).tolist()
        if model.form == "scorecard":
            assert list(map(module["points"], rows)) == mc.points(model, rows).tolist()


@needs("micropython")
def test_micropython_agrees():
    for model in with_definitions([1]):
        script = f"{mc.to_python(model)}\nprint(*map(predict, {literal(rows := grid_rows(model))}))"
        printed = subprocess.check_output(["micropython", "-c", script], text=True)
        assert printed.split() == model.predict(rows).tolist()


@pytest.mark.parametrize("dtype", C_TYPES)
def test_c_agrees_where_rounding_decides(dtype):
    jobs = []
    for at, model in enumerate(with_definitions(range(4))):
        rows, options = grid_rows(model), {"dtype": dtype}
        if dtype.startswith("int"):
            options |= {"scale": [1000, 200, {"u": 100, "v": 0.5}][at % 3], "missing": at % 4 > 0}
            jobs.append((model, options, *scaled(model, rows, **options)))
        else:
            jobs.append((model, options, coded(model, rows, dtype), rows))
    for model in with_definitions([0, 1], NUMBERS) if dtype == "float64" else ():
        rows = grid_rows(model, NUMBERS)
        jobs.append((model, {}, coded(model, rows), rows))
    check_all_functions(jobs)


def formula(text, threshold):
    X = {"a": [1.0, 2.0], "b": [1.0, 3.0]}
    return mc.parse_rules(f"if {text} > {threshold} then yes\notherwise no", X, ["no", "yes"])


def test_a_float32_in_a_formula_stands_for_its_decimal():
    """`a - b` is then exactly 0 for a constant b that is a's decimal."""
    random, jobs = np.random.default_rng(0), []
    values = random.random(40) * 10.0 ** random.integers(-14, 28, 40) * random.choice([-1, 1], 40)
    values = [
        near for v in (*values, 0.1, 2.0**24, 0.125, 9.999999e9) for near in beside(v, "float32")
    ]
    text = "".join(f"if a - {value!r} = 0 then yes\n".replace("- -", "+ ") for value in values)
    model = mc.parse_rules(text + "otherwise no", {"a": [1.0, 2.0]}, ["no", "yes"])
    rows = [[value] for value in values]
    jobs.append((model, {"dtype": "float32"}, coded(model, rows, "float32"), rows))
    assert set(model.predict(rows)) == {"yes"}
    check_all_functions(jobs)


def test_integer_c_has_no_floating_point_or_division():
    for model in with_definitions([1]):
        source = mc.to_c(model, dtype="int16", scale=100)
        code = re.sub(r'(?s)/\*.*?\*/|".*?"|#include <.*?>', "", source)
        assert not re.search(r"float|double|\d\.\d|[/%]", code)


def test_a_column_in_a_formula_is_never_made_to_saturate():
    X = {"a": [0.01, 0.02, 20_000.0], "b": [1.0, 2.0, 3.0]}
    text = "if a <= 0.015 then no\nif a / b > 7000 then yes\notherwise no"
    model = mc.parse_rules(text, X, ["no", "no", "yes"])
    assert "MODEL_SCALE_A 1\n" in mc.to_c_header(model, dtype="int16", scale="auto")


def test_a_scale_that_a_formula_would_round_twice_is_refused():
    with pytest.raises(ValueError, match="a formula uses column 'a', so its scale needs fewer"):
        mc.to_c(formula("a / b", 1), dtype="int16", scale=1 / 3)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CARD, {"points_of": "bad"}, "one total: pass points=True"),
        (CARD_BY_CLASS, {"points": True}, "points for each class: pass points_of"),
        ("if Age < 25 then bad\notherwise good", {"points": True}, "no scorecard"),
        (CARD, {"reason": 1}, "reason and wanted go together"),
        (CARD, {"codes": {}}, "reason and wanted go together"),
        (CARD, {"reason": 0, "wanted": "good"}, "reason must be at least 1"),
        (CARD, {"reason": 1, "wanted": "good", "points": True}, "points or reason, not both"),
    ],
)
def test_a_wrong_option_of_to_sql_is_named(text, options, message):
    with pytest.raises(ValueError, match=message):
        mc.to_sql(loans(text)[0], **options)
