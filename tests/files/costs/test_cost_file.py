import numpy as np
import pytest

import metacost_nb as mc
from tests.files.reading import file_of

pytestmark = pytest.mark.filterwarnings("ignore:.*(skipped the totals|no class 'refer')")

# Predicted x true over bad, good: taking a bad for a good costs 5.
COSTS = mc.cost_matrix([[0, 1.5], [5, 0]], rows="predicted", classes=["bad", "good"])
PAIRS = "true,predicted,cost\nbad,good,5\ngood,bad,1.5\n"
MATRIX = "true\\predicted,bad,good\nbad,0,5\ngood,1.5,0\n"
WEKA = "% Rows\tColumns\n2\t2\n% Matrix elements\n0.0\t1.5\t\n5.0\t0.0\t\n"


@pytest.mark.parametrize(
    "content",
    [
        PAIRS,
        PAIRS + "bad,good,5.0\nbad,bad,0\nTotal,,6.5\n",
        "Our costs\n\nCost ($);Predicted class;Actual;why\n$5;good;bad;lost\n1,5;bad;good\n",
        "sep=;\n" + PAIRS.replace(",", ";").replace("1.5", "3/2"),
        PAIRS.replace(",", "\t").encode("utf-16"),
        MATRIX,
        MATRIX + "Total,1.5,5\n",
        "predicted\\true,bad,good\nbad,0,1.5\ngood,5,0\n",
        ",,\n,Actual / Predicted,Good,Bad\n,bad,5,-\n,good,,1.5\n",
        "why,good,bad,true\\predicted\n,$,$,\nlost,5,0,bad\n,0,1.5,good\n",
        PAIRS.replace("cost\n", "cost\n,,$\n"),
        "true (columns) x predicted (rows),bad,good\nbad,0,1.5\ngood,5,0\n",
        "good, bad: 5 | the dear one\n\nbad, good: 1.5.\n",
    ],
)
def test_every_form_has_its_own_orientation(content):
    assert mc.read_costs(file_of(content)) == COSTS


@pytest.mark.parametrize("content", [WEKA, "[0 1.5; 5 0]"])
def test_weka_follows_the_declared_order(content):
    X, _ = mc.read_table(file_of("@attribute v real\n@attribute c {good,bad}\n@data\n1,bad\n"))
    assert mc.read_costs(file_of(content), classes=X.classes) == COSTS
    assert mc.read_costs(file_of(content), classes=["bad", "good"]) != COSTS


def test_c50_takes_its_classes_from_the_names_beside_it(tmp_path):
    (tmp_path / "a.names").write_text("low, high, mid.\nv: continuous.\n")
    (tmp_path / "a.costs").write_text("low, high: 5\n")
    costs = mc.read_costs(tmp_path / "a.costs")
    assert costs.classes.tolist() == ["high", "low", "mid"]
    assert costs.matrix.tolist() == [[0, 1, 1], [5, 0, 1], [1, 1, 0]]


def test_names_are_matched_to_the_classes():
    assert mc.read_costs(file_of(PAIRS.upper()), classes=["good", "bad"]) == COSTS
    numbered = PAIRS.replace("bad", "0.0").replace("good", "1")
    costs = mc.read_costs(file_of(numbered), classes=np.array([1, 0, 2]))
    assert (costs.classes.tolist(), costs.matrix[:, 0].tolist()) == ([0, 1, 2], [0, 5, 1])


def test_an_answer_that_is_never_true():
    content = "true\\predicted,bad,good,refer\nbad,0,5,0.25\ngood,1,-2,0.5\n"
    with pytest.warns(UserWarning, match="no class 'refer'"):
        costs = mc.read_costs(file_of(content), classes=["bad", "good"])
    assert costs.matrix[:, :2].tolist() == [[0, 1], [5, -2], [0.25, 0.5]]


@pytest.mark.parametrize(
    ("content", "classes", "message"),
    [
        (",bad,good\nbad,0,5\ngood,1,0\n", None, "does not say which class is the true"),
        ("true,bad,good\nbad,0,5\ngood,1,0\n", None, "does not say"),
        ("0,5\n1,0\n", None, "does not say"),
        ("bad,good,5\n", None, "does not say"),
        ("0 5\n1 0\n", ["a", "b"], "any other matrix needs labels"),
        (WEKA, None, "does not name its classes"),
        (WEKA, ["a", "b", "c"], "for 2 classes, but there are 3"),
        ("9999 9999\n", None, "over 2,000 classes"),
        ("true,predicted,cost\n", None, "no costs"),
        (PAIRS + "bad,good,6\n", None, "line 4 gives 6 .* an earlier line gives 5"),
        (PAIRS + "bad,,6\n", None, "line 4 should name two"),
        (PAIRS.replace("1.5", "1,5"), None, "line 3 has 4 cells"),
        (PAIRS.replace("1.5", ""), None, "line 3 has '' for 'good' and 'bad'"),
        (PAIRS.replace("1.5", "1e999"), None, "not a finite number"),
        (PAIRS.replace("1.5", "1/0"), None, "not a finite number"),
        (PAIRS.replace("1.5", "15%"), None, "not a finite number"),
        (PAIRS.replace("1.5", "2 million"), None, "different units"),
        (PAIRS.replace(",5", ",$5").replace("1.5", "£2"), None, "different units"),
        (PAIRS.replace(",", ";").replace("1.5", "1.500"), None, "a thousands mark"),
        (PAIRS.replace("good,bad", "good,Bad"), None, "differ only in case"),
        (PAIRS.replace("bad", "dab"), ["bad", "good"], "costs for 'dab', but the classes"),
        (PAIRS + "dab,good,4\n", ["bad", "good"], "costs for 'dab', but the classes"),
        ("true,predicted,cost\n0,1,2\n0,refer,1\n", [0, 1], "the classes are numbers"),
        (MATRIX.replace("bad,good", "bad,bad"), None, "each class once"),
        (MATRIX + "bad,0,5\n", None, "no other row"),
        (MATRIX + "ugly,1,5\n", None, "no costs for predicting 'ugly'"),
        (MATRIX.replace("good,1.5,0\n", ""), ["bad", "good"], "no costs for a true 'good'"),
        ("a, b: 2\nb: 3\n", None, "line 2 should be"),
    ],
)
def test_refusals(content, classes, message):
    with pytest.raises(ValueError, match=message):
        mc.read_costs(file_of(content), classes=classes)


def test_a_point_beside_a_euro_sign_may_group_thousands():
    with pytest.raises(ValueError, match=r"'1\.500 €'.* may be a decimal or a thousands mark"):
        mc.read_costs(file_of("true\tpredicted\tcost\nbad\tgood\t1.500 €\ngood\tbad\t200 €\n"))


def test_a_cost_on_the_diagonal_of_a_c50_file_gets_a_warning():
    with pytest.warns(UserWarning, match=r"line 2 .* 'bad' correctly, which C5\.0 ignores"):
        costs = mc.read_costs(file_of("good, bad: 5\nbad, bad: 2\n"))
    assert costs.matrix.tolist() == [[2, 1], [5, 0]]
