"""A resolved scenario has its final numbers of agents and rounds, its graphs and its adversary."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from hushnet.coordinator.graphs import build_topology
from hushnet.coordinator.graphs.graph import Topology
from hushnet.coordinator.problems import build_adversary
from hushnet.coordinator.problems.adversary import Adversary
from hushnet.coordinator.unused_keys.rules import describe_idle, idle_keys
from hushnet.protocol.config.agent_config import AgentConfig, ProblemSpec
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.neighbour_slots import NeighbourSlots

log = logging.getLogger("hushnet")

# The stored name of an algorithm's metric. The prefix keeps it apart from hushnet's arrays.
OWN_METRIC = "mean_{}"
# Rounds are drawn, measured and stored in blocks of about this many numbers.
_BLOCK_NUMBERS = 400_000
_LONGEST_BLOCK = 128
# If rounds are large, a block still has this many, up to five times _BLOCK_NUMBERS in all.
_SHORT_BLOCK = 4


@dataclass(frozen=True)
class ResolvedScenario:
    scenario: Scenario
    topology: Topology
    adversary: Adversary
    # The scenario as the user gave it, and the defaults that replace the usual ones for its files.
    given: Scenario
    defaults: Mapping[str, object] = field(default_factory=dict)
    simulated: bool = False

    @classmethod
    def for_new_run(cls, scenario: Scenario, *, simulated: bool = False) -> Self:
        """The same as `of`, and it warns of each key that will have no effect."""
        resolved = cls.of(scenario, simulated=simulated)
        for key, reason in resolved.idle_keys_written.items():
            log.warning("%s", describe_idle(key, reason))
        return resolved

    @classmethod
    def of(cls, scenario: Scenario, *, simulated: bool = False) -> Self:
        """Files may decide the number of agents and of rounds, where the user did not."""
        given, defaults = scenario, dict[str, object]()
        table = scenario.problem if isinstance(scenario.problem, TableProblem) else None
        shared = scenario.problem.declared("shared")
        if (table or shared) and not getattr(scenario.graph, "directed", False):
            defaults["graph.weights"] = "metropolis"
        if table:
            defaults |= table.defaults()
        if shared:
            # What an agent buys balances what its neighbours sell only if their copies are current.
            defaults["network.delivery"] = "catch-up"
        scenario = _with_defaults(scenario, defaults)
        topology, most_rounds = None, None
        if scenario.graph.names_agents:
            topology = build_topology(scenario)
            most_rounds = topology.epochs and topology.epochs * scenario.graph.epoch
            scenario = _fit_to_graph(scenario, topology.agents, most_rounds)
        adversary: Adversary
        if isinstance(scenario.problem, TableProblem):
            from hushnet.coordinator.problems.table.adversary import (
                TableAdversary,  # slow to import
            )

            nodes = topology.names if topology else None
            adversary = rows = TableAdversary(scenario.problem, scenario, nodes, most_rounds)
            defaults |= _step_defaults(scenario, rows.step_settings)
            defaults |= _algorithm_defaults(scenario, rows.spec)
            scenario = _with_defaults(_sized(scenario, rows), defaults)
            topology = topology or build_topology(scenario)
            topology.names = rows.names
        else:
            if most_rounds and "rounds" not in scenario.model_fields_set:
                scenario = scenario.with_settings({"rounds": most_rounds})
            adversary = build_adversary(scenario, topology.names if topology else None)
            defaults |= _algorithm_defaults(scenario, adversary.spec)
            scenario = _with_defaults(_sized(scenario, adversary), defaults)
            topology = topology or build_topology(scenario)
            topology.names = adversary.names or topology.names
        return cls(scenario, topology, adversary, given, defaults, simulated)

    @property
    def names(self) -> list[str]:
        return list(self.topology.names or map(str, range(self.scenario.agents)))

    @property
    def block_length(self) -> int:
        if self.adversary.reactive:
            return 1
        numbers = self.adversary.numbers_per_round + 4 * self.topology.links_per_round
        fitting = _BLOCK_NUMBERS / max(numbers, 1)
        return int(min(_LONGEST_BLOCK, max(fitting, min(_SHORT_BLOCK, 5 * fitting), 1)))

    @cached_property
    def idle_keys(self) -> dict[str, str]:
        """Each dotted key that has no effect in this scenario, and why."""
        constraints = self.adversary.spec.constraints
        return idle_keys(self.scenario, self.topology, constraints, simulated=self.simulated)

    @cached_property
    def idle_keys_written(self) -> dict[str, str]:
        """The idle keys that the user set. Defaults that hushnet filled in need no warning."""
        written = self.given.written()
        return {
            key: reason
            for key, reason in self.idle_keys.items()
            if key in written and not (self.given.is_resolved() and self._is_default(key))
        }

    def _is_default(self, key: str) -> bool:
        *path, name = key.split(".")
        section: Any = self.given
        for step in path:
            section = section[int(step)] if step.isdecimal() else getattr(section, step)
        if name.isdecimal():
            return False
        usual = type(section).model_fields[name].get_default(call_default_factory=True)
        # A stored scenario may have been edited, so either default may have come from hushnet.
        return getattr(section, name) in (usual, self.defaults.get(key, usual))

    def notes(self) -> list[str]:
        """What the summary should say about the scenario and its files."""
        idle = [describe_idle(*pair) for pair in self.idle_keys_written.items()]
        return [*self.topology.notes(), *idle]

    def agent_config(self) -> AgentConfig:
        scenario = self.scenario
        links = self.topology.listed_links().tolist() if scenario.algorithm.per_neighbour else ()
        return AgentConfig(
            seed=scenario.seed,
            population=scenario.agents,
            spec=self.adversary.spec,
            algorithm=scenario.algorithm,
            trigger=scenario.trigger,
            codec=scenario.codec,
            directed=self.topology.directed,
            changing=self.topology.changing,
            possible_links=tuple(links),
        )

    @cached_property
    def messages_per_publication(self) -> int:
        if not self.scenario.algorithm.per_neighbour:
            return 1
        return NeighbourSlots(self.scenario.agents, self.topology.listed_links()).count

    @property
    def measures(self) -> dict[str, str]:
        """The label of each metric that the problem or the algorithm adds."""
        own = self.scenario.algorithm.declared("metrics").items()
        return dict(self.adversary.measures) | {OWN_METRIC.format(k): label for k, label in own}


def _sized(scenario: Scenario, adversary: Adversary) -> Scenario:
    return scenario.with_settings({"agents": adversary.agents, "rounds": adversary.rounds})


def _step_defaults(scenario: Scenario, steps: Mapping[str, float]) -> dict[str, float]:
    """Step size and threshold for a table. With the paper's values, the agents hardly move."""
    algorithm = scenario.algorithm
    if algorithm.kind == "primal-dual" and dict(algorithm)["schedule"] == "theorem2":
        return {f"algorithm.{key}": value for key, value in steps.items()}
    return {}


