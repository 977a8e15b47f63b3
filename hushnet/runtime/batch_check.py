"""Checks that an algorithm gives the same bits in a batch and for one agent alone."""

from dataclasses import dataclass

from hushnet.agents.batch import Batch
from hushnet.coordinator.world import RoundState, World
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import MismatchError
from hushnet.protocol.plugins.interface import Algorithm
from hushnet.runtime.simulator import ScenarioLike, Simulation, exact_arithmetic, resolve

_FAULTS = (
    {"kind": "loss", "probability": 0.2, "start": 10},
    {"kind": "crash", "agents": [2], "start": 15, "stop": 18},
)


def check_batching(subject: Algorithm | ScenarioLike) -> int:
    """Step every agent both in one batch, as the simulator does, and alone, as a process does.

    Raises RunError at the first bit that differs, and otherwise returns the rounds compared. An
    algorithm by itself is run on a small form of the paper's example, with a few faults.
    """
    if isinstance(subject, Algorithm):
        graph = {"probability": 0.4}
        subject = Scenario(agents=9, rounds=30, graph=graph, faults=_FAULTS, algorithm=subject)
    resolved = resolve(subject)
    simulation, config = Simulation(world := World(resolved)), resolved.agent_config()
    with exact_arithmetic():
        alone = [Batch(config, range(agent, agent + 1)) for agent in range(config.population)]
        _require_same(simulation.batch, alone, 0)
        for t in range(1, resolved.scenario.rounds + 1):
            round_state = world.open()
            neighbours, functions = world.deliver(round_state), round_state.functions()
            active = round_state.active
            for agent, one in enumerate(alone):
                row = slice(agent, agent + 1)
                own = {name: values[row] for name, values in functions.items()}
                heard = neighbours.of_agent(agent, _AgentSchedule(round_state, agent))
                one.step(t, own, heard, None if active is None else active[row])
                # A process that restarts has only what it reported.
                one.restore(one.decisions(), one.private_state())
            simulation.batch.step(t, functions, neighbours, active)
            _require_same(simulation.batch, alone, t)
            world.commit(round_state, simulation.batch.decisions())
    return resolved.scenario.rounds


@dataclass
class _AgentSchedule:
    whole: RoundState
    agent: int

    def messages_sent(self) -> Array:
        return self.whole.messages_sent()[[self.agent]]

    def out_degrees(self) -> tuple[Array, Array]:
        own, by_link = self.whole.out_degrees()
        return own[[self.agent]], by_link[self.whole.graph.receivers == self.agent]

    def largest_degree(self) -> int:
        return self.whole.largest_degree()


def _require_same(batch: Batch, alone: list[Batch], t: int) -> None:
    for agent, one in enumerate(alone):
        for name, values in batch.state.items():
            together, apart = values[agent : agent + 1].tolist(), one.state[name].tolist()
            # Text tells −0.0 from 0.0, and finds one NaN equal to another.
            if repr(together) != repr(apart):
                when = f"after round {t}" if t else "after start"
                raise MismatchError(
                    f"agent {agent}'s {name} differs {when}: it is {together[0]} in a batch and "
                    f"{apart[0]} alone. The usual causes are a sum or a norm over all agents, a "
                    "product of two matrices in place of np.matvec or np.vecmat, and random "
                    "numbers or state from outside `me` and `now`"
                )
