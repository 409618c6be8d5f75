"""Whether two photographs of one eye are alike enough for a difference between them to be the eye's."""

from pipelines.types import Quality


def alike_in_quality(first: Quality | None, second: Quality | None) -> bool:
    """A fault that only one of them has hides lesions in that one alone."""
    return set(first.faults if first else ()) == set(second.faults if second else ())
