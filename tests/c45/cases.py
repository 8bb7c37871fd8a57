"""Training sets and options for the tests of trees and rules."""

import numpy as np
import pytest
from hypothesis import assume
from hypothesis import strategies as st

from metacost_nb import testing
from metacost_nb.c45.options import Options
from metacost_nb.table import ranks
from metacost_nb.table.training import training_set

options = st.builds(
    Options,
    min_cases=st.sampled_from([1, 2, 2, 4]),
    confidence=st.sampled_from([0.05, 0.25, 0.25, 0.7]),
    subsets=st.booleans(),
    prune=st.just(True),
    max_depth=st.sampled_from([None, None, None, 2]),
)


@st.composite
def training_sets(draw, **sizes):
    X, y, _ = draw(testing.problems(**sizes))
    choices = draw(st.sampled_from([[1], [0, 1, 2, 3], [0.3, 1.1, 2.7], [1, 40]]))
    weights = np.random.default_rng(draw(st.integers(0, 99))).choice(choices, len(y))
    assume(len(set(y[weights > 0])) > 1)
    declared = [name for name in X if name.startswith("text")]
    training = training_set(X, y, weights, None, declared)
    with pytest.MonkeyPatch.context() as patch:  # so that numbers go both ways: sorted and coded
        patch.setattr(ranks, "MIN_ROWS_PER_CODE", draw(st.sampled_from([1, 8, 1000])))
        assert training.ranks is training.ranks
    return training


def training_of(X, y, **keywords):
    return training_set(X, y, None, None, keywords.get("categorical_features"))


def golf():
    rows = (
        "s 85 85 F -|s 80 90 T -|o 83 78 F +|r 70 96 F +|r 68 80 F +|r 65 70 T -|o 64 65 T +|"
        "s 72 95 F -|s 69 70 F +|r 75 80 F +|s 75 70 T +|o 72 90 T +|o 81 75 F +|r 71 80 T -"
    )
    outlook, heat, humidity, windy, play = np.array([row.split() for row in rows.split("|")]).T
    X = {"outlook": outlook, "heat": heat.astype(float), "humidity": humidity.astype(float)}
    return X | {"windy": windy}, play
