"""Parquet files and workbooks, and that a table is the same whatever holds it."""

import datetime
import decimal
import io
import itertools
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import metacost_nb as mc
from metacost_nb.files.tables import parquet
from tests.files.reading import COLUMNS, LABELS, LOANS, cells, read

ROWS = [
    [*COLUMNS, "class"],
    *map(list, zip(*COLUMNS.values(), LABELS, strict=True)),
]


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def parquet_file(columns, **options):
    pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
    return file.getvalue()


def customers():
    """Each kind of column, with and without missing values, and labels that hang on all."""
    random, n = np.random.default_rng(0), 300
    frame = pd.DataFrame(
        {
            "id": [f"c{i}" for i in range(n)],
            "pay": random.normal(size=n).round(9),
            "visits": pd.array(random.integers(6, size=n), "Int64"),
            "town": random.choice(["Köln", "St. Ives, Cornwall", "Oslo"], n),
            "owns": random.random(n) < 0.5,
            "paid": pd.array(random.random(n) < 0.5, "boolean"),
        }
    )
    score = frame.pay + (frame.visits > 2) + (frame.town == "Oslo") + frame.owns + frame.paid
    for name in ("pay", "visits", "town", "paid"):
        frame[name] = frame[name].mask(random.random(n) < 0.03)
    return frame, (score > 1.8).to_numpy(int)


@pytest.mark.filterwarnings("ignore:.*'id'")
def test_every_pairing_of_forms_gives_the_same_model_and_predictions(tmp_path):
    frame, y = customers()
    whole, arrow = frame.assign(y=y), pa.Table.from_pandas(frame)
    paths = [tmp_path / f"t.{suffix}" for suffix in ("csv", "parquet", "xlsx", "polars.parquet")]
    whole.to_csv(paths[0], index=False)
    whole.to_parquet(paths[1], row_group_size=70)
    whole.to_excel(paths[2], index=False)
    pl.from_pandas(whole).write_parquet(paths[3])
    forms = [*map(mc.read_table, paths), (frame, y), (pl.from_arrow(arrow), y), (arrow, y)]
    models = [mc.fit_tree(*form) for form in forms]
    expected = mc.predict_proba(models[0], forms[0][0])
    assert all(name in str(models[0]) for name in frame.columns[1:])
    assert len({str(model) for model in models[:4]}) == len({str(m) for m in models[4:]}) == 1
    assert models[0].size == models[-1].size
    for model in models:
        like = [mc.read_table(path, like=model) for path in paths]
        for X, labels in itertools.chain(forms, like):
            np.testing.assert_allclose(mc.predict_proba(model, X), expected, atol=1e-12)
            assert list(map(int, labels)) == y.tolist()


def test_a_sheet_gets_the_checks_of_a_csv():
    rows = [
        [],
        [None, "Loans of 2024"],
        [],
        *([None, *row] for row in ROWS),
        [],
        [None, "Total", 9],
    ]
    X, y, warned = read(workbook(loans=rows))
    assert (cells(X), y) == (COLUMNS, LABELS)
    assert "line 2 ('Loans of 2024')" in warned
    assert "line 12 ('Total 9')" in warned
    with pytest.raises(ValueError, match="line 8 has 'oops' in column 'amount'"):
        read(workbook(loans=[*ROWS, ["north", "oops", 1, "bad"]]))


def test_choosing_a_sheet():
    content = workbook(hidden=[[1]], notes=[["a", "b"], [1, "x"]], Loans=ROWS, empty=[])
    for sheet in ("Loans", "loans", 2, "2", -2):
        X, _, warned = read(content, sheet=sheet)
        assert (cells(X), warned) == (COLUMNS, "")
    assert "sheet 'notes' of 'notes', 'Loans', 'empty'" in read(content)[2]
    for sheet, message in (("x", "nor one of the sheets 'hidden', 'notes'"), ("empty", "is empty")):
        with pytest.raises(ValueError, match=message):
            read(content, sheet=sheet)
    with pytest.raises(ValueError, match="not an Excel workbook, so drop sheet=0"):
        read(LOANS, sheet=0)


@pytest.mark.parametrize("mark", [None, ","])
def test_true_numbers_are_untouched_by_decimal_commas_in_text(mark):
    columns = {"text": ["1,5", "2,25"], "number": [1.234, 5.678], "class": ["a", "b"]}
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    for content in (workbook(t=rows), parquet_file(columns)):
        assert cells(read(content, decimal=mark, numeric="text")[0]) == {
            "text": [1.5, 2.25],
            "number": [1.234, 5.678],
        }


def test_dates_are_left_out_or_read_as_days():
    columns = {
        "day": [datetime.date(1970, 1, 3), datetime.date(1970, 1, 5)],
        "moment": [datetime.datetime(1970, 1, 2, 12), datetime.datetime(1970, 1, 2)],
        "class": ["a", "b"],
    }
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    for content in (workbook(t=rows), parquet_file(columns)):
        assert read(content)[0].left_out == {"day": "dates", "moment": "dates"}
        assert list(read(content, numeric=[0, 1])[0]) == [(2, 1.5), (4, 1)]


