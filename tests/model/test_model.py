import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from tests.export.models import FEATURES, Maker, document_of, loaded

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "pay": RANDOM.normal(100, 30, 200),
        "job": RANDOM.choice(["None", "chef", "clerk"], 200),
        "spare": RANDOM.random(200),
        "customer": [f"id-{row // 2}" for row in range(200)],
    }
)
Y = np.where((X["pay"] < 90) | (X["job"] == "None"), "bad", "good")
POLICY = "if pay < 90 then bad\nif job = None then bad\notherwise good"


@pytest.fixture(scope="module", params=["rules", "tree"])
def model(request):
    return mc.parse_rules(POLICY, X, Y) if request.param == "rules" else mc.fit_tree(X, Y)


def test_conditions_are_counted_for_every_kind():
    maker = Maker(3, FEATURES, ["a", "b"])
    members = [maker.tree(), maker.rules(), maker.prototypes()]
    splits = sum(len(node.get("children", [0])) - 1 for node in members[0]["nodes"])
    tests = [test for rule in members[1]["rules"] for test in rule["if"]]
    named = sum(len(test.get("in", ())) or len(test) - 1 for test in tests)
    assert maker.model("ensemble", members=members).n_conditions == splits + named > splits > 0


@pytest.mark.filterwarnings("ignore:.*had no missing values")
def test_only_the_used_columns_are_read(model):
    assert model.predict(X[["job", "pay"]]).tolist() == Y.tolist()
    assert model.predict(X.assign(spare="not a number")).tolist() == Y.tolist()
    assert mc.explain(model, {"pay": 95, "job": None}).missing == ("job",)
    with pytest.raises(ValueError, match=r"lacks .*'pay'"):
        model.predict(X[["job", "spare"]])


def test_one_row_in_any_form_gets_the_prediction_that_it_gets_in_a_table(model):
    for at, row in enumerate(X[:20].to_dict("records")):
        for form in (row, [row], [list(row.values())], X[at : at + 1]):
            predicted = model.predict(form)
            assert (predicted.tolist(), predicted.dtype) == ([Y[at]], model.classes.dtype)
    assert pickle.loads(pickle.dumps(model)).predict(row).tolist() == [Y[at]]
    with pytest.raises(TypeError, match="must hold numbers"):
        model.predict({"pay": "high", "job": "chef"})


@pytest.mark.parametrize("column", ["pay", "job"])
def test_a_blank_where_training_had_none_gets_a_warning_in_one_row_as_in_many(model, column):
    blanked = X.assign(**{column: X[column].where(X.index % 3 > 0)})
    for rows in blanked, blanked[:1], {"pay": 95, "job": "chef", column: None}:
        with pytest.warns(UserWarning, match=f"'{column}' of X had no missing values in training"):
            model.predict(rows)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(X.assign(spare=np.nan))


def test_a_column_that_always_had_missing_values_gets_no_warning():
    model = mc.parse_rules(POLICY, X.assign(pay=X["pay"].where(X.index > 0)), Y)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.predict(X.assign(pay=np.nan))


def test_an_unused_id_column_leaves_no_values_in_the_model(model):
    assert "id-" not in json.dumps(document_of(model)) + mc.to_python(model) + mc.to_c(model)
    assert mc.explain(model, X[:1]).missing == ()


@pytest.mark.filterwarnings("ignore:.*had no missing values")
def test_a_used_id_column_keeps_the_values_that_predictions_depend_on():
    rows = {"customer": ["id-7", "id-8", "id-new", None] * 5}
    model = mc.parse_rules("if customer in {id-7, id-50} then bad\notherwise good", X, Y)
    for copy in (model, loaded(document_of(model))):
        assert copy.categories["customer"] == ("id-50", "id-7")
        assert copy.predict(rows).tolist()[:4] == ["bad", "good", "good", "good"]
        why = mc.explain(copy, {"customer": "id-8"})
        assert (why.missing, why.near_misses[0].values) == ((), ("id-8",))
    model = mc.parse_rules("if customer != id-7 then bad\notherwise good", X, Y)
    assert model.predict(rows).tolist()[:4] == ["good", "bad", "bad", "good"]


def test_in_a_notebook_a_list_is_a_table_and_text_stays_text():
    table, labels = {"<img>": ["</td>", "z"]}, ["<script>", "b&c"]
    text = "if '<img>' = '</td>' then '<script>'\notherwise 'b&c'"
    html = mc.parse_rules(text, table, labels, {"b&c": 2})._repr_html_()
    assert not any(raw in html for raw in ("<script", "<img", "'</td>", "b&c"))
    assert (html.count("<tr>"), html.count("&lt;/td&gt;")) == (3, 1)
    assert mc.fit_tree(X, Y)._repr_html_() is None


def test_a_bag_and_a_teacher_each_say_how_to_get_a_model():
    X, y = [[at] for at in range(20)], [0] * 10 + [1] * 10
    with pytest.raises(TypeError, match=r"not a Bag; refit\(bag, C\) makes one"):
        mc.predict(mc.bag(X, y, 2), X)
    with pytest.raises(TypeError, match=r"not a Teacher; distill\("):
        mc.predict(mc.fit_teacher(X, y), X)
