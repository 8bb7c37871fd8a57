import json
import pickle

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from tests.export.models import document_of, loaded

POLICY = "if weight > 85 and job != chef then bad\nif age < 30 then bad\notherwise good"
DECISIONS = {("decision", "bad"), ("decision", "good")}


def people(n, seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "weight": random.normal(75, 12, n),
            "age": np.where(random.random(n) < 0.1, np.nan, random.integers(18, 80, n)),
            "job": random.choice(["chef", "clerk", "nurse"], n),
            "spare": random.random(n),
        }
    )
    is_bad = ((X["weight"] > 85) & (X["job"] != "chef")) | (X["age"] < 30)
    return X, np.where(is_bad, "bad", "good")


@pytest.fixture(scope="module")
def model():
    return mc.parse_rules(POLICY, *people(3000, 0))


def moved(report):
    return {(check.kind, check.subject) for check in report.checks if check.shifted}


def test_rows_from_the_same_source_raise_at_most_one_alarm_in_a_hundred():
    X, y = mc.read_table("datasets/credit.csv")
    alarms = 0
    for seed in range(100):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [200 + 4 * seed])
        alarms += mc.drift(mc.fit_rules(X[train], y[train]), X[test]).shifted
    assert alarms <= 1


def test_a_column_that_goes_blank_is_named(model):
    report = mc.drift(model, people(300, 1)[0].assign(job=None))
    assert moved(report) == {("missing", "job"), ("rule", 1), ("rule", 0), *DECISIONS}
    assert "job is missing" in str(report)
    assert "100.0%" in report._repr_html_()


def test_a_new_category_is_told_from_a_missing_one(model):
    report = mc.drift(model, people(300, 1)[0].replace({"job": {"chef": "cook"}}))
    assert {("unseen", "job"), ("category", "job")} <= moved(report)
    assert ("missing", "job") not in moved(report)


def test_a_change_of_unit_is_caught_even_where_no_rule_moves(model):
    X, y = people(300, 1)
    assert {("values", "weight"), ("rule", 1)} <= moved(
        mc.drift(model, X.eval("weight = weight * 2.2"))
    )
    rare = mc.parse_rules("if weight < 45 then bad\notherwise good", X, y)
    assert moved(mc.drift(rare, X.eval("weight = weight * 2.2"))) == {
        ("values", "weight"),
        ("range", "weight"),
    }


@pytest.mark.parametrize(("n", "share"), [(2000, 0.15), (60_000, 0.002)])
def test_a_change_of_unit_is_caught_in_a_column_that_is_mostly_zero(n, share):
    random = np.random.default_rng(0)
    old, new = random.exponential(50, (2, n)) * (random.random((2, n)) < share)
    model = mc.parse_rules("if claims > 0 then 1 otherwise 0", {"claims": old}, old > 0)
    assert not mc.drift(model, {"claims": new}).shifted
    assert moved(mc.drift(model, {"claims": new / 100})) == {("values", "claims")}


@pytest.mark.parametrize("code", [-1, 999])
def test_a_code_outside_the_range_is_caught_at_either_end(model, code):
    X = people(1000, 1)[0]
    is_tail = X["weight"] < 55 if code < 0 else X["weight"] > 95
    assert ("range", "weight") in moved(
        mc.drift(model, X.assign(weight=X["weight"].mask(is_tail, code)))
    )


def test_a_tail_that_swells_within_the_range_is_caught(model):
    X = people(1000, 1)[0]
    report = mc.drift(model, X.assign(weight=X["weight"].mask(X["weight"] < 60, 45)))
    assert moved(report) == {("values", "weight")}


def test_small_rises_in_many_rules_add_up_to_a_change_in_the_decision():
    old, new = np.random.default_rng(0).random((2, 4000, 8))
    text = "".join(f"if x{j} > 0.93 then bad\n" for j in range(8)) + "otherwise good"
    model = mc.parse_rules(text, old, np.where(old[:, 0] > 0.5, "bad", "good"))
    assert not mc.drift(model, new).shifted
    assert moved(mc.drift(model, new**0.75)) >= DECISIONS


@pytest.mark.parametrize("fit", [mc.fit_tree, mc.fit_lvq])
def test_any_model_has_its_decisions_and_categories_checked(fit):
    X, y = people(600, 0)
    model, X = loaded(document_of(fit(X, y))), people(600, 1)[0]
    assert not mc.drift(model, X).shifted
    assert ("category", "job") in moved(mc.drift(model, X.assign(job="nurse")))
    assert moved(mc.drift(model, X.assign(age=20))) >= DECISIONS


@pytest.mark.parametrize("kind", ["equal", "by class", "by size", "heavy-tailed"])
def test_weights_raise_no_false_alarm_and_hide_no_large_change(kind):
    for seed in range(10):
        (X, y), new = people(250, seed), people(3000, 99 - seed)[0]
        weights = {
            "equal": np.full(250, 1000),
            "by class": np.where(y == "bad", 20, 1),
            "by size": X["weight"] ** 4,
            "heavy-tailed": np.random.default_rng(seed).lognormal(5, 1.5, 250).round(),
        }[kind]
        model = loaded(document_of(mc.parse_rules(POLICY, X, y, sample_weight=weights)))
        assert not mc.drift(model, new).shifted
        assert mc.drift(model, new.assign(job=None)).shifted


