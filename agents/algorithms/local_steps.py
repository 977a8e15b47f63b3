"""Local gradient steps, with occasional gossip."""

import math

from hushnet.agents.parts.baselines import Descent, Rounds, gossip
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, StepContext
from hushnet.protocol.plugins.interface import IdleKeys


class LocalSteps(Descent, kind="local-steps"):
    """y = P(x − α·g), and x' = Wy in a round with messages, or else y. It sends y.

    With `every = 1`, this is adapt-then-combine diffusion.
    """

    citation = "Koloskova, Loizou, Boreiri, Jaggi and Stich, 2020"
    reads_old_copies = False
    ranges = {**Descent.ranges, "every": Range(1, 1000)}

    every: Rounds = 10

    def threshold(self, t: int) -> float:
        return math.inf if (t - 1) % self.every else self.tau0 / t

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield from super().idle_keys(constrained=constrained, no_threshold=no_threshold)
        if no_threshold:
            yield "algorithm.every", no_threshold

    def step(self, me: AgentState, now: StepContext) -> Array:
        x = me.x + gossip(now, me.x)
        me.x = now.project(x - self.alpha(now.t) * self.gradient(now, x))
        return me.x
