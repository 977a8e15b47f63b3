"""The classes that users extend, with plain NumPy for one agent. docs/extending.md has examples.

Annotated attributes are parameters, which a scenario, `--set` and `sweep` can change.
"""

from typing import Any

from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.algorithms import AlgorithmSettings, Threshold
from hushnet.protocol.config.sending import CodecSettings, TriggerSettings
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.base import Plugin
from hushnet.protocol.plugins.contexts import AgentState, RoundContext, StepContext


class Algorithm(Plugin, AlgorithmSettings):
    """`me` holds the decision `x`, the duals `q`, and whatever else is set on it.

    Both methods return what the agent would publish: one array, or a tuple of arrays.
    """

    tau0: Threshold = 0.0

    def start(self, me: AgentState) -> Any:
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Any:
        raise InputError(f"the algorithm {self.kind!r} needs a step(me, now) method")

    def threshold(self, t: int) -> float:
        """How far the publication must have moved for the default trigger to fire in round t."""
        return self.tau0 / t


class Trigger(Plugin, TriggerSettings):
    def start(self, me: AgentState) -> None:
        """Set up whatever the trigger remembers, on `me`."""

    def fire(self, me: AgentState, now: RoundContext, value: Array, last: Array) -> bool:
        """Whether to publish `value` in round `now.t`. The neighbours were last sent `last`."""
        raise InputError(f"the trigger {self.kind!r} needs a fire(me, now, value, last) method")


class Codec(Plugin, CodecSettings):
    """Both methods depend on their arguments alone."""

    def encode(self, value: Array) -> bytes:
        raise InputError(f"the codec {self.kind!r} needs an encode(value) method")

    def decode(self, payload: bytes, size: int) -> ArrayLike:
        raise InputError(f"the codec {self.kind!r} needs a decode(payload, size) method")
