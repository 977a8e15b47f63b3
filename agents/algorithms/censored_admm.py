"""COCA: ADMM whose small changes are not sent."""

from typing import Annotated

from pydantic import Field

from hushnet.agents.algorithms.admm import Admm
from hushnet.protocol.config.algorithms import Threshold
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.interface import IdleKeys


class CensoredAdmm(Admm, kind="censored-admm"):
    """ADMM, in which an agent sends x' only if ‖x' − x̂‖ ≥ tau0·ratio^t."""

    citation = "Liu, Xu, Wu, Tian and Ling, 2019"
    ranges = {**Admm.ranges, "tau0": Range(0.01, 100), "ratio": Range(0.9, 0.999, log=False)}

    tau0: Threshold = 1.0
    ratio: Annotated[float, Field(gt=0, lt=1)] = 0.97

    def threshold(self, t: int) -> float:
        return self.tau0 * self.ratio**t

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        yield from super().idle_keys(constrained=constrained, no_threshold=no_threshold)
        if no_threshold or not self.tau0:
            yield "algorithm.ratio", no_threshold or "algorithm.tau0 is 0, so every threshold is 0"
