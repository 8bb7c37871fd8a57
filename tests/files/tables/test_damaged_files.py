"""Whatever is done to a file, a reader gives a sound result or a ValueError that names the file."""

import gzip
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from metacost_nb.costs.forms import cost_columns
from metacost_nb.files.costs.judgement_file import read_judgements_file
from tests.files.costs.test_cost_file import MATRIX, PAIRS, WEKA
from tests.files.reading import LOANS, file_of, read
from tests.files.tables.test_declared_tables import ARFF, DATA, NAMES
from tests.support import examples

PIECES = [
    *(mark.encode() for mark in ",;\t|\n\r\"'\\{}[]%:.-/?#@ \0²٣\u2028"),
    *(b"", b"\xff", b"\xff\xfe", b"1e999", b"nan", b"9" * 30, b"sep=", b"Total", b"0", b",,,,"),
]
# Our own messages, as against those of int(), max() or unpacking, which a user cannot act on.
NOT_OURS = ("invalid literal", "empty sequence", "unpack (", "could not convert", "zip()", "codec")


@st.composite
def damaged(draw, *originals):
    content = draw(st.sampled_from(originals))
    content = content.encode() if isinstance(content, str) else content
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    for _ in range(random.integers(1, 6)):
        start = random.integers(len(content) + 1)
        end = start + random.choice([0, 0, 1, 1, 2, 5, 20, 1000])
        content = content[:start] + PIECES[random.integers(len(PIECES))] + content[end:]
    return content


def outcome(reader, source, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        try:
            return reader(source, **options)
        except ValueError as error:
            message = str(error)
    assert message.startswith(("the file: ", str(source)))
    assert not any(words in message for words in NOT_OURS), message
    return None


def check_table(source, **options):
    if table := outcome(mc.read_table, source, **options):
        X, y = table
        assert len(X) == len(y) > 0
        for name, column in X.to_dict().items():
            assert len(column) == len(y)
            assert X.types[name] == "categorical" or not np.isinf(column).any()


@pytest.fixture(scope="module")
def model():
    return mc.fit_tree(*read(LOANS)[:2])


@given(
    damaged(
        LOANS,
        LOANS.replace(",", ";"),
        LOANS.encode("utf-16"),
        gzip.compress(b"1,a\n", mtime=0),
        ARFF,
    )
)
@examples(15)
def test_tables(model, content):
    check_table(file_of(content))
    check_table(file_of(content), like=model)


@given(
    st.one_of(
        st.tuples(damaged(NAMES), st.just(DATA.encode())),
        st.tuples(st.just(NAMES.encode()), damaged(DATA)),
    )
)
@examples(5)
def test_c45(tmp_path, contents):
    (tmp_path / "a.names").write_bytes(contents[0])
    (tmp_path / "a.data").write_bytes(contents[1])
    check_table(tmp_path / "a.data")


@given(
    damaged(PAIRS, MATRIX, WEKA, "[0 1; 5 0]", "good, bad: 5\n"),
    st.sampled_from([None, ["good", "bad"]]),
)
@examples(10)
def test_costs(content, classes):
    if costs := outcome(mc.read_costs, file_of(content), classes=classes):
        assert costs.matrix.shape == (len(costs.classes),) * 2
        assert np.isfinite(costs.matrix).all() or cost_columns(costs)


@given(damaged("worse,than,times\na,b,3\nb,c,1/2\n", ",a,b,c\na,1,3,\nb,1/3,1,2\nc,,,1\n"))
@examples(10)
def test_judgements(content):
    if judgements := outcome(read_judgements_file, file_of(content)):
        assert np.isfinite(list(judgements.values())).all()


@pytest.mark.parametrize("comment", ["% costs", "| costs", "`costs`"])
@pytest.mark.parametrize("costs", ["2 2\n0 1\n5 0\n", "good, bad: 5\n"])
def test_a_line_passed_over_in_telling_the_format_is_passed_over_in_reading_it(comment, costs):
    plain, commented = (
        mc.read_costs(file_of(text.encode()), classes=["good", "bad"])
        for text in (costs, f"{comment}\n{costs}")
    )
    assert commented.matrix.tolist() == plain.matrix.tolist() == [[0, 1], [5, 0]]
