import numpy as np
import pytest

import metacost_nb as mc
from bench import selective
from bench.data import load

pytestmark = pytest.mark.filterwarnings("ignore:the judgements are inconsistent")


@pytest.mark.compiled
def test_the_study_scores_the_models_that_fit_ensemble_gives():
    data = load("glass")
    trials = list(selective.trials(data, repeats=1))
    assert sorted(np.concatenate([trial.test for trial in trials])) == list(range(len(data.y)))
    trial = trials[3]
    scores = selective.ensemble_scores(trial, [3, 5])
    problem = data.X[trial.train], data.y[trial.train], trial.priorities
    for name, size in [("auto", 3), ("ga", 3), ("pso", 5)]:
        model = mc.fit_ensemble(*problem, members=size, combiner=name, random_state=trial.seed)
        assert trial.score(model.predict(data.X[trial.test])) == scores[name, size]


def test_stability_sums_each_share_of_the_worst():
    assert selective.stability(np.array([[1.0, 0, 4], [2, 0, 1]])).tolist() == [2.5, 2.25]