def test_a_customers_many_months_count_as_one_observation():
    def months(seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(100, 6)).repeat(12, axis=0)
        return np.column_stack([X, random.normal(size=1200)])

    for seed in range(10):
        X, new = months(seed), months(99 - seed)
        model = mc.parse_rules("if x0 > 0 and x1 < 1 then 1 otherwise 0", X, X[:, 0] > 0)
        assert not mc.drift(model, new).shifted
        assert mc.drift(model, new + 2).shifted


def test_a_formula_and_points_are_checked_though_no_column_and_no_rule_moves():
    a, b, c = np.random.default_rng(0).integers(1, 100, (3, 2000))
    card = "points: 0 to start\n+1 if a > 50\n+1 if b > 50\n"
    text = card + "if a / b > 200 then 1\nif points > 5 then 1\notherwise 0"
    model = loaded(document_of(mc.parse_rules(text, {"a": a, "b": b}, c > 50)))
    assert not mc.drift(model, {"a": b, "b": c}).shifted
    assert moved(mc.drift(model, {"a": c, "b": c})) == {("values", "points"), ("values", "a / b")}


def test_weights_may_stand_for_the_population():
    X, y = people(6000, 3)
    kept = (y == "bad") | (X.index % 4 == 0)
    model = mc.parse_rules(POLICY, X[kept], y[kept], sample_weight=np.where(y[kept] == "bad", 1, 4))
    assert not mc.drift(model, X).shifted


def test_a_table_of_counts_is_as_good_as_its_rows():
    X, y = {"job": ["chef", "chef", "clerk", "clerk"]}, ["bad", "good"] * 2
    text = "if job = chef then bad otherwise good"
    model = mc.parse_rules(text, X, y, sample_weight=[150, 50, 100, 700])
    assert not mc.drift(model, {"job": ["chef"] * 190 + ["clerk"] * 810}).shifted
    assert mc.drift(model, {"job": ["chef"] * 500 + ["clerk"] * 500}).shifted


@pytest.mark.parametrize("n_rows", [1, 5000])
@pytest.mark.parametrize("column", ["weight", "job"])
def test_one_new_blank_gets_a_warning_among_any_number_of_rows(model, n_rows, column):
    X = people(n_rows, 1)[0]
    X.loc[n_rows - 1, column] = None
    with pytest.warns(UserWarning, match=f"'{column}' of X had no missing values in training"):
        model.predict(X)


def test_a_change_must_be_both_beyond_chance_and_large(model):
    X = people(20_000, 2)[0]
    slight = mc.drift(model, X.assign(spare=np.nan, age=X["age"].where(X.index % 25 > 0)))
    assert min(check.p_value for check in slight.checks) < 1e-4
    assert not slight.shifted
    assert str(slight).startswith("No drift found in 20000 rows")
    assert not mc.drift(model, X[:2].assign(age=np.nan)).shifted


def test_rare_categories_are_expected_to_keep_appearing():
    jobs = np.random.default_rng(0).zipf(1.5, 4000).astype(str)
    X = pd.DataFrame({"job": np.char.add("j", jobs)})
    model = mc.parse_rules("if job != j1 then 1\notherwise 0", X[:2000], np.arange(2000) % 2)
    report = mc.drift(model, X[2000:])
    unseen = next(check for check in report.checks if check.kind == "unseen")
    assert (unseen.now > 0.05, unseen.shifted) == (True, False)


def test_a_table_sampled_by_class_is_compared_as_its_population():
    X, y = people(6000, 3)
    kept = (y == "bad") | (X.index % 4 == 0)
    sampled = mc.parse_rules(POLICY, X[kept], y[kept])
    corrected = mc.parse_rules(POLICY, X[kept], y[kept], class_shares={"bad": np.mean(y == "bad")})
    assert mc.drift(sampled, X).shifted
    assert not mc.drift(loaded(document_of(corrected)), X).shifted


def test_the_report_survives_saving_the_model(model):
    X = people(300, 1)[0].assign(age=np.nan)
    report = pickle.loads(pickle.dumps(mc.drift(loaded(document_of(model)), X)))
    assert json.loads(json.dumps(report.to_dict())) == mc.drift(model, X).to_dict()


@pytest.mark.parametrize(("fit", "is_caught"), [(mc.fit_rules, True), (mc.fit_tree, False)])
def test_a_file_without_counts_says_what_it_cannot_check(fit, is_caught):
    document, X = document_of(fit(*people(500, 0))), people(300, 1)[0].assign(weight=np.nan)
    assert ("missing", "weight") in moved(mc.drift(loaded(document), X))
    del document["training"]
    document.pop("checksum", None)
    report = mc.drift(loaded(document), X)
    assert (report.shifted, "Not checked: missing values" in str(report)) == (is_caught, True)


def test_a_table_on_disk_gives_the_same_counts(tmp_path):
    X, y = people(3000, 0)
    np.save(tmp_path / "X.npy", numbers := X[["weight", "age"]].to_numpy())
    on_disk = np.load(tmp_path / "X.npy", mmap_mode="r")
    text = "if x0 > 85 and x1 < 30 then bad\notherwise good"
    reports = [mc.drift(mc.parse_rules(text, each, y), numbers[:99]) for each in (on_disk, numbers)]
    assert reports[0].checks == reports[1].checks
