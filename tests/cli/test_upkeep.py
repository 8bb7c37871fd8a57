"""The commands and options that keep a policy up: edits, reasons, differences and sign-off."""

import csv
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc

CARD = """
points: 0 to start
   +3 if debt > 60
   +2 if home = 'rent'
if points > 2 then bad
otherwise good
"""
REFERRING = "if debt > 70 then bad\nif debt > 40 then refer\notherwise good\n"
COSTS = mc.cost_matrix({"refer": {"bad": 0.3, "good": 0.3}, "good": {"bad": 5}}, rows="predicted")


@pytest.fixture
def table(folder):
    """The loans without their IDs, with a region and a month, and two hand-written models."""
    frame = pd.read_csv("loans.csv").drop(columns="customer")
    frame.to_csv("plain.csv", index=False)
    more = {"region": ["north", "south"] * 75, "month": np.repeat(["2024-09", "2024-10"], 75)}
    frame.assign(**more, week=np.repeat([9, 10], 75)).to_csv("book.csv", index=False)
    X, y = mc.read_table("plain.csv")
    mc.save(mc.parse_rules(CARD, X, y, {"bad": 5}), "card.json")
    mc.save(mc.parse_rules(REFERRING, X, y, COSTS), "refer.json")
    return X, y, more


def output(run, line, typed=""):
    status, out, err = run(shlex.split(line), typed)
    assert status == 0, err
    return out


def columns(text):
    header, *rows = csv.reader(io.StringIO(text))
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_a_model_is_read_from_standard_input(run):
    assert output(run, "show -", Path("model.json").read_text()) == output(run, "show model.json")


def test_groups_reach_the_fit_with_or_without_a_holdout(run, folder, monkeypatch, model):
    calls = []
    monkeypatch.setattr(mc, "fit", lambda X, y, C, **more: calls.append((X, more)) or model)
    for holdout in "", "--holdout 0.3":
        output(run, f"fit loans.csv --miss bad=5 --groups customer --smoothing 0 {holdout}")
        X, keywords = calls.pop()
        assert (len(keywords["groups"]), keywords["smoothing"]) == (len(X), 0)
        assert "customer" not in X.columns


def test_the_holdouts_constant_keeps_the_limit_on_a_share(run, table):
    line = "fit plain.csv --miss bad=9 --method distill --max-share bad=0.2 --holdout 0.3"
    assert "best constant prediction (bad for a random 20%" in output(run, line)


def test_the_holdouts_cost_blind_rules_have_distills_limits(run, table):
    line = "fit plain.csv --miss bad=9 --method distill --exclude debt --holdout 0.3"
    [blind] = [row for row in output(run, line).splitlines() if "cost-blind rules" in row]
    assert float(blind.split()[-1].removesuffix("%")) < 70  # with debt, about 90


def test_other_files_may_share_the_tables_encoding_or_be_utf_8(run, loans):
    Path("old.csv").write_text(loans.replace("bad", "défaut"), "cp1252")
    for encoding in "cp1252", "utf-8":
        Path("rules.txt").write_text("if debt > 70 then défaut\notherwise good\n", encoding)
        Path("costs.csv").write_text("true,predicted,cost\ndéfaut,good,7\n", encoding)
        out = output(run, "rules rules.txt old.csv --costs costs.csv --encoding cp1252")
        assert "truth is défaut costs 7" in out


def test_predict_gives_points_and_ranked_reasons(run, table):
    line = (
        "predict card.json plain.csv --points --explain --wanted good --code 'debt=Too high, sorry'"
    )
    found, card = columns(output(run, line)), mc.load("card.json")
    assert found["points"] == list(map(str, mc.points(card, table[0])))
    ranked = zip(*(found[f"reason_{rank}"] for rank in "1234"), strict=True)
    expected = mc.reasons(card, table[0], "good", {"debt": "Too high, sorry"})
    assert [tuple(filter(None, own)) for own in ranked] == expected
    assert "Too high, sorry" in found["reason_1"]


def test_edited_rules_keep_the_costs_and_classes_of_their_model(run, table):
    text = output(run, "show refer.json --plain").replace("debt > 40", "debt > 50")
    output(run, "rules - plain.csv --like refer.json -o edited.json", text)
    edited = mc.load("edited.json")
    assert edited.costs == COSTS
    assert edited.predict([[45, "own"], [55, "own"]]).tolist() == ["good", "refer"]


def test_edited_rules_are_checked_against_their_models_constraints(run, table):
    model = mc.distill(*table[:2], {"bad": 2}, monotone={"bad": {"debt": 1}})
    mc.save(model, "monotone.json")
    rules = "if debt > 70 then good\notherwise bad\n"
    status, _, err = run("rules - plain.csv --like monotone.json", rules)
    assert (status, "debt" in err) == (2, True)


