"""Comparing a learner's number with the right one, and with the wrong ones that we can name."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from cracklib.course.exercises import require, require_result


def as_number(result: Any) -> float:
    require_result(result)
    if hasattr(result, "shape") and math.prod(result.shape) == 1:
        result = result.item()
    require(isinstance(result, Real), f"Return one number, not a whole {type(result).__name__}.")
    return float(result)


def same_number(result: Any, expected: Any) -> bool:
    return math.isclose(as_number(result), as_number(expected), rel_tol=1e-4, abs_tol=1e-9)


def require_count(result: Any, right: int, slips: Mapping[str, int], case: str) -> None:
    """`slips` maps advice to the count that calls for it, and `case` says what was asked."""
    count = round(as_number(result))
    for advice, slip in slips.items():
        require(count == right or count != slip, advice)
    require(count == right, f"For {case} you get {count:,}, not {right:,}.")
