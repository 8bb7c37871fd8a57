import pytest

import metacost_nb as mc
from metacost_nb.files.tables.options import ReadingOptions
from metacost_nb.files.tables.table_file import read_features, read_with_columns, stream_table
from tests.files.reading import cells, file_of, read

X_TRAINED = {
    "doors": ["2", "more", "NA"] * 2,
    "net_pay": [1.0, 2, 3] * 2,
    "owns": [True, False] * 3,
}
WANTED = {"doors": ["2", "NA"], "net_pay": [1.5, None], "owns": [True, False]}


@pytest.fixture(scope="module")
def model():
    return mc.fit_lvq(X_TRAINED, [0, 1] * 3, prototypes=2)  # which uses every column


@pytest.mark.parametrize(
    "content",
    [
        "doors,net_pay,owns,class\n2,1.5,True,1\nNA,,False,0\n",
        "class;Owns;id;Net Pay;DOORS\n1.0;TRUE;a;1,5;2.0\n0;FALSE;b;?;NA\n",
        "2,1.5,true,1\nNA,?,false,0\n",
    ],
)
def test_columns_types_and_labels_follow_the_model(model, content):
    X, y, _ = read(content, like=model)
    assert (cells(X), y) == (WANTED, [1, 0])


def test_a_target_first_without_a_header(model):
    X, y, _ = read("1,2,1.5,true\n0,NA,?,false\n", like=model, target=0)
    assert (cells(X), y) == (WANTED, [1, 0])


def test_a_file_of_one_column_is_not_split():
    model = mc.fit_tree({"v": [1, 2] * 3}, ["a", "b"] * 3)
    pieces = stream_table(file_of("v\n1,5\n2,5\n"), model, ReadingOptions(), ())
    assert [row for X, _ in pieces for row in X] == [(1.5,), (2.5,)]


def test_unseen_values_are_kept_and_reported(model):
    X, _, warned = read("doors,net_pay,owns,class\nMore,1,True,1\n?,1,True,1\n", like=model)
    assert X["doors"].tolist() == ["More", None]
    assert "1 value not seen in training, such as 'More'" in warned


def test_a_word_among_numbered_categories_is_a_new_category():
    model = mc.fit_lvq({"n": [1, 2]}, [0, 1], categorical_features="n")
    X, _, warned = read("n,class\n1,0\nother,1\n2,1\n", like=model)
    assert (model.predict(X)[::2].tolist(), "such as 'other'" in warned) == ([0, 1], True)


def test_dates_and_a_class_named_like_a_missing_value():
    content = "day,class\n2024-01-01,NA\n2024-03-01,EU\n" + "2024-01-02,NA\n2024-03-02,EU\n"
    X, y, _ = read(content, numeric="day", not_missing="NA")
    again, labels, _ = read(content, like=mc.fit_tree(X, y))
    assert (cells(again), labels) == (cells(X), y)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("doors,owns,pay,class\n2,True,1,1\n", {}, "lacks the model's columns 'net_pay'"),
        ("doors,net_pay,owns\n2,1,True\n", {}, "no column of true classes"),
        ("doors,net_pay,owns,c\n2,1,True,1\n", {"target": 0}, "one of the model's features"),
        ("doors,net_pay,owns,c\n2,1,True,1\n", {"numeric": 0}, "the model sets"),
        ("doors,net_pay,owns,c\n2,1,True,7\n", {}, "has '7', but the model's classes"),
        ("doors,net_pay,owns,c\n2,low,True,1\n", {}, "line 2 has 'low'"),
        ("doors,net_pay,owns,c,d\n2,1,True,1,0\n", {}, "any of 'c', 'd'"),
        ("2,1\n2,3\n", {}, "cannot be matched"),
    ],
)
def test_refusals(model, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, like=model, **options)


def test_a_column_that_the_model_does_not_use_need_not_be_there():
    model = mc.fit_tree({name: v * 3 for name, v in X_TRAINED.items()}, [0, 1] * 9)
    X, y, warned = read("owns,doors,class\nTrue,new,0\nFalse,2,1\n", like=model)
    assert (X.columns, model.predict(X).tolist(), warned) == (("doors", "owns"), y, "")
    pieces = stream_table(file_of("net_pay,owns\noops,True\n"), model, ReadingOptions(), ())
    assert [row for X, _ in pieces for row in X] == [(True,)]


def test_a_column_of_booleans_does_not_rival_the_class(model):
    content = "doors,net_pay,owns,class,new\n2,1,True,1,False\n2,1,True,0,True\n"
    assert read(content, like=model)[0].target == "class"


def test_features_alone_keep_their_unseen_categories():
    model = mc.fit_lvq({"k": ["a", "b"], "n": [1, 2]}, [0, 1], categorical_features="n")
    X = read_features(file_of("n,k\n1,c\n7,?\n7.0,a\n"), ReadingOptions(), model)
    assert cells(X) == {"k": ["c", None, "a"], "n": [1, 7, 7]}
    assert len(model.predict(X)) == 3


@pytest.mark.parametrize("is_like", [False, True])
def test_further_columns_come_from_the_same_rows(is_like):
    content = "v,class,day,who\n1,a,1970-01-03,7\n2,,1970-01-04,8\n3,b,1970-01-05,9\n"
    like = mc.fit_tree({"v": [1, 2]}, ["a", "b"]) if is_like else None
    options = ReadingOptions(drop_unlabelled=True, ignore=("day", "who"))
    extra = {"who": "categorical", 2: "numeric", "v": "numeric"}
    X, y, beside = read_with_columns(file_of(content), options, like, extra)
    assert (cells(X), y.tolist()) == ({"v": [1, 3]}, ["a", "b"])
    assert list(cells(beside).items()) == [("who", ["7", "9"]), ("day", [2, 4]), ("v", [1, 3])]


def test_past_decisions_are_not_taken_for_the_truth(tmp_path):
    X, y, _ = read("pay,Outcome\n1,bad\n2,bad\n8,good\n9,good\n")
    mc.save(mc.fit_rules(X, y), tmp_path / "model.json")
    model = mc.load(tmp_path / "model.json")
    assert list(read("pay,outcome,decision\n1,bad,good\n9,good,good\n", like=model)[1]) == [
        "bad",
        "good",
    ]
    with pytest.raises(ValueError, match=r"lacks 'Outcome'.*target='decision'"):
        read("pay,decision\n1,good\n9,good\n", like=model)
