"""The `me` and `now` that a plugin's methods receive. Users may name them in annotations."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.model.streams import generator


class AgentState(SimpleNamespace):
    """What one agent remembers. A plugin may set further attributes on it."""

    # In a vectorised algorithm, this and every other attribute has one row for each agent.
    agent: Any
    # An algorithm's decision and dual variables. A trigger's state has neither.
    x: Array
    q: Array
    # With `per_neighbour`: the agents that it may ever be linked with, padded with −1, and which of
    # them can hear it.
    neighbours: Array
    listening: Array


class Estimates(NamedTuple):
    """For a batch of k agents, each array has a leading axis of length k."""

    # ∂f(x): (p,)
    loss_gradient: Array
    # [g(x)]₊: (m,)
    violation: Array
    # ∂[g(x)]₊, one row for each constraint: (m, p)
    violation_gradient: Array


class Neighbour(NamedTuple):
    """In a vectorised algorithm, each field has the leading axes (k, neighbours)."""

    agent: Any
    weight: Any
    # Its last publication that arrived, in the form in which it was returned.
    value: Any
    # The round in which that was published, and whether it arrived in this round.
    round: Any
    fresh: Any


@dataclass(frozen=True, slots=True)
class Proposal:
    """A publication, with what the trigger should know about it. `step` may return one."""

    value: Any
    # How much each agent has to tell. By default, that is the distance from its last publication.
    change: ArrayLike | None = None
    # This replaces the algorithm's `threshold`, for all agents or for each.
    threshold: ArrayLike | None = None


class RoundContext:
    """One agent in one round."""

    def __init__(self, seed: int, purpose: str, agents: int, agent: int, t: int) -> None:
        self._seed, self._purpose = seed, purpose
        self.agents, self.agent, self.t = agents, agent, t

    @cached_property
    def rng(self) -> np.random.Generator:
        """Random numbers for this agent and round. A run that uses other ones cannot replay."""
        return generator(self._seed, self._purpose, self.agent, self.t)

    @cached_property
    def agent_rng(self) -> np.random.Generator:
        """Random numbers that are the same for this agent in every round."""
        return generator(self._seed, self._purpose, self.agent, 0)


class DrawContext(RoundContext):
    """The `now` of a problem's `draw`."""

    # Everyone's decisions in the round before, or None in round 1.
    previous: Array | None
    # A dictionary for the plugin's use, which is kept for the whole run.
    memory: dict[Any, Any]


class StepContext(ABC):
    """The `now` of an algorithm's `step`: what an agent can see and do in one round.

    In a vectorised algorithm, every array has a leading axis of k agents.
    """

    t: int
    agents: int
    agent: Any
    # X, r(X), u_t and δ_t in the paper.
    domain: Domain
    radius: float
    direction: Array
    delta: float

    @abstractmethod
    def estimate(
        self,
        at: ArrayLike | None = None,
        *,
        direction: ArrayLike | None = None,
        clip: bool = True,
        symmetric: bool = False,
    ) -> Estimates:
        """∂f, [g]₊ and ∂[g]₊ by the scenario's feedback model, at the decision or another point.

        `direction` replaces u_t. Without `clip`, the estimates are of g itself. With `symmetric`,
        two-point feedback queries x − δu in place of x.
        """

    @abstractmethod
    def loss(self, point: ArrayLike) -> Any:
        """One query of f, in place of `estimate`."""

    @abstractmethod
    def constraints(self, point: ArrayLike) -> Array:
        """One query of g, in place of `estimate`."""

    @abstractmethod
    def project(self, x: ArrayLike) -> Array:
        """The nearest point of (1 − ξ_{t+1})·X, as in (9b)."""

    @abstractmethod
    def mix(self, own: Any = None) -> Any:
        """Equation (8), with `own` in place of the agent's last publication if it is given."""

    @abstractmethod
    def push(self, own: Any = None) -> Any:
        """The same with column-stochastic weights: 1/(the sender's out-degree + 1)."""

    @abstractmethod
    def sum(self, *, weighted: bool = False, fresh: bool = False) -> tuple[Any, Array]:
        """The sum of the neighbours' copies, and their number, with a last axis of length 1.

        With `weighted`, both use the weights of W. With `fresh`, only this round's messages count.
        """

    @abstractmethod
    def ages(self) -> tuple[Array, Array]:
        """The total age of the neighbours' copies in rounds, and the number of neighbours.

        Both have a last axis of length 1. A copy that never arrived has the age t.
        """

    @property
    @abstractmethod
    def neighbours(self) -> Any:
        """For one agent, a list of this round's neighbours of which it has a copy.

        For k agents, one `Neighbour` of arrays. Where there is no copy, weight and round are 0.
        """

    @property
    @abstractmethod
    def directed(self) -> bool:
        """Whether the scenario's graph may have one-way links."""

    @property
    @abstractmethod
    def changing(self) -> bool:
        """Whether the scenario's graph changes with time, apart from faults."""

    @property
    @abstractmethod
    def out_degree(self) -> Any:
        """How many agents can hear this one in this round."""

    @property
    @abstractmethod
    def triggered(self) -> Any:
        """Whether the agent published in this round what its last step returned."""

    @property
    @abstractmethod
    def sends_by_threshold(self) -> bool:
        """Whether the trigger fires once the publication has moved by the algorithm's threshold."""

    @property
    @abstractmethod
    def sent(self) -> Any:
        """The agent's last publication, as its neighbours decode it."""

    @property
    @abstractmethod
    def encoding_error(self) -> Any:
        """What the codec took away from that publication."""

    @property
    @abstractmethod
    def rng(self) -> Any:
        """Random numbers for this agent and round. For k agents, a `size` starts with k."""

    @property
    @abstractmethod
    def agent_rng(self) -> Any:
        """The same, with the same numbers in every round."""

    @property
    @abstractmethod
    def shared_rng(self) -> np.random.Generator:
        """Random numbers for this round that are the same for every agent."""