def test_the_types_of_parquet():
    X, y, warned = read(
        parquet_file(
            {
                "single": np.array([0.1, np.nan, -0.0], np.float32),
                "money": [decimal.Decimal("1.50"), None, decimal.Decimal(2)],
                "account": [2**60, 2**60 + 1, None],
                "word": ["", None, " a"],
                "tags": [[1], [], None],
                "nothing": [None] * 3,
                "class": [1.0, 0.0, 1.0],
            }
        )
    )
    assert cells(X) == {
        "single": [0.1, None, 0],
        "money": [1.5, None, 2],
        "account": [str(2**60), str(2**60 + 1), None],
        "word": ["", None, " a"],
        "nothing": [None] * 3,
    }
    assert (y, "left out column 'tags'" in warned) == (["1", "0", "1"], True)


def test_parquet_keeps_orders_and_does_not_take_an_index_for_the_class():
    size = pd.Categorical(["L", "S", "M"] * 2, ["S", "M", "L"], ordered=True)
    frame = pd.DataFrame({"size": size, "class": list("abb") * 2}, index=[9, 3, 5, 1, 2, 0])
    X, y, _ = read(frame.to_parquet(row_group_size=2))
    assert (X.columns, X.target) == (("size",), "class")
    assert mc.fit_tree(X, y)._schema.orders == ((2, 1, 0),)


def test_later_blocks_of_parquet_are_exact_and_checked(monkeypatch):
    monkeypatch.setattr(parquet, "_ROWS_PER_BLOCK", 100)
    v = np.random.default_rng(0).normal(size=450)
    v[::7] = np.nan
    X, _, _ = read(parquet_file({"v": v, "n": np.arange(450), "class": ["a"] * 450}), missing=400)
    np.testing.assert_array_equal(X["v"], v)
    assert cells(X)["n"][399:402] == [399, None, 401]
    v[333] = np.inf
    with pytest.raises(ValueError, match="line 334 has 'inf' in column 'v', which is infinite"):
        read(parquet_file({"v": v, "class": ["a"] * 450}))


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def test_damaged_and_other_files_are_refused(monkeypatch):
    monkeypatch.setattr("metacost_nb.files.tables.decoding.MAX_UNPACKED", 10**5)
    for content, message in [
        (parquet_file(COLUMNS)[:-20], "not a Parquet file, or is damaged"),
        (parquet_file({"v": pa.array([], "int8"), "y": pa.array([], "int8")}), "no data rows"),
        (workbook(t=ROWS)[:-30], "not an Excel workbook, or is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "not an Excel workbook, or is damaged"),
        (zipped("loans.csv", LOANS), "a zip archive"),
        (zipped("xl/sheet.xml", bytes(10**6)), "unpacks to over"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content)


def test_without_its_library_a_format_says_what_to_install(monkeypatch):
    files = {"pyarrow": parquet_file(COLUMNS), "python-calamine": workbook(t=ROWS)}
    monkeypatch.delitem(sys.modules, parquet.__name__)
    for package, content in files.items():
        monkeypatch.setitem(sys.modules, package.replace("-", "_"), None)
        with pytest.raises(ImportError, match=f"pip install {package}$"):
            read(content)


def test_parquet_cells_never_pass_through_text():
    columns = {
        "money": [decimal.Decimal("1.234")] * 3,
        "code": ["1E3", "10E2", "1000"],
        "country": ["NA", "ZA", None],
        "class": ["a", "b", "a"],
    }
    X, _, _ = read(parquet_file(columns), decimal=",")
    assert cells(X) == {
        "money": [1.234] * 3,
        "code": columns["code"],
        "country": ["NA", "ZA", None],
    }


def test_pandas_types_come_through_parquet():
    frame = pd.DataFrame(
        {
            "branch": pd.Categorical([30, 10, 20]),
            "grade": pd.Categorical([10, 9, 10], ordered=True),
            "size": pd.Categorical(["L", "S", "L"], ["S", "M", "L"], ordered=True),
            "month": pd.period_range("2023-01", periods=3, freq="M"),
            "band": pd.interval_range(0, 3),
            "class": ["a", "b", "a"],
        }
    )
    X, y, _ = read(frame.to_parquet())
    assert X.types == dict.fromkeys(["branch", "grade", "size"], "categorical")
    assert X.left_out == {"month": "dates", "band": "not numbers, text or booleans"}
    model = mc.parse_rules("if grade >= 10 and size >= 'M' then a\notherwise b", X, y, {"a": 2})
    assert model.predict(X).tolist() == y


def test_a_column_that_cannot_be_used_is_left_out_by_name():
    keys = pa.array([bytes([n] * 16) for n in range(6)], pa.uuid())
    content = parquet_file({**COLUMNS, "class": LABELS, "key": keys})
    X, y, warned = read(content)
    assert (cells(X), y, "left out column 'key'" in warned) == (COLUMNS, LABELS, True)
    assert read(content, like=mc.fit_tree(X, y))[1] == LABELS


def test_a_folder_of_parts_is_one_table(tmp_path):
    whole = {**COLUMNS, "class": LABELS}
    for number, rows in enumerate([slice(0, 3), slice(3, 4), slice(4, 6)]):  # one has no rate
        (folder := tmp_path / f"year={2020 + number}").mkdir()
        part = {name: values[rows] for name, values in whole.items()}
        (folder / "part-0.parquet").write_bytes(parquet_file(part))
    (tmp_path / "_SUCCESS").touch()
    X, y, _ = read(tmp_path)
    assert (cells(X), y) == ({"year": [2020] * 3 + [2021, 2022, 2022], **COLUMNS}, LABELS)
    pd.DataFrame(whole).to_parquet(tmp_path / "by class", partition_cols=["class"])
    assert read(tmp_path / "by class")[0].target == "class"
    (tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match=r"empty: .*no Parquet"):
        read(tmp_path / "empty")
