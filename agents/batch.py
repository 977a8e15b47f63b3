"""The agents' core: k agents that step together, with no I/O and no clock.

A process of the testbed holds one agent by default. The simulator holds them all.
"""

import numpy as np

from agents.algorithm import Round, State
from agents.assembly import build_algorithm, build_broadcaster
from agents.oracle import Oracle
from agents.own_sending import CodecError
from protocol.arrays import Array, Arrays, all_finite, pack, unpack
from protocol.brief import Brief, Decisions
from protocol.copies import Inbox
from protocol.errors import RunError
from protocol.families import build_family
from protocol.functions import Family
from protocol.plugins import blame
from protocol.streams import Directions


class Batch:
    def __init__(self, brief: Brief, agents: range, family: Family | None = None) -> None:
        task = brief.task
        self.agents = agents
        self.broadcaster = build_broadcaster(brief, agents)
        self._algorithm = build_algorithm(brief, agents, self.broadcaster)
        self._family = family or build_family(task)
        self._feedback = brief.algorithm.feedback_models()
        self._directions = Directions(brief.seed, brief.population, task.dimension, agents)
        x = task.decision_set().draw(brief.seed, agents, task.dimension)
        try:
            self.state = self._algorithm.start(x if task.start == "uniform" else np.zeros_like(x))
        except CodecError as error:
            raise blame(error.cause, agents[error.row], 1) from None
        self._require_finite(self.state, 1)

    def decisions(self) -> Decisions:
        state = self.state
        return Decisions(
            state["x"], state["q"], state["triggered"], state["broadcast"], state["payload_size"]
        )

    def step(self, t: int, functions: Arrays, inbox: Inbox, active: Array | None = None) -> None:
        """Play round t. An agent that is not active keeps its state and stays silent."""
        before = self.state
        if active is not None and not active.any():
            self.state = {**before, "triggered": active}
            return
        oracle = Oracle(self._family, functions, self._feedback)
        now = Round(t, oracle, inbox, self._directions.at(t), active)
        try:
            after = self._algorithm.step(before, now)
        except CodecError as error:
            raise blame(error.cause, self.agents[error.row], t) from None
        if active is not None:
            after = {
                name: np.where(active.reshape(-1, *[1] * (new.ndim - 1)), new, before[name])
                for name, new in after.items()
            }
            after["triggered"] &= active
        self._require_finite(after, t)
        self.state = after

    def private_state(self, rows: slice = slice(None)) -> bytes:
        """The state beyond the Decisions. The coordinator keeps it without reading it."""
        if len(self.state) == len(Decisions._fields):
            return b""
        return pack({k: v[rows] for k, v in self.state.items() if k not in Decisions._fields})

    def restore(self, decisions: Decisions, private_state: bytes) -> None:
        state = {name: np.array(column) for name, column in decisions._asdict().items()}
        for name, column in (unpack(private_state) if private_state else {}).items():
            is_array = isinstance(column, np.ndarray)
            state[name] = column if is_array else np.fromiter(column, object, len(column))
        self.state = state

    def _require_finite(self, state: State, t: int) -> None:
        x, q, broadcast = state["x"], state["q"], state["broadcast"]
        if all_finite(x) and all_finite(q) and all_finite(broadcast):
            return
        for what, values in (("decision", x), ("dual variable", q), ("publication", broadcast)):
            if (rows := np.flatnonzero(~np.isfinite(values).all(axis=1))).size:
                raise RunError(
                    f"agent {self.agents[rows[0]]}, round {t}: its {what} is not finite "
                    "(NaN or infinity), so the run stopped before any neighbour heard it"
                )
