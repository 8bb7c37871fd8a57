"""What version 2 of the model file adds, and when it is written."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from tests.export.models import document_of, loaded
from tests.files.model.test_model_file_mutations import mutate
from tests.files.reading import file_of
from tests.support import examples

FOLDER = Path(__file__).parent / "version_2"
EXPECTED = json.loads((FOLDER / "predictions.json").read_bytes())
# These pin the files themselves. If one differs, restore the file.
CHECKSUMS = {
    "every_condition": "c3b8b9b8",
    "sampled_rules": "173f0345",
    "tree_with_counts": "3f2ee723",
}
X, Y = {"u": [1, 2, 3, 4, 5, 6]}, [0, 0, 0, 1, 1, 1]


@pytest.mark.filterwarnings("ignore:.*had no missing values")
@pytest.mark.parametrize("name", CHECKSUMS)
def test_an_old_file_opens_whole(name):
    path, rows, expected = FOLDER / f"{name}.json", EXPECTED["rows"], EXPECTED[name]
    model, saved = mc.load(path), json.loads(path.read_bytes())
    assert saved["checksum"] == CHECKSUMS[name]
    assert model.predict(rows).tolist() == expected["labels"]
    assert np.allclose(mc.expected_costs(model, rows), expected["risks"], rtol=1e-12)
    assert document_of(model) == saved


def saved_as(model, version, tmp_path):
    mc.save(model, tmp_path / "model.json", version=version)
    return json.loads((tmp_path / "model.json").read_bytes())


def test_version_1_is_written_unless_more_is_needed_or_asked_for(tmp_path):
    plain, parsed = mc.fit_rules(X, Y), mc.parse_rules("if u > 3 then 1\notherwise 0", X, Y)
    for model, asked, version in [
        (plain, None, 1),
        (plain, 2, 2),
        (parsed, None, 2),
        (parsed, 1, 1),
    ]:
        document = saved_as(model, asked, tmp_path)
        assert (document["version"], "training" in document) == (version, version == 2)
    assert document_of(mc.fit_lvq(X, Y, {1: "u"}, prototypes=2))["version"] == 2


def test_version_1_refuses_what_it_cannot_hold(tmp_path):
    with pytest.raises(ValueError, match="has conditions that version 1"):
        saved_as(mc.parse_rules("if u is missing then 1\notherwise 0", X, Y), 1, tmp_path)
    with pytest.raises(ValueError, match="has costs that are formulas"):
        saved_as(mc.parse_rules("otherwise 0", X, Y, {1: "u"}), 1, tmp_path)
    with pytest.raises(ValueError, match="version must be at most 2"):
        saved_as(mc.fit_tree(X, Y), 3, tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_the_unit_of_a_used_column_is_saved():
    text = "mass,class\n" + "".join(f"{u} kg,{u // 30}\n" for u in range(60))
    model = loaded(document_of(mc.fit_tree(*mc.read_table(file_of(text)))))
    with pytest.raises(ValueError, match=r"kg.*lb|lb.*kg"):
        mc.read_table(file_of(text.replace("kg", "lb")), like=model)


def sample(name="every_condition"):
    document = json.loads((FOLDER / f"{name}.json").read_bytes())
    del document["checksum"]
    return document


def test_a_file_of_version_1_may_not_use_version_2():
    document = document_of(mc.fit_rules(X, Y))
    del document["checksum"]
    document["model"]["rules"][0]["if"] = [{"feature": "u", "missing": True}]
    with pytest.raises(ValueError, match="unknown entry 'missing'"):
        loaded(document)
    assert loaded(document | {"version": 2}).n_conditions > 0


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"feature": "pay", "below": 1, "above": 0}, "a condition with one of"),
        ({"feature": "pay", "missing": 1}, "true or false"),
        ({"feature": "job", "at_least": "chef"}, "unknown entry 'at_least'"),
        ({"feature": "size", "above": "L"}, r"if\[0\].above, no category"),
        ({"feature": "size", "not_in": ["S", "M", "L"]}, "no category"),
    ],
)
def test_a_fault_in_a_condition_is_named(condition, message):
    document = sample()
    document["model"]["rules"][0]["if"] = [condition]
    with pytest.raises(ValueError, match=message):
        loaded(document)


@pytest.mark.filterwarnings("ignore::UserWarning")
@examples(0.3)
@given(st.sampled_from(list(CHECKSUMS)), st.integers(0, 2**32))
def test_a_mutated_file_is_refused_or_works(name, seed):
    random = np.random.default_rng(seed)
    for _ in range(40):
        mutate(mutant := sample(name), random)
        try:
            model, message = loaded(mutant), ""
        except ValueError as error:
            model, message = None, str(error)
        if model is None:
            assert re.search(
                r"must be|is missing|unknown entry|not a|newer|\], no|no (cat|node)", message
            )
            continue
        rows = [[known[0] if known else None for known in model._schema.categories]] * 6
        assert str(loaded(document_of(model))) == str(model)
        assert len(model.predict(rows)) == mc.drift(model, rows).rows
