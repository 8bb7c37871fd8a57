import os

from hypothesis import HealthCheck, settings

# One setting scales every property, so no test sets max_examples but through `examples`.
SCALE = float(os.environ.get("EXAMPLES_SCALE", "1"))

settings.register_profile(
    "seeded",
    max_examples=max(1, round(30 * SCALE)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
