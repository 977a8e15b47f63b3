"""The `now` of a vectorised algorithm."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushnet.agents.parts.estimators import Estimator, Probes
from hushnet.agents.state import State, StepInputs
from hushnet.agents.stepping.batch_generator import BatchGenerator
from hushnet.agents.stepping.layout import Layout, shaped
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.config.sending import AutoTrigger, DynamicTrigger
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.domains import ROUNDING, Domain
from hushnet.protocol.model.neighbour_slots import NeighbourSlots
from hushnet.protocol.model.streams import generator
from hushnet.protocol.plugins.contexts import Estimates, Neighbour, StepContext


@dataclass(frozen=True, slots=True)
class Setup:
    """What is the same in every round of one batch."""

    config: AgentConfig
    agents: range
    ids: Array
    domain: Domain
    estimator: Estimator
    layout: Layout
    slots: NeighbourSlots | None


class Step(StepContext):
    # The rows of the batch that this context shows, and the leading axes that its arrays have.
    _rows: slice | int = slice(None)
    _leading: tuple[int, ...]

    def __init__(self, setup: Setup, state: State, inputs: StepInputs) -> None:
        self.setup, self.state, self.inputs = setup, state, inputs
        self.t, self.agents, self.agent = inputs.t, setup.config.population, setup.ids
        self.domain, self.radius = setup.domain, setup.domain.radius
        self.direction = self.domain.directions(inputs.direction).copy()
        schedule = setup.config.algorithm.probe_schedule
        self._shrunk_by, self.delta = schedule(self.t, self.radius)
        self._shrink = schedule(self.t + 1, self.radius)[0]
        self._leading = setup.ids.shape
        self._sums: dict[tuple[str, bool], tuple[Array, Array]] = {}
        # The delayed estimates, with this round's added, once there are any.
        self.queues: State | None = None

    def estimate(
        self,
        at: ArrayLike | None = None,
        *,
        direction: ArrayLike | None = None,
        clip: bool = True,
        symmetric: bool = False,
    ) -> Estimates:
        x = self.state["x"] if at is None else self._points(at)
        domain, inputs = self.domain, self.inputs
        u = domain.directions(inputs.direction if direction is None else self._points(direction))
        room = self.delta / self.radius
        # On the paper's sets and from its starts, the decision is probed exactly as in the paper.
        as_in_paper = domain.about_origin and isinstance(self.setup.config.spec.start, str)
        has_room = at is None and as_in_paper and room < self._shrunk_by * (1 + ROUNDING)
        shrink = None if has_room else room
        probes = Probes.about(x, u, domain, self.delta, shrink, symmetric)
        estimates, self.queues = self.setup.estimator.estimate(
            self.state, inputs, probes, clip=clip
        )
        return estimates

    def loss(self, point: ArrayLike) -> Any:
        return self.inputs.oracle.loss(self._query(point))[:, 0]

    def constraints(self, point: ArrayLike) -> Array:
        return self.inputs.oracle.constraints(self._query(point))[:, 0]

    def project(self, x: ArrayLike) -> Array:
        return self.domain.project(np.asarray(x, float), self._shrink)

    def mix(self, own: Any = None) -> Any:
        sums, used = self._weighted_sums("mixing")
        return self._with_own(1.0 - used, own, sums)

    def push(self, own: Any = None) -> Any:
        share = 1.0 / (1 + np.expand_dims(self.out_degree, -1))
        return self._with_own(share, own, self._weighted_sums("pushing")[0])

    def sum(self, *, weighted: bool = False, fresh: bool = False) -> tuple[Any, Array]:
        sums, used = self._weighted_sums("mixing" if weighted else "equal", fresh)
        return self.setup.layout.split(sums.copy()), used.copy()

    def ages(self) -> tuple[Array, Array]:
        copies = self.inputs.neighbours
        totals = np.concatenate(([0], np.cumsum(self.t - copies.published())))
        starts = copies.links.starts
        return np.diff(totals[starts])[self._rows, None], np.diff(starts)[self._rows, None]

    @cached_property
    def neighbours(self) -> Any:
        copies, slots, k = self.inputs.neighbours, self.setup.slots, len(self.setup.ids)
        links, rounds = copies.links, copies.published()
        rows = np.repeat(np.arange(k), np.diff(links.starts))
        if slots is None:
            places, values = np.arange(len(rows)) - links.starts[rows], copies.values()
            agents = np.full((k, copies.schedule.largest_degree()), -1)
            agents[rows, places] = links.senders
        else:
            receivers = self.setup.ids[rows]
            places, agents = slots.of(receivers, links.senders), slots.table[self.setup.ids]
            values = copies.messages(slots.of(links.senders, receivers), slots.count)

        def padded(by_link: Array) -> Array:
            table = np.zeros(agents.shape + by_link.shape[1:], by_link.dtype)
            table[rows, places] = by_link
            return table

        weights, value = padded(links.weights * (rounds > 0)), padded(values)
        split = self.setup.layout.split
        return Neighbour(agents, weights, split(value), padded(rounds), padded(copies.fresh))

    @property
    def directed(self) -> bool:
        return self.setup.config.directed

    @property
    def changing(self) -> bool:
        return self.setup.config.changing

    @property
    def out_degree(self) -> Any:
        return self.inputs.neighbours.out_degrees[0][self._rows].copy()

    @property
    def triggered(self) -> Any:
        return self.state["triggered"][self._rows].copy()

    @property
    def sends_by_threshold(self) -> bool:
        config = self.setup.config
        return isinstance(
            config.algorithm.trigger_for(config.trigger), AutoTrigger | DynamicTrigger
        )

    @property
    def sent(self) -> Any:
        return self._as_published(self.state["broadcast"][self._rows].copy())

    @property
    def encoding_error(self) -> Any:
        decoded = self.state["broadcast"]
        unencoded = self.state.get("unencoded", decoded)
        return self._as_published(unencoded[self._rows] - decoded[self._rows])

    @cached_property
    def rng(self) -> Any:
        return self._generator(self.t)

    @cached_property
    def agent_rng(self) -> Any:
        return self._generator(0)

    @cached_property
    def shared_rng(self) -> np.random.Generator:
        return generator(self.setup.config.seed, "every agent", 0, self.t)

    def _generator(self, t: int) -> Any:
        return BatchGenerator(self.setup.config.seed, self.agents, self.setup.agents, t)

    def _points(self, point: ArrayLike) -> Array:
        return shaped(point, self.direction.shape, "a query point")

    def _query(self, point: ArrayLike) -> Array:
        if self.setup.estimator.delays:
            raise RunError("delayed feedback comes only through now.estimate()")
        return self._points(point)[:, None]

    def _as_published(self, vectors: Array) -> Any:
        if self.setup.slots:
            vectors = vectors.reshape(len(vectors), self.setup.slots.count, -1)
        return self.setup.layout.split(vectors)

    def _with_own(self, share: Array, own: Any, sums: Array) -> Any:
        layout = self.setup.layout
        mixed = share * (
            self.state["broadcast"][self._rows] if own is None else layout.join(own, self._leading)
        )
        mixed += sums
        return layout.split(mixed)

    def _weighted_sums(self, rule: str, fresh: bool = False) -> tuple[Array, Array]:
        if (rule, fresh) not in self._sums:
            if self.setup.slots:
                raise RunError("with per_neighbour, read each message from now.neighbours")
            copies = self.inputs.neighbours
            weights = copies.links.weights
            if rule != "mixing":
                weights = np.ones(len(weights))
            if rule == "pushing":
                weights /= 1 + copies.out_degrees[1]
            self._sums[rule, fresh] = copies.weighted_sums(
                weights * copies.fresh if fresh else weights
            )
        sums, used = self._sums[rule, fresh]
        return sums[self._rows], used[self._rows]
