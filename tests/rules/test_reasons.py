import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from tests.rules.forms import (
    CLASSES,
    JOBS,
    NUMBERS,
    SIZES,
    hand_built,
    model_of,
    policies,
    probes,
    table,
)
from tests.support import examples

ROWS = probes(25)
# A value of every kind that a rule on one column can tell apart.
CUTS = sorted({*NUMBERS["Amount"]})
VALUES = dict.fromkeys(
    NUMBERS, (*CUTS, *np.convolve(CUTS, [0.5, 0.5], "valid").tolist(), -9, 9, None)
)
VALUES |= {"Job": (*JOBS, "new", None), "size": (*SIZES, "XL", None)}
pytestmark = pytest.mark.filterwarnings("ignore:.*new category")


def all_reasons(model, wanted, codes=None):
    """Each row with its reasons, unless no row could be predicted `wanted`."""
    try:
        return list(zip(ROWS, mc.reasons(model, ROWS, wanted, codes, limit=99), strict=True))
    except ValueError as error:
        if "no row could get it" not in str(error):
            raise
        assert wanted not in model.predict(ROWS)
        return []


def variants(row, columns):
    """The row with every choice of values in these columns."""
    choices = list(itertools.product(*(VALUES[name] for name in columns)))
    changed = dict(zip(columns, map(list, zip(*choices, strict=True)), strict=True))
    return {name: changed.get(name, [value] * len(choices)) for name, value in row.items()}


@examples(0.5)
@given(policies(), st.sampled_from(CLASSES))
def test_each_reason_is_true_of_its_row(policy, wanted):
    model = model_of(policy.text)
    found = all_reasons(model, wanted)
    for text in {text for _, texts in found for text in texts}:
        test = model_of([*model.definitions, f"if {text} then bad", "otherwise good"])
        assert set(test.predict([row for row, texts in found if text in texts])) == {"bad"}
    for row, texts in found:
        is_wanted = policy.predict(row) == wanted
        assert not texts if is_wanted else texts or policy.form in ("scorecard", "by class")


@given(policies(["rules"]), st.sampled_from(CLASSES))
def test_a_row_gets_the_wanted_decision_once_its_causes_are_removed(policy, wanted):
    model = model_of(policy.text)
    for row, columns in all_reasons(model, wanted, {name: name for name in VALUES})[:12]:
        if 0 < len(columns) <= 3:
            assert wanted in model.predict(variants(row, columns))


@given(st.integers(0, 2**32), st.booleans(), st.sampled_from(CLASSES))
def test_a_row_loses_its_decision_once_it_wins_back_its_lost_points(seed, is_by_class, wanted):
    random, width = np.random.default_rng(seed), 3 if is_by_class else 1
    asked = ["if Job = chef", "if Job not in {clerk}", "if Amount > 0.1", "if Amount is missing"]
    asked += ["for each 0.1 of Amount, from 0 to 0.3", "if size >= M", "if top-up <= 0"]
    lines = [f"{' '.join(map(str, random.integers(-5, 6, width)))} {text}" for text in asked]
    head = (
        "points by class:\nbad good refer\n0 0 0 to start" if is_by_class else "points: 0 to start"
    )
    bands = "if points > 3 then bad\nif points > -1 then refer\notherwise good"
    model = model_of(
        [head, *lines, "otherwise the class with most points" if is_by_class else bands]
    )
    known = pd.DataFrame(variants(ROWS[0] | {"Net pay": 0}, ["Job", "Amount", "size", "top-up"]))
    if wanted not in model.predict(known.dropna()):
        return
    for row, columns in all_reasons(model, wanted, {name: name for name in VALUES})[:6]:
        if (decision := model.predict(row)[0]) != wanted:
            assert set(model.predict(variants(row, columns))) != {decision}


POLICY = """
if Amount > 5 then bad
if top-up > 4 then good
if Job = chef then bad
if 'Net pay' > 2 and size >= M then good
otherwise bad"""


