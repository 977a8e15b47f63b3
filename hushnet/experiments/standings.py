"""Each algorithm's frontier on the reporting seeds, and what the frontiers show, in words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hushnet.experiments.search import Tried
from hushnet.experiments.tables import percent
from hushnet.experiments.target import Target, saves
from hushnet.protocol.formatting import size


@dataclass(frozen=True)
class Standing:
    name: str
    # Every setting that was tried, on the tuning seeds.
    tried: Sequence[Tried]
    # The settings that tuning chose, on the reporting seeds, cheapest first.
    frontier: Sequence[Tried]
    follows_clock: bool

    def best(self, target: Target) -> Tried | None:
        """The cheapest setting that reaches the target, or else the nearest to it."""
        finished = (one for one in self.frontier if one.sample.finished)
        return min(finished, key=lambda one: target.rank(one.sample), default=None)

    def needs(self, target: Target) -> float | None:
        """The bytes with which it reaches the target, if it does."""
        reaching = (one.sample for one in self.frontier if target.reached_by(one.sample))
        return min((one.mean("bytes") for one in reaching), default=None)


def verdict(own: Standing, rivals: Sequence[Standing], target: Target) -> Iterator[str]:
    """The first sentence says whether `own` reaches the target with the fewest bytes."""
    needs = {one.name: sent for one in rivals if (sent := one.needs(target)) is not None}
    cheapest = min(needs, key=needs.__getitem__, default=None)
    best, sent = own.best(target), own.needs(target)
    if best is None or sent is None:
        yield f"No: {own.name} does not reach the target."
        if cheapest:
            yield f"The fewest bytes that do are {size(needs[cheapest])}, with {cheapest}."
        return

    equals = [
        (not rival.follows_clock, one.sample.mean("bytes"), rival.name)
        for rival in rivals
        for one in rival.frontier
        if target.does_as_well(one.sample, best.sample)
    ]
    if equals:
        triggered, theirs, name = min(equals)
        how = f"{name} does as well" if triggered else "sending by the clock does as well"
        yield f"No: {how}. It takes {size(sent)} with {own.name}, and {size(theirs)} with {name}."
        if cheapest and needs[cheapest] < min(sent, theirs):
            yield f"The fewest bytes are {size(needs[cheapest])}, with {cheapest}."
        return

    if cheapest:
        share = percent(sent / needs[cheapest])
        yield f"Yes: it needs {size(sent)}, which is {share} of the next best, {cheapest}."
    else:
        yield f"Yes: it needs {size(sent)}, and no other reaches the target."
    if own.follows_clock:
        yield "It sends by the clock, so the saving does not come from a trigger."
    if not target.surely_reached_by(best.sample):
        yield "That is on average: these seeds cannot rule out that it misses the target."
    doubtful = (
        rival.name
        for rival in rivals
        for one in rival.frontier
        if not (saves(best.sample, one.sample) or target.surely_missed_by(one.sample))
    )
    if names := " or ".join(dict.fromkeys(doubtful)):
        yield f"More seeds may show that {names} does as well."
