import sqlite3
import struct
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.export.python import literal
from metacost_nb.export.sql import source as sql
from metacost_nb.export.sql.dialects import STANDARD
from tests.export.consumers import by_sqlite
from tests.export.models import FEATURES, KINDS, Maker, document, loaded, probes, tree_of
from tests.support import examples

ANY_MODEL = Maker(0, FEATURES, [0, 1]).model("rules")


def ask(*statements):
    with closing(sqlite3.connect(":memory:")) as database:
        return [database.execute(statement).fetchall() for statement in statements][-1]


@examples(5)
@given(
    st.floats(allow_nan=False, allow_infinity=False)
    | st.builds(lambda m, e: float(f"{m}e{e}"), st.integers(-(10**16), 10**16), st.integers(-20, 9))
)
def test_a_float_is_spelt_exactly(value):
    [(read,)] = ask(f"SELECT {sql.SqlSource(ANY_MODEL, STANDARD, ()).number(value)}")
    bits = {struct.pack("d", x + 0.0) for x in (value, read, eval(literal(value)))}
    assert len(bits) == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_cannot_be_mistaken_for_a_name_of_ours(kind):
    features = dict.fromkeys(["MC_key", "mc_score", "mc_0_0", "mc__1_0"])
    model = Maker(1, features, [0, 1, 2], numbers=[0.5]).model(kind)
    rows = probes(model, count=20)
    assert by_sqlite(model, rows) == by_sqlite(model, rows, table="cases")
    assert by_sqlite(model, rows) == model.predict(rows).tolist()


def test_with_a_table_an_absent_column_is_an_error():
    model = mc.fit_rules({"x": [0] * 9 + [1] * 9}, [0] * 9 + [1] * 9)
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        ask(
            'CREATE TABLE "a""b" (y)',
            f'SELECT {mc.to_sql(model, table="a" + chr(34) + "b")} FROM "a""b"',
        )
    with pytest.raises(TypeError, match="table must be a name"):
        mc.to_sql(model, table=1)


def test_numbers_in_a_text_column_are_compared_as_numbers():
    model = mc.fit_tree({"x": [9, 9, 20, 20]}, ["low", "low", "high", "high"])
    table = "CREATE TABLE t (x TEXT)", "INSERT INTO t VALUES ('9'), ('100')"
    assert ask(*table, f"SELECT {mc.to_sql(model)} FROM t") == [("low",), ("high",)]


@pytest.mark.parametrize("name", ["flag", "True"])
def test_booleans_work_even_in_a_column_named_true(name):
    model = mc.fit_tree({name: [False, False, True, True, True]}, [True, True, False, False, False])
    assert by_sqlite(model, [[False], [True], [None]]) == [True, False, False]


@pytest.mark.parametrize("kind", ["rules", "tree"])
def test_rules_and_small_two_class_trees_need_no_subquery(kind):
    assert "SELECT" not in mc.to_sql(Maker(1, FEATURES, [0, 1]).model(kind))


@pytest.mark.parametrize("labels", [["a", "b\0c"], ["a", "\ud800"], [0, 2**63]])
def test_a_label_that_sql_cannot_hold_is_refused(labels):
    model = mc.fit_tree([[0], [0], [1], [1]], [labels[0]] * 2 + [labels[1]] * 2)
    with pytest.raises(ValueError, match=r"cannot be written as SQL: .*(NUL|64-bit)"):
        mc.to_sql(model)


def with_terms(kind, count):
    maker = Maker(0, {"u": None, "id": list(range(count))}, [0, 1, 2])
    test, axis = {"feature": "u", "above": 0}, {"feature": "u", "offset": 0, "span": 1}
    fan = {"feature": "id", "in": [[at] for at in range(count - 1)]}
    entry = {
        "rules": maker.rules() | {"rules": [{"if": [test] * count, "then": maker.outcome()}]},
        "tree": tree_of((fan, [[1, at % 3, 0] for at in range(count)]), maker.classes),
        "prototypes": {
            "kind": "prototypes",
            "axes": [axis | {"if_missing": 0}] * count,
            "prototypes": [{"class": c, "counts": [1] * 3, "point": [c] * count} for c in (0, 1)],
        },
        "ensemble": maker.ensemble([maker.rules(1) for _ in range(count)]),
    }[kind]
    entry = entry if kind == "ensemble" else maker.ensemble([entry])
    return loaded(document(maker.features, maker.classes, entry))


@pytest.mark.compiled
@pytest.mark.parametrize("kind", KINDS)
def test_sqlite_takes_as_many_terms_as_we_allow(kind):
    model, rows = with_terms(kind, 600), [[1.0, 2], [None, None]]
    assert by_sqlite(model, rows) == model.predict(rows).tolist()
    with pytest.raises(ValueError, match=r"it has 601 .* and the limit is 600"):
        mc.to_sql(with_terms(kind, 601))


def test_a_vast_expression_is_refused(monkeypatch):
    monkeypatch.setattr(sql, "MAX_LENGTH", 1000)
    with pytest.raises(ValueError, match="more than 1,000 characters"):
        mc.to_sql(with_terms("tree", 30))


@pytest.mark.parametrize("dialect", ["sqlite", None])
@pytest.mark.parametrize("column_type", ["", "TEXT", "REAL"])
def test_imported_words_for_a_missing_number_are_missing(dialect, column_type):
    text = "if x is missing then 0\nif x <= 0 then 1\notherwise 2"
    model = mc.parse_rules(text, {"x": [None, 0.0, 1.0]}, [0, 1, 2])
    values = "('NA'), ('NaN'), (''), ('?'), ('0'), ('-0.0'), ('1e-3'), (9007199254740993)"
    table = f"CREATE TABLE t (x {column_type})", f"INSERT INTO t VALUES {values}"
    found = ask(*table, f"SELECT {mc.to_sql(model, dialect=dialect)} FROM t")
    assert [label for (label,) in found] == [0, 0, 0, 0, 1, 1, 2, 2]


def test_an_imported_blank_is_no_new_category_in_sqlite():
    model = mc.parse_rules("if w != 'a' then 1\notherwise 0", {"w": ["a", "NA"] * 3}, [0, 1] * 3)
    assert by_sqlite(model, [[""], ["NaN"], ["NA"], ["new"]], dialect="sqlite") == [0, 0, 1, 1]


def test_names_that_differ_in_case_are_refused_where_an_engine_would_merge_them():
    model = mc.fit_tree({"T": [0, 1] * 4, "t": [0, 0, 1, 1] * 2}, [0, 0, 1, 1] * 2)
    for dialect in None, "sqlite", "duckdb", "mysql", "spark", "bigquery", "tsql":
        with pytest.raises(ValueError, match="the columns 'T', 't' differ only in case"):
            mc.to_sql(model, dialect=dialect)
    assert '"t"' in mc.to_sql(model, dialect="postgresql")


def test_a_name_that_spark_would_rewrite_is_refused():
    with pytest.raises(ValueError, match="Spark would put a setting's value into"):
        mc.to_sql(mc.fit_tree({"${x}": [0, 0, 1, 1]}, [0, 0, 1, 1]), dialect="spark")
