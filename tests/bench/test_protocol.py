import numpy as np
import pytest

from bench import data, protocol, reference


@pytest.mark.parametrize("name", ["labor", "echocardiogram", "audiology", "glass"])
def test_the_trials_are_those_that_the_peers_met(name):
    """The constant answer's recorded cost depends on every split and every cost draw."""
    y = data.load(name).y
    for cost_model in protocol.cost_models_for(y):
        costs = [
            C[C[:, y[train]].sum(axis=1).argmin(), y[test]].mean()
            for train, test, C in protocol.trials(y, cost_model)
        ]
        recorded = reference.peer_costs()[name, cost_model, "constant"]
        assert np.mean(costs) == pytest.approx(recorded, abs=0.0051)


@pytest.mark.parametrize(("cost_model", "message"), [("r3", "one of"), ("r2", "two classes")])
def test_a_cost_model_that_does_not_fit_is_refused(cost_model, message):
    with pytest.raises(ValueError, match=message):
        next(protocol.trials(np.arange(9) % 3, cost_model))
