import csv
import gzip
import io
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import metacost_nb as mc
from bench import data
from metacost_nb.files.tables import raw_table
from tests.files.reading import COLUMNS, LABELS, LOANS, cells, column_file, file_of, read
from tests.support import examples

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
LINES = LOANS.splitlines()
EUROPEAN = LOANS.replace(",", ";").replace(".", ",")


@pytest.fixture(params=["whole", "in pieces"])
def chunking(request, monkeypatch):
    """Tiny blocks put every kind of row on a boundary."""
    if request.param == "in pieces":
        monkeypatch.setattr(raw_table, "_CELLS_PER_BLOCK", 1)
        monkeypatch.setattr(raw_table, "_FEWEST_ROWS", 2)


def joined(*lines):
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", EXPECTED)
def test_other_peoples_files(name):
    expected = EXPECTED[name]
    X, y, _ = read(SAMPLES / name, target=expected["target"])
    assert X.shape == (expected["rows"], expected["columns"] - 1)
    assert Counter(y) == expected["class_counts"]
    assert sum(column.count(None) for column in cells(X).values()) == expected["missing_cells"]
    assert [n for n in X.columns if X.types[n] == "categorical"] == expected["categorical"]


@pytest.mark.parametrize("name", ["german", "credit", "soybean", "annealing", "horse-colic"])
def test_our_datasets_read_as_the_benchmarks_load_them(name):
    X, y, warned = read(data.DATASETS / data.catalog()[name]["file"])
    loaded = data.load(name)
    assert (list(X.columns), warned) == (loaded.names, "")
    assert y == [loaded.labels[code] for code in loaded.y]
    for j in np.flatnonzero(~loaded.nominal):
        np.testing.assert_array_equal(X[loaded.names[j]], loaded.X[:, j])


SILENT = {
    "plain": LOANS,
    "semicolons": LOANS.replace(",", ";"),
    "tabs": LOANS.replace(",", "\t"),
    "bars": LOANS.replace(",", "|"),
    "spaces": LOANS.replace(",,", ",?,").replace(",", " \t  "),
    "comma and tab": LOANS.replace(",", ",\t"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200").replace("2500000", "2.500.000"),
    "thousands spaces": EUROPEAN.replace("1200", "1\xa0200").replace("2500000", "2 500 000"),
    "thousands commas": LOANS.replace("1200", '"1,200"').replace("2500000", '"25,00,000"'),
    "accounts": LOANS.replace("-35", "($35)").replace("1200", "$1200.00"),
    "typographic minus": LOANS.replace("-35", "\u221235"),
    "exponents": LOANS.replace("1200", "1.2E+03"),
    "windows": LOANS.replace("\n", "\r\n") + "\x1a",
    "old mac": LOANS.replace("\n", "\r"),
    "no last line end": LOANS.strip(),
    "padded": LOANS.replace(",", " , ").replace("\n", " \n"),
    "quoted": joined(*('"' + line.replace(",", '", "') + '"' for line in LINES)),
    "sep line": "sep=:\n" + LOANS.replace(",", ":"),
    "blank rows": joined("", *LINES[:3], ",,,", "  ", *LINES[3:], ",,,", ""),
    "empty columns": joined(*(f",{line},," for line in LINES)),
    "comment": joined(*LINES[:3], "# checked", *LINES[3:]),
    "fenced": joined("```csv", *LINES, "```"),
    "utf-8 mark": LOANS.encode("utf-8-sig"),
    "utf-16": LOANS.replace(",", "\t").encode("utf-16"),
    "utf-16 unmarked": LOANS.encode("utf-16-be"),
    "utf-32": LOANS.encode("utf-32"),
    "gzip": gzip.compress(LOANS.encode()),
    "gzip in two parts": gzip.compress(LOANS[:40].encode()) + gzip.compress(LOANS[40:].encode()),
}
REPORTED = {
    "spreadsheet error": (LOANS.replace(",,", ",#DIV/0!,"), "'#DIV/0!' among the numbers"),
    "title": (joined("Loans of 2024", "", *LINES), "line 1 ('Loans of 2024')"),
    "padded title": (joined("Loans,,,", ",,,", *LINES), "line 1 ('Loans')"),
    "details": (joined("Owner:,Ann,,", "Rows:,6,,", "", *LINES), "and 1 more line"),
    "group names": (joined("who,money,,answer", *LINES), "line 1"),
    "units": (joined(LINES[0], ",EUR,%,", *LINES[1:]), "line 2 ('EUR %')"),
    "markdown": (
        joined(*(f"|{r}|" for r in [LINES[0], "---,--:,---,---", *LINES[1:]])).replace(",", "|"),
        "line 2",
    ),
    "totals": (joined(*LINES, "Total,2501227,,"), "line 8"),
    "footer": (joined(*LINES, "", "Source: the bank"), "line 9"),
    "joined files": (joined(*LINES[:3], LINES[0], *LINES[3:]), "repeating the header"),
    "pandas index": (joined("," + LINES[0], *(f"{n},{r}" for n, r in enumerate(LINES[1:]))), "x0"),
    "R row names": (joined(LINES[0], *(f'"{n}",{r}' for n, r in enumerate(LINES[1:]))), "x0"),
}


@pytest.mark.parametrize("name", SILENT)
def test_ordinary_variants_read_alike(name, chunking):
    X, y, warned = read(SILENT[name])
    assert (cells(X), y, warned) == (COLUMNS, LABELS, "")


@pytest.mark.parametrize("name", REPORTED)
def test_what_is_skipped_is_reported(name, chunking):
    X, y, warned = read(REPORTED[name][0])
    assert (cells(X), y) == (COLUMNS, LABELS)
    assert REPORTED[name][1] in warned


def test_open_files_paths_and_standard_input(tmp_path, monkeypatch):
    (path := tmp_path / "loans.CSV").write_text(LOANS)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(file_of(LOANS)))
    for source in (path, str(path), io.StringIO(LOANS), "-"):
        assert cells(mc.read_table(source)[0]) == COLUMNS
    with pytest.raises(FileNotFoundError):
        mc.read_table(tmp_path / "absent.csv")
    with pytest.raises(TypeError, match="path must be"):
        mc.read_table(3)


