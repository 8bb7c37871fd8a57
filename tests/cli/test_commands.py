import csv
import io
import json
import re
import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.cli.arguments import parse
from metacost_nb.cli.fitting import held_out
from metacost_nb.files.tables import raw_table

FIT = "fit loans.csv --ignore customer --jobs 1"


@pytest.fixture
def table(folder):
    return mc.read_table("loans.csv", ignore="customer")


def rows_of(out):
    return list(csv.reader(io.StringIO(out)))


@pytest.mark.parametrize(
    "name", ["fit", "predict", "evaluate", "compare", "show", "rules", "drift", "export", "ahp"]
)
def test_each_help_has_examples_that_parse(run, name):
    status, out, _ = run(f"{name} --help")
    examples = re.findall(r"^  metacost-nb ([^|>\n]*)", out, re.M)
    assert status == 0
    assert examples
    assert {parse(shlex.split(example)).command for example in examples} == {name}


def test_fit_says_what_it_read_and_saves_what_the_library_fits(run, table):
    status, out, err = run("fit loans.csv --miss BAD=4 -m 3 -n 90 --seed 4 --jobs 1 -o new.json")
    expected, counts = mc.fit(*table, {"bad": 4}, m=3, n=90, random_state=4), Counter(table[1])
    assert (status, str(mc.load("new.json"))) == (0, str(expected))
    assert str(expected) in out
    for words in ("150 rows", f"bad {counts['bad']}", "1 numeric: debt", "1 categorical: home"):
        assert words in out
    assert "Predicting good when the truth is bad costs 4." in out
    assert err == (
        "warning: loans.csv: left out column 'customer' (an ID); "
        "to use it, give --categorical customer\n"
    )


@pytest.mark.parametrize(
    ("options", "function", "keywords"),
    [
        ("-m 2 --learner tree", "fit", {"m": 2, "learner": "tree"}),
        ("--method distill --max-size 2", "distill", {"max_size": 2}),
        ("--method ensemble --members 2", "fit_ensemble", {"members": 2}),
    ],
)
def test_each_method_gets_its_options(run, model, monkeypatch, options, function, keywords):
    calls = []
    monkeypatch.setitem(vars(mc), function, lambda X, y, C, **k: calls.append((C, k)) or model)
    assert run(f"{FIT} --miss bad=2,5 {options}").status == 0
    ((C, given),) = calls
    assert C == {"bad": 2.5}
    assert given.items() >= keywords.items()


@pytest.mark.compiled
@pytest.mark.parametrize("options", ["distill --max-size 2", "ensemble --members 2"])
def test_the_other_methods_take_a_table_from_a_file(run, table, options):
    assert run(f"{FIT} --miss bad=2 --method {options} -o new.json").status == 0
    assert (mc.load("new.json").predict(table[0]) == table[1]).mean() > 0.7


def test_holdout_reports_costs_on_rows_kept_from_the_fit(run, table):
    _, out, _ = run(f"{FIT} --miss bad=9 -m 3 --holdout 30% --seed 1 -o new.json")
    (X, y), C = table, {"bad": 9}
    test = held_out(X, y, 0.3, 1).test
    assert Counter(y[test]) == {label: round(0.3 * n) for label, n in Counter(y).items()}
    model = mc.fit(X[~test], y[~test], C, m=3, random_state=1)
    assert str(mc.load("new.json")) == str(model)
    predictions = {
        "this model": model.predict(X[test]),
        "cost-blind rules": mc.fit_rules(X[~test], y[~test], random_state=1).predict(X[test]),
        r"best constant prediction \(bad\)": ["bad"] * test.sum(),
    }
    for name, predicted in predictions.items():
        cost = float(re.search(rf"{name} +(\S+)", out)[1])
        assert cost == pytest.approx(mc.mean_cost(y[test], predicted, C), rel=1e-3)


def test_a_class_of_one_row_is_not_held_out():
    assert held_out(np.arange(11)[:, None], np.array(["a"] + ["b"] * 10), 0.9, 0).train.sum() == 2


def test_costs_that_look_like_options():
    args = parse(["fit", "--miss", "-1=5", "-=2", "a=b=1e3", "x=1.csv", "-m=3", "--miss=c=1"])
    assert (args.miss, args.data, args.m) == (["-1=5", "-=2", "a=b=1e3", "c=1"], "x=1.csv", 3)


