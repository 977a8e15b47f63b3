"""The agents' core: k agents that step together, with no I/O and no clock.

A process of the testbed holds one agent by default. The simulator holds them all.
"""

import numpy as np

from hushnet.agents.parts.broadcaster import Broadcaster
from hushnet.agents.parts.oracle import Oracle
from hushnet.agents.parts.plugin_sending import CodecError
from hushnet.agents.state import State, StepInputs
from hushnet.agents.stepping.stepper import Stepper
from hushnet.protocol.arrays import Array, Arrays, all_finite, pack, unpack
from hushnet.protocol.config.agent_config import AgentConfig, Decisions
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.copies import NeighbourValues
from hushnet.protocol.model.functions import Family
from hushnet.protocol.model.noise import MeasurementNoise
from hushnet.protocol.model.streams import Directions
from hushnet.protocol.plugins.checking import agent_error
from hushnet.protocol.plugins.families import build_family


class Batch:
    def __init__(self, config: AgentConfig, agents: range, family: Family | None = None) -> None:
        spec = config.spec
        self.agents = agents
        self.broadcaster = Broadcaster(config, agents)
        domain = spec.decision_set().of_agents(slice(agents.start, agents.stop))
        self._stepper = Stepper(config, agents, domain, self.broadcaster)
        self.slots = self._stepper.slots
        self._family = family or build_family(spec)
        self._feedback = config.algorithm.allowed_feedback()
        self._directions = Directions(config.seed, config.population, spec.dimension, agents)
        self._noise = MeasurementNoise.of(spec.measurement_noise, config.seed, agents)
        try:
            self.state = self._stepper.start(spec.starting_points(domain, config.seed, agents))
        except CodecError as error:
            raise agent_error(error.cause, agents[error.row], 1) from None
        self._require_decodable(self.state, 1)

    def decisions(self) -> Decisions:
        return Decisions(*map(self.state.__getitem__, Decisions._fields))

    def step(
        self, t: int, functions: Arrays, neighbours: NeighbourValues, active: Array | None = None
    ) -> None:
        """Run round t. An agent that is not active keeps its state and publishes nothing."""
        before = self.state
        if active is not None and not active.any():
            self.state = {**before, "triggered": active}
            return
        oracle = Oracle(self._family, functions, self._feedback, self._noise and self._noise.at(t))
        now = StepInputs(t, oracle, neighbours, self._directions.at(t), active)
        try:
            after = self._stepper.step(before, now)
        except CodecError as error:
            raise agent_error(error.cause, self.agents[error.row], t) from None
        if active is not None:
            after = {
                name: np.where(active.reshape(-1, *[1] * (new.ndim - 1)), new, before[name])
                for name, new in after.items()
            }
            after["triggered"] &= active
        self._require_decodable(after, t)
        self.state = after

    def private_state(self, rows: slice = slice(None)) -> bytes:
        """The state that is not in `Decisions`. The coordinator keeps it without reading it."""
        if len(self.state) == len(Decisions._fields):
            return b""
        return pack({k: v[rows] for k, v in self.state.items() if k not in Decisions._fields})

    def restore(self, decisions: Decisions, private_state: bytes) -> None:
        state = {name: np.array(column) for name, column in decisions._asdict().items()}
        for name, column in (unpack(private_state) if private_state else {}).items():
            is_array = isinstance(column, np.ndarray)
            state[name] = column if is_array else np.fromiter(column, object, len(column))
        self.state = state

    def _require_decodable(self, state: State, t: int) -> None:
        """A number may be finite, and yet too large for its codec."""
        if not self.broadcaster.codec.exact and not all_finite(state["broadcast"]):
            row = np.isfinite(state["broadcast"]).all(axis=1).argmin()
            raise RunError(
                f"agent {self.agents[row]}, round {t}: its publication is not finite (NaN or "
                "infinity) once it is encoded, so the run stopped before any neighbour received it"
            )
