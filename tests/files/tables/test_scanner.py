"""The compiled way through a large file must give what the plain way does."""

import math
import re
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.files.tables.formats import body
from metacost_nb.files.tables.text import lines as text
from metacost_nb.files.tables.text.scanner import scan
from tests.files.reading import cells, read
from tests.support import examples


def parsed(texts, decimal="."):
    (column, _) = scan("".join(f"{text};x\n" for text in texts), ";", 2, None)
    return column.plain_numbers(decimal).tolist()


@pytest.mark.parametrize("form", ["{!r}", "{:.4f}", "{:.18e}", "{:+.25E}", "{:.15g} "])
def test_numbers_are_rounded_as_python_rounds_them(form):
    random = np.random.default_rng(0)
    powers = random.integers(-8, 8, 1500) * (1 if "f" in form else 25)
    texts = [form.format(x) for x in (random.normal(size=1500) * 10.0**powers).tolist()]
    assert list(map(repr, parsed(texts))) == [repr(float(text)) for text in texts]


@given(st.floats(1e-30, 1e30), st.integers(16, 38))
@examples(10)
def test_a_number_near_halfway_is_right_or_left_alone(x, n_digits):
    halfway = f"{(Decimal(x) + Decimal(math.nextafter(x, math.inf))) / 2:.{n_digits}e}"
    (number,) = parsed([halfway])
    assert number == float(halfway) or math.isnan(number)


def test_exact_ties_are_right_or_left_alone():
    texts = [
        f"{2**power + odd * 2 ** (power - 53)}.0" for power in range(53, 120) for odd in (1, 3)
    ]
    assert all(n == float(t) or math.isnan(n) for n, t in zip(parsed(texts), texts, strict=True))


def test_only_plain_numbers_are_read():
    others = [
        "",
        "-",
        ".",
        "e5",
        "1e",
        "1e+",
        "1e5x",
        "1e1000",
        "1e300",
        "1.2.3",
        "1 2",
        "1,5",
        "--1",
    ]
    assert np.isnan(parsed([*others, "e", "1e 5", "+", "-e999", "1" * 41])).all()
    assert list(map(repr, parsed(["-0.0", "+.5 ", "5.", "1E+2"]))) == [
        "-0.0",
        "0.5",
        "5.0",
        "100.0",
    ]
    assert parsed(["1,5", "-,5e1", "7,"], ",") == [1.5, -5, 7]
    np.testing.assert_array_equal(parsed(["1.5", "007"], None), [np.nan, 7])


@given(st.lists(st.text("abé", max_size=3), min_size=1, max_size=80))
def test_distinct_cells(texts):
    (column, _) = scan("".join(f'"{text}", x\n' for text in texts), ",", 2, None)
    found = column.distinct()
    assert found.texts == list(dict.fromkeys(texts))
    assert found.first_rows.tolist() == list(map(texts.index, found.texts))
    assert list(column) == [column[row] for row in range(len(texts))] == texts


ODD_ROWS = [
    "",
    ";;",
    " ; ;",
    "k;v;class",
    '"k";"v";"class"',
    "a;1;2;x",
    "a;1",
    "Total;5;",
    "see the notes",
    '"a;b";"3";"x"',
    '"a\nb";3;x',
    '"a""b" ;3;x',
    '"a;3;x',
    *(
        f"é;{v};y"
        for v in ("?", " NA", "null", "oops", "-999.0", "1e999", "5%", "1,5", "1 000", "\u0661")
    ),
]


def outcome(content, **options):
    try:
        X, y, warned = read(content, missing="-999", **options)
    except ValueError as error:
        return str(error)
    return cells(X), y, warned, sorted(re.split("[:,] ", ", ".join(X.notes)))


@pytest.mark.parametrize("odd", ODD_ROWS)
def test_both_ways_agree(monkeypatch, odd):
    rows = [f"{'abc'[n % 3]};{n / 8};{'xy'[n % 2]}" for n in range(330)]
    model = mc.fit_tree({"k": ["a", "b"], "v": [1, 2]}, ["x", "y"])
    monkeypatch.setattr(text, "_READ_SIZE", 256)
    monkeypatch.setattr(body, "_SCAN_SIZE", 1)
    for at, options in ((250, {}), (330, {}), (250, {"like": model})):
        content = "\n".join(["k;v;class", *rows[:at], odd, *rows[at:], ""])
        scanned = []
        monkeypatch.setattr(body, "scan", lambda *a, s=scanned: s.append(scan(*a)) or s[-1])
        monkeypatch.setattr(body, "LARGE_FILE", 2**30)
        plain = outcome(content, **options)
        assert not scanned
        monkeypatch.setattr(body, "LARGE_FILE", 0)
        assert outcome(content, **options) == plain
        assert any(scanned)
