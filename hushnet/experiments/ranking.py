"""`compare` with a list of algorithms: each is tuned with the same effort, and then ranked."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Self

from hushnet.experiments.candidates import always_sending
from hushnet.experiments.entries import Entry
from hushnet.experiments.sample import QUALITY
from hushnet.experiments.search import Tried, landmarks
from hushnet.experiments.space import Space
from hushnet.experiments.standings import Standing
from hushnet.experiments.target import TOLERANCE, Target
from hushnet.experiments.tuning import Tuner
from hushnet.protocol.config.scenario import SHARED_DEFAULT
from hushnet.protocol.errors import InputError, RunError

# The most settings of one algorithm that run on the reporting seeds.
_REPORTED = 6


@dataclass(frozen=True)
class Goal:
    """How the user has asked for the target to be set."""

    # The limits that are given as numbers. The others come from the reference.
    limits: Mapping[str, float]
    reference: Entry | None
    tolerance: float

    @classmethod
    def checked(
        cls,
        loss: float | None,
        violation: float | None,
        reference: Entry | None,
        tolerance: float | None,
    ) -> Self:
        for name, value in {"loss": loss, "violation": violation, "tolerance": tolerance}.items():
            if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
                raise InputError(f"the {name} must be a number, not {value!r}")
            if name != "loss" and (value or 0) < 0:
                raise InputError(f"the {name} cannot be negative")
        given = dict(zip(QUALITY, (loss, violation), strict=True))
        limits = {measure: limit for measure, limit in given.items() if limit is not None}
        if len(limits) == len(QUALITY) and (reference or tolerance is not None):
            raise InputError("the target is given twice: as numbers, and by a reference")
        return cls(limits, reference, TOLERANCE if tolerance is None else tolerance)

    def targets(self, tuner: Tuner) -> tuple[Target, Target, str]:
        """The target on the tuning seeds and on the reporting seeds, and where it comes from.

        Each follows the reference on the same seeds, since some seeds are harder than others.
        """
        if len(self.limits) == len(QUALITY):
            return Target(self.limits), Target(self.limits), ""
        if self.reference:
            tuned, source = tuner.lowest_loss(Space(self.reference.changes)), self.reference.name
        else:
            tuned = tuner.lowest_loss(always_sending(tuner.scenario))
            source = f"Algorithm 1 when it always sends ({tuned.setting})"
            if tuner.scenario.problem.declared("shared"):
                source = f"{SHARED_DEFAULT} when it always sends"
        [reported] = tuner.measure([tuned.setting.changes])
        tuning, reporting = (
            Target({**Target.near(one, self.tolerance).by_seed, **self.limits})
            for one in (tuned.sample, reported)
        )
        which = "violation" if "average_loss" in self.limits else "loss"
        subject = f"The limit on {which}" if self.limits else "That"
        return tuning, reporting, f"{subject} is {100 * self.tolerance:g}% above {source}."


class Contest:
    """The last entry is the one in question. If it has a trigger, it also meets its own control."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self.subject = entries[-1].name
        self.spaces = {one.name: one.space() for one in entries}
        self._clocked = {one.name for one in entries if one.follows_clock}
        if not (entries[-1].follows_clock or entries[-1].is_silent):
            control = f"{self.subject} by the clock"
            self.spaces[control] = entries[-1].space(by_clock=True)
            self._clocked.add(control)

    def standings(self, tuner: Tuner, target: Target, settings: int) -> list[Standing]:
        tried = tuner.tune(self.spaces, target, settings)
        chosen = {name: landmarks(some, target, _REPORTED) for name, some in tried.items()}
        changes = [one.changes for some in chosen.values() for one in some]
        if not changes:
            raise RunError(f"every trial failed: {tried[self.subject][0].sample.failure()}")
        samples = iter(tuner.measure(changes, strict=False))
        return [
            Standing(
                name,
                tried[name],
                [Tried(one, next(samples)) for one in some],
                name in self._clocked,
            )
            for name, some in chosen.items()
        ]

    def notes(self, tuner: Tuner, standings: Sequence[Standing], target: Target) -> Iterator[str]:
        """Whatever may make the comparison unfair to an algorithm."""
        for entry in self._entries:
            if entry.tuned and not (entry.scenario.algorithm.declared("ranges") or entry.ranges):
                yield f"{entry.name} declares no ranges, so its own parameters were not tuned."
        breaking = defaultdict(list)
        for standing in standings:
            name, space = standing.name, self.spaces[standing.name]
            for when, some in ("tuning", standing.tried), ("reporting", standing.frontier):
                if failed := [one.sample for one in some if not one.sample.finished]:
                    yield (
                        f"{name}: {len(failed)} of {len(some)} settings failed in {when}. "
                        f"The first: {failed[0].failure()}"
                    )
            if not (best := standing.best(target)):
                continue
            values = best.setting.values
            for key, scale, beyond in space.edges(best.setting):
                # An end that the parameter itself cannot pass is not worth a note.
                if not tuner.refusal(space.setting(values | {key: beyond}).changes):
                    yield (
                        f"{name}: the best {key} is at the edge of its range, {scale.low:g} to "
                        f"{scale.high:g}, so a better one may lie beyond."
                    )
            for condition in best.sample.unmet_conditions():
                breaking[re.sub(r"^\S+ assumes", "the method assumes", condition)].append(name)
        for condition, names in breaking.items():
            yield f"{', '.join(names)}: {condition}."
