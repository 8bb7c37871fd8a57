"""Files of version 2, and what that version added."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import metacost_nb as mc
from tests.export.consumers import by_python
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
    again = loaded(document_of(model))
    assert (str(again), again.predict(rows).tolist()) == (str(model), expected["labels"])
    assert again.profile == model.profile
    assert model.profile.n_rows == saved["training"]["rows"]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_old_list_still_takes_a_new_category_for_missing_and_says_so():
    old, rows = loaded(sample()), EXPECTED["rows"]
    new, labels = loaded(sample() | {"version": 3}), EXPECTED["every_condition"]["labels"]
    assert mc.deciding_rule(new, rows).tolist() != mc.deciding_rule(old, rows).tolist()
    assert "A new category counts as missing." in str(old)
    assert "counts as missing" not in str(new)
    assert by_python(old, rows) == pickle.loads(pickle.dumps(old)).predict(rows).tolist() == labels

    table = pd.DataFrame(rows[:30], columns=old.feature_names)
    table["size"] = pd.Categorical(table["size"], ["S", "M", "L"], ordered=True)
    reread = mc.parse_rules(str(old), table, labels[:30])
    assert mc.deciding_rule(reread, rows).tolist() == mc.deciding_rule(old, rows).tolist()


def test_every_model_is_saved_in_the_present_version_with_its_counts():
    for model in mc.fit_rules(X, Y), mc.fit_tree(X, Y), mc.fit_lvq(X, Y, prototypes=2):
        assert document_of(model)["version"] == 3
        assert loaded(document_of(model)).profile == model.profile is not None


def test_the_unit_of_a_used_column_is_saved():
    text = "mass,class\n" + "".join(f"{u} kg,{u // 30}\n" for u in range(60))
    model = loaded(document_of(mc.fit_tree(*mc.read_table(file_of(text)))))
    with pytest.raises(ValueError, match=r"kg.*lb|lb.*kg"):
        mc.read_table(file_of(text.replace("kg", "lb")), like=model)


def sample(name="every_condition"):
    document = json.loads((FOLDER / f"{name}.json").read_bytes())
    del document["checksum"]
    return document


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"feature": "pay", "below": 1, "above": 0}, "a condition with one of"),
        ({"feature": "pay", "missing": 1}, "true or false"),
        ({"feature": "job", "at_least": "chef"}, "unknown entry 'at_least'"),
        ({"feature": "size", "above": "L"}, r"if\[0\].above, no category"),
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
