"""PMML on a real evaluator: pypmml, which runs PMML4S in one JVM for all of these tests."""

import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

import metacost_nb as mc
from bench.engines import by_pmml
from tests.export.models import (
    CARD,
    CARD_BY_CLASS,
    FEATURES,
    NUMBERS,
    ORDERED,
    TEXTS,
    Maker,
    chain,
    document,
    grid_rows,
    loaded,
    loans,
    probes,
    with_definitions,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*where training had")
CLASSES = ["a", "b", "c"]


@pytest.fixture(scope="module")
def evaluate():
    """A function that gives each output's values for some rows."""
    pypmml = pytest.importorskip("pypmml")
    if shutil.which("java") is None:
        pytest.skip("needs java: run scripts/install-test-programs")

    yield by_pmml
    pypmml.Model.close()


def check(evaluate, model, rows):
    found = evaluate(model, rows)
    expected = zip(rows, found["prediction"], model.predict(rows).tolist(), strict=True)
    assert [row for row, ours, right in expected if ours != right] == []
    shares = np.transpose([found[name] for name in sorted(found) if name.startswith("probability")])
    order = np.argsort(
        [
            f"{label})".lower() if label in (True, False) else f"{label})"
            for label in model.classes.tolist()
        ]
    )
    assert shares == pytest.approx(mc.predict_proba(model, rows)[:, order], abs=1e-12)
    if model.predictor.kind == "rules":
        assert found["rule"] == mc.deciding_rule(model, rows).tolist()
    return found


@pytest.mark.slow_engine
@pytest.mark.parametrize("seed", range(8))
def test_lists_and_trees_agree_on_thresholds_blanks_and_new_categories(evaluate, seed):
    classes = [CLASSES, [-2, 1], [1, 2, 3, 4]][seed % 3]
    maker = Maker(seed, ORDERED, classes, NUMBERS, version=2 + seed % 2)
    for model in maker.model("rules", most=16), maker.model("tree"):
        check(evaluate, model, probes(model, count=80))


@pytest.mark.slow_engine
def test_fitted_models_agree_with_booleans_and_an_id_column(evaluate):
    random = np.random.default_rng(0)
    X = {"flag": random.random(200) < 0.5, "u": random.random(200).round(2)}
    y = X["flag"] ^ (X["u"] > 0.3) ^ (random.random(200) < 0.1)
    rows = [[flag, u] for flag in (True, False, None) for u in (0.1, 0.3, 0.9, None)]
    for learner in "tree", "rules":
        check(evaluate, mc.fit(X, y, {True: 2}, m=3, learner=learner, n_jobs=1), rows)
    with pytest.warns(UserWarning, match="id"):
        model = mc.parse_rules(
            "if id is missing then a\notherwise b",
            {"id": [f"n{at}" for at in range(40)], "u": [0, 1] * 20},
            ["a", "b"] * 20,
        )
    check(evaluate, model, [["n1", 0], [None, 0]])


@pytest.mark.slow_engine
def test_a_tree_at_the_limit_of_depth(evaluate):
    model = loaded(document({"u": None, "v": None}, [0, 1, 2], chain(100, 1, 3)))
    check(evaluate, model, probes(model, count=5)[::9])


@pytest.mark.slow_engine
def test_formulas_and_scorecards_agree(evaluate):
    for model in with_definitions(range(6)):
        found = check(evaluate, model, rows := grid_rows(model))
        if model.form == "scorecard":
            totals = [found[name] for name in sorted(found) if name.startswith("points")]
            assert np.array_equal(np.squeeze(totals).T, mc.points(model, rows))
    for model in with_definitions([0], NUMBERS):
        check(evaluate, model, grid_rows(model, NUMBERS))


@pytest.mark.slow_engine
@pytest.mark.parametrize("card", [CARD, CARD_BY_CLASS], ids=["one total", "by class"])
def test_reason_codes_are_the_reasons(evaluate, card):
    model, rows = loans(card)
    codes = {"Income": "Low income", "Job": "Kind of work", "Age": "Age"}
    found = evaluate(model, rows, wanted="good", codes=codes)
    expected = mc.reasons(model, rows, "good", codes)
    assert max(map(len, expected)) == 3
    for at, reasons in enumerate(expected):
        assert tuple(found[f"reason {rank + 1}"][at] for rank in range(len(reasons))) == reasons


@pytest.mark.slow_engine
def test_awkward_text_and_names_like_ours_stay_text(evaluate):
    ours = dict.fromkeys(["class", "branch 1", "blended class"])
    maker = Maker(1, ours | dict.fromkeys(TEXTS[:9], TEXTS), sorted(TEXTS[:9]), [0.5], version=3)
    for model in maker.model("rules", most=30), maker.model("tree"):
        check(evaluate, model, probes(model, count=30))


def test_it_is_ascii_xml_of_version_4_4():
    text = mc.to_pmml(Maker(1, {TEXTS[8]: TEXTS}, CLASSES).model("rules"))
    root = ElementTree.fromstring(text.encode("ascii"))
    assert (root.tag, root.get("version")) == ("{http://www.dmg.org/PMML-4_4}PMML", "4.4")


def stump(values, labels=(0, 1)):
    return mc.fit_tree({"w": values * 2}, list(labels) * 2, categorical_features=["w"])


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: Maker(0, FEATURES, [0, 1]).model("prototypes"), {}, "of the kind 'prototypes'"),
        (lambda: Maker(0, FEATURES, [0, 1]).model("ensemble"), {}, "of the kind 'ensemble'"),
        (lambda: stump(["a", "b\1"]), {}, "XML cannot hold the control character"),
        (lambda: stump(["a", 1]), {}, "'w' mixes text, numbers or booleans"),
        (lambda: stump(["a", "b"], [0, 2**60]), {}, "beyond 2..53"),
        (
            lambda: loaded(document({"u": None, "v": None}, [0, 1], chain(101, 1, 2))),
            {},
            "101 deep",
        ),
        (lambda: stump(["a", "b"]), {"wanted": 0}, "only a scorecard has"),
        (lambda: loans(CARD)[0], {"wanted": "refer"}, "the fewest or the most points"),
        (lambda: loans(CARD)[0], {"wanted": "fine"}, "wanted must be one of"),
        (lambda: loans(CARD)[0], {"codes": {"Salary": "x"}}, "codes names 'Salary'"),
    ],
)
def test_what_pmml_cannot_state_is_refused(make, options, message):
    with pytest.raises(ValueError, match=message):
        mc.to_pmml(make(), **options)
