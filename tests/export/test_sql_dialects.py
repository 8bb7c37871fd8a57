"""Each dialect on its own engine, and those that cannot run here through sqlglot."""

import math

import numpy as np
import pytest

import metacost_nb as mc
from tests.export import databases
from tests.export.models import (
    KINDS,
    NUMBERS,
    ORDERED,
    TEXTS,
    Maker,
    beside,
    document,
    loaded,
    probes,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*where training had")
CLASSES = ["a", "b", "c"]
# As 32-bit floats, these are above their decimals, below them, or equal to them.
DECIMALS = (0.1, 0.7, -0.3, 2.45, 4.35, 0.0, 2500.0, 12345.67, 0.1234567, 1 / 3, 0.1 + 0.2)
SIMILAR = ["a", "A", "a ", "á", "ß", "ss", "", " ", "🙂", "🙃"]


def column_types(model, number_type):
    def type_of(known):
        return "text" if known and isinstance(known[0], str) else number_type

    return {name: type_of(model.categories.get(name)) for name in model.feature_names}


def check(database, model, rows, number_type="double", is_thorough=False):
    """In turn, a missing number is stored as NULL and as NaN."""
    types = column_types(model, number_type)
    has_nan = [kind in ("double", "real") for kind in types.values()]
    stored = [
        [
            math.nan if v is None and at % 2 and nan else v
            for v, nan in zip(row, has_nan, strict=True)
        ]
        for at, row in enumerate(rows)
    ]
    database.fill(types, stored)
    assert database.results(model) == model.predict(rows).tolist(), str(model)
    if is_thorough:
        found = database.results(model, probability_of=model.classes[1])
        assert found == pytest.approx(mc.predict_proba(model, rows)[:, 1].tolist(), abs=1e-14)
    if is_thorough and model.predictor.kind == "rules":
        assert database.results(model, rule_number=True) == mc.deciding_rule(model, rows).tolist()


def models_of_each_kind(seeds, numbers=DECIMALS):
    for seed in seeds:
        maker = Maker(
            seed, ORDERED | {"city": None}, CLASSES[: 2 + seed % 2], numbers, 3 - seed // 2 % 2
        )
        yield from (maker.model(kind) for kind in KINDS)


def moderate(rows):
    """Without the floats next to 0, whose squares are an underflow error in PostgreSQL."""
    return [
        row for row in rows if all(not isinstance(v, float) or not 0 < abs(v) < 1e-30 for v in row)
    ]


def check_every_kind(database):
    for model in models_of_each_kind(range(4)):
        check(database, model, moderate(probes(model, count=40)), is_thorough=True)


def check_extreme_thresholds(database):
    for seed in range(3):
        maker = Maker(seed, {"u": None, "v": None}, CLASSES, NUMBERS, version=2)
        for model in maker.model("rules", most=20), maker.model("tree"):
            check(database, model, probes(model, count=40))


def one_rule_each(tests, features=None):
    """A list in which each test is a rule, so that the rule's number says which held first."""
    maker = Maker(0, features or {"u": None}, CLASSES, version=2)
    rules = [{"if": [{"feature": "u", **test}], "then": maker.outcome()} for test in tests]
    entry = {"kind": "rules", "rules": rules, "otherwise": maker.outcome()}
    return loaded(document(maker.features, CLASSES, entry, version=2))


def check_numbers(database, tests, values, column_type, features=None):
    model, rows = one_rule_each(tests, features), [[value] for value in values]
    database.fill({"u": column_type}, rows)
    assert database.results(model, rule_number=True) == mc.deciding_rule(model, rows).tolist()


def as_printed(value):
    return float(str(np.float32(value)))


def check_real_and_decimal_columns(database):
    """Each threshold meets the values at it and on both sides, as each type of column has them."""
    edges = sorted({*DECIMALS, *(float(np.float32(value)) for value in DECIMALS)})
    reals = [as_printed(near) for edge in edges for near in beside(edge, "float32")]
    doubles = [near for edge in edges for near in beside(edge, "float64") if abs(near) != 5e-324]
    decimals = [round(edge, 7) + step for edge in edges for step in (0, 1e-7, -1e-7)]
    columns = {
        "real": reals,
        "double": doubles + reals,
        "DECIMAL(18, 7)": [round(value, 7) for value in decimals],
        "DECIMAL(38, 20)": doubles,
        "INTEGER": [-1, 0, 1, 2499, 2500, 2501],
    }
    for key in ("at_most", "below", "above", "at_least", "equals"):
        tests = [{key: edge} for edge in (edges[::-1] if key in ("above", "at_least") else edges)]
        for column_type, values in columns.items():
            check_numbers(database, tests, [*values, None], column_type)
    known = [0.1, 0.7, 3, 12345.67]
    for column_type in ("real", "double", "DECIMAL(18, 7)"):
        tests = [{"in": [value]} for value in known[1:]] + [{"not_in": known[1:]}]
        check_numbers(database, tests, [*known, 0.2, None], column_type, {"u": known})


def check_every_kind_on_real_columns(database):
    for model in models_of_each_kind([5], DECIMALS[:7]):
        rows = moderate(probes(model, dtype="float32", count=30))
        rows = [[as_printed(v) if isinstance(v, float) else v for v in row] for row in rows]
        check(database, model, rows, "real")


def check_similar_categories(database):
    for known in SIMILAR, SIMILAR[::2], SIMILAR[1::2]:
        tests = [*({"in": [value]} for value in known[1:]), {"missing": False}]
        check_numbers(database, tests, [*SIMILAR, None], "text", {"u": known})
    maker = Maker(1, {"u": None, "w": SIMILAR}, sorted(SIMILAR[:3]), DECIMALS)
    for model in map(maker.model, KINDS):
        check(database, model, moderate(probes(model, count=30)))


def check_awkward_names(database):
    # MySQL allows no name that ends in a space or has an emoji, and the drivers expand %s.
    texts = [text.replace("%", "") for text in (*TEXTS, "a`b", "[x]", "select", "a.b")]
    names = [text for text in texts if text.strip() and "🙂" not in text]
    features = {f"{name}." if name[-1].isspace() else name: texts[:6] for name in names[1:]}
    maker = Maker(1, {names[0]: None} | features, sorted(texts[4:10]), DECIMALS, version=2)
    for model in (
        maker.model("rules", most=40),
        maker.model("tree"),
        maker.model("prototypes", most=3),
    ):
        check(database, model, moderate(probes(model, count=10)))
    tests = [{"in": [text]} for text in texts]
    check_numbers(database, tests, texts, "text", {"u": texts})


def check_booleans(database):
    model = mc.fit_tree(
        {"flag": [False, False, True, True, True]}, [True, True, False, False, False]
    )
    database.fill({"flag": "BOOLEAN"}, [[False], [True], [None]])
    assert database.results(model) == [True, False, False]


def check_a_table_in_a_schema(database):
    model, schema = one_rule_each([{"above": 0.5}]), database.quoted("my.lake")
    is_sqlite = database.dialect == "sqlite"
    database.ask(f"ATTACH ':memory:' AS {schema}" if is_sqlite else f"CREATE SCHEMA {schema}")
    database.fill({"u": "double"}, [[0.0], [1.0]], table := f"{schema}.loans")
    assert database.results(model, table, table='"my.lake".loans', rule_number=True) == [0, 1]
    database.fill({"other": "double"}, [[1.0]])
    with pytest.raises(Exception, match=r"(?i)column"):
        database.results(model)


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]
CHECKS.remove(check_numbers)


