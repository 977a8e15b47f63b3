"""ProxSkip, or Scaffnew: local steps with a correction for drift."""

import math

import numpy as np

from hushnet.agents.parts.baselines import (
    ConstantStep,
    Share,
    gossip,
)
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.contexts import AgentState, Proposal, StepContext


class ProxSkip(ConstantStep, kind="proxskip"):
    """z = x − α·(g − h). On heads x' = Vz, and otherwise x' = z. h' = h + (π/α)·(x' − z).

    All agents toss one coin, with probability π, and send z on heads. V is (I + W)/2.
    """

    citation = "Mishchenko, Malinovsky, Stich and Richtárik, 2022"
    reads_old_copies = False
    ranges = {**ConstantStep.ranges, "probability": Range(1e-3, 1)}

    probability: Share = 0.2

    def start(self, me: AgentState) -> Array:
        me.z, me.h = me.x, np.zeros_like(me.x)
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Proposal:
        x = me.z + gossip(now, me.z) / 2
        me.h = me.h + self.probability / self.step_size * (x - me.z)
        me.z = x - self.step_size * (self.normal_map(now, x) - me.h)
        me.x = now.project(me.z)
        heads = now.shared_rng.random() < self.probability
        return Proposal(me.z, threshold=None if heads else math.inf)
