"""Formulas and scorecards: their meaning, their text, their file and their probabilities."""

import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.common.arrays import replaced
from metacost_nb.rules.calibration import Calibration, fit_calibration
from metacost_nb.rules.parsing import read_rules
from metacost_nb.table.training import training_set
from tests.export.models import document_of, loaded
from tests.files.model.test_model_file_mutations import mutate
from tests.rules.forms import FORMS, HAND_BUILT, hand_built, model_of, policies, probes, table
from tests.rules.lists import WORDS
from tests.support import examples

ROWS = probes(60)
pytestmark = pytest.mark.filterwarnings("ignore:.*new category")


@given(policies())
def test_every_use_of_a_model_agrees_with_reading_its_text_naively(policy):
    model, labels = model_of(policy.text), [policy.predict(row) for row in ROWS]
    assert [model.predict(row)[0] for row in ROWS[:15]] == labels[:15]
    if policy.form in ("scorecard", "by class"):
        totals = mc.points(model, ROWS).reshape(len(ROWS), -1)
        assert totals.tolist() == [policy.totals(row) for row in ROWS]
        assert sum(line.points[0] for line in mc.explain(model, ROWS[0]).points) == 2 * totals[0, 0]
    probabilities = mc.predict_proba(model, ROWS)
    texts = str(model), [*model.definitions, *model.rules]
    for copy in (
        *map(model_of, texts),
        loaded(document_of(model)),
        pickle.loads(pickle.dumps(model)),
    ):
        assert (str(copy), copy.n_conditions) == (str(model), model.n_conditions)
        assert copy.predict(ROWS).tolist() == labels
        assert mc.predict_proba(copy, ROWS) == pytest.approx(probabilities)


def test_a_scorecard_prints_its_form_and_groups_its_lines_by_column():
    lines = [re.sub(r"  \[.*", "", line) for line in str(hand_built("scorecard")).splitlines()]
    assert lines[-14].startswith("A scorecard and 3 rules. The first that matches decides;")
    assert lines[-13:-6] == [
        "  points: 20 to start",
        "    +9 if Job = 'chef'",
        "    -1 for each 0.1 of Amount, from 0 to 0.7",
        "    +4 if Amount is missing",
        "    +3 if size < 'L' and top-up > 0",
        "    +2 for each 0.5 of Amount / 'Net pay', from -1 to 2",
        "  1. if top-up < -1",
    ]
    assert "for each 0.1 of Amount" in hand_built("scorecard")._repr_html_()
    assert "The class with most points wins, the first on a tie" in str(hand_built("by class"))


@pytest.mark.parametrize(
    ("form", "name", "n_conditions"),
    [
        ("rules", "rules", 6),
        ("formulas", "formulas", 6),
        ("scorecard", "scorecard", 9),
        ("by class", "scorecard", 4),
    ],
)
def test_forms_are_named_and_counted(form, name, n_conditions):
    assert (hand_built(form).form, hand_built(form).n_conditions) == (name, n_conditions)


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("Amount/2 > .5", "Amount / 2 > 0.5"),
        ("Amount / top-up>0.5", "Amount / 'top-up' > 0.5"),
        ("Amount-Amount*2 <= 1", "Amount - Amount * 2 <= 1"),
        ("3 < Amount", "Amount > 3"),
        ("Amount > 2 * 3", "Amount > 6"),
        ("Amount = 'Net pay'", "Amount = 'Net pay'"),
        ("(Amount - (1 - Amount)) / (2 * Amount) is missing", None),
        ("Amount >= 1 and Amount <= 2", "Amount between 1 and 2"),
    ],
)
def test_arithmetic_is_printed_plainly(written, printed):
    printed = printed or written
    assert (
        str(model_of(f"if {written} then bad otherwise good").rules[0]) == f"if {printed} then bad"
    )


def test_steps_are_exact_decimals_and_a_part_of_one_does_not_count():
    model = model_of(
        "points: 0 to start\n+1 for each 0.1 of Amount, from 0 to 0.79\n"
        "if points > 2 then bad otherwise good"
    )
    amounts = [np.nextafter(0.3, 0), 0.3, 0.7, 9, -9, None]
    assert mc.points(model, {"Amount": amounts}).tolist() == [2, 3, 7, 7, 0, 0]
    assert model.predict(table()[0][:0]).shape == mc.points(model, table()[0][:0]).shape == (0,)