def test_weka_costs_follow_the_declaration_or_the_given_order(run, loans):
    header = "@attribute c string\n@attribute debt real\n@attribute h string\n"
    body = loans.partition("\n")[2]
    Path("loans.arff").write_text(f"{header}@attribute class {{good,bad}}\n@data\n{body}")
    Path("a.cost").write_text("2 2\n0 1\n7 0\n")
    for data in ("loans.arff", "loans.csv --class-order good,bad"):
        assert "truth is bad costs 7" in run(f"fit {data} --costs a.cost -m 2 --jobs 1").out
    assert "--class-order" in run(f"{FIT} --costs a.cost").err


def test_predict(run, model, table, loans):
    X = table[0]
    status, out, err = run("predict model.json loans.csv")
    assert (status, out.split(), err) == (0, ["predicted", *model.predict(X)], "")
    assert run("predict model.json - -o out.csv", loans) == (0, "", "")
    assert Path("out.csv").read_text() == out
    header, *rows = rows_of(
        run("predict model.json loans.csv --explain --probabilities --keep customer").out
    )
    assert header == ["predicted", "p(bad)", "p(good)", "reason", "customer"]
    assert rows[7][3:] == [mc.explain(model, X[7]).summary, "C7"]
    shares = np.array([row[1:3] for row in rows], float)
    np.testing.assert_allclose(shares, mc.predict_proba(model, X), rtol=1e-5)


def test_predict_on_few_rows_or_none(run):
    assert run("predict model.json -", "home;debt\n").out == "predicted\n"
    assert run("predict model.json -", "99,own\n1,own\n").out == "predicted\nbad\ngood\n"
    _, out, err = run("predict model.json -", "Home;Debt\nboat;99,5\n;\nown;1\n")
    assert out == "predicted\nbad\ngood\n"
    assert "'boat'" in err
    assert "skipped 1 blank row" in err


def test_predict_warns_once_of_a_blank_that_training_never_had(run):
    err = run("predict model.json -", "debt,home\n" + ",own\n" * 20 + "1,own\n" * 300).err
    assert (err.count("\n"), "'debt'" in err) == (1, True)
    assert run("predict model.json -", "debt,home\n1,own\n").err == ""


def test_predict_streams(run, monkeypatch):
    """Predictions are out before the end of the file is read."""
    monkeypatch.setattr("metacost_nb.cli.predict._HELD_BYTES", 10)
    monkeypatch.setattr(raw_table, "_CELLS_PER_BLOCK", 1)
    content = "debt,home\n" + "1,own\n" * 500 + "oops,own\n"
    status, out, err = run("predict model.json -", content)
    assert (status, out.count("good") > 300, "line 502" in err) == (2, True, True)


def test_a_failed_predict_leaves_no_part(run, folder, monkeypatch):
    monkeypatch.setattr(raw_table, "_CELLS_PER_BLOCK", 1)
    content = "debt,home\n" + "1,own\n" * 500 + "oops,own\n"
    assert run("predict model.json -", content)[:2] == (2, "")
    monkeypatch.setattr("metacost_nb.cli.predict._HELD_BYTES", 10)
    Path("out.csv").write_text("old")
    assert run("predict model.json - -o out.csv", content).status == 2
    assert Path("out.csv").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == {"loans.csv", "model.json", "out.csv"}


def test_text_cannot_become_a_formula(run):
    risky, ordinary = (
        ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x", "\t=1"],
        ["-1", "+", "-", "-1.5e3", "a"],
    )
    labels = [*risky, *ordinary, "x\r=1"]
    mc.save(mc.fit_tree({"=v": list(range(11)) * 2}, labels * 2, prune=False), "odd.json")
    content = "=v,=k\n" + "".join(f"{n},=A{n}\n" for n in range(11))
    header, *rows = rows_of(run("predict odd.json - --keep =k", content).out)
    assert [row[0] for row in rows] == [*("'" + label for label in risky), *ordinary, "x\r=1"]
    assert (header[1], rows[0][1]) == ("'=k", "'=A0")


def test_evaluate(run, model, table):
    assert run("evaluate model.json loans.csv")[:2] == (0, f"{mc.evaluate(model, *table)}\n")
    _, out, _ = run("evaluate model.json loans.csv --miss good=3 --json")
    assert json.loads(out) == mc.evaluate(model, *table, {"good": 3}).to_dict()


