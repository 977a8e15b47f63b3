"""Algorithm 1's steps in the units of the decision set, whatever the size of the loss or its noise.

The loss's estimates are divided by AdaGrad's √Σ‖estimate‖², of the agent for which that is largest.
If each agent used its own, their losses would get unequal weights, and the common minimiser would
move. So every message carries the largest scale that its sender knows, as one more number.
"""

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.plugins.contexts import AgentState, StepContext


def start_scale(me: AgentState) -> None:
    me.own_scale, me.scale = np.zeros((2, len(me.x)))


def normalise(me: AgentState, now: StepContext, gradient: Array) -> Array:
    """The estimates, scaled to a root mean square of R(X) or less. Updates `me.scale`."""
    scale = np.maximum(me.scale, now.neighbours.value[1].max(axis=1, initial=0.0))
    # One wild measurement must not shorten every later step, so it counts as the scale at most.
    size = lengths(gradient * now.domain.stretch)
    counted = np.where(scale > 0, np.minimum(size, scale), size)
    me.own_scale = np.sqrt(me.own_scale**2 + counted**2)
    me.scale = np.maximum(scale, me.own_scale)
    factor = now.domain.outer_radius * now.t**0.5 * counted / np.where(size, size * me.scale, 1.0)
    return np.asarray(gradient * factor[:, None])
