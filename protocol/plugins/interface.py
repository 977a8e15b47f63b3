"""The classes that users extend with their own algorithm, trigger or codec.

Annotated attributes are parameters, which a scenario, `--set` and `sweep` can change.
docs/extending.md has examples.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, get_args

from numpy.typing import ArrayLike
from pydantic import Field

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.algorithms import AlgorithmSettings, Threshold
from hushnet.protocol.config.base import suggest
from hushnet.protocol.config.ranges import Ranges
from hushnet.protocol.config.sending import CodecSettings, TriggerSettings
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.plugins.base import Plugin
from hushnet.protocol.plugins.contexts import AgentState, RoundContext, StepContext

Assumption = Literal[
    "doubly stochastic weights",
    "an undirected graph",
    "a fixed graph",
    "reliable links",
    "its own trigger",
    "exact messages",
    "an unbiased codec",
    "exact gradients",
    "no constraints",
    "a single agent",
]
# Each item has some dotted keys, separated by spaces, and the reason why they have no effect.
IdleKeys = Iterator[tuple[str, str]]
NO_CONSTRAINTS = "the problem has no constraints"
# Under noise, probes that narrow as t^(−1/6) and steps that shorten as t^(−2/3) balance the bias
# and the variance of a smooth loss's estimates.
PROBE_DECAY, NOISY_STEP_DECAY = 1 / 6, 2 / 3


class Algorithm(Plugin, AlgorithmSettings):
    """`me` holds the decision `x`, the duals `q`, and whatever else is set on it.

    `start` and `step` return what the agent would publish: an array, or a tuple or dict of arrays.
    """

    # If true, a call steps k agents, and every array has a leading axis of length k.
    vectorised: ClassVar[bool] = False
    # If true, a publication has a second axis, with a message for each of `me.neighbours`.
    per_neighbour: ClassVar[bool] = False
    # If false, the algorithm uses only the messages of the current round.
    reads_old_copies: ClassVar[bool] = True
    # The label of each attribute of `me` whose mean over the agents is stored for every round.
    metrics: ClassVar[Mapping[str, str]] = {}
    # If true, each agent has a decision of its own, and they share constraints.
    shared: ClassVar[bool] = False
    # This rises when a built-in's rule changes, so that its older runs are not replayed by it.
    revision: ClassVar[int] = 1
    citation: ClassVar[str] = ""
    # The summary says which of these a run broke.
    assumptions: ClassVar[Sequence[Assumption]] = ()
    ranges: ClassVar[Ranges] = {}

    tau0: Threshold = 0.0
    # Above zero, probes start at this share of r(X), and narrow slowly enough for noisy values.
    probe_width: Annotated[float, Field(ge=0, le=1)] = 0.0

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        if not isinstance(self.declared("metrics"), Mapping):
            raise ValueError('metrics must give each name a label, such as {"size": "a label"}')
        if isinstance(assumptions := self.declared("assumptions"), str):
            raise ValueError(f"assumptions must be a list, such as [{assumptions!r}]")
        for one in assumptions:
            if one not in (known := get_args(Assumption)):
                raise ValueError(f"unknown assumption {one!r}. {suggest(str(one), known)}")

    def start(self, me: AgentState) -> Any:
        return me.x

    def step(self, me: AgentState, now: StepContext) -> Any:
        raise InputError(f"the algorithm {self.kind!r} needs a step(me, now) method")

    def threshold(self, t: int) -> float:
        """How far the publication must have moved for the default trigger to fire in round t."""
        return self.tau0 / t

    def probe_schedule(self, t: int, radius: float) -> tuple[float, float]:
        """ξ_t, the share by which X is shrunk, and δ_t, the distance at which it is probed."""
        divisor = (t + 1) ** PROBE_DECAY / self.probe_width if self.probe_width else t + 1
        return 1 / divisor, radius / divisor

    def defaults_for(self, domain: Domain, *, noisy: bool) -> dict[str, Any]:
        """The defaults that suit a problem better than the usual ones. A run stores them."""
        return {"probe_width": 0.5} if noisy else {}

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        """The scenario's trigger, with `auto` replaced if the algorithm has its own."""
        return chosen

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        """The scenario's codec, with `auto` replaced if the algorithm has its own."""
        return chosen

    def unmet_conditions(self) -> list[str]:
        """The conditions of the algorithm's guarantee that its own settings break."""
        return []

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        """The keys that have no effect. `no_threshold` says why `threshold` will not be used."""
        return iter(())


class Trigger(Plugin, TriggerSettings):
    def start(self, me: AgentState) -> None:
        """Set up whatever the trigger remembers, on `me`."""

    def fire(self, me: AgentState, now: RoundContext, value: Array, last: Array) -> bool:
        """Whether to publish `value` in round `now.t`. The neighbours were last sent `last`."""
        raise InputError(f"the trigger {self.kind!r} needs a fire(me, now, value, last) method")


class Codec(Plugin, CodecSettings):
    """Both methods depend on their arguments alone.

    For random numbers, give `encode` the parameter `rng`. It receives a NumPy generator.
    """

    def encode(self, value: Array) -> bytes:
        raise InputError(f"the codec {self.kind!r} needs an encode(value) method")

    def decode(self, payload: bytes, size: int) -> ArrayLike:
        raise InputError(f"the codec {self.kind!r} needs a decode(payload, size) method")
