"""The options and commands that take a rule list from constraints to monitoring."""

import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.cli.arguments import parse

RULES = "if debt > 70 then bad\nif home = rent and debt > 50 then bad\notherwise good\n"
CONSTRAINED = (
    "--miss bad=0.1*debt+1 good=1 --class-shares BAD=20% --max-conditions 4 --min-support 5 "
    "--monotone bad:debt=+1 --max-share bad=0.5 --first 'if debt > 97 then bad'"
)
C = {"bad": "0.1*debt+1", "good": 1}
CONSTRAINTS = {
    "max_conditions": 4,
    "min_support": 5,
    "monotone": {"bad": {"debt": 1}},
    "max_share": {"bad": 0.5},
    "first": ["if debt > 97 then bad"],
}


@pytest.fixture
def book(folder):
    """The loans, with a customer for each three, a date, an amount and the decision taken."""
    frame = pd.read_csv("loans.csv")
    frame["customer"] = [f"C{at // 3}" for at in range(150)]
    frame.insert(1, "day", np.datetime64("2024-12-30") - np.arange(150))
    frame.to_csv("dated.csv", index=False)
    frame.insert(0, "amount", np.arange(150) % 11)
    frame["decision"] = np.where(frame["debt"] > 90, "BAD", "good")
    frame.to_csv("book.csv", index=False)
    return frame


@pytest.fixture
def policy(run):
    Path("rules.txt").write_text(RULES, "utf-16")
    assert (
        run("rules rules.txt loans.csv --ignore customer --miss bad=4 -o policy.json").status == 0
    )
    return mc.load("policy.json")


def test_formulas_are_told_from_files(folder):
    Path("year=2024").mkdir()
    Path("year=2024/loans").touch()
    for data in "x=a.csv", "year=2024/loans":
        args = parse(["fit", "--miss", "bad=0.6*Amount", "good=min(fee, 3)", data])
        assert (args.miss, args.data) == (["bad=0.6*Amount", "good=min(fee, 3)"], data)


@pytest.mark.compiled
def test_every_constraint_combines_with_a_holdout_by_time_and_group(run, book):
    line = (
        f"fit dated.csv --method distill {CONSTRAINED} --holdout 0.3 --time day --groups customer"
    )
    status, out, _ = run(shlex.split(f"{line} -o new.json"))
    past = book[45:]
    options = CONSTRAINTS | {"class_shares": {"bad": 0.2}, "groups": past["customer"]}
    expected = mc.distill(past[["debt", "home"]], past["class"], C, **options)
    assert (status, str(mc.load("new.json"))) == (0, str(expected))
    report = mc.evaluate(expected, book[:45], book["class"][:45], class_shares={"bad": 0.2})
    assert f"this model {report.mean_cost:.4g} " in " ".join(out.split())
    assert "The held-out rows are the latest." in out


@pytest.mark.compiled
def test_compare_takes_them_too(run, book):
    line = f"compare dated.csv {CONSTRAINED} --methods distill --sizes 1,2 --folds 2 --json"
    status, out, _ = run(shlex.split(f"{line} --time day --groups customer"))
    options = {"groups": book["customer"], "time": book["day"], "class_shares": {"bad": 0.2}}
    options |= {"methods": ["distill"], "sizes": [1, 2], "distill_options": CONSTRAINTS}
    expected = mc.compare(book[["debt", "home"]], book["class"], C, folds=2, **options)
    assert (status, json.loads(out)["mean"]) == (0, expected.mean)


@pytest.mark.compiled
def test_noise_written_twice_shows_no_saving(run):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(400, 4)).round(3), columns=list("abcd"))
    frame["class"] = random.choice(["yes", "no"], 400)
    pd.concat([frame, frame]).to_csv("twice.csv", index=False)
    out = run("fit twice.csv --miss yes=1 --method distill --holdout 0.3").out
    assert "0 rules" in out
    assert "400 rows repeat another" in out
    assert float(out.split("95% interval ")[1].split()[0]) <= 0


def test_a_printed_model_can_be_edited_and_read_back(run, model):
    text = run("show model.json --plain").out
    status, out, _ = run("rules - loans.csv --ignore customer --miss bad=9 -o new.json", text)
    X, _ = mc.read_table("loans.csv", ignore="customer")
    assert (status, mc.load("new.json").costs) == (0, model.costs)
    assert mc.load("new.json").predict(X).tolist() == model.predict(X).tolist()
    assert str(mc.load("new.json")) in out
    status, _, err = run("rules - loans.csv --ignore customer", RULES.replace("home", "house"))
    assert (status, "line 2" in err, "'house'" in err) == (2, True, True)


def test_predict_adds_the_deciding_rule(run, policy):
    out = run("predict policy.json - --rule-number", "debt,home\n80,own\n60,rent\n60,own\n").out
    assert out.split() == ["predicted,rule", "bad,1", "bad,2", "good,0"]
    mc.save(mc.fit_tree({"debt": [1, 1, 2, 2]}, list("aabb")), "tree.json")
    assert "needs a list of rules" in run("predict tree.json loans.csv --rule-number").err


def test_evaluate_takes_a_baseline_and_costs_by_a_column_that_the_model_lacks(run, book, policy):
    other = mc.fit_tree(book[["amount", "debt"]], book["class"])
    mc.save(other, "other.json")
    line = "evaluate policy.json book.csv --miss bad=amount --class-shares bad=0.1 --json"
    for flags, baseline in [
        ("--baseline other.json --target class", other),
        ("--baseline-column decision", book["decision"].str.lower()),
    ]:
        options = {"baseline": baseline, "class_shares": {"bad": 0.1}}
        expected = mc.evaluate(policy, book, book["class"], {"bad": "amount"}, **options)
        assert json.loads(run(f"{line} {flags}").out) == expected.to_dict()
    piped = run("evaluate policy.json - --baseline other.json", Path("loans.csv").read_text())
    assert "must be a file" in piped.err


def test_drift(run, book, policy):
    status, out, _ = run("drift policy.json loans.csv --exit-code")
    assert (status, out) == (0, f"{mc.drift(policy, book)}\n")
    moved = book[["debt"]].assign(home="boat")
    moved.to_csv("moved.csv", index=False)
    status, out, _ = run("drift policy.json moved.csv --json")
    assert (status, json.loads(out)) == (0, mc.drift(policy, moved).to_dict())
    assert run("drift policy.json moved.csv --exit-code").status == 1


def test_parquet_and_a_named_sheet_read_as_the_csv_does(run, book, policy):
    pytest.importorskip("pyarrow")
    pytest.importorskip("openpyxl")
    book.to_parquet("book.parquet")
    with pd.ExcelWriter("book.xlsx") as writer:
        book[:5].to_excel(writer, sheet_name="first", index=False)
        book.to_excel(writer, sheet_name="loans", index=False)
    for command in "predict", "drift", "evaluate --baseline-column decision":
        expected = run(f"{command} policy.json book.csv")
        assert expected.status == 0
        for data in "book.parquet", "book.xlsx --sheet loans", "book.xlsx --sheet 1":
            assert run(f"{command} policy.json {data}")[:2] == expected[:2]