def test_a_division_by_zero_is_missing_even_inside_a_formula():
    model = model_of("if min(1 / Amount, 5) is missing then bad otherwise good")
    assert model.predict({"Amount": [0, 1, None, 5e-324]}).tolist() == ["bad", "good", "bad", "bad"]


CARD = "points: 0 to start\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Amount = top-up * 2", "line 1 .* is taken by a column"),
        ("a = Job * 2", "'Job' does not hold numbers"),
        ("a = 1 + 2", "a formula needs a column"),
        ("a = Amont * 2", "is it 'Amount'"),
        ("a = min(Amount, 2,500)", "without commas"),
        ("a = Amount" + " + 1" * 51, "at most 50 operations"),
        ("if Amount > 1 / 0 then bad", "divides by zero"),
        ("if Job = head chef then bad", "put a category with spaces in quotes"),
        (CARD + "+1.5 if Amount > 1", "line 2 .* whole numbers, not '\\+1.5'"),
        (CARD + "+999999999 if Amount > 1", "add up to at most"),
        (CARD + "+1 for each 0 of Amount, from 0 to 1", "from 1 to 1,000 distinct"),
        (CARD + "+1 for each 1e-9 of Amount, from 0 to 1e300", "from 1 to 1,000 distinct"),
        (CARD + "+1 for each 1 of Amount, from 0 to 0.9", "from 1 to 1,000 distinct"),
        (CARD + "+1 for each 1 of Job, from 0 to 2", "has no steps"),
        (CARD + "+1 for each 1 of Amount", "expected a range"),
        (CARD + "+1 if Amount > 1 and top-up > 1 and Job = chef and size = S", "1 to 3 columns"),
        (CARD + "more: 1 to start", "only one scorecard"),
        (CARD + "if bad has most points then bad", "no scorecard above it has points by class"),
        ("points by class:\ngood bad refer\n0 0 0 to start", "in the order 'bad', 'good'"),
    ],
)
def test_a_faulty_definition_is_refused(text, message):
    with pytest.raises(ValueError, match=message):
        model_of(text + "\notherwise good")


def test_an_unused_definition_is_left_out_with_a_warning():
    with pytest.warns(UserWarning, match="no rule uses 'half'"):
        model = mc.parse_rules("half = Amount / 2\nif top-up > 0 then bad otherwise good", *table())
    assert model.predict({"top-up": 1}).tolist() == ["bad"]
    with pytest.raises(ValueError, match="has no scorecard"):
        mc.points(model, ROWS)


def test_given_rules_may_use_derived_columns():
    training = training_set(*table(), None, None, None)
    derived = {"half": "Amount / 2", "more": "half + 1"}
    read = read_rules("if more > 2 then bad", training, "first", derived)
    assert [each.name for each in read.definitions] == ["half", "more"]
    assert read.rules[0].conditions[0].feature == len(training.schema.names) + 1
    with pytest.raises(ValueError, match=r"in derived\['half'\], there is no column 'Sum'"):
        read_rules("", training, "first", {"half": "Sum / 2"})


def test_a_scorecard_on_a_table_with_its_own_points_takes_another_name():
    X, y = {"points": [1, 2, 3, 4]}, [0, 0, 1, 1]
    model = mc.parse_rules("s: 0 to start\n+1 if points > 2\nif s > 0 then 1 otherwise 0", X, y)
    card = model.predictor.scorecard._replace(name="points")
    model = replaced(model, _predictor=replaced(model.predictor, definitions=(card,)))
    for copy in mc.parse_rules(str(model), X, y), loaded(document_of(model)):
        assert (copy.definitions[0], copy.predict(X).tolist()) == ("total_points: 0 to start", y)


@pytest.mark.parametrize("n_totals", [1, 3, 6])
def test_calibration_recovers_the_probabilities_that_made_the_totals(n_totals):
    random, k = np.random.default_rng(n_totals), max(n_totals, 2)
    totals = random.integers(-20, 40, (300, n_totals))
    logits = 0.1 * (totals if n_totals > 1 else totals * [1, 0]) + random.normal(size=k)
    truth = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    fitted = fit_calibration(totals, (truth * random.uniform(1, 9, (300, 1))).T)
    assert fitted.probabilities(totals, np.zeros(300, int), truth) == pytest.approx(truth, abs=2e-3)


