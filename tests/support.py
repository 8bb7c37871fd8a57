"""What many test files share."""

from hypothesis import settings


def examples(share):
    """Settings for a property that is worth more, or less, than the usual number of examples."""
    return settings(max_examples=max(1, round(settings().max_examples * share)))
