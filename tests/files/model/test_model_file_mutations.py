"""Whatever is done to a model file, it gives a clear error or a model that works."""

import contextlib
import copy
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from tests.export.consumers import by_python
from tests.export.models import FEATURES, KINDS, Maker, document, document_of, loaded, probes
from tests.support import examples

ODD = (None, True, -1, 0, 1, 2, 3, 0.5, 2**31, 2**64, 10**400, 1e308, -1e308, 5e-324, 1e99)
ODD += ("", "u", "wood", "elm", "b", "tree", "ensemble", "int8", "bool", [], {}, [[]], [0, 0, 0])


def valid_document(kind, seed=1):
    valid = document_of(Maker(seed, FEATURES, ["a", "b", "c"]).model(kind))
    del valid["checksum"]  # or it would catch everything
    valid["costs"] = {"rows": "predicted", "matrix": [[0, 1, 2], [3, 0, 1], [5, 2, 0]]}
    for node in valid["model"].get("nodes", ()):
        node["real_counts"] = node["counts"][::-1]
    return valid


def places(value):
    """Every (container, key) within a document."""
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    return [place for key in keys for place in ((value, key), *places(value[key]))]


def mutate(target, random):
    every = places(target)
    (parent, key), (other, other_key) = (every[at] for at in random.integers(len(every), size=2))
    action, old = random.integers(6), parent[key]
    if action == 0:
        del parent[key]
    elif action == 1 and isinstance(parent, list):
        parent.insert(random.integers(len(parent)), copy.deepcopy(old))
    elif action == 2:
        parent[key] = copy.deepcopy(other[other_key])
    elif action == 3 and type(old) in (int, float):
        parent[key] = old + int(random.choice([-1, 1]))
    else:
        parent[key] = copy.deepcopy(ODD[random.integers(len(ODD))])


def check_works(model):
    rows = probes(model, count=8)[::4]
    labels, probabilities = model.predict(rows), mc.predict_proba(model, rows)
    assert (probabilities >= 0).all()
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-4)
    assert str(loaded(document_of(model))) == str(model)
    assert str(mc.explain(model, rows[-1], {})).startswith("Prediction")
    assert by_python(model, rows) == labels.tolist()
    assert "_predict" in mc.to_c(model)


@pytest.mark.parametrize("kind", KINDS)
@examples(0.2)
@given(seed=st.integers(0, 2**32))
def test_a_mutated_document_is_refused_or_works(kind, seed):
    valid, random = valid_document(kind, seed), np.random.default_rng(seed)
    for _ in range(25):
        mutant = copy.deepcopy(valid)
        for _ in range(random.choice([1, 1, 1, 2, 3])):
            mutate(mutant, random)
        try:
            model, message = loaded(mutant), ""
        except ValueError as error:
            model, message = None, str(error)
        if model is None:
            assert re.search(
                "must be|is missing|unknown entry|no node's|not a model|newer", message
            )
        else:
            check_works(model)


@examples(0.2)
@given(st.sampled_from(KINDS), st.integers(0, 2**32))
def test_mutated_bytes_are_refused_or_change_nothing(kind, seed):
    model, random = Maker(seed, FEATURES, ["a", "b"]).model(kind), np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as folder:
        mc.save(model, path := Path(folder, "model.json"))
        whole, expected = path.read_bytes(), document_of(model)
        for at in random.integers(len(whole), size=60):
            new = bytes([whole[at] ^ 1 << random.integers(8)]) * random.integers(3)
            path.write_bytes(whole[:at] + new + whole[at + 1 :])
            with contextlib.suppress(ValueError):
                assert document_of(mc.load(path)) == expected


def small_tree():
    nodes = [
        {"node": 0, "feature": "u", "at_most": 1, "children": [1, 2], "counts": [2, 2]},
        {"node": 1, "class": 0, "counts": [1, 0]},
        {"node": 2, "feature": "wood", "in": [["ash"], ["elm"]], "children": [3, 4, 5]},
        *({"node": at, "class": at // 4, "counts": [1 - at // 4, at // 4]} for at in (3, 4, 5)),
    ]
    nodes[2]["counts"] = [1, 2]
    return json.loads(json.dumps(document(FEATURES, [0, 1], {"kind": "tree", "nodes": nodes})))


@pytest.mark.parametrize(
    ("at", "change", "message"),
    [
        (
            2,
            {"children": [0, 4, 5]},
            r"nodes\[2\].children\[0\] must be a whole number from 3 to 5",
        ),
        (2, {"children": [3, 4, 6]}, "from 3 to 5"),
        (2, {"children": [3, 3, 5]}, "no other parent"),
        (2, {"children": [3, 4]}, r"nodes\[5\] is no node's child"),
        (2, {"in": [["ash"], ["ash"]]}, "share no category"),
        (2, {"in": [["ash", "ash"], ["elm"]]}, "each category once"),
        (2, {"in": [["ash", "oak"], ["elm", "fir"]]}, "leave some for the last"),
        (2, {"in": [["yew"], ["elm"]]}, "one of the feature's categories"),
        (0, {"feature": "wood"}, "unknown entry 'at_most'"),
        (0, {"counts": [0, 0]}, "above 0"),
        (1, {"counts": [2, 0]}, "its children's total"),
        (1, {"counts": [2, -1]}, "a number from 0"),
        (1, {"class": 2}, "one of the classes"),
    ],
)
def test_a_fault_in_a_tree_is_named(at, change, message):
    faulty = small_tree()
    faulty["model"]["nodes"][at] |= change
    with pytest.raises(ValueError, match=message):
        loaded(faulty)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": [1, 0]}, "rising order"),
        ({"classes": [0, 300], "class_type": "int8"}, "labels of the type 'int8'"),
        ({"classes": [0, 2**24 + 1], "class_type": "float32"}, "labels of the type"),
        ({"classes": [0, "a"], "class_type": "object"}, "labels of the type"),
        ({"features": [{"name": "u"}] * 2}, "each name once"),
        ({"costs": {"rows": "true", "matrix": [[0, 1], [5, 0]]}}, "one of 'predicted'"),
    ],
)
def test_a_fault_in_the_head_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        loaded(small_tree() | change)


def test_faults_in_an_ensemble_are_named():
    faulty = valid_document("ensemble")
    for prototype in faulty["model"]["members"][2]["model"]["prototypes"]:
        prototype["counts"] = [0, 0, 0]
    with pytest.raises(ValueError, match=r"members\[2\].model.prototypes .* some count is above 0"):
        loaded(faulty)
    faulty["model"]["tie_order"] = ["a", "b", "a"]
    with pytest.raises(ValueError, match="tie_order must be a list with each class once"):
        loaded(faulty)


def test_a_leaf_answers_as_the_file_says():
    edited = small_tree()
    edited["model"]["nodes"][1]["class"] = 1
    assert loaded(edited).predict([[0, 0, "ash", 3]]).tolist() == [1]


def test_a_branch_without_real_rows_takes_the_nearest_ancestors_shares():
    edited = small_tree()
    for node in edited["model"]["nodes"]:
        node["real_counts"] = [1, 3] if node["node"] < 2 else [0, 0]
    assert mc.predict_proba(loaded(edited), [[5, 0, "ash", 3]]).tolist() == [[0.25, 0.75]]
    edited["model"]["nodes"][0]["real_counts"] = [0, 0]
    with pytest.raises(ValueError, match="real_counts must be above 0"):
        loaded(edited)