def test_plot(run):
    assert run("evaluate model.json loans.csv --plot costs.SVG").status == 0
    assert "<svg" in Path("costs.SVG").read_text()


def test_compare(run, table):
    line = (
        "compare loans.csv --ignore 0 --miss bad=9 --methods rules --folds 2 --repeats 1 --seed 3"
    )
    expected = mc.compare(*table, {"bad": 9}, methods=["rules"], folds=2, repeats=1, random_state=3)
    status, out, err = run(f"{line} --json")
    assert (status, err) == (0, "")
    assert repr(expected.mean["rules"]) in json.dumps(json.loads(out))
    assert "truth is bad costs 9" in run(line).out


def test_show_and_export(run, model):
    assert run("show model.json").out.startswith(f"{model}\n")
    for language in ("c", "python", "sql", "dot"):
        expected = getattr(mc, f"to_{language}")(model)
        assert run(f"export model.json --to {language}").out.strip() == expected.strip()
    assert run("export model.json --to c --name loan --dtype float32 -o a.c") == (0, "", "")
    assert Path("a.c").read_text() == mc.to_c(model, name="loan", dtype="float32")
    assert run("export model.json --to sql --table t").out.strip() == mc.to_sql(model, table="t")


def missed(path):
    """The cost of missing each class."""
    costs = mc.read_costs(path)
    return dict(zip(costs.classes.tolist(), costs.matrix.max(axis=0).tolist(), strict=True))


def test_ahp_from_files(run):
    Path("ann.csv").write_text("=fire,ok,8\n")
    Path("bob.csv").write_text("ok,=fire,1/2\n")
    assert run("ahp ann.csv -o costs.csv").status == 0
    assert missed("costs.csv") == {"=fire": 8, "ok": 1}
    assert "\n'=fire,ok,8\n" in run("ahp ann.csv -o -").out
    assert "costs 4 " in run("ahp ann.csv bob.csv").out


def test_ahp_asks_until_it_understands(run):
    status, _, err = run(
        "ahp --classes ok,smoke,fire -o costs.csv", "much\n0\n1/3\n0,111111111\n1/3\n"
    )
    assert (status, err.count("Give a number")) == (0, 2)
    assert "[1/3] Missing ok is how many times as bad as missing smoke?" in err
    assert missed("costs.csv") == pytest.approx({"fire": 9, "smoke": 3, "ok": 1})


@pytest.mark.parametrize("revision", ["\n", "what\n9\n"])
def test_ahp_offers_to_revise_the_worst_answer(run, revision):
    status, _, err = run("ahp --classes fire,smoke,ok -o costs.csv", "3\n1/5\n3\n" + revision)
    assert (status, "1/5 for fire against ok; the others suggest 9" in err) == (0, True)
    assert missed("costs.csv") == pytest.approx({"fire": 9, "smoke": 3, "ok": 1})


