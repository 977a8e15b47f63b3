"""The algorithms of a comparison, and what is tuned for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.unused_keys.plugin_reads import may_read
from hushnet.experiments.grid import NamedSettings, changed
from hushnet.experiments.sample import listed
from hushnet.experiments.space import Changes, Space, WholeRange
from hushnet.protocol.config.algorithms import AlgorithmSettings
from hushnet.protocol.config.base import suggest
from hushnet.protocol.config.ranges import Range, Ranges
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.config.sending import (
    AutoCodec,
    AutoTrigger,
    ClockTrigger,
    CodecSettings,
    Float64Codec,
    NeverTrigger,
)
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.interface import Algorithm, Codec

UNTUNED = "untuned"
WEIGHTS = ("uniform", "metropolis")
_SECTIONS = ("algorithm", "trigger", "codec")
# What else belongs to a method, and not to the problem that it is given.
_OTHER_KEYS = ("graph.weights", "network.delivery")
_EVERY_ROUND = {"kind": "clock", "share": 1.0}


@dataclass(frozen=True)
class Entry:
    name: str
    # The scenario with this algorithm, before any tuning, and the changes that give it.
    scenario: Scenario
    changes: Changes
    tuned: bool
    # The dotted keys that the user has given a value, or a range.
    held: frozenset[str]
    ranges: Ranges

    @classmethod
    def named(cls, name: str, scenario: Scenario, settings: NamedSettings) -> Self:
        """`name` is a kind of algorithm, or a setting with one. It may end with ":untuned"."""
        stem = name.removesuffix(f":{UNTUNED}")
        own = {key.lower(): value for key, value in settings.get(stem, {}).items()}
        for key in own:
            if key.split(".")[0] not in _SECTIONS and key not in _OTHER_KEYS:
                raise InputError(f"{name} cannot set {key}: all algorithms get the same problem")
        ranges = {key: own.pop(key) for key, value in list(own.items()) if isinstance(value, Range)}
        kind = own.get("algorithm.kind", stem)
        given = scenario.model_dump(exclude_unset=True)
        same = str(kind).lower() == scenario.algorithm.kind
        given["algorithm"] = (given.get("algorithm", {}) if same else feedback_of(scenario)) | {
            "kind": kind
        }
        try:
            start = Scenario(**changed(given, own))
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        changes = {part: getattr(start, part).model_dump(exclude_unset=True) for part in _SECTIONS}
        changes |= {key: value for key, value in own.items() if key.split(".")[0] not in _SECTIONS}
        inner = (
            f"{key}.{part}" for key in own if isinstance(own[key], Mapping) for part in own[key]
        )
        return cls(name, start, changes, stem == name, frozenset([*own, *inner]), ranges)

    @property
    def follows_clock(self) -> bool:
        """An algorithm with no rule for when to send gets its rate from the clock."""
        algorithm = self.scenario.algorithm
        trigger = algorithm.trigger_for(self.scenario.trigger)
        if not isinstance(trigger, AutoTrigger):
            return isinstance(trigger, ClockTrigger)
        return not (
            algorithm.tau0
            or "tau0" in algorithm.declared("ranges")
            or "algorithm.tau0" in self.ranges
            or type(algorithm).threshold is not Algorithm.threshold
            or may_read(algorithm, "threshold")
        )

    @property
    def is_silent(self) -> bool:
        trigger = self.scenario.algorithm.trigger_for(self.scenario.trigger)
        return isinstance(trigger, NeverTrigger) and trigger.longest_silence is None

    def space(self, *, by_clock: bool = False) -> Space:
        """With `by_clock`, the clock replaces the entry's own trigger, and its rate is tuned."""
        scenario, fixed = self.scenario, dict(self.changes)
        algorithm = scenario.algorithm
        ranges: dict[str, Any] = {}
        codecs: dict[str, Ranges] = {}
        start: Changes = {}
        if self.tuned:
            ranges |= _declared("algorithm", type(algorithm), self.name)
            if tau0 := algorithm.tau0:
                ranges.setdefault("algorithm.tau0", Range(tau0 / 100, 100 * tau0))
            if "graph.weights" not in scenario.written():
                ranges["graph.weights"] = WEIGHTS
        automatic = isinstance(scenario.trigger, AutoTrigger)
        if by_clock or (self.tuned and automatic and self.follows_clock):
            fixed["trigger"] = _EVERY_ROUND
            ranges |= _declared("trigger", ClockTrigger, self.name)
        elif self.tuned and (automatic or len(fixed["trigger"]) == 1):
            trigger = algorithm.trigger_for(scenario.trigger)
            fixed["trigger"] = fixed["trigger"] | trigger.model_dump(exclude_unset=True)
            ranges |= _declared("trigger", type(trigger), self.name)
        if self.tuned and isinstance(scenario.codec, AutoCodec) and not self.is_silent:
            own = algorithm.codec_for(scenario.codec)
            own = Float64Codec() if isinstance(own, AutoCodec) else own
            kinds = [type(own), *(one for one in _built_in_codecs() if one.ranges)]
            codecs = {one.kind: _declared("codec", one, self.name) for one in kinds}
            start = {f"codec.{key}": value for key, value in own.model_dump().items()}
        elif self.tuned and len(fixed["codec"]) == 1:
            ranges |= _declared("codec", type(scenario.codec), self.name)

        ranges = {key: scale for key, scale in ranges.items() if key not in self.held}
        # A problem may have defaults of its own for the algorithm.
        resolved = ResolvedScenario.of(scenario.with_settings(fixed))
        untuned = resolved.scenario
        if resolved.topology.directed:
            ranges.pop("graph.weights", None)
        for key, scale in self.ranges.items():
            section, _, name = key.partition(".")
            if self.tuned and not (by_clock and section == "trigger"):
                if section not in _SECTIONS:
                    raise InputError(
                        f"{self.name}: {key} is not of the algorithm, trigger or codec"
                    )
                ranges[key] = _checked(type(getattr(untuned, section)), name, scale, self.name)
        ranges = self._with_effect(Space(fixed, ranges))
        defaults = {key: _read(untuned, key) for key in ranges}
        return Space(
            fixed, ranges, codecs, {k: v for k, v in defaults.items() if v is not None} | start
        )

    def _with_effect(self, space: Space) -> dict[str, Any]:
        """No trial is spent on a key that this scenario ignores."""
        middle = space.at(np.full(space.dimensions, 0.5))
        try:
            idle = ResolvedScenario.of(self.scenario.with_settings(middle.changes)).idle_keys
        except InputError as error:
            raise InputError(f"{self.name}, with {middle or 'its defaults'}: {error}") from None
        return {key: scale for key, scale in space.ranges.items() if key not in idle}