def test_encodings():
    content = LOANS.replace("north", "Zürich")
    with pytest.raises(ValueError, match=r"line 2 is not UTF-8 text.*encoding='cp1252'"):
        read(content.encode("cp1252"))
    assert read(content.encode("cp1252"), encoding="cp1252")[0][0][0] == "Zürich"
    assert read(content.replace("ü", "u\u0308", 1))[0]["region"].tolist().count("Zürich") == 3
    assert (
        read(LOANS.replace("north", "север").encode("cp1251"), encoding="cp1251")[0][0][0]
        == "север"
    )
    with pytest.raises(ValueError, match="line 8 is not UTF-8"):
        read(content.encode() + "Köln,1,2,bad\n".encode("cp1252"))
    with pytest.raises(ValueError, match="line 50,008 is not UTF-8"):
        read((content + "Köln,1,2,bad\r\n" * 50_000).encode() + "東京,1,2,bad".encode("shift_jis"))


def test_headers():
    X, y, warned = read(joined(*LINES[1:]))
    assert (list(cells(X).values()), y) == (list(COLUMNS.values()), LABELS)
    assert X.columns == ("x0", "x1", "x2")
    assert "header=True" in warned
    assert len(read(LOANS, header=False, categorical=[1, 2])[0]) == 7
    assert read(joined(*LINES[1:]), header=True)[0].columns == ("north", "1200", "1.5")
    assert len(read(joined("a,b,c,d", *LINES), skip_rows=1)[0]) == 6
    assert read("2019,2020,class\n1,5,a\n2,6,b\n3,7,a\n")[0].columns == ("2019", "2020")
    assert read("0,1,2,3\n1.5,5,2,0\n2.5,6,2,1\n")[0].shape == (2, 3)
    assert read("v,v,,class\n1,2,3,a\n1,2,3,b\n")[0].columns == ("v", "v_1", "x2")
    assert read('"net\npay",class\n1,a\n2,b\n')[0].columns == ("net pay",)
    words = ["sunny,hot,no", "rain,mild,yes", "sunny,mild,yes", "rain,hot,no"]
    assert len(read(joined(*words))[0]) == len(read(joined("sky,heat,play", *words))[0]) == 4