@pytest.mark.parametrize("revision", ["keep\n", ""])
def test_inconsistent_judgements_give_no_costs(run, revision):
    status, _, err = run("ahp --classes fire,smoke,ok -o costs.csv", "3\n1/5\n3\n" + revision)
    assert (status, "no costs were written" in err, Path("costs.csv").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit loans.csv", "give the costs"),
        ("fit loans.csv --miss bad=5 --hold 0.3", "unrecognized arguments: --hold"),
        ("fit absent.csv --miss bad=5", "absent.csv: No such file"),
        ("fit . --miss bad=5", "a folder, but not of Parquet files"),
        ("fit - --costs -", "only one file"),
        ("fit loans.csv --ignore 0,1,2 --miss bad=5", "no columns left"),
        (f"{FIT} --miss dab=5", "names 'dab', but the classes are 'bad', 'good'; if 'class'"),
        (f"{FIT} --miss bad", "takes CLASS=COST"),
        (f"{FIT} --miss bad=1,000", "takes CLASS=COST"),
        (f"{FIT} --miss bad=1e999", "takes CLASS=COST"),
        (f"{FIT} --miss bad=5 bad=6", "two costs"),
        (f"{FIT} --miss bad=5 --class-order a,b", "only for a Weka"),
        (f"{FIT} --miss bad=5 --learner oak", "--learner must be one of 'rules', 'tree'"),
        (f"{FIT} --miss bad=2*", "takes CLASS=COST"),
        (f"{FIT} --miss bad=2*size", "'size'"),
        (f"{FIT} --miss bad=5 --time debt", "needs --holdout"),
        (f"{FIT} --miss bad=5 --holdout 0.3 --groups town", "'town'"),
        (f"{FIT} --miss bad=5 --class-shares bad=2", "between 0 and 1"),
        (f"{FIT} --miss bad=5 --class-shares bad=2% --method ensemble", "metacost or distill"),
        (f"{FIT} --miss bad=5 --min-support 9", "--min-support is an option of --method distill"),
        (f"{FIT} --miss bad=5 --method distill --monotone debt=1", "takes CLASS:COLUMN=SIGN"),
        (f"{FIT} --miss bad=5 --method distill --monotone bad:debt=1,a=-1", "each column its own"),
        (f"{FIT} --miss bad=5 --method distill --monotone bad:debt=up", "must be 1 or -1"),
        (f"{FIT} --miss bad=5 --method distill --monotone bad:a=1 bad:a=-1", "both directions"),
        (f"{FIT} --miss bad=5 --method distill --max-share dab=0.1", "--max-share names 'dab'"),
        ("compare loans.csv --miss bad=5 --time debt --repeats 3", "cannot go with --time"),
        ("compare loans.csv --miss bad=5 --sizes 4,x", "whole number"),
        ("evaluate model.json loans.csv --baseline-column customer", "baseline decides 'C0'"),
        ("rules - - --miss bad=5", "only one file"),
        ("rules model.json loans.csv -o model.json", "also an input"),
        (f"{FIT} --miss bad=5 -m 0", "from 1 up"),
        (f"{FIT} --miss bad=5 --holdout 30", "between 0 and 1"),
        (f"{FIT} --miss bad=5 --holdout some", "between 0 and 1"),
        (f"{FIT} --miss bad=5 --holdout 0.001", "leaves none"),
        (f"{FIT} --miss bad=5 --max-size 3", "--max-size is an option of --method distill"),
        (f"{FIT} --miss bad=5 -o loans.csv", "also an input"),
        (f"{FIT} --miss bad=5 -o no/model.json", "folder does not exist"),
        (f"{FIT} --miss bad=5 -o .", "Is a directory"),
        (f"{FIT} --miss bad=5 -o -", "needs a file name"),
        (f"{FIT} --miss bad=5 --numeric home", "--missing"),
        ("predict loans.csv model.json", "cannot load loans.csv"),
        ("predict model.json loans.csv --keep age", "a column to keep is 'age'"),
        ("evaluate model.json loans.csv --plot a.doc", "ending in .png"),
        ("compare loans.csv --miss bad=5 --methods magic", "each of --methods must be one of"),
        ("export model.json --to sql --name a", "an option of --to c"),
        ("ahp", "give either"),
        ("ahp --classes a,a", "different classes"),
        ("train", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line(run, loans, line, message):
    status, out, err = run(line)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert Path("loans.csv").read_text() == loans


def test_what_is_needed_but_absent(run, table, monkeypatch):
    assert "commands:" in run("").err
    assert "input ended" in run("ahp --classes a,b").err
    mc.save(mc.fit_tree(*table), "blind.json")
    assert "--costs or --miss" in run("evaluate blind.json loans.csv").err
    monkeypatch.setattr("metacost_nb.cli.outputs.find_spec", lambda name: None)
    assert "needs Matplotlib" in run("evaluate model.json loans.csv --plot a.png").err


def test_progress_shows_on_a_terminal_and_is_wiped(run, monkeypatch):
    from metacost_nb.runtime.jit import announce_compile

    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    real = mc.fit
    monkeypatch.setitem(vars(mc), "fit", lambda *a, **k: announce_compile() or real(*a, **k))
    _, out, err = run(f"{FIT} --miss bad=2 -m 2")
    assert "compiling" in err
    assert "] 2/2" in err
    assert err.endswith(" \r")
    assert out.count("Read 150 rows") == 1


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (MemoryError, 2)])
def test_a_stopped_fit_saves_nothing(run, monkeypatch, error, status):
    def stop(*_, **__):
        raise error

    monkeypatch.setitem(vars(mc), "fit", stop)
    assert run(f"{FIT} --miss bad=9 -o new.json")[:2] == (status, "")
    assert not Path("new.json").exists()
