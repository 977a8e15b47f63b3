"""A scenario made concrete: its sizes settled, and its graphs and adversary built."""

from dataclasses import dataclass
from typing import Self

from coordinator.graphs import build_topology
from coordinator.graphs.graph import Topology
from coordinator.problems import build_adversary
from coordinator.problems.adversary import Adversary
from protocol.brief import Brief
from protocol.scenario import Scenario

# Rounds are drawn, measured and stored in blocks of about this many numbers.
_BLOCK_NUMBERS = 400_000
_LONGEST_BLOCK = 128


@dataclass(frozen=True)
class Setting:
    scenario: Scenario
    topology: Topology
    adversary: Adversary

    @classmethod
    def of(cls, scenario: Scenario) -> Self:
        """Files may decide the number of agents and of rounds, where the user did not."""
        topology = None
        if scenario.graph.names_agents:
            topology = build_topology(scenario)
            scenario = scenario.with_settings({"agents": topology.agents})
        adversary = build_adversary(scenario)
        scenario = scenario.with_settings({"agents": adversary.agents, "rounds": adversary.rounds})
        return cls(scenario, topology or build_topology(scenario), adversary)

    @property
    def names(self) -> list[str]:
        return list(self.topology.names or map(str, range(self.scenario.agents)))

    @property
    def block_length(self) -> int:
        if self.adversary.reactive:
            return 1
        numbers = self.adversary.numbers_per_round + 4 * self.topology.links_per_round
        return max(1, min(_LONGEST_BLOCK, int(_BLOCK_NUMBERS / max(numbers, 1))))

    def brief(self) -> Brief:
        scenario = self.scenario
        return Brief(
            seed=scenario.seed,
            population=scenario.agents,
            task=self.adversary.task,
            algorithm=scenario.algorithm,
            trigger=scenario.trigger,
            codec=scenario.codec,
        )
