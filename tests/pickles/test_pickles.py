"""A pickle that any release wrote keeps loading. See metacost_nb/common/pickling.py."""

import copy
import io
import pickle
import re
import subprocess
import sys
from pathlib import Path

import joblib
import pytest

import metacost_nb as mc
from metacost_nb.common import pickling
from tests.pickles.freeze import behaviour

FOLDER = Path(__file__).parent
FROZEN = sorted(FOLDER.glob("*.pickle"))
CASES = [
    pytest.param(*case, id=f"{path.stem}, {name}")
    for path in FROZEN
    for name, case in pickle.loads(path.read_bytes()).items()
]


def facts(text):
    """Wording may improve, but not lose a figure, a column, a category or a class."""
    text = re.sub(r"<style>.*?</style>|<[a-z/][^<>]*>", " ", text, flags=re.S)  # a page's markup
    return re.findall(r"\d+(?:\.\d+)?|\b(?:income|age|home|rent|shared|good|late|bad)\b", text)


def assert_behaves(value, rows, expected):
    seen = behaviour(value, rows)
    printed = iter(facts(seen["text"]))
    assert all(fact in printed for fact in facts(expected["text"])), expected["text"]
    for name in expected.keys() - {"text"}:
        is_rounded = name == "probabilities"
        assert seen[name] == (pytest.approx(expected[name]) if is_rounded else expected[name])


@pytest.mark.parametrize(("value", "rows", "expected"), CASES)
def test_a_frozen_value_behaves_as_it_did(value, rows, expected):
    assert_behaves(value, rows, expected)
    repr(value)
    if hasattr(value, "to_dict"):
        assert value.to_dict()


@pytest.mark.parametrize(("value", "rows", "expected"), CASES)
def test_it_can_be_pickled_and_copied_again(value, rows, expected):
    joblib.dump(value, file := io.BytesIO())
    file.seek(0)
    assert_behaves(joblib.load(file), rows, expected)
    assert_behaves(copy.deepcopy(pickle.loads(pickle.dumps(value, 0))), rows, expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("release", "label"), [("second", "good"), ("third", "late")])
def test_a_list_treats_a_new_category_as_its_own_release_did(release, label, tmp_path):
    model = pickle.loads((FOLDER / f"{release}_release.pickle").read_bytes())["parsed"][0]
    mc.save(model, tmp_path / "model.json")
    for again in model, pickle.loads(pickle.dumps(model)), mc.load(tmp_path / "model.json"):
        assert again.predict({"income": 50, "home": "boat"}).tolist() == [label]
        assert ("A new category counts as missing" in str(again)) == (release == "second")


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not module.startswith("metacost_nb."), f"{name} needs a permanent name"
        return super().find_class(module, name)


@pytest.mark.parametrize(("value", "rows", "expected"), CASES)
def test_a_new_pickle_names_no_private_module(value, rows, expected):
    assert type(PublicOnly(io.BytesIO(pickle.dumps(value))).load()) is type(value)


@pytest.mark.compiled
@pytest.mark.parametrize("library", ["pickle", "joblib"])
@pytest.mark.parametrize("path", FROZEN, ids=lambda path: path.stem)
def test_a_process_that_has_not_imported_the_package_loads_it(library, path):
    code = (
        f"import sys, {library}; frozen = {library}.load(open(sys.argv[1], 'rb'));"
        "model, rows, seen = frozen['rules'];"
        "assert list(model.predict(rows)) == seen['predictions']"
    )
    subprocess.run([sys.executable, "-c", code, path], check=True, cwd=FOLDER.parent.parent)


def test_every_public_class_is_frozen_and_every_permanent_name_has_its_class():
    public = {kind for name in mc.__all__ if isinstance(kind := getattr(mc, name), type)}
    assert public - {type(case.values[0]) for case in CASES} == set()
    for name, place in pickling._CLASSES.items():
        kind = pickling._class_named(name)
        assert f"{kind.__module__}.{kind.__qualname__}" == f"metacost_nb.{place}"