def _algorithm_defaults(scenario: Scenario, spec: ProblemSpec) -> dict[str, object]:
    algorithm = scenario.algorithm
    declared_exact = scenario.written().get("algorithm.probe_width") == 0
    noisy = spec.noisy and algorithm.feedback_models()[0] != "gradient" and not declared_exact
    defaults = algorithm.defaults_for(spec.decision_set(), noisy=noisy)
    # A stored scenario gains no key, because it must replay even if it is older than that key.
    keys = algorithm.model_fields_set if scenario.is_resolved() else defaults
    return {f"algorithm.{key}": value for key, value in defaults.items() if key in keys}


def _with_defaults(scenario: Scenario, defaults: Mapping[str, object]) -> Scenario:
    written = scenario.written()
    return scenario.with_settings({k: v for k, v in defaults.items() if k not in written})


def _fit_to_graph(scenario: Scenario, nodes: int, most_rounds: int | None) -> Scenario:
    """Give the scenario one agent for each node. Refuse sizes that the graph cannot supply."""
    given = scenario.model_fields_set
    if "agents" in given and scenario.agents != nodes:
        raise InputError(
            f"The graph has {nodes:,} nodes, but agents = {scenario.agents}. Leave agents unset."
        )
    if "rounds" in given and most_rounds and scenario.rounds > most_rounds:
        raise InputError(
            f"The contacts last for {most_rounds:,} rounds, not {scenario.rounds:,}. Leave rounds "
            "unset, raise graph.epoch, or set graph.repeat = true."
        )
    return scenario.with_settings({"agents": nodes})
