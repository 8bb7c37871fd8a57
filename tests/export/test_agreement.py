"""Law 7: every form of a model gives the predictions of `predict`."""

import math

import numpy as np
import pytest
from hypothesis import given

import metacost_nb as mc
from tests.export.consumers import by_c, by_hand, by_python, by_sqlite, holds, needs
from tests.export.models import (
    KINDS,
    TEXTS,
    Maker,
    chain,
    document,
    document_of,
    fitted,
    loaded,
    made_up,
    probes,
    tree_of,
)
from tests.support import examples

pytestmark = [needs("gcc"), pytest.mark.filterwarnings("ignore:column .* missing values")]
# Where the processor can, this fuses every multiply and add that it is allowed to.
FUSING = ["-O2", "-march=native", "-ffp-contract=fast"]


def is_exact_in_float32(model):
    return "prototype" not in str(model)


def check_c(models, rows=(), count=100, **options):
    jobs = [
        (model, probes(model, rows, dtype, count), dtype)
        for model in models
        for dtype in ("float64", "float32")[: 1 + is_exact_in_float32(model)]
    ]
    assert by_c(jobs, **options) == [model.predict(rows).tolist() for model, rows, _ in jobs]


def check_others(model, rows, consumers=(by_python, by_sqlite)):
    expected, again = model.predict(rows).tolist(), loaded(document_of(model))
    for consumer in consumers:
        assert consumer(model, rows) == expected, consumer.__name__
    assert again.predict(rows).tolist() == expected
    assert np.array_equal(mc.predict_proba(again, rows), mc.predict_proba(model, rows))
    assert str(again) == str(model)


def check_reading(model, rows):
    expected = model.predict(rows).tolist()
    if model.predictor.kind == "rules":
        assert by_hand(model, rows) == expected
    for row, label in list(zip(rows, expected, strict=True))[::9]:
        explanation = mc.explain(model, row)
        assert explanation.label == label
        assert len(explanation.reasons) > 1 or explanation.reasons[0].label == label
        values = dict(zip(model.feature_names, row, strict=True))
        for text in explanation.conditions:
            if text.startswith("perhaps "):
                assert text.split()[1] in explanation.missing
            elif not text.startswith("nearest to "):
                assert all(holds(part, values, model) for part in text.split(" and "))


@pytest.mark.compiled
@examples(0.1)
@given(fitted())
def test_fitted_models_agree_everywhere(case):
    models, rows = case
    check_c(models, rows, count=30)
    for model in models:
        check_others(model, some := probes(model, rows, count=30))
        check_reading(model, some)


@examples(0.15)
@given(made_up())
def test_made_up_models_agree_in_c(models):
    check_c(models)


