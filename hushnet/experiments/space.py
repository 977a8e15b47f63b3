"""The settings that a search may try, as the points of a unit cube."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hushnet.experiments.grid import as_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range, Ranges

Changes = dict[str, Any]

# A value is at the edge of its range if it is within this share of the range from an end.
_EDGE = 0.03


class WholeRange(Range):
    """The range of a parameter that is an int."""


class Setting(NamedTuple):
    # What to set in the scenario to get it.
    changes: Changes
    # The value of each tuned key.
    values: Changes
    point: Array

    def __str__(self) -> str:
        return ", ".join(
            value if key in ("codec.kind", "graph.weights") else _assignment(key, value)
            for key, value in self.values.items()
        )


@dataclass(frozen=True)
class Space:
    fixed: Changes
    # For each dotted key, a range or a list of choices.
    ranges: Ranges = field(default_factory=dict)
    # The codecs to choose from, each with the ranges of its own keys.
    codecs: Mapping[str, Ranges] = field(default_factory=dict)
    # The values to try first. They may lie outside the ranges.
    start: Changes = field(default_factory=dict)

    @property
    def dimensions(self) -> int:
        """The codecs share their coordinates, so that more codecs need no more dimensions."""
        return len(self.ranges) + max((1 + len(own) for own in self.codecs.values()), default=0)

    def at(self, point: Array) -> Setting:
        values: Changes = {}
        for (key, scale), position in zip(self._scales(values), point, strict=False):
            values[key] = _value(scale, position)
        return self.setting(values)

    def setting(self, values: Changes) -> Setting:
        point = np.full(self.dimensions, 0.5)
        for at, (key, scale) in enumerate(self._scales(values)):
            point[at] = _position(scale, values.get(key))
        changes = dict(self.fixed)
        for key, value in values.items():
            section, _, name = key.partition(".")
            changes |= (
                {section: changes[section] | {name: value}} if section in changes else {key: value}
            )
        return Setting(changes, values, point)

    def edges(self, setting: Setting) -> Iterator[tuple[str, Range, float]]:
        """Each key that is at an edge of its range, with the range and a value just beyond it."""
        for (key, scale), position in zip(
            self._scales(setting.values), setting.point, strict=False
        ):
            if isinstance(scale, Range) and abs(position - 0.5) >= 0.5 - _EDGE:
                end, outwards = (scale.high, 1) if position > 0.5 else (scale.low, -1)
                whole = isinstance(scale, WholeRange)
                beyond = (
                    round(end) + outwards if whole else math.nextafter(end, outwards * math.inf)
                )
                yield key, scale, beyond

    def _scales(self, values: Changes) -> Iterator[tuple[str, Range | Sequence[object]]]:
        """The key of each coordinate. The last ones depend on the codec in `values`."""
        yield from self.ranges.items()
        if self.codecs:
            yield "codec.kind", list(self.codecs)
            yield from self.codecs[values["codec.kind"]].items()


def _value(scale: Range | Sequence[object], position: float) -> object:
    if not isinstance(scale, Range):
        return scale[min(int(position * len(scale)), len(scale) - 1)]
    low, high = scale.low, scale.high
    value = low * (high / low) ** position if scale.log else low + (high - low) * position
    if isinstance(scale, WholeRange):
        return round(value)
    # Short numbers are easier to report. They keep about a hundredth of the range's resolution.
    size = min(value, high - low) if scale.log else high - low
    return float(min(max(round(value, 2 - math.floor(math.log10(size))), low), high))


def _position(scale: Range | Sequence[object], value: Any) -> float:
    if not isinstance(scale, Range):
        return (scale.index(value) + 0.5) / len(scale) if value in scale else 0.5
    if value is None:
        return 0.5
    low, high, value = scale.low, scale.high, min(max(value, scale.low), scale.high)
    return math.log(value / low, high / low) if scale.log else float(value - low) / (high - low)


def _assignment(key: str, value: object) -> str:
    name = key.removeprefix("algorithm.").removeprefix("codec.")
    return f"{name} = {f'{value:g}' if isinstance(value, float) else as_text(value)}"
