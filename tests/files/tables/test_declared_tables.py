import pytest

import metacost_nb as mc
from tests.files.reading import cells, read

ARFF = """\
% a comment
@RELATION 'loans of 2024'
@attribute 'net pay' REAL
@attribute code{1, 2, NA, 'it\\'s, so'} % why not
@attribute note string
@attribute day date "yyyy-MM-dd"
@attribute class {good, bad, unsure}
@data
1.5,1,7,2024-01-31,bad
?, 'it\\'s, so' , "a%b", ?, good % so it was
{0 3, 1 NA, 4 bad}
{}, {1}
2 2 7 '2024-02-01' good
"""

NAMES = """\
| a comment: with marks, and more.
good, bad.  | the classes
net pay: continuous. code: [ordered] 1, 2,
    a\\,b.
serial: label.
town: discrete 9
twice := 2 * net pay.
"""
DATA = "1.5,1,s1,St. Ives,bad.\n| a comment\nN/A, a\\,b, s2, New  York, good | another\n"


def c45(folder, names=NAMES, data=DATA):
    (folder / "loans.names").write_text(names)
    (folder / "loans.data").write_text(data)
    return folder / "loans.data"


def test_arff():
    X, y, _ = read(ARFF)
    assert cells(X) == {
        "net pay": [1.5, None, 3, 0, 2],
        "code": ["1", "it's, so", "NA", "1", "2"],
        "note": ["7", "a%b", None, None, "7"],
    }
    assert y == ["bad", "good", "bad", "good", "good"]
    assert (X.classes, X.left_out) == (("good", "bad", "unsure"), {"day": "dates"})
    assert read(ARFF, numeric="day")[0][0][-1] == 19753


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1.5,1,", "1.5,3,", "line 9 has '3' in column 'code', which is declared"),
        ("1.5,1,", "x,1,", "line 9 has 'x' in column 'net pay'"),
        ("1.5,1,", "1.5,", "line 9 has 4 values, but 5"),
        ("1.5,1,", "1.5,'1,", "line 9 opens a quote"),
        (",7,", f",{'7' * 200_000},", "line 9 has a cell of over"),
        ("{1}", "{2.5}", "weight '2.5'"),
        ("{0 3", "{5 3", "each index from 0 to 4"),
        ("{0 3", "{1 3", "at most once"),
        ("string", "relational", "only numeric"),
        ("@attribute note string", "@attribute", "line 5 should be"),
        ("note string", "day string", "more than one attribute"),
        (ARFF[ARFF.index("@data") :], "", "no @data"),
        (ARFF[ARFF.index("@attr") : ARFF.index("@data")], "", "no @attribute"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_in_arff(old, new, message):
    with pytest.raises(ValueError, match=message):
        read(ARFF.replace(old, new))


def test_c45(tmp_path):
    path = c45(tmp_path)
    for source in (path, path.with_suffix(".names")):
        X, y, warned = read(source)
        assert cells(X) == {
            "net pay": [1.5, None],
            "code": ["1", "a,b"],
            "town": ["St. Ives", "New York"],
        }
        assert (y, X.classes, list(X.left_out)) == (["bad", "good"], ("good", "bad"), ["serial"])
        assert "'twice'" in warned


def test_c50_names_its_target(tmp_path):
    names = "k.\nk: a, b.\nv: continuous.\nw: continuous.\ncase weight: continuous.\n"
    X, y, warned = read(c45(tmp_path, names, "a,1,2,3\nb,3,4,1\n"))
    assert (y, X.columns, "weights" in warned) == (["a", "b"], ("v", "w"), True)
    for entry, kept in (("attributes excluded: v.", "w"), ("attributes included: v.", "v")):
        assert read(c45(tmp_path, names + entry, "a,1,2,3\nb,3,4,1\n"))[0].columns == (kept,)


@pytest.mark.parametrize(
    "names",
    [
        "1. Title: Loans\n2. Source: a bank, in 1990\n",
        "About loans",
        "a, b.\nv: the size of the loan.\n",
        "a, b.\nv: x,",
        "1. Title: Loans\nThese are the loans\nof a bank\nin two years\nv: continuous.\n",
    ],
)
def test_names_that_only_describe_the_data(tmp_path, names):
    path = c45(tmp_path, names, "1,a\n2,b\n3,a\n")
    _, y, warned = read(path)
    assert (y, "read as plain CSV" in warned) == (["a", "b", "a"], True)
    with pytest.raises(ValueError, match=r"loans\.names"):
        read(path, format="c4.5")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("v: continuous.\nw: continuous.\n", "first entry should list the classes"),
        ("a, b.\nv: continuous.\nv: continuous.\n", "more than one attribute"),
        ("a, b.\nv continuous.\nw: continuous.\n", "line 2 should be 'NAME: TYPE.'"),
        ("a, b.\nv: continuous.\nattributes excluded: w.\n", "line 3 lists 'w', which is no"),
    ],
)
def test_declarations_with_a_fault_are_refused(tmp_path, names, message):
    path = c45(tmp_path, names, "1,a\n2,b\n3,a\n")
    with pytest.raises(ValueError, match=rf"loans\.names: .*{message}.*format='csv'"):
        read(path)
    assert read(path, format="csv")[1] == ["a", "b", "a"]


def test_not_applicable_is_not_missing(tmp_path):
    names = "a, b.\nsize: [ordered] S, M, L.\nkind: discrete 5.\nv: continuous.\n"
    path = c45(tmp_path, names, "L,N/A,1,a\nN/A,?,N/A,b\nS,x,?,a\n?,x,2,b\n")
    X, y, warned = read(path)
    assert cells(X) == {
        "size": ["L", "N/A", "S", None],
        "kind": ["N/A", None, "x", "x"],
        "v": [1, None, None, 2],
    }
    assert "N/A (not applicable) in 'v' was read as missing" in warned
    model = mc.fit_tree(X[:4], y)
    assert model._schema.orders == ((2, 3, 1, 0), None, None)  # N/A, S, M, L
    assert cells(read(path, like=model)[0]) == cells(X)
    assert read(path, missing="N/A")[0]["size"][1] is None


QUOTED = """\
@relation r
@attribute kind {'?', a, ' a', 'b '}
@attribute plain {a, b}
@attribute note string
@attribute v numeric
@attribute class {'?', ok}
@data
'?','?','?','?','?'
?,?,?,?,ok
' a',' a',' a',' 1',ok
a,a,'',2,'?'
{1 b}
"""


def test_in_arff_quotes_make_a_value_of_a_question_mark_and_of_spaces():
    X, y, _ = read(QUOTED)
    assert cells(X) == {
        "kind": ["?", None, " a", "a", "?"],
        "plain": [None, None, "a", "a", "b"],
        "note": ["?", None, " a", "", None],
        "v": [None, None, 1, 2, 0],
    }
    assert (y, X.classes) == (["?", "ok", "ok", "?", "?"], ("?", "ok"))
    again, labels, _ = read(QUOTED, like=mc.fit_tree(X, y))
    assert (cells(again), labels) == (cells(X), y)
