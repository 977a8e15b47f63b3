"""Two-point bandit gradient descent, reference [13] of the paper."""

from hushnet.agents.parts.baselines import Centralised, Descent, Penalised
from hushnet.protocol.arrays import Array
from hushnet.protocol.plugins.contexts import AgentState, StepContext


class BanditDescent(Penalised, Centralised, kind="bandit-descent"):
    """x' = P(x − α·ĝ), where ĝ comes from f(x + δu) and f(x − δu)."""

    citation = "Agarwal, Dekel and Xiao, 2010"
    assumptions = ("a single agent", "no constraints")
    ranges = Descent.ranges

    def step(self, me: AgentState, now: StepContext) -> Array:
        me.x = now.project(me.x - self.alpha(now.t) * self.gradient(now, symmetric=True))
        return me.x
