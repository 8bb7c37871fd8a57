import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given

import metacost_nb as mc
from tests.export.models import FEATURES, Maker, document_of, loaded, probes
from tests.rules.lists import UNSEEN, cases, naive_rule, parsed, text_of

X = pd.DataFrame(
    {
        "Age": [18, 21, 30, 45, 60, None],
        "Net pay": [10, 200, 50, 300, 100, 400],
        "Job": ["none", "clerk", "none", "chef", None, "chef"],
        "size": pd.Categorical(list("SMLSML"), list("SML"), ordered=True),
    }
)
Y = ["bad", "good", "bad", "good", "bad", "good"]
POLICY = """
# the policy of 2024
if Age < 21 then bad
IF "Net pay" > 100 AND Job != none THEN good   # any case, any quotes
if Job is missing and size >= M then good
otherwise bad
"""
quiet = pytest.mark.filterwarnings("ignore:.*had no missing values")


def test_plain_lines_keep_their_wording_and_are_counted_afresh():
    model, warned = parsed(POLICY, X, Y, {"bad": 5})
    assert (model.size, model.n_conditions, warned) == (3, 5, "")
    assert str(model).splitlines()[5:] == [
        "3 rules. The first that matches decides; "
        "a missing value meets only 'is missing'. A new category meets 'not in'.",
        "  1. if Age < 21",
        "     then bad  [1 row: bad 1]",
        "  2. if 'Net pay' > 100 and Job not in {'none'}",
        "     then good  [3 rows: good 3]",
        "  3. if Job is missing and size >= 'M'",
        "     then good  [1 row: bad 1]",
        "  otherwise bad  [1 row: bad 1]",
    ]
    assert mc.deciding_rule(model, X).tolist() == [1, 2, 0, 2, 3, 2]
    assert (model.predict(X)[4], mc.predict_proba(model, X)[4].tolist()) == ("good", [1, 0])


@quiet
@given(cases())
def test_every_use_of_a_list_agrees_with_reading_it_naively(case):
    table, y, rules, rows = case
    model = parsed(text_of(rules), table, y)[0]
    deciders = [naive_rule(table, rules, row) for row in rows]
    labels = [rules[at][1] for at in deciders]
    assert mc.deciding_rule(model, rows).tolist() == [(at + 1) % len(rules) for at in deciders]
    assert [model.predict(row)[0] for row in rows] == labels
    assert mc.explain(model, rows[0]).label == labels[0]
    tests = [test for own, _ in rules[:-1] for test in own]
    assert model.n_conditions == sum(len(a) if isinstance(a, list) else 1 for _, _, a in tests)
    reparsed = parsed(str(model), table, y)[0]
    for copy in (reparsed, loaded(document_of(model)), pickle.loads(pickle.dumps(model))):
        assert (str(copy), copy.predict(rows).tolist()) == (str(model), labels)


@given(cases())
def test_a_rule_is_said_never_to_fire_just_when_no_row_could_reach_it(case):
    table, y, rules, _ = case
    warned = parsed(text_of(rules), table, y)[1]
    numbers = table.iloc[:, 0].dropna().unique()
    kinds = [[*numbers, *np.nextafter(numbers, np.inf), *np.nextafter(numbers, -np.inf), None]]
    kinds += [
        [*table[name].cat.categories, None, new]
        for name, new in zip(table.columns[1:], [UNSEEN, UNSEEN, 7], strict=True)
    ]
    every = [dict(zip(table.columns, row, strict=True)) for row in itertools.product(*kinds)]
    model = parsed(text_of(rules), table, y)[0]
    reached = set(model._predictor.first_matches(*_encoded(model, every)).tolist())
    never = {int(number) - 1 for number in re.findall(r"rule (\d+), on line \1 of", warned)}
    assert never == set(range(model.size)) - reached


def _encoded(model, rows):
    return model.schema.encode(rows, unseen_is_missing=False).matrix, np.arange(len(rows))


@quiet
@pytest.mark.parametrize("seed", range(8))
def test_any_printed_list_reads_back_even_against_a_table_that_lacks_its_categories(seed):
    model = Maker(seed, FEATURES, ["a", "b"]).model("rules")
    table = {"u": [0, 1], "v": [0, 1], "wood": ["ash", "elm"], "size": [-1, 3]}
    copy = parsed(str(model), table, ["a", "b"], categorical_features=["wood", "size"])[0]
    assert copy.predict(rows := probes(model)).tolist() == model.predict(rows).tolist()


def test_a_fitted_list_reads_back_with_its_support():
    table, y = mc.read_table("datasets/credit.csv")
    model = mc.fit_rules(table, y)
    copy = parsed(str(model).replace("\n", "\r\n"), table, y)[0]
    assert (
        str(copy).splitlines()[1:] == re.sub("; confidence .....", "", str(model)).splitlines()[1:]
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("if Agee > 3 then bad", r"no column 'Agee' \(is it 'Age'\?\)"),
        ("if Age > 3 then worse", "no class 'worse'; the classes are 'bad', 'good'"),
        ("if Age > old then bad", "'Age' holds numbers, but 'old' is not one"),
        ("if Age > 1e999 then bad", "is not one"),
        ("if Age > 1,000 then bad", "expected 'and' or 'then', but found ','"),
        ("if Age in {1, 2} then bad", "write several rules"),
        ("if Job > chef then bad", "categories without an order"),
        ("if size >= XL then bad", "no category 'XL'"),
        ("if size > L then bad", "no category of the column would meet"),
        ("if Net pay > 3 then bad", "put a name with spaces or signs in quotes"),
        ("if Age > 3 or Age < 1 then bad", "for 'or', write two rules"),
        ("if Job = 'chef then bad", "never closed"),
        ("if Job in {} then bad", "expected a value"),
        ("when Age > 3 then bad", "expected a rule"),
    ],
)
def test_an_error_names_its_line(line, message):
    with pytest.raises(ValueError, match=f"^line 3 of the rules: .*{message}"):
        mc.parse_rules(["if Age < 21 then bad", "", line, "otherwise good"], X, Y)