def feedback_of(scenario: Scenario) -> Changes:
    """The scenario's feedback and delay settings, which every algorithm shares."""
    return {
        key: value
        for key, value in scenario.algorithm.model_dump(exclude_unset=True).items()
        if key in AlgorithmSettings.model_fields
    }


def _built_in_codecs() -> list[type[CodecSettings]]:
    return [one for one in CodecSettings.kinds.values() if not issubclass(one, Codec)]


def _read(scenario: Scenario, key: str) -> object:
    section, name = key.split(".")
    return getattr(getattr(scenario, section), name)


def _declared(section: str, kind: type[Any], name: str) -> dict[str, Any]:
    if not isinstance(ranges := kind.declared("ranges"), Mapping):
        raise InputError(f"{name}: ranges must map each parameter to a hushnet.Range or a list")
    return {f"{section}.{key}": _checked(kind, key, one, name) for key, one in ranges.items()}


def _checked(kind: type[Any], key: str, scale: object, name: str) -> object:
    if key not in kind.model_fields:
        raise InputError(
            f"{name}: there is no parameter {key!r} to tune. {suggest(key, kind.model_fields)}"
        )
    if isinstance(scale, Range):
        whole = _is_int(kind.model_fields[key].annotation)
        return WholeRange(scale.low, scale.high, scale.log) if whole else scale
    return listed(f"{name}: the range of {key}", scale)


def _is_int(annotation: object) -> bool:
    options = get_args(annotation)
    return annotation is int or (float not in options and any(map(_is_int, options)))
