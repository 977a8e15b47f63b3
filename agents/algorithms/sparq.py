"""SPARQ-SGD: CHOCO-SGD with local steps and a trigger."""

import math

from hushnet.agents.algorithms.choco import Choco
from hushnet.agents.parts.baselines import Rounds
from hushnet.protocol.config.algorithms import Threshold
from hushnet.protocol.config.ranges import Range


class Sparq(Choco, kind="sparq"):
    """CHOCO in one round of `every`. An agent sends if ‖y − x̂‖² ≥ c_t·α², with c_t = tau0²·√t."""

    citation = "Singh, Data, George and Diggavi, 2020"
    ranges = {**Choco.ranges, "every": Range(1, 1000), "tau0": Range(0.1, 1e3)}

    every: Rounds = 5
    tau0: Threshold = 1.0

    def gossips(self, t: int) -> bool:
        return (t - 1) % self.every == 0

    def threshold(self, t: int) -> float:
        return (
            self.tau0 * math.pow(t - 1, 0.25) * self.alpha(t - 1) if self.gossips(t) else math.inf
        )
