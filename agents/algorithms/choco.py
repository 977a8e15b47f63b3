"""CHOCO-SGD: gossip with compressed differences."""

import numpy as np

from hushnet.agents.parts.baselines import (
    STEADY_LINKS,
    Descent,
    Share,
    increments,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.config.sending import (
    AutoCodec,
    CodecSettings,
    TopKCodec,
)
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext


class Choco(Descent, kind="choco"):
    """y = P(x − α·g), m = Q(y − x̂), x̂' = x̂ + m and x' = y + γ·(Wx̂' − x̂'). It sends m."""

    citation = "Koloskova, Stich and Jaggi, 2019"
    assumptions = STEADY_LINKS
    ranges = {**Descent.ranges, "consensus_step": Range(0.01, 1)}

    # γ
    consensus_step: Share = 0.3

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return TopKCodec() if isinstance(chosen, AutoCodec) else chosen

    def gossips(self, t: int) -> bool:
        return True

    def start(self, me: AgentState) -> Array:
        # x̂, and Wx̂ − x̂
        me.public, me.difference = np.zeros_like(me.x), np.zeros_like(me.x)
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        m, mixed_m = increments(now)
        me.public, me.difference = me.public + m, me.difference + mixed_m
        x = me.x + self.consensus_step * me.difference if self.gossips(now.t) else me.x
        me.x = now.project(x - self.alpha(now.t) * self.gradient(now, now.project(x)))
        return Proposal(me.x - me.public, change=lengths(me.x - me.public))
