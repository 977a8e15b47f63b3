"""The configuration that an agent gets before round 1, and the decisions that it reports."""

from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.choices import AnyAlgorithm, AnyCodec, AnyProblem, AnyTrigger
from hushnet.protocol.config.problems import DomainKind, External, Point, Start
from hushnet.protocol.model.domains import Ball, Box, Domain, Simplex
from hushnet.protocol.model.functions import LinearModel
from hushnet.protocol.model.generation import GenerationModel
from hushnet.protocol.model.neighbour_slots import NeighbourSlots
from hushnet.protocol.model.sharing import Sharing
from hushnet.protocol.plugins.own_domain import own_domain


class ProblemSpec(BaseModel):
    """The shape of the problem."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    dimension: int
    # The largest m_i.
    constraints: int
    domain: DomainKind
    radius: float
    # A box may have a row of bounds for each agent.
    lower: Point | tuple[Point, ...] | None = None
    upper: Point | tuple[Point, ...] | None = None
    centre: Point | None = None
    start: Start
    measurement_noise: float = 0.0
    # The functions come from either a built-in family (`model`) or the settings of a plugin or
    # external problem (`own`).
    model: LinearModel | GenerationModel | None = None
    own: AnyProblem | None = None
    # None if the agents must agree on one decision.
    sharing: Sharing | None = None

    @property
    def noisy(self) -> bool:
        """Whether two measurements of one point in one round may differ."""
        return self.measurement_noise > 0 or isinstance(self.own, External)

    def decision_set(self) -> Domain:
        if (own := own_domain(self.own)) is not None:
            return own
        if self.domain == "simplex":
            return Simplex(self.dimension)
        if self.domain == "ball":
            return Ball(0.0 if self.centre is None else self.centre, self.radius, self.dimension)
        lower = -self.radius if self.lower is None else self.lower
        return Box(lower, self.radius if self.upper is None else self.upper, self.dimension)

    def starting_points(self, domain: Domain, seed: int, agents: range) -> Array:
        """`domain` is these agents' set. "zero" is its nearest point to the origin."""
        if self.start == "uniform":
            return domain.draw(seed, agents, self.dimension)
        point = 0.0 if self.start == "zero" else self.start
        return domain.nearest(np.full((len(agents), self.dimension), point))


class AgentConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    seed: int
    population: int
    spec: ProblemSpec
    algorithm: AnyAlgorithm
    trigger: AnyTrigger
    codec: AnyCodec
    directed: bool = False
    changing: bool = False
    # For an algorithm with `per_neighbour`, the key receiver·n + sender of every possible link.
    possible_links: tuple[int, ...] = ()

    def slots(self) -> NeighbourSlots | None:
        wanted = self.algorithm.per_neighbour
        return NeighbourSlots(self.population, self.possible_links) if wanted else None


class Decisions(NamedTuple):
    """What k agents hold at the start of a round."""

    x: Array
    q: Array
    # Whether the agent publishes in this round.
    triggered: Array
    # Its last publication, as a receiver decodes it, and the length of its encoding.
    broadcast: Array
    payload_size: Array
    # One column for each of the algorithm's own metrics.
    metrics: Array


def decisions_dtype(config: AgentConfig, width: int) -> np.dtype[Any]:
    """One agent's Decisions as a record, for a publication of `width` numbers."""
    return np.dtype(
        [
            ("x", "<f8", (config.spec.dimension,)),
            ("q", "<f8", (config.spec.constraints,)),
            ("metrics", "<f8", (len(config.algorithm.declared("metrics")),)),
            ("broadcast", "<f8", (width,)),
            ("payload_size", "<u4"),
            ("triggered", "?"),
        ],
        align=True,
    )
