import os

import pytest

from metacost_nb.distilling import synthetic
from metacost_nb.distilling.student import search as student
from metacost_nb.distilling.teacher import mixture as teacher


@pytest.fixture(autouse=True, scope="module")
def _less_work_without_the_compiler():
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("NUMBA_DISABLE_JIT") == "1":
            patch.setattr(synthetic, "_FEWEST_ROWS", 1)
            patch.setattr(teacher, "_TREES_A_GROVE", 3)
            patch.setattr(student, "_PATIENCE", 4)
        yield
