"""LEAD: NIDS with compressed differences."""

import numpy as np

from hushnet.agents.parts.baselines import (
    STEADY_LINKS,
    ConstantStep,
    Share,
    increments,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.config.sending import (
    AutoCodec,
    CodecSettings,
    StochasticCodec,
)
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext


class Lead(ConstantStep, kind="lead"):
    """m = Q(x − α·g − α·d − h), d' = d + (γ/2α)·(h + m − Wh − Wm) and h' = h + a·m.

    Then x' = x − α·g − α·d'. It sends m.
    """

    citation = "Liu, Li, Wang, Tang and Yan, 2021"
    assumptions = (*STEADY_LINKS, "an unbiased codec", "exact gradients")
    ranges = {**ConstantStep.ranges, "dual_step": Range(0.01, 1)}

    # γ and a
    dual_step: Share = 1.0
    memory_step: Share = 0.5

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return StochasticCodec(bits=4) if isinstance(chosen, AutoCodec) else chosen

    def start(self, me: AgentState) -> Array:
        # y is x − α·g, and `difference` is Wh − h.
        me.y = me.x
        me.d = me.h = me.difference = np.zeros_like(me.x)
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        (m, mixed_m), alpha = increments(now), self.step_size
        me.d = me.d - self.dual_step / (2 * alpha) * (me.difference + mixed_m)
        me.h = me.h + self.memory_step * m
        me.difference = me.difference + self.memory_step * mixed_m
        x = me.y - alpha * me.d
        me.x, me.y = now.project(x), x - alpha * self.normal_map(now, x)
        message = me.y - alpha * me.d - me.h
        return Proposal(message, change=lengths(message))
