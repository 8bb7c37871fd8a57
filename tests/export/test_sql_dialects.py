"""Each dialect on its own engine, and those that cannot run here through sqlglot."""

import math

import numpy as np
import pandas as pd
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
    grid_rows,
    loaded,
    probes,
    unseen_in,
    with_definitions,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*where training had")
CLASSES = ["a", "b", "c"]
# As 32-bit floats, these are above their decimals, below them, or equal to them.
DECIMALS = (0.1, 0.7, -0.3, 2.45, 4.35, 0.0, 2500.0, 12345.67, 0.1234567, 1 / 3, 0.1 + 0.2)
SIMILAR = ["a", "A", "a ", "á", "ß", "ss", " ", "🙂", "🙃"]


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
        assert found == pytest.approx(mc.predict_proba(model, rows)[:, 1].tolist(), abs=1e-12)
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
    for model in models_of_each_kind([1, 2]):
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
    texts = [text.replace("%", "") for text in (*TEXTS, "a`b", "[x]", "${spark.master}", "a.b")]
    names = [text.replace("${", "$") for text in texts if text.strip() and "🙂" not in text]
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


def check_new_categories(database):
    """They meet `not in` and fail `is missing`, as text and as numbers that may be NaN."""
    for known, column_type in (
        (["a", "b", "c"], "text"),
        ([1, 2, 3], "double"),
        ([0.1, 2, 3], "real"),
    ):
        text = f"if u is missing then a\nif u != {known[0]!r} then b\nif u is not missing then c"
        X = {"u": pd.Categorical([*known, None] * 3)}
        model = mc.parse_rules(text + "\notherwise a", X, CLASSES * 4)
        values = [*known, unseen_in(known), None, None if column_type == "text" else math.nan]
        database.fill({"u": column_type}, [[value] for value in values])
        assert database.results(model, rule_number=True) == [3, 2, 2, 2, 1, 1]


def check_an_absent_column_is_an_error(database):
    database.fill({"other": "double"}, [[1.0]])
    for test, features in ({"above": 0.5}, None), ({"in": ["a"]}, {"u": ["a", "b"]}):
        with pytest.raises(Exception, match=r"(?i)column|integer overflow"):
            database.results(one_rule_each([test], features))


def check_formulas_and_scorecards(
    database,
):
    for at, model in enumerate(with_definitions([1])):
        check(database, model, rows := grid_rows(model, count=60), ["double", "real"][at % 2], True)
        if model.form == "scorecard":
            totals = mc.points(model, rows)
            asked = {"points": True} if totals.ndim == 1 else {"points_of": "b"}
            assert (
                database.results(model, **asked)
                == totals.reshape(len(rows), -1)[:, totals.ndim - 1].tolist()
            )
        wanted = model.predict(rows)[0]
        for rank in 1, 2:
            expected = [(*own, *[None] * 4)[rank - 1] for own in mc.reasons(model, rows, wanted)]
            assert database.results(model, reason=rank, wanted=wanted) == expected


def check_division(database):
    """Whole numbers divide as floats, and neither 0 nor NULL is an error."""
    text = "if a / b is missing then a\nif a / b + 1 / 4 > 0.6 then b\notherwise c"
    model = mc.parse_rules(text, {"a": [1, 2, 3], "b": [3, 2, 1]}, CLASSES)
    database.fill({"a": "INTEGER", "b": "INTEGER"}, [[1, 2], [1, 3], [1, 0], [0, 0], [None, 1]])
    assert database.results(model) == ["b", "c", "a", "a", "a"]
    if database.dialect not in ("postgresql", "mysql"):  # which raise an error for an overflow
        model = mc.parse_rules(
            text.replace("a / b", "1 / (a * b)"), {"a": [1, 2, 3], "b": [3, 2, 1]}, CLASSES
        )
        database.fill(
            {"a": "double", "b": "double"}, [[1e300, 1e300], [1e-160, 1e-160], [1.0, 1.0]]
        )
        assert database.results(model) == ["a", "a", "b"]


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


def check_training_on_a_sample(spark):
    """As in the manual: fit on a sample by class, and score the whole table."""
    from pyspark.sql import functions as F

    spark.range(20_000, numPartitions=1).selectExpr(
        "id * 37 % 1000 AS amount",
        "IF(id % 7 = 0, NULL, IF(id % 3 = 0, 'web', 'shop')) AS channel",
        "IF(id * 37 % 1000 >= 950 AND id % 7 > 0 AND id % 3 = 0, 'fraud', 'ok') AS outcome",
    ).createOrReplaceTempView("payments")

    payments = spark.table("payments")
    counts = dict(payments.groupBy("outcome").count().collect())
    fractions = {label: min(1.0, 2_000 / count) for label, count in counts.items()}
    sample = payments.sampleBy("outcome", fractions, seed=0).toPandas()
    shares = {label: count / sum(counts.values()) for label, count in counts.items()}
    X, y = sample.drop(columns="outcome"), sample["outcome"]
    model = mc.distill(X, y, {"fraud": 20}, class_shares=shares, max_conditions=8)
    scored = payments.withColumn("prediction", F.expr(mc.to_sql(model, dialect="spark")))

    whole = scored.toPandas()
    assert len(sample) < 3000
    assert whole["prediction"].tolist() == model.predict(whole).tolist()
    assert (whole["prediction"] == whole["outcome"]).mean() > 0.995


def check_no_dialect_is_an_error(database):
    for test, known in (
        ({"above": 0.5}, None),
        ({"in": ["a"]}, ["a", "b"]),
        ({"in": ["u"]}, ["u", "v"]),
    ):
        database.fill({"u": "text" if known else "double"}, [[known[0] if known else 1.0]])
        for table in None, "cases":
            with pytest.raises(Exception, match=r"(?i)syntax|VARCHAR"):
                database.results(one_rule_each([test], {"u": known}), dialect=None, table=table)


CHECKS = [
    check_extreme_thresholds,
    check_real_and_decimal_columns,
    check_similar_categories,
    check_awkward_names,
    check_new_categories,
    check_an_absent_column_is_an_error,
    check_booleans,
    check_division,
    check_formulas_and_scorecards,
]


@pytest.mark.compiled
@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mysql"])
def test_the_engine_agrees_with_predict(engine):
    """One test for each engine, so that its server starts once however the tests are shared out."""
    with getattr(databases, engine)() as database:
        for run in *CHECKS, check_every_kind, check_every_kind_on_real_columns:
            run(database)
        check_a_table_in_a_schema(database)
        if engine == "mysql":
            check_no_dialect_is_an_error(database)
            return
        database.written_for, database.types["text"] = None, "TEXT"
        for run in CHECKS:
            run(database)


@pytest.mark.slow_engine
def test_spark_agrees_with_predict():
    with databases.spark() as database:
        for run in *CHECKS, check_no_dialect_is_an_error:
            run(database)
        check_training_on_a_sample(database.session)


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
        for model in *models_of_each_kind([1]), *with_definitions([1]):
            if dialect == "tsql":  # which sqlglot cannot translate: + on text, and the type test
                translated(model), translated(model, probability_of="a")
                continue
            rows = grid_rows(model, count=40)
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
        assert {literal.name for literal in literals} - {".", "", "0"} == {text, "z"}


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