def test_a_sparse_first_row_is_data():
    assert read("7,,\n1,2,a\n3,4,b\n5,6,a\n", target=0)[1] == ["7", "1", "3", "5"]
    assert read(",,a\n1,2,a\n3,4,b\n5,6,a\n")[1] == ["a", "a", "b", "a"]


def test_total_can_be_a_category():
    assert len(read("k,v,class\ntotal,1,0\npart,2,1\ntotal,3,1\n")[0]) == 3
    assert len(read("k,v,class\npart,1,0\ntotal,2,1\npart,3,1\n")[0]) == 3


def test_target():
    for target in ("region", "Region", 0, "0", -4, np.int64(0)):
        X, y, _ = read(LOANS, target=target)
        assert (y, X.columns, X.target) == (
            COLUMNS["region"],
            ("amount", "rate", "class"),
            "region",
        )
    assert read(LOANS, ignore=["class", "rate"])[0].target == "amount"


@pytest.mark.parametrize("n_rows", [8, 12_000])
def test_a_stray_word_is_refused_with_its_line(n_rows):
    content = column_file([*np.arange(n_rows) / 8, "about 3"])
    with pytest.raises(ValueError, match=f"line {n_rows + 2:,} has 'about 3' in column 'v'"):
        read(content)
    assert cells(read(content, missing="about 3")[0])["v"][-2:] == [(n_rows - 1) / 8, None]
    assert read(content, categorical="v")[0]["v"][-1] == "about 3"


@pytest.mark.parametrize("stray", ["inf", "1e999", "1_0", "12%", "1,5", "--1", "-1-"])
def test_what_only_looks_like_a_number_is_refused(stray):
    with pytest.raises(ValueError, match="line 12,002"):
        read(column_file([*np.arange(12_000) / 8, stray]))


def test_codes_with_a_word_are_categories_even_late_in_the_file():
    X, _, warned = read(column_file(["2", "4"] * 20_000 + ["more"] * 9000))
    assert Counter(X["v"].tolist()) == {"2": 20_000, "4": 20_000, "more": 9000}
    assert "has words ('more')" in warned


def test_missing_spellings():
    content = column_file(["a", "", "?", "NA", "N/A", "NaN", "None", "none.", "-", "a"])
    X, _, warned = read(content)
    assert X["v"].tolist() == ["a", *[None] * 5, "None", "none.", "-", "a"]
    assert "not_missing=['NA']" in warned
    assert "missing cells: 1 empty, 1 '?', 1 'NA', 1 'N/A', 1 'NaN'" in X.notes
    assert read(content, not_missing=["NA"], missing="-")[0]["v"][[3, 8]].tolist() == ["NA", None]
    X, _, _ = read(column_file([1, "None", "-", -999, "-999.0", "null", 2, 3]), missing=-999)
    assert cells(X)["v"] == [1, *[None] * 5, 2, 3]
    assert "2 '-999'" in X.notes[-1]


def test_a_word_for_nothing_among_codes_is_reported():
    X, _, warned = read(column_file([1, 2, "none"] * 4))
    assert X["v"].tolist()[:3] == ["1", "2", "none"]
    assert "has words ('none')" in warned


def test_ambiguous_marks():
    with pytest.raises(ValueError, match="'1,234' may have a decimal comma"):
        read(column_file(["1,234", "12"]))
    assert cells(read(column_file(["1,234", "12"]), decimal=",")[0])["v"] == [1.234, 12]
    assert cells(read(column_file(["1,234", "12"]), decimal=".")[0])["v"] == [1234, 12]
    X, _, warned = read(column_file(["1.234", "12"]))
    assert (X[0][0], "decimal=','" in warned) == (1.234, True)
    assert cells(read("a;b;class\n1.234;0,5;x\n12;1,5;y\n")[0])["a"] == [1234, 12]
    assert read(column_file(["1.234", "12"], ","))[2] == ""


def test_long_runs_of_digits():
    for values in (["1" * 100_000 + "x", "1" * 99_999], [2**53, 2**53 + 1, 3]):
        assert read(column_file(values), header=True)[0].types == {"v": "categorical"}


