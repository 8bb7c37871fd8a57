"""Workbooks as people lay them out, and the CSV files that are saved from them."""

import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import BarChart

import metacost_nb as mc
from tests.files.reading import cells, column_file, read

SHOPS = ["Leeds", "York", "Hull"]
SALES = [[shop, 10 * n + at + 0.5, n % 2] for at, shop in enumerate(SHOPS) for n in range(6)]
HEADER = ["shop", "paid", "returned"]
WANTED = {"shop": [row[0] for row in SALES], "paid": [row[1] for row in SALES]}, ["0", "1"] * 9


def workbook(rows, merges=(), prepare=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for merged in merges:
        book.active.merge_cells(merged)
    if prepare:
        prepare(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def as_csv(rows):
    return "".join(",".join("" if c is None else str(c) for c in row) + "\n" for row in rows)


def table(content, **options):
    X, y, _ = read(content, **options)
    return cells(X), y


def with_results(content, result):
    """The workbook with this stored for each formula, which openpyxl cannot do."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<v ?/>|<v></v>", b"<v>%d</v>" % result, old.read(name)))
    return file.getvalue()


def test_merged_cells_hold_for_all_that_they_span():
    merges = ["A1:C2", "A4:A9", "A10:A15", "A16:A21"]
    assert table(workbook([["Sales by shop"], [], HEADER, *SALES], merges)) == WANTED
    rows = [
        ["am", "pm", "y"],
        ["shut", None, "a"],
        [None, None, "b"],
        ["open", "shut", "a"],
        ["open", "open", "b"],
    ]
    assert table(workbook(rows, ["A2:B3"]))[0] == {
        "am": ["shut", "shut", "open", "open"],
        "pm": ["shut", "shut", "shut", "open"],
    }


HEADERS = {
    "tied down": (
        [["Shop", "Paid", None, "Back"], [None, "net", "tax"]],
        ["A1:A2", "B1:C1", "D1:D2"],
    ),
    "only across": ([["Shop", "Paid", None, "Back"], [None, "net", "tax"]], ["B1:C1"]),
    "above": ([[None, "Paid"], ["Shop", "net", "tax", "Back"]], ["B1:C1"]),
    "under a title": (
        [["Sales"], ["Shop", "Paid", None, "Back"], [None, "net", "tax"]],
        ["A1:D1", "A2:A3", "B2:C2", "D2:D3"],
    ),
    "not merged": ([["Shop", "Paid", None, "Back"], [None, "net", "tax", None]], []),
}


@pytest.mark.parametrize(("header", "merges"), HEADERS.values(), ids=HEADERS)
def test_two_rows_of_headings_are_joined(header, merges):
    rows = [*header, *([shop, paid, 1.5, back] for shop, paid, back in SALES)]
    for content in [workbook(rows, merges)] + [as_csv(rows)] * (not merges):
        X, y, _ = read(content)
        assert (X.columns, X.target, y) == (("Shop", "Paid net", "Paid tax"), "Back", WANTED[1])
        assert read(content, ignore="tax")[0].columns == ("Shop", "Paid net")


def test_years_under_a_merged_heading_are_not_a_row():
    header = [["Shop", "Paid", None, "Back"], [None, 2021, 2024]]
    rows = [*header, *([shop, paid, 1.5, back] for shop, paid, back in SALES)]
    X, y, _ = read(workbook(rows, ["A1:A2", "B1:C1", "D1:D2"]))
    assert (X.columns, y) == (("Shop", "Paid 2021", "Paid 2024"), WANTED[1])


def with_totals(label, order=(0, 1, 2)):
    rows = [HEADER]
    for shop in SHOPS:
        part = [row for row in SALES if row[0] == shop]
        rows += [*part, [label.format(shop), sum(row[1] for row in part), 3]]
    rows.append(["Grand Total", sum(row[1] for row in SALES), 9])
    return [[row[j] for j in order] for row in rows]


@pytest.mark.parametrize("save", [workbook, as_csv])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2)])
@pytest.mark.parametrize(
    "label", ["{} Total", "Total {}", "Subtotal", "Total", "{} Ergebnis", "{} Count"]
)
def test_totals_are_neither_cases_nor_classes(label, order, save):
    X, y, warned = read(save(with_totals(label, order)))
    assert (cells(X), y) == WANTED
    assert "line 8" in warned


def shops(part):
    return [row for shop in SHOPS for row in part(shop, [row for row in SALES if row[0] == shop])]


def test_totals_above_their_rows_and_under_a_name_written_once():
    above = shops(lambda shop, rows: [[f"{shop} Total", 150, 3], *rows])
    assert table(as_csv([HEADER, *above])) == WANTED
    once = shops(
        lambda shop, rows: [rows[0], *([None, *r[1:]] for r in rows[1:]), [f"{shop} Total", 9, 3]]
    )
    assert table(as_csv([HEADER, *once]))[1] == WANTED[1]


def test_totals_of_numbered_groups_and_beside_a_merged_name():
    rows = shops(
        lambda shop, rows: [
            *([r[1], len(shop) + ord(shop[0]), r[2]] for r in rows),
            [9, f"{len(shop) + ord(shop[0])} Total", 3],
        ]
    )
    assert table(workbook([["paid", "shop", "y"], *rows]))[1] == WANTED[1]
    rows = shops(
        lambda shop, rows: [
            *([shop, "tea", *r[1:]] for r in rows),
            [shop, "Total", sum(r[1] for r in rows), 3],
        ]
    )
    content = workbook([["shop", "item", "paid", "y"], *rows], ["A2:A8", "A9:A15", "A16:A22"])
    assert table(content, ignore="item") == WANTED


def test_a_row_that_sums_its_column_is_a_total_whatever_it_says():
    rows = [HEADER, *SALES[:6], ["Yhteensä", "=SUBTOTAL(9,B2:B7)", "=SUM($C$2:$C$7)"], *SALES[6:]]
    assert table(workbook(rows)) == table(with_results(workbook(rows), 3)) == WANTED


def test_categories_that_only_sound_like_totals_stay():
    kinds = ["loss", "Total loss", "Partial loss", "Average", "Good", "Sum assured"] * 4
    rows = [["kind", "paid", "y"], *([kind, n % 3 + 1, n % 2] for n, kind in enumerate(kinds))]
    assert table(workbook(rows))[0]["kind"] == table(as_csv(rows))[0]["kind"] == kinds


def test_remarks_under_a_sheet_are_skipped():
    assert table(workbook([HEADER, *SALES, [], ["Source: the tills"]], ["A21:C21"])) == WANTED


def test_formulas_that_were_never_computed_are_refused():
    rows = [["tax", *HEADER], *([f"=C{n}/5", *row] for n, row in enumerate(SALES, 2))]
    for content in (workbook(rows), with_results(workbook(rows), 0)):
        with pytest.raises(
            ValueError, match="'tax' has formulas that were never computed, as in A2"
        ):
            read(content)
        assert table(content, ignore="tax") == WANTED
    assert table(with_results(workbook(rows), 7))[0]["tax"] == [7] * 18


def test_a_chart_and_a_cover_note_are_passed_over():
    def prepare(book):
        book.create_sheet("Cover", 0).append(["Prepared for the board"])
        book.create_chartsheet("Chart", 0).add_chart(BarChart())

    X, y, warned = read(workbook([HEADER, *SALES], prepare=prepare))
    assert ((cells(X), y), "sheet 'Sheet' of 'Cover', 'Sheet'" in warned) == (WANTED, True)


def test_only_text_is_parsed():
    rows = [
        ["stored", "typed", "rate", "y"],
        [1.125, "1.150", "0,5", "a"],
        ["2,5", "800", "1,5", "b"],
    ]
    assert table(workbook(rows))[0] == {
        "stored": [1.125, 2.5],
        "typed": [1150, 800],
        "rate": [0.5, 1.5],
    }


def test_a_line_break_stays_in_its_cell():
    rows = [["k", "v", "y"], *([text, 1, "a"] for text in ["p", "q\rr", "p", "s\nt"])]
    assert [text.split() for text in table(workbook(rows))[0]["k"]] == [
        ["p"],
        ["q", "r"],
        ["p"],
        ["s", "t"],
    ]


@pytest.mark.parametrize(
    "codes",
    [["01", "001", "1"], ["1E3", "10E2", "1000"], [*map(str, range(300))] * 40 + ["007"]],
    ids=["zeros", "exponents", "late"],
)
def test_codes_that_would_be_one_number_stay_distinct(codes):
    X, _, warned = read(column_file(codes))
    assert (X["v"].tolist(), "numeric=['v']" in warned) == (codes, True)
    assert read(column_file(codes), numeric="v")[0]["v"].tolist() == list(map(float, codes))


def test_a_file_and_its_frame_give_the_same_features():
    rows = [["id", "when", "flag", "x", "y"]]
    rows += [[n, f"2024-0{n % 4 + 1}-28", n % 3 == 0, n * 7 % 11, n > 14] for n in range(40)]
    frame = pd.read_csv(io.StringIO(as_csv(rows)))
    with pytest.warns(UserWarning, match="left out"):
        model = mc.fit_tree(frame.drop(columns="y"), frame["x"] > 4)
    kept = [name for name in model.feature_names if model.categories.get(name) != ()]
    assert kept == list(read(as_csv(rows))[0].columns) == ["flag", "x"]
