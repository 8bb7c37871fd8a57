import os
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, Phase, settings

from metacost_nb.runtime.jit import forced_tier

IS_UNCOMPILED = os.environ.get("NUMBA_DISABLE_JIT") == "1"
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


def pytest_configure(config):
    """The tests' jobs are too small to be compiled unasked."""
    stack = ExitStack()
    stack.enter_context(forced_tier("uncompiled" if IS_UNCOMPILED else "compiled"))
    config.add_cleanup(stack.close)


def pytest_collection_modifyitems(items):
    if IS_UNCOMPILED:
        for item in items:
            if item.get_closest_marker("compiled"):
                item.add_marker(pytest.mark.skip(reason="needs compiled kernels"))