def test_doubtful_numbers_are_reported():
    assert "if 02134 is a code" in read(column_file(["90210", "02134"]))[0].notes[0]
    X, _, _ = read(column_file([*range(40), *(f"{n} or so" for n in range(20))]))
    assert X.left_out == {"v": "numbers mixed with words"}


def test_units():
    X, _, _ = read(column_file([f"{n} kg" for n in range(12)]))
    assert (cells(X)["v"], X.notes) == (
        list(range(12)),
        ("read 'v' as numbers without their 'kg'",),
    )
    assert cells(read(column_file(["5%", "7.5 %"]))[0])["v"] == [5, 7.5]
    assert read(column_file(["36 months", "60 months"]))[0].types == {"v": "categorical"}


def test_ids_dates_and_free_text_are_left_out_unless_asked_for():
    rows = [
        f"{n},C{n},2024-01-{n + 10},as it was said then {n % 9},{n * 7},{10**18 + n},{n % 2}"
        for n in range(12)
    ]
    content = joined("row_id,customer,day,remark,size,account,class", *rows)
    X, _, warned = read(content)
    assert X.columns == ("size",)
    assert list(X.left_out.values()) == [
        "row numbers or an ID",
        "an ID",
        "dates",
        "free text",
        "an ID",
    ]
    assert all(f"left out column '{name}'" in warned for name in X.left_out)
    X, _, warned = read(content, numeric=[0, "day"], categorical=[1, 3], ignore="account")
    assert X[1] == (1, "C1", 19733, "as it was said then 1", 7)
    assert (X.columns[2], X.left_out, warned) == (
        "day (days since 1970)",
        {"account": "ignored"},
        "",
    )


def test_spreadsheet_serials_are_dates_only_by_name_and_range():
    content = "start_date,day,pay,class\n45000,3,45000,a\n45100,4,45100,b\n"
    assert read(content)[0].left_out == {"start_date": "dates"}
    assert read(content, numeric=0)[0][0] == (45000, 3, 45000)


def test_dates_as_days():
    times = ["1970-01-02T12:00:00Z", "1970-01-02 18:00+06:00", "1970/1/2 06:00-0600", "?"]
    assert list(cells(read(column_file(times), numeric="v")[0]).values()) == [[1.5] * 3 + [None]]
    for unclear in ("01/02/2024", "2024-02-30"):
        with pytest.raises(ValueError, match="not a date like"):
            read(column_file([unclear]), numeric="v")


def test_labels():
    _, y, warned = read(LOANS.replace("4.75,bad", "4.75,Bad"))
    assert (y, "'bad', 'Bad' differ only" in warned) == (LABELS, True)
    assert read(LOANS.replace("4.75,bad", "4.75,Bad"), categorical="class")[1][-1] == "Bad"
    for letters in ("aAa", "aAbBcC"):
        with pytest.raises(ValueError, match=r"'a', 'A' differ only.*categorical=\['v'\]"):
            read(column_file(letters), target=0, header=True)
    assert "'north' and 'North'" in read(LOANS.replace("north,7", "North,7"))[2]
    assert read("v,class\n1,1\n2,1.0\n3,02\n")[1] == ["1", "1", "02"]
    assert "different values in 30 rows" in read(column_file(range(30)), target=0)[2]
    unlabelled = LOANS.replace("2.25,bad", "2.25,NA")
    with pytest.raises(ValueError, match="missing in 1 row, first on line 3"):
        read(unlabelled)
    X, y, _ = read(unlabelled, drop_unlabelled=True)
    assert (cells(X)["amount"], len(y)) == ([1200, 2500000, 48, 7, 7], 5)
    assert read(unlabelled, not_missing="NA")[1][1] == "NA"