def test_a_rule_that_would_decline_anyway_is_given_too():
    model, row = (
        model_of(POLICY),
        {"Amount": 7, "top-up": 0, "Job": "chef", "Net pay": 3, "size": "L"},
    )
    assert mc.reasons(model, row, "good") == [("Amount > 5", "Job = 'chef'")]
    assert mc.reasons(model, row | {"top-up": 5}, "good") == [("Amount > 5",)]
    assert mc.reasons(model, row, "good", limit=1) == [("Amount > 5",)]
    assert mc.reasons(model, row, wanted="bad") == [()]
    why = mc.explain(model, row)
    assert [reason.title for reason in why.also] == ["rule 3"]
    assert "Job = 'chef'" in str(why)
    assert "Job = 'chef'" in why.summary


def test_the_default_is_explained_by_the_nearest_way_to_the_wanted_decision():
    model, row = (
        model_of(POLICY),
        {"Amount": 0, "top-up": None, "Job": "clerk", "Net pay": 0, "size": "S"},
    )
    assert mc.reasons(model, [row, row | {"top-up": 1}], "good") == [
        ("top-up is missing",),
        ("top-up <= 4",),
    ]


def test_a_scorecard_ranks_columns_by_the_points_lost_and_codes_reword_them():
    model = hand_built("scorecard")
    row = {"Job": "chef", "Amount": 0.1, "size": "S", "top-up": 5, "Net pay": None}
    assert mc.reasons(model, row, "good") == [
        ("Job = 'chef'", "Amount < 0.7", "size < 'L' and top-up > 0")
    ]
    codes = {"Amount": "Small stake", "size": "Small stake", "Job": "Line of work"}
    assert mc.reasons(model, row | {"Amount": 0}, "good", codes) == [
        ("Small stake", "Line of work")
    ]
    assert mc.reasons(model, row | {"top-up": -2}, "good")[0][0] == "top-up < -1"
    why = mc.explain(model, row)
    assert [(line.text, *line.points) for line in why.points] == [
        ("to start", 20),
        ("if Job = 'chef'", 9),
        ("for each 0.1 of Amount, from 0 to 0.7", -1),
        ("if size < 'L' and top-up > 0", 3),
        ("in all", 31),
    ]
    assert "in all" in str(why)


@given(policies(["rules"]))
def test_every_way_to_meet_a_near_miss_ends_in_its_decision(policy):
    model = model_of(policy.text)
    for row in ROWS[:8]:
        for miss in mc.explain(model, row).near_misses[:1]:
            needs = " and ".join(miss.conditions)
            rows = variants(row, [name for name in VALUES if name in needs])
            is_met = model_of(f"if {needs} then bad otherwise good").predict(rows) == "bad"
            own = model_of([model.rules[miss.rule - 1]._replace(label="bad"), "otherwise good"])
            is_met &= own.predict(rows) == "bad"
            assert set(model.predict(rows)[is_met]) == {miss.label}


def test_bad_input_is_named():
    model = model_of(POLICY)
    for wanted in "god", "refer":
        with pytest.raises(ValueError, match=f"wanted is '{wanted}'.* predict 'bad', 'good'"):
            mc.reasons(model, ROWS, wanted)
    with pytest.raises(ValueError, match="codes names 'Pay'"):
        mc.reasons(model, ROWS, "good", {"Pay": "Low pay"})
    with pytest.raises(TypeError, match="codes must map columns to text"):
        mc.reasons(model, ROWS, "good", ["Job"])
    with pytest.raises(ValueError, match="not a list of rules"):
        mc.reasons(mc.fit_tree(*table()), ROWS, "good")


def test_a_band_is_one_reason_and_points_are_lost_one_way_only():
    model = model_of("if Amount between 1 and 2 then bad otherwise good")
    assert mc.reasons(model, {"Amount": 1.5}, "good") == [("Amount between 1 and 2",)]
    card = ["points: 0 to start", "+3 if Job = chef", "+3 if size = S"]
    bands = ["if points between 2 and 4 then refer", "if points > 4 then bad", "otherwise good"]
    model, row = model_of(card + bands), {"Job": "chef", "size": "L"}
    assert mc.reasons(model, row, "good") == [("Job = 'chef'",)]
    assert mc.reasons(model, row, "bad") == [("size not in {'S'}",)]
