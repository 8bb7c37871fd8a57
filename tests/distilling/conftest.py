import os

import pytest

from metacost_nb.distilling import lesson
from metacost_nb.distilling.student import learning
from metacost_nb.distilling.teacher import mixture


@pytest.fixture(autouse=True, scope="module")
def _less_work_without_the_compiler():
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("NUMBA_DISABLE_JIT") == "1":
            patch.setattr(lesson, "_FEWEST_SYNTHETIC", 1)
            patch.setattr(lesson, "_SYNTHETIC_PER_REAL", 2)
            patch.setattr(mixture, "_TREES", 16)
            patch.setattr(learning, "_FEWEST_CONDITIONS_OF_EFFORT", 2)
        yield
