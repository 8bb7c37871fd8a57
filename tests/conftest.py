import os
from functools import partial

import pytest
from hypothesis import HealthCheck, Phase, settings

from metacost_nb.distilling.teacher.boosting import BoostingOptions
from metacost_nb.runtime import tiers

# The tests' jobs are too small to be compiled unasked. NUMBA_DISABLE_JIT=1 forces the other tier.
tiers.forced = tiers.forced or "compiled"

# One setting scales every property, so no test sets max_examples but through `examples`.
SCALE = float(os.environ.get("EXAMPLES_SCALE", "1"))

settings.register_profile(
    "seeded",
    max_examples=max(1, round(30 * SCALE)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
# Shrinking a failed table can take minutes, so it is on request: --hypothesis-profile shrinking.
settings.register_profile("shrinking", settings.get_profile("seeded"), phases=list(Phase))
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    if os.environ.get("NUMBA_DISABLE_JIT") == "1":
        for item in items:
            if item.get_closest_marker("compiled"):
                item.add_marker(pytest.mark.skip(reason="needs compiled kernels"))


@pytest.fixture(autouse=True, scope="session")
def _less_distilling_without_the_compiler():
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("NUMBA_DISABLE_JIT") == "1":
            for name, value in {
                "lesson._FEWEST_SYNTHETIC": 1,
                "lesson._SYNTHETIC_PER_REAL": 2,
                "teacher.mixture._TREES": 16,
                "teacher.mixture.BoostingOptions": partial(BoostingOptions, 8, 0.5),
                "student.learning._EXPLORING_STEPS": 20,
                "student.learning._REFINING_STEPS": 20,
            }.items():
                patch.setattr(f"metacost_nb.distilling.{name}", value)
        yield