def test_a_scorecard_ranks_and_a_class_without_rows_has_no_probability():
    X = {"x": np.arange(200.0)}
    text = "points: 0 to start\n+1 for each 10 of x, from 0 to 200\n"
    text += "if points > 9 then bad otherwise good"
    costs = mc.cost_matrix({"refer": {"bad": 0.4, "good": 0.4}}, rows="predicted")
    for noise in 0, 40:  # without noise the classes separate
        y = np.where(X["x"] + np.random.default_rng(0).normal(0, noise, 200) > 99, "bad", "good")
        bad, _, refer = mc.predict_proba(mc.parse_rules(text, X, y, costs), X).T
        assert (np.diff(bad[::10]) >= 0).all()
        assert len(set(bad)) > 10
        assert (bad.mean(), refer.max()) == (pytest.approx((y == "bad").mean(), abs=1e-4), 0)


def test_a_rule_before_the_scorecard_keeps_its_own_estimate():
    model, (X, y) = hand_built("scorecard"), table()
    is_first = mc.deciding_rule(model, X) == 1
    assert mc.predict_proba(model, X[is_first])[:, 0] == pytest.approx(
        (y[is_first] == "bad").mean()
    )


@given(st.integers(0, 2**32))
def test_with_costs_probabilities_move_just_far_enough_to_agree_with_the_decision(seed):
    random = np.random.default_rng(seed)
    costs, weights = random.uniform(1, 9, (3, 3)) * (1 - np.eye(3)), random.normal(size=(3, 2))
    totals, estimates = random.integers(-3, 4, (40, 1)), random.dirichlet([0.5] * 3, 40)
    decisions = (estimates @ costs.T).argmin(axis=1)
    plain, moved = (
        Calibration(weights, C).probabilities(totals, decisions, estimates) for C in (None, costs)
    )
    agrees, risks = (plain @ costs.T).argmin(axis=1) == decisions, moved @ costs.T
    assert risks.argmin(axis=1).tolist() == decisions.tolist()
    assert (moved[agrees] == plain[agrees]).all()
    assert (np.diff(np.sort(risks[~agrees]))[:, 0] < 1e-4).all()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("form", FORMS[1:])
@examples(0.1)
@given(st.integers(0, 2**32))
def test_a_mutated_file_is_refused_or_works(form, seed):
    random, saved = (
        np.random.default_rng(seed),
        pickle.dumps(document_of(model_of(HAND_BUILT[form]))),
    )
    for _ in range(40):
        mutant = pickle.loads(saved)
        del mutant["checksum"]
        mutate(mutant["model"], random)
        try:
            model = loaded(mutant)
        except ValueError:
            continue
        assert mc.predict_proba(model, ROWS[:9]).sum(axis=1) == pytest.approx(1, abs=1e-4)
        assert model.predict(ROWS[0])[0] == model.predict(ROWS[:9])[0]
        assert str(loaded(document_of(model))) == str(model)


AWKWARD = WORDS.filter(bool) | st.sampled_from(["min", "between", "to", "for", "by", "-1", "a,0"])


@given(
    st.lists(AWKWARD, min_size=4, max_size=4, unique=True),
    st.sampled_from([0, 1, 2]),
    st.booleans(),
)
def test_awkward_names_and_labels_read_back(names, labelling, is_by_class):
    a, b, ratio, card = map(repr, names)
    labels = [sorted(names[:2]), [-1, 5], [False, True]][labelling]
    X, (low, high) = {names[0]: [1, 2, 3, 4], names[1]: [4, 1, 2, 0]}, map(repr, labels)
    head, zero = (f"{card} by class:\n{low} {high}\n", "0 ") if is_by_class else (f"{card}: ", "")
    lines = [
        f"{ratio} = min({a}, 3) / {b}",
        f"{head}{zero}1 to start",
        f"{zero}-2 if {ratio} > 1 and {a} >= {b}",
        f"{zero}+1 for each 1 of {a}, from 0 to 2",
        f"if {a} * 2 < {b} then {low}",
        "otherwise the class with most points"
        if is_by_class
        else f"if {card} > 1 then {high} otherwise {low}",
    ]
    model = mc.parse_rules(lines, X, labels * 2)
    assert model.predict(X).tolist() == [labels[at] for at in (0, is_by_class, is_by_class, 1)]
    for copy in mc.parse_rules(str(model), X, labels * 2), loaded(document_of(model)):
        assert (str(copy), copy.predict(X).tolist()) == (str(model), model.predict(X).tolist())
