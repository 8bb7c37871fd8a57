"""Files of version 3, of every kind and form, still give their answers."""

import json
from pathlib import Path

import numpy as np
import pytest

import metacost_nb as mc
from metacost_nb.rules.checking import check_constraints
from tests.export.models import document_of
from tests.files.model.freeze import answers

FOLDER = Path(__file__).parent / "version_3"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())
# These pin the files themselves. If one differs, restore the file.
CHECKSUMS = {
    "constrained_rules": "aa5cbdaa",
    "ensemble": "9f21a5ba",
    "formulas": "84f6be5a",
    "prototypes": "55dcc7f1",
    "scorecard": "09535228",
    "scorecard_by_class": "4ed87fef",
    "scorecard_with_refer": "2d934550",
    "tree": "6e303b80",
    "upgraded_rules": "2a3203ed",
    "written_scorecard": "20e6cd0b",
}


@pytest.mark.filterwarnings("ignore:.*had no missing values")
@pytest.mark.parametrize("name", CHECKSUMS)
def test_a_frozen_file_opens_whole(name):
    path, expected = FOLDER / f"{name}.json", ANSWERS[name]
    model, saved = mc.load(path), json.loads(path.read_bytes())
    found = answers(model, ANSWERS["rows"])
    assert saved["checksum"] == CHECKSUMS[name]
    assert (found["labels"], found.get("points")) == (expected["labels"], expected.get("points"))
    assert np.allclose(found["probabilities"], expected["probabilities"], atol=1e-8)
    assert document_of(model) == saved
    assert all(check.holds for check in check_constraints(model))


def test_there_is_a_file_of_every_form():
    forms = {mc.load(FOLDER / f"{name}.json").form for name in CHECKSUMS}
    assert forms == {"rules", "formulas", "scorecard", "tree", "prototypes", "ensemble"}
