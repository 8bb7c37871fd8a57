"""Tables with very many rows, columns or categories."""

import pytest

from metacost_nb.files.tables import body, raw_table
from tests.files.reading import cells, read

NAMES = [f"c{j}" for j in range(5000)]
ROWS = "".join("1," * len(NAMES) + f"{label}\n" for label in "aba")
VALUES = [f"value{j}" for j in range(20_000)]


def test_many_columns_without_a_header():
    assert read(ROWS, header=False)[0].shape == (3, len(NAMES))


def test_many_columns_listed_by_name():
    X, _, _ = read(",".join([*NAMES, "y\n"]) + ROWS, ignore=[name.upper() for name in NAMES[1:]])
    assert X.columns == ("c0",)


def test_many_declared_categories():
    header = f"@relation r\n@attribute v {{{','.join(VALUES)}}}\n@attribute y {{a,b}}\n@data\n"
    X, _, _ = read(header + "".join(f"{value},a\n" for value in VALUES))
    assert X["v"].tolist() == VALUES


def test_many_categories_declared_a_line_each(tmp_path):
    (tmp_path / "t.names").write_text("a, b.\nv:\n" + ",\n".join(VALUES) + ".\n")
    (tmp_path / "t.data").write_text("value0,a\nvalue19999,b\n")
    assert read(tmp_path / "t.data")[0]["v"].tolist() == ["value0", "value19999"]


ODD_ROWS = [
    *("", ";;", " ; ;", "k;v;class", '"k";"v";"class"', "a;1;2;x", "a;1", "Total;5;", "b Total;5;"),
    *(
        "see the notes",
        '"a;b";"3";"x"',
        '"a\nb";3;x',
        '"a""b" ;3;x',
        '"a;3;x',
        'a; "3"; "x"',
        'a"b;3;x',
    ),
    *(
        f"é;{v};y"
        for v in ("?", " NA", "NaN", "oops", "-999.0", "inf", "5%", "1,5", "1 000", "1_0")
    ),
]


def outcome(content):
    try:
        X, y, warned = read(content, missing="-999")
    except ValueError as error:
        return str(error)
    return cells(X), y, warned


@pytest.mark.parametrize("odd", ODD_ROWS)
def test_the_rest_of_a_long_file_is_read_as_its_start_is(monkeypatch, odd):
    rows = [f"{'abc'[n % 3]};{n / 8};{'xy'[n % 2]}" for n in range(500)]
    monkeypatch.setattr(raw_table, "_CELLS_PER_BLOCK", 1)
    for at in (350, 398, 500):  # within a block, at the end of one, and last of all
        content = "\n".join(["k;v;class", *rows[:at], odd, *rows[at:], ""])
        monkeypatch.setattr(body, "_MOST_CELLS_SUMMED", 10**6)
        by_row = outcome(content)
        monkeypatch.setattr(body, "_MOST_CELLS_SUMMED", 1)
        assert outcome(content) == by_row
