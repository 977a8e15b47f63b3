"""Runs an algorithm that is written for one agent as a vectorised one."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushnet.agents.parts.plugin_sending import pack_state, unpack_state
from hushnet.agents.state import StepInputs
from hushnet.agents.stepping.layout import Layout, shaped
from hushnet.agents.stepping.step import Step
from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.domains import lengths
from hushnet.protocol.model.streams import generator
from hushnet.protocol.plugins.checking import users_code
from hushnet.protocol.plugins.contexts import AgentState, Estimates, Neighbour, Proposal
from hushnet.protocol.plugins.interface import Algorithm


class OneAgentAtATime:
    def __init__(self, algorithm: Algorithm) -> None:
        if algorithm.per_neighbour:
            raise InputError(f"{algorithm.kind} has per_neighbour, which needs vectorised = True")
        self._algorithm, self._metrics = algorithm, algorithm.declared("metrics")

    def start(self, me: AgentState) -> Any:
        me.packed = np.empty(len(me.x), object)
        vars(me).update({name: np.zeros(len(me.x)) for name in self._metrics})
        vectors = []
        for row, agent in enumerate(me.agent.tolist()):
            one = AgentState(x=me.x[row].copy(), q=me.q[row].copy(), agent=agent)
            with users_code(agent, 1):
                publication = self._algorithm.start(one)
                if not row:
                    self._layout = Layout(publication)
                vectors.append(self._layout.join(publication).copy())
                self._save(one, me, row)
        return self._layout.split(np.array(vectors))

    def step(self, me: AgentState, now: Step) -> Proposal:
        vectors, shared = now.state["broadcast"].copy(), _SharedQueries(now)
        proposals: dict[int, Proposal] = {}
        active = now.inputs.active
        for row in range(len(vectors)) if active is None else np.flatnonzero(active).tolist():
            one = unpack_state(me.packed[row], x=me.x[row].copy(), q=me.q[row].copy())
            view = AgentStep(shared, row)
            with users_code(view.agent, now.t):
                result = self._algorithm.step(one, view)
                if isinstance(result, Proposal):
                    proposals[row], result = result, result.value
                vectors[row] = self._layout.join(result)
                self._save(one, me, row)
                view.finish()
        now.queues = shared.queues
        if not proposals:
            return Proposal(self._layout.split(vectors))
        change = lengths(vectors - now.state["broadcast"])
        threshold = np.full(len(vectors), float(self._algorithm.threshold(now.t + 1)))
        for row, proposal in proposals.items():
            if proposal.change is not None:
                change[row] = shaped(proposal.change, (), "its change")
            if proposal.threshold is not None:
                threshold[row] = shaped(proposal.threshold, (), "its threshold")
        return Proposal(self._layout.split(vectors), change, threshold)

    def _save(self, one: AgentState, me: AgentState, row: int) -> None:
        me.x[row] = shaped(vars(one).pop("x"), me.x.shape[1:], "its decision")
        me.q[row] = shaped(vars(one).pop("q"), me.q.shape[1:], "its dual variable")
        for name in self._metrics:
            getattr(me, name)[row] = shaped(getattr(one, name), (), f"its metric {name}")
        me.packed[row] = pack_state(one)


class _SharedQueries:
    """Most agents ask for the same estimate, so it is made once for the whole batch."""

    def __init__(self, batch: Step) -> None:
        self.batch = batch
        self.queues = {name: batch.state[name].copy() for name in batch.setup.estimator.delays}

    @cached_property
    def usual(self) -> tuple[Estimates, Step]:
        step = self.alone(slice(None))
        return step.estimate(), step

    def alone(self, rows: slice) -> Step:
        """A step of some agents, with its own count of queries."""
        batch, inputs = self.batch, self.batch.inputs
        oracle, direction = inputs.oracle.of_rows(rows), inputs.direction[rows]
        state = {name: batch.state[name][rows] for name in ("x", *self.queues)}
        setup = replace(batch.setup, domain=batch.domain.of_agents(rows))
        return Step(setup, state, StepInputs(batch.t, oracle, inputs.neighbours, direction, None))


class AgentStep(Step):
    """One agent's view of its batch's round."""

    def __init__(self, shared: _SharedQueries, row: int) -> None:
        batch = shared.batch
        self.setup, self.state, self.inputs = batch.setup, batch.state, batch.inputs
        self.t, self.agents, self.agent = batch.t, batch.agents, batch.setup.agents[row]
        self.domain, self.radius, self.delta = (
            batch.domain.of_agents(row),
            batch.radius,
            batch.delta,
        )
        self.direction = batch.direction[row]
        self._shrink, self._sums = batch._shrink, batch._sums
        self._shared, self._rows, self._leading = shared, row, ()
        self._row = row
        self._estimated = self._used_shared = False

    def estimate(
        self,
        at: ArrayLike | None = None,
        *,
        direction: ArrayLike | None = None,
        clip: bool = True,
        symmetric: bool = False,
    ) -> Estimates:
        usual = at is None and direction is None and clip and not symmetric
        if usual and not self._used_shared and "_own" not in vars(self):
            (estimates, step), row, self._used_shared = self._shared.usual, self._row, True
        else:
            step, row = self._own, 0
            at, direction = (v if v is None else self._points(v)[None] for v in (at, direction))
            estimates = step.estimate(at, direction=direction, clip=clip, symmetric=symmetric)
        for name, queue in (step.queues or {}).items():
            self._shared.queues[name][self._row] = queue[row]
        self._estimated = True
        gradient, violation, violation_gradient = estimates
        return Estimates(gradient[row], violation[row], violation_gradient[row])

    def finish(self) -> None:
        """A delay is counted in rounds, so the queues must advance in every round."""
        if self._shared.queues and not self._estimated:
            self.estimate()

    def loss(self, point: ArrayLike) -> float:
        return float(self._own.loss(self._points(point)[None])[0])

    def constraints(self, point: ArrayLike) -> Array:
        return np.asarray(self._own.constraints(self._points(point)[None])[0])

    @cached_property
    def neighbours(self) -> list[Neighbour]:
        copies, split = self.inputs.neighbours, self.setup.layout.split
        links = slice(*copies.links.starts[self._row : self._row + 2])
        fields = zip(
            copies.links.senders[links].tolist(),
            copies.links.weights[links].tolist(),
            map(split, copies.values(links)),
            copies.published(links).tolist(),
            copies.fresh[links].tolist(),
            strict=True,
        )
        return [one for one in map(Neighbour._make, fields) if one.round]

    @cached_property
    def _own(self) -> Step:
        step = self._shared.alone(slice(self._row, self._row + 1))
        if self._used_shared:
            # The shared estimate counts against this agent's queries too.
            step.estimate()
        return step

    def _generator(self, t: int) -> np.random.Generator:
        return generator(self.setup.config.seed, "own algorithm", self.agent, t)
