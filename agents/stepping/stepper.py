"""Runs an algorithm for a batch: its state, its step, and the trigger check of what it returns."""

import math
from typing import Any

import numpy as np

from hushnet.agents.parts.broadcaster import Broadcaster
from hushnet.agents.parts.estimators import Estimator
from hushnet.agents.parts.triggers import TriggerInputs
from hushnet.agents.state import State, StepInputs
from hushnet.agents.stepping.layout import Layout, shaped
from hushnet.agents.stepping.one_agent import OneAgentAtATime
from hushnet.agents.stepping.step import Setup, Step
from hushnet.protocol.arrays import Array, all_finite
from hushnet.protocol.config.agent_config import AgentConfig
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.plugins.checking import users_code
from hushnet.protocol.plugins.contexts import AgentState, Proposal

# The attributes of `me` that are not the algorithm's own state.
_GIVEN = frozenset(("x", "q", "agent", "spec"))


class Stepper:
    def __init__(
        self, config: AgentConfig, agents: range, domain: Domain, broadcaster: Broadcaster
    ) -> None:
        self._config, self._agents, self._broadcaster = config, agents, broadcaster
        self._algorithm = algorithm = config.algorithm
        self._rule = algorithm if algorithm.vectorised else OneAgentAtATime(algorithm)
        self._domain, self._metrics = domain, tuple(algorithm.declared("metrics"))
        self._ids = np.array(agents)
        self._ids.flags.writeable = False
        self.slots = config.slots()
        self._leading = (len(agents), self.slots.count) if self.slots else (len(agents),)

    def start(self, x: Array) -> State:
        """Round 1's state, given a point of X for each agent."""
        if self._config.spec.start == "uniform":
            x = self._domain.shrunk(x, self._algorithm.probe_schedule(1, self._domain.radius)[0])
        q = np.zeros((len(x), self._config.spec.constraints))
        me = AgentState(agent=self._ids, spec=self._config.spec, x=x.copy(), q=q)
        if self.slots:
            me.neighbours, me.listening = (
                self.slots.table[self._ids],
                self.slots.listening[self._ids],
            )
        with users_code(self._agents, 1):
            publication = self._rule.start(me)
            layout = Layout(publication, self._leading)
            value = layout.join(publication, self._leading).reshape(len(x), -1).copy()
            # The prefix keeps the algorithm's names apart from those of triggers and estimators.
            self._keys = {name: f"me.{name}" for name in vars(me) if name not in _GIVEN}
            self._names = set(vars(me))
            state = self._state_of(me, {"x": x, "q": q})
        estimator = Estimator(self._config)
        self._setup = Setup(
            self._config, self._agents, self._ids, self._domain, estimator, layout, self.slots
        )
        self._require_valid(state, value, 1)
        return state | estimator.start(len(x)) | self._broadcaster.start(value, layout.widths)

    def step(self, state: State, inputs: StepInputs) -> State:
        """Round t + 1's state."""
        # The algorithm gets copies, because it may write into them.
        own = {name: state[key].copy() for name, key in self._keys.items()}
        x, q = state["x"].copy(), state["q"].copy()
        me = AgentState(agent=self._ids, spec=self._config.spec, x=x, q=q, **own)
        now, k = Step(self._setup, state, inputs), len(self._ids)
        with users_code(self._agents, inputs.t):
            result = self._rule.step(me, now)
            proposal = result if isinstance(result, Proposal) else Proposal(result)
            value = self._setup.layout.join(proposal.value, self._leading).reshape(k, -1)
            after = self._state_of(me, state)
            if now.queues is None and self._setup.estimator.delays:
                # A delay is counted in rounds, so the queues must advance in every round.
                now.estimate()
            change = proposal.change
            if change is not None:
                change = self._for_each_agent(change, "its change")
            threshold = self._threshold(proposal, inputs.t + 1)
        self._require_valid(after, value, inputs.t, inputs.active)
        after |= now.queues or {}
        return after | self._broadcaster.check(
            state, TriggerInputs(inputs, value, threshold, change)
        )

    def _threshold(self, proposal: Proposal, t: int) -> Array | float:
        threshold: Any = proposal.threshold
        if threshold is None:
            threshold = self._algorithm.threshold(t)
        if isinstance(threshold, float) and not math.isnan(threshold):
            return threshold
        return self._for_each_agent(threshold, "its threshold")

    def _for_each_agent(self, given: Any, what: str) -> Array:
        """A NaN would silence the agent for good, because no comparison with it holds."""
        each = np.full(len(self._ids), given) if np.ndim(given) == 0 else given
        numbers = shaped(each, self._ids.shape, what)
        if np.isnan(numbers).any():
            raise RunError(f"{what} is NaN")
        return numbers

    def _state_of(self, me: AgentState, before: State) -> State:
        attributes, k = vars(me), len(self._ids)
        state = {
            "x": shaped(me.x, before["x"].shape, "its decision"),
            "q": shaped(me.q, before["q"].shape, "its dual variable"),
        }
        if attributes.keys() != self._names:
            name = min(attributes.keys() ^ self._names)
            raise RunError(f"me.{name} must be set in start, and kept, in a vectorised algorithm")
        for name, key in self._keys.items():
            state[key] = value = np.asarray(attributes[name])
            if value.shape != before.get(key, value).shape:
                raise RunError(
                    f"me.{name} changed its shape from {before[key].shape} to {value.shape}"
                )
            numeric = value.dtype.kind in "biufc" or self._rule is not self._algorithm
            if value.shape[:1] != (k,) or not numeric:
                raise RunError(f"me.{name} must be an array of numbers with one row for each agent")
        state["metrics"] = np.empty((k, len(self._metrics)))
        for column, name in enumerate(self._metrics):
            state["metrics"][:, column] = shaped(getattr(me, name), (k,), f"its metric {name}")
        return state

    def _require_valid(
        self, state: State, value: Array, t: int, active: Array | None = None
    ) -> None:
        """Outside X, the metrics and regret have no meaning."""
        x, q, domain = state["x"], state["q"], self._domain
        outside = domain.outside(x)
        if all_finite(x) and all_finite(q) and all_finite(value) and not np.count_nonzero(outside):
            return
        findings = [
            (
                ~np.isfinite(values).all(axis=1),
                f"its {what} is not finite (NaN or infinity), so the run stopped before any "
                "neighbour received it",
            )
            for what, values in (("decision", x), ("dual variable", q), ("publication", value))
        ]
        findings.append(
            (
                outside,
                f"its decision is outside the {domain.name}. "
                "Use me.x = now.project(...), or make the set larger",
            )
        )
        for wrong, finding in findings:
            if (rows := np.flatnonzero(wrong if active is None else wrong & active)).size:
                raise RunError(f"agent {self._agents[rows[0]]}, round {t}: {finding}")
