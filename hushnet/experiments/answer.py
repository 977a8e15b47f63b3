"""Whether triggering would pay, in words."""

import math
from collections.abc import Iterator, Sequence

from hushnet.experiments.candidates import (
    CLOCK,
    NEVER,
    OWN,
    REFERENCE,
    THRIFTY,
    TRIGGERED,
    Candidate,
)
from hushnet.experiments.claims import HOLDS, verdict
from hushnet.experiments.sample import Sample, relevant_measures
from hushnet.experiments.tables import percent
from hushnet.experiments.target import TOLERANCE, WORTHWHILE, Target, saves

_NAMES = {TRIGGERED: "Algorithm 1 with a trigger", THRIFTY: "thrifty", OWN: "your scenario"}
_NEAR = f"within {TOLERANCE:.0%} of always sending"


def answer(candidates: Sequence[Candidate]) -> list[str]:
    """The first sentence says yes or no."""
    return [text[0].upper() + text[1:] for text in _Answer(candidates).sentences()]


class _Answer:
    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self._candidates = candidates
        self._measures = relevant_measures(one.sample for one in candidates)
        self._reference = self._of(REFERENCE)[0].sample
        self._target = Target.near(self._reference)

    def sentences(self) -> Iterator[str]:
        if not self._reference.mean("bytes"):
            yield "No: this network has no links, so there is no traffic to save."
            return
        best = {family: self._best(self._of(family)) for family in _NAMES if self._of(family)}
        winner, silent = self._best(list(best.values())), self._of(NEVER)[0]
        clocks = self._of(CLOCK)
        chosen = None
        if self._keeps_quality(silent):
            chosen = silent
            yield f"There is no need to send: silence stays {_NEAR}, with {self._quality(silent)}."
        elif not self._saves(winner):
            yield f"Not for free: no trigger saves {WORTHWHILE:.0%} and stays {_NEAR}."
            if self._saves(clock := self._best(clocks)):
                yield f"The clock beats every trigger: it stays {_NEAR} with {self._costs(clock)}."
        elif equals := [c for c in clocks if self._target.does_as_well(c.sample, winner.sample)]:
            chosen = self._best(equals)
            yield f"No: sending by the clock does as well as any trigger at staying {_NEAR}."
            yield f"The clock has {self._costs(chosen)}."
        else:
            chosen = winner
            yield f"Yes: {_name(winner)} stays {_NEAR}, with {self._costs(winner)}."
        if chosen and not self._target.surely_reached_by(chosen.sample):
            yield f"That is on average: these seeds cannot rule out more than {TOLERANCE:.0%}."

        for one in best.values():
            if one is not chosen:
                how = "stays within it" if self._keeps_quality(one) else "misses it"
                at_best = "" if one.family == OWN else "at best, "
                yield f"{at_best}{_name(one)} {how}, with {self._costs(one)}."
        thrifty = best[THRIFTY]
        clock = next(one for one in clocks if one.detail == thrifty.detail)
        gaps = [_clear_gap(clock.sample, thrifty.sample, measure) for measure in self._measures]
        found = " and ".join(filter(None, gaps)) or "no clear difference"
        yield f"Against {_name(thrifty)}, sending as often by the clock has {found}."
        if chosen is not silent:
            yield f"Never sending has {self._quality(silent)}."

    def _of(self, family: str) -> list[Candidate]:
        return [one for one in self._candidates if one.family == family]

    def _keeps_quality(self, one: Candidate) -> bool:
        return self._target.reached_by(one.sample)

    def _saves(self, one: Candidate) -> bool:
        return self._keeps_quality(one) and saves(one.sample, self._reference)

    def _share(self, one: Candidate) -> float:
        return one.sample.mean("bytes") / self._reference.mean("bytes")

    def _best(self, some: Sequence[Candidate]) -> Candidate:
        return min(some, key=lambda one: self._target.rank(one.sample))

    def _costs(self, one: Candidate) -> str:
        joint = ", " if len(self._measures) > 1 else " and "
        return f"{percent(self._share(one))} of the bytes{joint}{self._quality(one)}"

    def _quality(self, one: Candidate) -> str:
        return " and ".join(_gap(one.sample, self._reference, m) for m in self._measures)


def _name(one: Candidate) -> str:
    return _NAMES[one.family] + (f" ({one.detail})" if one.detail else "")


def _gap(one: Sample, other: Sample, measure: str) -> str:
    name, share = measure.removeprefix("average_"), one.excess(other, measure)
    amount = f"{percent(abs(share))} " if math.isfinite(share) else ""
    return f"{amount}{'more' if share > 0 else 'less'} {name}" if share else f"the same {name}"


def _clear_gap(one: Sample, other: Sample, measure: str) -> str | None:
    differences = [one[measure] - other[measure]]
    clear = HOLDS in (verdict(differences, 1), verdict(differences, -1))
    return _gap(one, other, measure) if clear else None