REFUSED = [
    ("", {}, "is empty"),
    (",,\n,,\n", {}, "no table"),
    (LINES[0], {}, "no data rows"),
    ("a\nb\nc\n", {}, "only one column"),
    (LOANS.replace("rate,", ""), {}, "line 1 names 3 columns, but the rows have 4"),
    (LOANS + "north,1,bad\n", {}, "line 8 has 3 cells"),
    (LOANS + "north\n", {}, "line 8 has 1 cell"),
    (LOANS + "north,1,2,3,bad\n", {}, "line 8 has 5 cells"),
    (joined(*LINES[:3], "see page two", *LINES[3:]), {}, "line 4 has 1 cell"),
    (LOANS.replace("2.25,bad", '2.25,"bad'), {}, "line 3 opens a quote"),
    (LOANS.replace(",bad", ',"bad', 2), {}, "line 3 opens a quote"),
    (LOANS + "x" * 200_000 + ",1,2,bad\n", {}, "line 8 has a cell of over"),
    (b"x" * (17 * 2**20), {}, "has a line of over"),
    ("a," * 100_001, {}, "the limit is 100,000"),
    (column_file(range(2001)), {"target": 0}, "over 2,000 different values"),
    (b"PK\x03\x04abc", {}, "Excel workbook"),
    (bytes(range(1, 128)), {}, "not a text file"),
    ('{"a": 1, "b": 2}', {}, "JSON"),
    (gzip.compress(LOANS.encode())[:-12], {}, "cut short"),
    (gzip.compress(LOANS.encode())[:-8] + bytes(8), {}, "damaged"),
    (gzip.compress(b"")[:10] + b"3\xd4I1e99.\xc4\x04|/", {}, "damaged; copy or pack it again$"),
    (gzip.compress(b"1,a\n" * 2**20) * 40, {}, "unpacks to over"),
    (LOANS, {"target": "klass"}, "'klass', which is neither"),
    (LOANS, {"target": 4}, "position from 0 to 3"),
    (LOANS, {"target": 0, "ignore": 0}, "both the target and ignored"),
    (LOANS, {"numeric": 1, "ignore": 1}, "under both"),
    (LOANS, {"numeric": "region"}, "line 2 has 'north'"),
    (LOANS, {"encoding": "klingon"}, "must name a text encoding"),
    (LOANS, {"encoding": "base64"}, "must name a text encoding"),
    (LOANS, {"separator": ";;"}, "one character"),
    (LOANS, {"skip_rows": 99}, "no table"),
    (LOANS, {"format": "c4.5"}, "needs a .names file"),
]


@pytest.mark.parametrize(("content", "options", "message"), REFUSED, ids=[r[2] for r in REFUSED])
def test_refusals(content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_options_of_the_wrong_type():
    for options in ({"target": 1.5}, {"ignore": [True]}, {"header": "yes"}, {"like": "model"}):
        with pytest.raises(TypeError):
            read(LOANS, **options)


def test_line_numbers_count_quoted_breaks_across_blocks(chunking):
    content = "k,v,class\n" + "".join(f'"a\n\nb",{n},x\n' for n in range(300))
    assert set(read(content)[0]["k"]) == {"a\n\nb"}
    with pytest.raises(ValueError, match="line 902 has 'oops'"):
        read(content + "c,oops,x\n")


def test_many_categories_widen_their_codes():
    values = [f"c{n // 3}" for n in range(120_000)]
    X, _, _ = read(column_file(values))
    assert X["v"].tolist() == values
    assert (X._cells[0].codes.itemsize, read(LOANS)[0]._cells[0].codes.itemsize) == (4, 1)


WORDS = st.text("ab ,;\t|\"'\né=", min_size=1, max_size=6).map(lambda word: f"<{word}>")


@given(
    st.lists(st.tuples(st.floats(allow_infinity=False), WORDS), min_size=1, max_size=30),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
@example([(1.0, "<;>"), (2.0, "<;>"), (3.0, "<;\n;>")], "|", "utf-8", csv.QUOTE_MINIMAL)
@example([(1.0, "<,\n,>")] * 2, "|", "utf-8", csv.QUOTE_MINIMAL)
@examples(4)
def test_what_the_csv_module_writes_reads_back_exactly(rows, separator, encoding, quoting):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([["v", "k", "class"], *([*row, "x"] for row in rows)])
    X, _, _ = read(file.getvalue().encode(encoding), categorical="k")
    np.testing.assert_array_equal(X["v"], [number for number, _ in rows])
    assert X["k"].tolist() == [word for _, word in rows]
