import pickle

import numpy as np
import pandas as pd
import pytest

import metacost_nb as mc
from metacost_nb.model.building import fitted_model
from metacost_nb.model.record import StatedConstraints, data_hash, fit_record
from metacost_nb.table.training import training_set
from tests.export.models import document_of, loaded

X = {"pay": [1.5, 0.0, None, 4.0], "job": ["a", "b", "a", None]}
Y = [0, 1, 0, 1]
CONSTRAINTS = StatedConstraints(
    {1: {"pay": -1}}, ("if pay < 1 then 1",), 2.5, {1: 0.5}, 0, 8, (1, 0), ("job",)
)


def training(X=X, y=Y, weights=None):
    return training_set(X, y, weights, None, None)


def recorded():
    options = {"m": np.int64(3), "learner": mc.fit_tree, 'a"b': {"depth": [2.5]}, "cap": np.inf}
    record = fit_record(training(), 2**100 + 1, options)
    rules = mc.parse_rules("if pay < 1 then 1 otherwise 0", X, Y).predictor
    return fitted_model("By hand", rules, training(), constraints=CONSTRAINTS, record=record)


def test_constraints_and_the_record_survive_a_file_and_a_pickle():
    model = recorded()
    options = {"m": 3, "learner": "fit_tree", 'a"b': "{'depth': [2.5]}", "cap": "inf"}
    assert model.record == (mc.__version__, 2**100 + 1, options, 4, data_hash(training()))
    for copy in loaded(document_of(model)), pickle.loads(pickle.dumps(model)):
        assert (copy.constraints, copy.record) == (CONSTRAINTS, model.record)


@pytest.mark.parametrize(
    ("entry", "change", "message"),
    [
        ("constraints", {"exclude": ["age"]}, "the name of a feature"),
        ("constraints", {"max_share": [{"class": 1, "share": 2}]}, "a number from 0 to 1"),
        ("constraints", {"order": [2]}, "one of the classes"),
        ("fit", {"seed": "x"}, "a whole number in quotes"),
        ("fit", {"options": {"m": []}}, "plain values"),
    ],
)
def test_a_fault_in_either_is_named(entry, change, message):
    document = document_of(recorded())
    del document["checksum"]
    with pytest.raises(ValueError, match=f"{entry}.*{message}"):
        loaded(document | {entry: document[entry] | change})


def test_the_hash_follows_the_data_and_not_its_container():
    same = pd.DataFrame(X | {"pay": [1.5, -0.0, -np.nan, 4]})
    assert data_hash(training(same)) == data_hash(training())
    others = [
        training(X | {"pay": [1.5, 0.0, None, 4.5]}),
        training(X | {"job": ["a", "c", "a", None]}),
        training(y=[0, 1, 1, 1]),
        training(weights=[1, 1, 1, 2]),
    ]
    assert len({data_hash(each) for each in [training(), *others]}) == 5