@examples(0.3)
@given(made_up())
def test_made_up_models_agree_in_python_and_sql(models):
    for model in models:
        check_others(model, rows := probes(model, count=50))
        check_reading(model, rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rules_from_text_agree_beside_an_id_column():
    X = {"id": [f"n{at}" for at in range(12)], "u": [0, 1, 2, None] * 3, "w": list("abc") * 4}
    text = """
        if u >= 2 and w not in {'a'} and id is missing then yes
        if u = 0 then no
        if u is missing and w is not missing then yes
        if u < 1 then yes
        otherwise no
    """
    model = mc.parse_rules(text, X, ["no", "yes"] * 6)
    rows = [["new", u, w] for u in (None, -5e-324, 0, 0.5, 1, 2, 3) for w in ("a", "b", "z", None)]
    assert by_c([(model, rows, "float64")]) == [model.predict(rows).tolist()]
    check_others(model, rows)


def test_awkward_names_labels_and_categories_stay_text():
    features = {TEXTS[0]: None} | dict.fromkeys(TEXTS[1:], TEXTS)
    maker = Maker(1, features, sorted(TEXTS))
    models = [maker.model(kind) for kind in KINDS]
    check_c(models, count=15)
    for model in models:
        check_others(model, probes(model, count=15))


@pytest.mark.compiled
def test_300_columns_and_300_categories():
    random, classes = np.random.default_rng(0), ["a", "b", "c"]
    wide = Maker(1, dict.fromkeys(f"x{j}" for j in range(300)), classes, numbers=[0.5, 0.1])
    many = Maker(1, {"u": None, "id": [f"n{j}" for j in range(300)]}, classes)
    codes, u = random.integers(300, size=3000), random.random(3000)
    X = {"u": u, "id": np.char.add("n", codes.astype(str))}
    y = np.where(codes < 20, u > 0.5, codes % 3)
    models = [mc.fit_tree(X, y), mc.fit_rules(X, y, prune=False), many.model("prototypes")]
    models += [wide.model("tree", depth=9), wide.model("rules", most=200), wide.model("prototypes")]
    assert min(models[0].size, models[1].size) >= 300
    check_c(models, count=60)
    for model in models:
        check_others(model, probes(model, count=20)[::3])


@pytest.mark.compiled
def test_a_tree_2000_deep():
    model = loaded(document({"u": None, "v": None}, [0, 1, 2], chain(2000, 1, 3)))
    rows = [[at * 0.1, 0.0] for at in range(0, 2000, 37)]
    rows += probes(model, rows, count=4)[::40]
    rows += [[None, None], [None, 0.0], [0.0, None]]
    assert by_c([(model, rows, "float64")]) == [model.predict(rows).tolist()]
    check_others(model, rows, [by_python])
    assert len(mc.explain(model, [0.0, 0.0]).conditions) == 2000
    assert mc.to_dot(model).count("->") == 4000
    with pytest.raises(ValueError, match="2,000 deep, and the limit is 100"):
        mc.to_sql(model)


def bushy(depth, low, high):
    if depth == 0:
        return [1.0, low % 3, low % 2]
    middle = (low + high) // 2
    children = [bushy(depth - 1, low, middle), bushy(depth - 1, middle, high)]
    return {"feature": "uv"[depth % 2], "at_most": middle / 10}, children


@pytest.mark.compiled
@pytest.mark.parametrize("n_classes", [2, 3])
def test_sqlite_takes_trees_at_the_limits_alone_and_as_members(n_classes):
    maker = Maker(0, {"u": None, "v": None}, list(range(n_classes)))
    trees = [chain(100, side, n_classes) for side in (0, 1)]
    trees += [tree_of(bushy(8, 0, 256), maker.classes)] if n_classes == 3 else []
    for entry in [*trees, maker.ensemble(trees)]:
        model = loaded(document(maker.features, maker.classes, entry))
        rows = probes(model, count=5)
        rows = rows[:: len(rows) // 30]
        assert by_sqlite(model, rows) == model.predict(rows).tolist()


def neighbours_that_differ(predict, low, high):
    while (middle := low / 2 + high / 2) not in (low, high):
        low, high = (middle, high) if predict(middle) == predict(low) else (low, middle)
    assert high == math.nextafter(low, math.inf)
    assert predict(low) != predict(high)
    return low, high


def check_knife_edges(jobs):
    expected = [model.predict(rows).tolist() for model, rows in jobs]
    assert by_c([(*job, "float64") for job in jobs], FUSING) == expected
    assert [by_python(*job) for job in jobs] == [by_sqlite(*job) for job in jobs] == expected


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_blend_tips_at_the_same_last_bit(n_classes):
    random, features, jobs = np.random.default_rng(0), {"u": None, "w": list("abcde")}, []
    for _ in range(5):
        leaves = (random.random((8, n_classes)) * [3, 1, 0.1][:n_classes]).tolist()

        def tree(weight, leaves=leaves):
            tipping = [0.3, weight, 0.1][:n_classes]
            fork = {"feature": "w", "in": [["a"], ["b"], ["c"]]}
            below = fork, [leaves[0], (fork, leaves[1:5]), tipping, leaves[5]]
            nested = {"feature": "u", "at_most": 0}, [leaves[6], below]
            classes = list(range(n_classes))
            return loaded(document(features, classes, tree_of(nested, classes)))

        edge = neighbours_that_differ(lambda w: tree(w).predict([[None, None]])[0], 0.0, 64.0)
        jobs += [(tree(weight), [[None, None], [None, "new"]]) for weight in edge]
    check_knife_edges(jobs)


def test_the_nearest_prototype_changes_at_the_same_last_bit():
    random, names = np.random.default_rng(0), "abcdefg"
    axes = [{"feature": n, "offset": -0.3, "span": 0.7, "if_missing": 0.1} for n in names]
    prototypes = [
        {"class": c, "counts": [1, 1], "point": [c, *random.random(6).tolist()]} for c in (0, 1)
    ]
    entry = {"kind": "prototypes", "axes": axes, "prototypes": prototypes}
    model, rows = loaded(document(dict.fromkeys(names), [0, 1], entry)), []
    for rest in random.random((30, 6)).tolist():
        edge = neighbours_that_differ(lambda v, r=rest: model.predict([[v, *r]])[0], -9.0, 9.0)
        rows += [[value, *rest] for value in edge]
    check_knife_edges([(model, rows)])