def test_a_class_without_rows_is_never_printed_as_the_truth(run, table):
    Path("costs.csv").write_text("true,predicted,cost\nbad,refer,0.3\ngood,refer,0.3\n")
    for line in "show refer.json", "compare plain.csv --costs costs.csv --methods rules --folds 2":
        out = output(run, line)
        assert ("Predicting refer" in out, "truth is refer" in out) == (True, False)


def test_distill_gets_the_form_and_the_roles_of_columns(run, table):
    options = "--form rules --derived 'half = debt / 2' --exclude home --order BAD,good"
    output(run, f"fit plain.csv --miss bad=3 --method distill {options} -o made.json")
    keywords = {"derived": {"half": "debt / 2"}, "exclude": ["home"], "order": ["bad", "good"]}
    made = mc.distill(*table[:2], {"bad": 3}, form="rules", **keywords)
    assert str(mc.load("made.json")) == str(made)


def test_a_refit_starts_from_a_saved_model_and_its_costs(run, table):
    output(run, "fit book.csv --method distill --start refer.json --max-changed 0 -o next.json")
    old, new = mc.load("refer.json"), mc.load("next.json")
    assert new.costs == COSTS
    assert (new.predict(table[0]) == old.predict(table[0])).all()


@pytest.mark.parametrize("column", ["month", "week"])
def test_evaluate_by_group_and_period_within_a_capacity(run, table, column):
    X, y, more = table
    line = (
        f"evaluate card.json book.csv --by region --time {column} --capacity 9 --wanted GOOD --json"
    )
    time = more.get(column, np.repeat([9, 10], 75))
    report = mc.evaluate(
        mc.load("card.json"), X, y, by=more["region"], time=time, capacity=9, wanted="good"
    )
    assert json.loads(output(run, line)) == json.loads(json.dumps(report.to_dict()))


def test_diff_with_and_without_labels(run, table):
    X, y, _ = table
    old, new = mc.load("card.json"), mc.load("refer.json")
    assert output(run, "diff card.json refer.json book.csv") == f"{mc.diff(old, new, X, y)}\n"
    pd.DataFrame(X.to_dict()).to_csv("new.csv", index=False)
    status, out, err = run("diff card.json refer.json new.csv")
    assert (status, out, "no labels" in err) == (0, f"{mc.diff(old, new, X)}\n", True)


def test_report_writes_the_librarys_document(run, table):
    X, y, more = table
    output(run, "report refer.json book.csv --baseline card.json --by region --title Q3 -o it.html")
    keywords = {"baseline": mc.load("card.json"), "by": more["region"], "title": "Q3"}
    expected = mc.validation_report(mc.load("refer.json"), X, y, **keywords)
    assert Path("it.html").read_text() == str(expected)


@pytest.mark.parametrize(
    ("options", "keywords"),
    [
        ("c --dtype int16 --scale auto", {"dtype": "int16", "scale": "auto"}),
        ("sql --dialect spark --points", {"dialect": "spark", "points": True}),
        (
            "sql --reason 2 --wanted good --code debt=D",
            {"reason": 2, "wanted": "good", "codes": {"debt": "D"}},
        ),
        ("pmml --wanted good --code debt=D", {"wanted": "good", "codes": {"debt": "D"}}),
    ],
)
def test_export_passes_its_options(run, table, options, keywords):
    expected = getattr(mc, f"to_{options.split()[0]}")(mc.load("card.json"), **keywords)
    assert output(run, f"export card.json --to {options}").strip() == expected.strip()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit plain.csv", "give the costs"),
        ("fit plain.csv --start card.json", "--start is an option of --method distill"),
        ("fit plain.csv --miss bad=2 --method distill --derived debt/2", "a name, then ="),
        ("predict card.json plain.csv --wanted good", "--wanted needs --explain"),
        ("predict refer.json plain.csv --points", "--points needs a scorecard"),
        ("export card.json --to c --wanted good", "an option of --to sql or pmml, not of c"),
        ("export card.json --to c --scale auto --scale debt=2", "no other --scale"),
        ("diff card.json refer.json -", "must be a file"),
        ("report card.json book.csv -o card.json", "is also an input"),
    ],
)
def test_a_mistake_is_named(run, table, line, message):
    status, out, err = run(line)
    assert (status, out, message in err) == (2, "", True), err


@pytest.mark.parametrize("command", ["evaluate", "report", "diff model.json"])
def test_the_column_that_is_taken_for_the_truth_is_named(run, command):
    assert "from the column 'class'" in run(f"{command} model.json loans.csv").err
    assert run(f"{command} model.json loans.csv --target class").err == ""


def test_a_refit_says_that_its_start_may_have_seen_the_held_out_rows(run):
    refit = run("fit loans.csv --method distill --start model.json --holdout 0.3")
    assert "fitted to any held-out rows" in refit.out