def test_the_default_must_come_once_and_last():
    with pytest.raises(ValueError, match="need a last line 'otherwise CLASS'"):
        mc.parse_rules("if Age < 21 then bad", X, Y)
    with pytest.raises(ValueError, match=r"line 2 .* nothing after the 'otherwise' line"):
        mc.parse_rules("otherwise good\nif Age < 21 then bad", X, Y)


def test_a_rule_above_the_printed_heading_is_not_lost():
    printed = str(parsed(POLICY, X, Y)[0])
    for added in ("if Age > 99 then bad", "If Age > 99 then bad"):
        with pytest.raises(ValueError, match="line 2 of the rules: expected a rule"):
            mc.parse_rules(f"{added}\n{printed}", X, Y)


def test_it_says_why_a_rule_can_never_fire():
    text = "if Age > 30 then bad\nif Age <= 30 then bad\nif Age > 5 then good\n"
    warned = parsed(text + "if Job = chef and Job = none then good\notherwise good", X, Y)[1]
    assert re.search("rule 3, on line 3 .* earlier rules take.*\nrule 4, .* contradict", warned)


def test_a_category_without_training_rows_still_matches():
    model, warned = parsed("if Job = Chef then bad\notherwise good", X, Y)
    assert "names 'Chef', but no training row has that category in 'Job' (is it 'chef'?)" in warned
    assert model.predict({"Job": ["Chef", "chef"]}).tolist() == ["bad", "good"]


@quiet
@pytest.mark.parametrize(
    ("condition", "is_met"),
    [
        ("Job not in {chef, clerk}", True),
        ("Job not in {chef, clerk, none}", True),
        ("Job != chef", True),
        ("Job is not missing", True),
        ("size != S", True),
        ("Job is missing", False),
        ("Job in {chef, clerk, none}", False),
        ("size >= S", False),
    ],
)
def test_a_new_category_is_a_value_that_no_rule_names(condition, is_met):
    model = parsed(f"if {condition} then bad otherwise good", X, Y)[0]
    row, expected = {"Job": "pilot", "size": "XXL"}, "bad" if is_met else "good"
    assert [*model.predict(row), *model.predict([row, row])] == [expected] * 3


def test_a_rule_may_predict_a_reject_option():
    costs = mc.cost_matrix({"refer": {"bad": 0.4, "good": 0.4}}, rows="predicted")
    model = parsed("if Age is missing then refer\notherwise good", X, Y, costs)[0]
    assert model.predict(X).tolist() == ["good"] * 5 + ["refer"]
    assert "Predicting refer when" in str(model)
    assert "the truth is refer" not in str(model)


def test_only_a_list_has_a_deciding_rule():
    with pytest.raises(ValueError, match="not a list of rules"):
        mc.deciding_rule(mc.fit_tree(X, Y), X)


def test_the_default_is_explained_by_the_nearest_rules_with_another_prediction():
    model = parsed(POLICY, X, Y)[0]
    why = mc.explain(model, {"Age": 30, "Net pay": 80, "Job": "chef", "size": "L"})
    assert why.near_misses == (
        (2, "good", ("'Net pay' > 100",), (80,)),
        (3, "good", ("Job is missing",), ("chef",)),
    )
    for text in (str(why), why.summary):
        assert "rule 2 (good) needs 'Net pay' > 100 (it is 80)" in text
    assert [miss.rule for miss in mc.explain(model, [30, 80, "none", "L"]).near_misses] == [3]
    assert mc.explain(model, [18, 80, "none", "L"]).near_misses == ()


@pytest.mark.parametrize(
    ("condition", "n_matched", "n_kept"),
    [("in {3, 17}", 2, 2), ("!= 3", 38, 1), ("is missing", 1, 0)],
)
def test_a_rule_may_name_an_id_column_that_learning_ignores(condition, n_matched, n_kept):
    table = {"id": [None, *map(str, range(39))]}
    model = parsed(f"if id {condition} then 1 otherwise 0", table, [0, 1] * 20)[0]
    assert (model.predict(table).sum(), len(model.categories["id"])) == (n_matched, n_kept)


def test_class_shares_shift_the_probabilities_and_drift_but_not_the_support(tmp_path):
    table, labels = {"x": np.repeat([0, 1], 1000)}, np.repeat(list("abab"), [800, 200, 200, 800])
    fitted = mc.parse_rules("if x > 0 then b otherwise a", table, labels, class_shares={"b": 0.1})
    mc.save(fitted, tmp_path / "model.json")
    edited = mc.parse_rules(str(fitted), table, labels, class_shares={"b": 0.1})
    for model in fitted, edited, mc.load(tmp_path / "model.json"):
        assert "[1000 rows: b 800, a 200]" in str(model)
        assert "real class shares of a 90%, b 10%" in str(model)
        assert mc.predict_proba(model, {"x": [0, 1]})[:, 1] == pytest.approx([2 / 74, 8 / 26])
        assert not mc.drift(model, {"x": np.repeat([0, 1], [740, 260])}).shifted
        assert mc.drift(model, table).shifted


def test_a_rule_may_compare_a_row_number():
    model, warned = parsed("if id > 100 then a otherwise b", {"id": range(200)}, ["a", "b"] * 100)
    assert (model.predict({"id": [7, 500]}).tolist(), warned) == (["b", "a"], "")
