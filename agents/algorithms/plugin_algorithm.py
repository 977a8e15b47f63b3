"""Runs a user's one-agent algorithm for each agent of a batch."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushnet.agents.algorithm import State, StepInputs
from hushnet.agents.parts.broadcaster import Broadcaster
from hushnet.agents.parts.estimators import Estimator
from hushnet.agents.parts.plugin_sending import pack_state, unpack_state
from hushnet.agents.parts.triggers import Proposal
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.errors import RunError
from hushnet.protocol.plugins import interface as plugins
from hushnet.protocol.plugins.checking import checked, users_code
from hushnet.protocol.plugins.contexts import AgentState, Estimates, Neighbour, StepContext

# A plugin's projection may end this far outside X, as a share of the radius.
_ROUNDING = 1e-6


class Layout:
    """Converts between the arrays of a publication and one flat vector."""

    def __init__(self, example: Any) -> None:
        self._is_tuple = isinstance(example, tuple)
        self._shapes = [np.shape(part) for part in (example if self._is_tuple else (example,))]
        self.widths = [math.prod(shape) for shape in self._shapes]
        self._ends = np.cumsum(self.widths)
        if not self._shapes or not self._ends[-1]:
            raise RunError("start must return at least one number to publish")

    def join(self, publication: Any) -> Array:
        parts = publication if self._is_tuple else (publication,)
        if not isinstance(parts, tuple) or len(parts) != len(self._shapes):
            raise RunError(f"expected a tuple of {len(self._shapes)} arrays, as start returned")
        pairs = zip(parts, self._shapes, strict=True)
        return np.concatenate([checked(v, shape, "its publication").ravel() for v, shape in pairs])

    def split(self, vector: Array) -> Any:
        pieces = np.split(vector.copy(), self._ends[:-1])
        parts = tuple(v.reshape(shape) for v, shape in zip(pieces, self._shapes, strict=True))
        return parts if self._is_tuple else parts[0]


class PluginAlgorithm:
    def __init__(
        self,
        plugin: plugins.Algorithm,
        config: AgentConfig,
        agents: range,
        broadcaster: Broadcaster,
    ) -> None:
        self.config, self.agents = config, agents
        self.domain = config.spec.decision_set()
        self.estimator = Estimator(config)
        self._plugin, self._broadcaster = plugin, broadcaster

    def start(self, x: Array) -> State:
        state = {
            "x": x / 2,  # ξ_1 = 1/2
            "q": np.zeros((len(x), self.config.spec.constraints)),
            "plugin_state": np.empty(len(x), object),
        }
        publications = []
        for row, agent in enumerate(self.agents):
            me = AgentState(x=state["x"][row].copy(), q=state["q"][row].copy(), agent=agent)
            with users_code(agent, 1):
                publication = self._plugin.start(me)
                if not row:
                    self.layout = Layout(publication)
                publications.append(self.layout.join(publication))
                _save_agent(me, state, row)
        self._require_inside(state["x"], 1)
        self._broadcaster.codec = self._broadcaster.codec.for_arrays(self.layout.widths)
        broadcast = self._broadcaster.start(np.array(publications))
        return {**state, **self.estimator.start(len(x)), **broadcast}

    def step(self, state: State, now: StepInputs) -> State:
        kept = ("x", "q", "plugin_state", *self.estimator.start(0))
        after = {name: state[name].copy() for name in kept}
        publications = state["broadcast"].copy()
        # Σ weight·copy and Σ weight, and every link's copy, for all the agents at once.
        sums = now.neighbours.weighted_sums(now.neighbours.links.weights)
        copies = now.neighbours.values(), now.neighbours.published()
        for row, agent in enumerate(self.agents):
            if now.active is None or now.active[row]:
                me = unpack_state(
                    state["plugin_state"][row], x=state["x"][row].copy(), q=state["q"][row].copy()
                )
                view = AgentStep(self, state, after, now, row, sums, copies)
                with users_code(agent, now.t):
                    publications[row] = self.layout.join(self._plugin.step(me, view))
                    _save_agent(me, after, row)
                    view.finish()
        self._require_inside(after["x"], now.t)
        with users_code(self.agents.start, now.t):
            threshold = float(self._plugin.threshold(now.t + 1))
            if math.isnan(threshold):
                raise RunError("its threshold is NaN")
        return {**after, **self._broadcaster.check(state, Proposal(now, publications, threshold))}

    def _require_inside(self, x: Array, t: int) -> None:
        """Stop the run if a decision is outside X, where the metrics and regret have no meaning."""
        outside = self.domain.sizes(x) > self.domain.radius * (1 + _ROUNDING)
        if outside.any():
            raise RunError(
                f"agent {self.agents[outside.argmax()]}, round {t}: its decision is outside the "
                f"{self.config.spec.domain} of radius {self.domain.radius:g}. "
                "Use me.x = now.project(...), or raise problem.radius"
            )


class AgentStep(StepContext):
    """One agent's view of its batch's round."""

    def __init__(
        self,
        algorithm: PluginAlgorithm,
        before: State,
        after: State,
        now: StepInputs,
        row: int,
        sums: tuple[Array, Array],
        copies: tuple[Array, Array],
    ) -> None:
        config = algorithm.config
        super().__init__(
            config.seed, "own algorithm", config.population, algorithm.agents[row], now.t
        )
        self._algorithm, self._before, self._after = algorithm, before, after
        self._row, self._sums, self._copies = row, sums, copies
        rows = slice(row, row + 1)
        self._now = StepInputs(
            now.t, now.oracle.of_rows(rows), now.neighbours, now.direction[rows], None
        )
        self.direction: Array = now.direction[row].copy()
        self._estimated = False
        self.radius = algorithm.domain.radius
        # δ_t of Theorem 2: a step this long from a projected decision stays inside X.
        self.delta = self.radius / (now.t + 1)

    def estimate(self) -> Estimates:
        self._estimated = True
        estimator, rows = self._algorithm.estimator, slice(self._row, self._row + 1)
        state = {name: values[rows] for name, values in self._before.items()}
        estimates, delayed = estimator.estimate(state, self._now, state["x"], self.delta)
        for name, queue in delayed.items():
            self._after[name][rows] = queue
        return Estimates(*(values[0] for values in estimates))

    def finish(self) -> None:
        """Queue this round's delayed feedback, even if the plugin did not call `estimate`.

        A delay is counted in rounds, so the queue must advance in every round.
        """
        if not self._estimated and self._algorithm.config.algorithm.delays() != (0, 0):
            self.estimate()

    def loss(self, point: ArrayLike) -> float:
        return float(self._now.oracle.loss(self._query(point))[0, 0])

    def constraints(self, point: ArrayLike) -> Array:
        return np.asarray(self._now.oracle.constraints(self._query(point))[0, 0])

    def mix(self, own: Any = None) -> Any:
        layout, (sums, used) = self._algorithm.layout, self._sums
        own_value = self._before["broadcast"][self._row] if own is None else layout.join(own)
        return layout.split((1.0 - used[self._row]) * own_value + sums[self._row])

    def project(self, x: ArrayLike) -> Array:
        return self._algorithm.domain.project(np.asarray(x, float), 1 / (self.t + 2))

    @property
    def neighbours(self) -> list[Neighbour]:
        neighbours, (values, rounds) = self._now.neighbours, self._copies
        return [
            Neighbour(
                int(neighbours.links.senders[link]),
                float(neighbours.links.weights[link]),
                self._algorithm.layout.split(values[link]),
                int(rounds[link]),
                bool(neighbours.fresh[link]),
            )
            for link in range(*neighbours.links.starts[self._row : self._row + 2])
            if rounds[link]
        ]

    def _query(self, point: ArrayLike) -> Array:
        if self._algorithm.config.algorithm.delays() != (0, 0):
            raise RunError("delayed feedback comes only through now.estimate()")
        return checked(point, self.direction.shape, "a query point")[None, None]


def _save_agent(me: AgentState, state: State, row: int) -> None:
    for name, what in (("x", "its decision"), ("q", "its dual variable")):
        state[name][row] = checked(vars(me).pop(name), state[name].shape[1:], what)
    state["plugin_state"][row] = pack_state(me)