@pytest.mark.compiled
@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mysql"])
def test_the_engine_agrees_with_predict(engine):
    """One test for each engine, so that its server starts once however the tests are shared out."""
    with getattr(databases, engine)() as database:
        for run in CHECKS:
            run(database)


@pytest.mark.compiled
@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_sqlglot_reads_the_same_model_back(dialect):
    """Its translation runs on DuckDB, which shows the logic but not the engine's own habits."""
    sqlglot = pytest.importorskip("sqlglot")

    def translated(model, **options):
        query = f"SELECT {mc.to_sql(model, dialect=dialect, **options)} FROM cases ORDER BY row_id"
        tree = sqlglot.parse_one(query, read=dialect)
        tree = tree.transform(lambda n: n.this if isinstance(n, sqlglot.exp.Collate) else n)
        return tree.sql("duckdb")

    with databases.duckdb() as database:
        for model in models_of_each_kind([1]):
            if dialect == "tsql":  # which sqlglot cannot translate: + on text, and the type test
                translated(model), translated(model, probability_of="a")
                continue
            rows = moderate(probes(model, count=15))
            database.fill(column_types(model, "double"), rows)
            found = [label for (label,) in database.ask(translated(model))]
            assert found == model.predict(rows).tolist()


@pytest.mark.parametrize("dialect", ["bigquery", "snowflake", "tsql"])
def test_sqlglot_reads_awkward_text_back(dialect):
    sqlglot = pytest.importorskip("sqlglot")
    for text in (*TEXTS, "a`b", "[x]]"):
        model = mc.fit_rules({text: [text] * 9 + ["z"] * 12}, [text] * 9 + ["z"] * 12)
        tree = sqlglot.parse_one(f"SELECT {mc.to_sql(model, dialect=dialect)}", read=dialect)
        assert {column.name for column in tree.find_all(sqlglot.exp.Column)} == {text}
        literals = tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)
        assert {literal.name for literal in literals} - {"."} == {text, "z"}


def test_sql_server_keeps_a_backslash_before_a_line_break():
    model = mc.fit_rules([[0]] * 9 + [[1]] * 9, ["a\\\nb"] * 9 + ["c"] * 9)
    assert "N'a\\' + N'\nb'" in mc.to_sql(model, dialect="tsql")


def test_bigquery_qualifies_a_column_by_its_table_alone():
    text = mc.to_sql(one_rule_each([{"above": 0}]), dialect="bigquery", table="project.lake.loans")
    assert "(`loans`.`u` AS" in text


def test_snowflake_gets_no_subquery():
    for model in models_of_each_kind([1]):
        assert "SELECT" not in mc.to_sql(model, dialect="snowflake")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("rules", {"dialect": "oracle"}, "dialect must be one of 'postgresql', "),
        ("rules", {"probability_of": "d"}, "must be one of 'a', 'b', 'c', not 'd'"),
        ("rules", {"probability_of": "a", "rule_number": True}, "not both"),
        ("tree", {"rule_number": True}, "only a rule list has rule numbers"),
        ("rules", {"table": "lake..loans"}, "such as 'schema.table'"),
    ],
)
def test_a_wrong_option_is_named(kind, options, message):
    with pytest.raises(ValueError, match=message):
        mc.to_sql(Maker(0, ORDERED, CLASSES).model(kind), **options)
