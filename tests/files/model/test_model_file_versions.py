"""Files from every released format still give their answers, with or without Numba."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.files.model.predictors import KINDS

FOLDER = Path(__file__).parent / "version_1"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())
# These pin the files themselves. If one differs, restore the file.
CHECKSUMS = {
    "tree": "63523283",
    "relabelled_tree": "e1b73be0",
    "rules": "d6d5337a",
    "distilled_rules": "ce339b4e",
    "prototypes": "9a8bc0d4",
    "graded_ensemble": "fe45a263",
    "voting_ensemble": "febe0724",
}

USE_EVERY_FILE = """
import importlib.util, json, pathlib, sys
import metacost_nb as mc
folder, copies = pathlib.Path(sys.argv[1]), int(sys.argv[2])
answers = json.loads((folder / "answers.json").read_bytes())
rows = answers.pop("rows")
for name, expected in answers.items():
    model = mc.load(folder / f"{name}.json")
    assert mc.predict(model, rows * copies).tolist() == expected["labels"] * copies
    assert mc.predict_proba(model, rows * copies).tolist() == expected["probabilities"] * copies
    assert str(model) and str(mc.explain(model, rows[-1]))
training = {"metacost_nb.table.training", "metacost_nb.runtime.compiler", "numba", "numpy.random"}
print(importlib.util.find_spec("numba") is not None, sorted(training & sys.modules.keys() - BEFORE))
assert mc.to_c(model) and mc.to_python(model) and mc.to_sql(model)
"""


@pytest.mark.parametrize("name", CHECKSUMS)
def test_an_old_file_gives_its_old_answers(name):
    path, expected = FOLDER / f"{name}.json", ANSWERS[name]
    assert json.loads(path.read_bytes())["checksum"] == CHECKSUMS[name]
    with np.errstate(all="raise"):
        model = mc.load(path)
        assert repr(model.predict(ANSWERS["rows"]).tolist()) == repr(expected["labels"])
        assert mc.predict_proba(model, ANSWERS["rows"]).tolist() == expected["probabilities"]


def test_there_is_a_file_of_every_kind():
    kinds = {mc.load(FOLDER / f"{name}.json")._predictor.kind for name in CHECKSUMS}
    assert kinds == set(KINDS)


def use_every_file(options, copies, **environment):
    code = "import sys, numpy; BEFORE = set(sys.modules)" + USE_EVERY_FILE
    command = [sys.executable, *options, "-c", code, FOLDER, str(copies)]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


@pytest.mark.compiled
def test_small_batches_import_neither_numba_nor_training_code():
    assert use_every_file([], 1, PYTHONPATH=str(Path(mc.__file__).parent.parent)) == "True []"


@pytest.mark.compiled
def test_numpy_alone_is_enough_for_any_batch(tmp_path):
    numpy = Path(np.__file__).parent
    for folder in (Path(mc.__file__).parent, numpy, *numpy.parent.glob("numpy.libs")):
        (tmp_path / folder.name).symlink_to(folder)
    assert use_every_file(["-S"], 100, PYTHONPATH=str(tmp_path)) == "False []"
