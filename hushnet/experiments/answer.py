"""Whether triggering would pay, in words."""

from collections.abc import Iterator, Sequence

from hushnet.experiments.claims import HOLDS, verdict
from hushnet.experiments.contenders import (
    CLOCK,
    NEVER,
    OWN,
    REFERENCE,
    THRIFTY,
    TOLERANCE,
    TRIGGERED,
    Contender,
    excess,
    shortfall,
)
from hushnet.experiments.sample import QUALITY, Sample

_NAMES = {TRIGGERED: "Algorithm 1 with a trigger", THRIFTY: "thrifty"}
# To pay is to save at least this share of the bytes.
_WORTHWHILE = 0.1


def answer(contenders: Sequence[Contender]) -> list[str]:
    """The first sentence says yes or no."""
    return list(_Answer(contenders).sentences())


def percent(share: float) -> str:
    return f"{share:,.0%}" if share >= 0.995 else f"{100 * share:.2g}%"


class _Answer:
    def __init__(self, contenders: Sequence[Contender]) -> None:
        self._contenders = contenders
        self._reference = self._of(REFERENCE)[0].sample

    def sentences(self) -> Iterator[str]:
        if not self._reference.mean("bytes"):
            yield "No: this network has no links, so there is no traffic to save."
            return
        margin = f"within {TOLERANCE:.0%} of always sending"
        best = {family: self._best(self._of(family)) for family in _NAMES if self._of(family)}
        winner = self._best(list(best.values()))
        silent = self._of(NEVER)[0]
        if self._keeps(silent):
            yield f"There is no need to send at all: agents that never do stay {margin}."
        elif self._keeps(winner) and self._share(winner) <= 1 - _WORTHWHILE:
            yield f"Yes: {self._name(winner)} stays {margin}, with {self._costs(winner)}."
        else:
            yield f"Not for free: no trigger saves {_WORTHWHILE:.0%} and stays {margin}."
        for family, one in best.items():
            if one is not winner or not self._keeps(one) or self._keeps(silent):
                how = "cheapest that does" if self._keeps(one) else "nearest, which does not"
                yield f"For {_NAMES[family]}, the {how} ({one.detail}) has {self._costs(one)}."
        clock = next(one for one in self._of(CLOCK) if one.detail == best[THRIFTY].detail)
        yield _against_clock(best[THRIFTY], clock.sample)
        cheapest = self._best(self._of(CLOCK))
        if self._keeps(cheapest) and not self._keeps(silent) and self._beats(cheapest, winner):
            yield f"The clock, with no trigger, stays {margin} with {self._costs(cheapest)}."
        yield f"Never sending has {self._quality(silent)}."
        yield f"Your own settings have {self._costs(self._of(OWN)[0])}."

    def _of(self, family: str) -> list[Contender]:
        return [one for one in self._contenders if one.family == family]

    def _keeps(self, one: Contender) -> bool:
        return shortfall(one.sample, self._reference) <= TOLERANCE

    def _share(self, one: Contender) -> float:
        return one.sample.mean("bytes") / self._reference.mean("bytes")

    def _best(self, some: Sequence[Contender]) -> Contender:
        """The cheapest that keeps the reference's quality, or else the nearest to it."""
        if keeping := list(filter(self._keeps, some)):
            return min(keeping, key=self._share)
        return min(some, key=lambda one: shortfall(one.sample, self._reference))

    def _beats(self, one: Contender, other: Contender) -> bool:
        return not self._keeps(other) or self._share(one) <= (1 - _WORTHWHILE) * self._share(other)

    def _name(self, one: Contender) -> str:
        return f"{_NAMES[one.family]} ({one.detail})"

    def _costs(self, one: Contender) -> str:
        return f"{percent(self._share(one))} of the bytes, {self._quality(one)}"

    def _quality(self, one: Contender) -> str:
        parts = []
        for measure in QUALITY:
            name, share = (
                measure.removeprefix("average_"),
                excess(one.sample, self._reference, measure),
            )
            amount = "" if abs(share) == float("inf") else f"{percent(abs(share))} "
            direction = "more" if share > 0 else "less"
            parts.append(f"{amount}{direction} {name}" if share else f"the same {name}")
        return " and ".join(parts)


def _against_clock(thrifty: Contender, clock: Sample) -> str:
    parts = []
    for measure in QUALITY:
        gap, name = [clock[measure] - thrifty.sample[measure]], measure.removeprefix("average_")
        amount = percent(abs(excess(clock, thrifty.sample, measure)))
        if verdict(gap, 1) == HOLDS:
            parts.append(f"{amount} more {name}")
        elif verdict(gap, -1) == HOLDS:
            parts.append(f"{amount} less {name}")
        else:
            parts.append(f"no clear difference in {name}")
    both = " and ".join(parts)
    return f"Against thrifty ({thrifty.detail}), sending as often by the clock has {both}."
