from pathlib import Path

import pytest

import metacost_nb as mc
from metacost_nb.cli.arguments import parsers
from metacost_nb.export.sql.dialects import DIALECTS

ROWS = {"volts": [1.25, 1.5, 3.0, 3.5] * 5, "mode": ["on"] * 10 + ["off"] * 10}


@pytest.fixture
def saved(run):
    mc.save(mc.fit_rules(ROWS, [0, 0, 1, 1] * 5), "volts.json")
    Path("rows.csv").write_text("mode,volts\non,1.25\noff,3.5\n")
    return mc.load("volts.json")


def test_c_takes_every_option_and_writes_a_header(run, saved):
    flags = "--name v --dtype int16 --no-missing --scale volts=100 --test-rows rows.csv"
    assert run(f"export volts.json --to c {flags} -o v.c --header v.h") == (0, "", "")
    options = {"name": "v", "dtype": "int16", "missing": False, "scale": {"volts": 100}}
    options["test_rows"] = [[1.25, "on"], [3.5, "off"]]
    assert Path("v.c").read_text() == mc.to_c(saved, **options)
    assert Path("v.h").read_text() == mc.to_c_header(saved, **options)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--dialect mysql --table a.b", {"dialect": "mysql", "table": "a.b"}),
        ("--rule-number", {"rule_number": True}),
        ("--probability-of 1", {"probability_of": 1}),
    ],
)
def test_sql_takes_every_option(run, saved, flags, options):
    assert run(f"export volts.json --to sql {flags}").out == mc.to_sql(saved, **options) + "\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("sql --no-missing", "--no-missing is an option of --to c, not of sql"),
        ("c --rule-number", "--rule-number is an option of --to sql, not of c"),
        ("c --scale volts", "takes COLUMN=FACTOR"),
        ("c --dtype int16 --scale volts=2 --scale volts=3", "two factors for one column"),
        ("c --dtype int16 --scale volts=1e5 -o a.c --header a.h", "column 'volts'"),
        ("c -o a.c --header ./a.c", "two different files"),
        ("c --test-rows rows.csv --header rows.csv", "also an input"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(run, saved, flags, message):
    outcome = run(f"export volts.json --to {flags}")
    assert (outcome[0], outcome.out, list(Path().glob("a.*"))) == (2, "", [])
    assert message in outcome.err


def test_the_help_names_every_dialect():
    shown = parsers()[1]["export"].format_help()
    assert [name for name in DIALECTS if name not in shown] == []
