"""The values over which `compare` tunes a parameter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias


@dataclass(frozen=True)
class Range:
    """Numbers from `low` to `high`. A parameter that is an int gets whole numbers."""

    low: float
    high: float
    # Step sizes and thresholds matter by their ratio, so a logarithmic scale is the default.
    log: bool = True

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError(f"a range needs low < high, not {self.low} and {self.high}")
        if self.log and self.low <= 0:
            raise ValueError("a logarithmic range must be positive; or give log=False")


# For each parameter, a range or a list of choices.
Ranges: TypeAlias = Mapping[str, Range | Sequence[object]]
