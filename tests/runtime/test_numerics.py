import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metacost_nb.runtime import numerics


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(1, 9))
def test_each_routine_agrees_with_numpy(seed, n, m):
    random = np.random.default_rng(seed)
    a, b = random.normal(size=(2, n, m)) * (random.random((2, n, m)) < 0.7)
    assert numerics.exp(a.T) == pytest.approx(np.exp(a.T))
    assert numerics.log(a**2 + 0.1) == pytest.approx(np.log(a**2 + 0.1))
    assert numerics.softmax(a + 1000) == pytest.approx(np.exp(a) / np.exp(a).sum(axis=0))
    assert numerics.matmul(a, b.T) == pytest.approx(a @ b.T)
    gram = a @ a.T + np.eye(n)
    for targets in b, b[:, 0]:
        assert numerics.solve(gram, targets) == pytest.approx(np.linalg.solve(gram, targets))
