import json
import pickle

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.model.building import fitted_model
from metacost_nb.table.training import training_set
from tests.export.models import document_of, loaded

POLICY = "if weight > 85 and job != chef then bad\nif age < 30 then bad\notherwise good"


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
    assert moved(report) == {("missing", "job"), ("rule", 1), ("rule", 0)}
    assert "job is missing" in str(report)
    assert "100.0%" in report._repr_html_()


def test_a_new_category_is_told_from_a_missing_one(model):
    report = mc.drift(model, people(300, 1)[0].replace({"job": {"chef": "cook"}}))
    assert moved(report) == {("unseen", "job")}


def test_a_change_of_unit_is_caught_even_where_no_rule_moves(model):
    X, y = people(300, 1)
    assert {("values", "weight"), ("rule", 1)} <= moved(
        mc.drift(model, X.eval("weight = weight * 2.2"))
    )
    rare = mc.parse_rules("if weight < 45 then bad\notherwise good", X, y)
    assert moved(mc.drift(rare, X.eval("weight = weight * 2.2"))) == {("values", "weight")}


def test_a_change_of_unit_is_caught_in_a_column_that_is_mostly_zero():
    random = np.random.default_rng(0)
    old, new = random.exponential(50, (2, 2000)) * (random.random((2, 2000)) < 0.15)
    model = mc.parse_rules("if claims > 0 then 1 otherwise 0", {"claims": old}, old > 0)
    assert not mc.drift(model, {"claims": new}).shifted
    assert moved(mc.drift(model, {"claims": 100 * new})) == {("values", "claims")}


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
    training = training_set(X[kept], y[kept], None, None, None)
    options = {"class_factors": np.array([0.5, 2.0]), "saves_counts": True}
    corrected = fitted_model("", sampled._predictor, training, **options)
    assert mc.drift(sampled, X).shifted
    assert not mc.drift(loaded(document_of(corrected)), X).shifted


def test_the_report_survives_saving_the_model(model):
    X = people(300, 1)[0].assign(age=np.nan)
    report = pickle.loads(pickle.dumps(mc.drift(loaded(document_of(model)), X)))
    assert json.loads(json.dumps(report.to_dict())) == mc.drift(model, X).to_dict()


@pytest.mark.parametrize(("fit", "is_caught"), [(mc.fit_rules, True), (mc.fit_tree, False)])
def test_a_file_without_counts_says_what_it_cannot_check(fit, is_caught, tmp_path):
    model, X = fit(*people(500, 0)), people(300, 1)[0].assign(weight=np.nan)
    report = mc.drift(loaded(document_of(model)), X)
    assert (report.shifted, "Not checked: missing values" in str(report)) == (is_caught, True)
    mc.save(model, tmp_path / "model.json", version=2)
    assert ("missing", "weight") in moved(mc.drift(mc.load(tmp_path / "model.json"), X))


def test_a_table_on_disk_gives_the_same_counts(tmp_path):
    X, y = people(3000, 0)
    np.save(tmp_path / "X.npy", numbers := X[["weight", "age"]].to_numpy())
    on_disk = np.load(tmp_path / "X.npy", mmap_mode="r")
    text = "if x0 > 85 and x1 < 30 then bad\notherwise good"
    assert mc.parse_rules(text, on_disk, y)._profile == mc.parse_rules(text, numbers, y)._profile
