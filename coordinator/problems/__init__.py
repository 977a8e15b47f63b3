"""The adversaries."""

from collections.abc import Sequence

from hushnet.coordinator.problems.adversary import Adversary
from hushnet.coordinator.problems.batch import BatchAdversary
from hushnet.coordinator.problems.plugin import ExternalAdversary, PluginAdversary
from hushnet.protocol.config.dispatch import Dispatch
from hushnet.protocol.config.problems import External
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.plugins.batch_problem import BatchProblem
from hushnet.protocol.plugins.problem import Problem


def build_adversary(scenario: Scenario, nodes: Sequence[str] | None = None) -> Adversary:
    """`nodes` are the graph's names for the agents, if it has any."""
    match scenario.problem:
        case BatchProblem() as problem:
            return BatchAdversary(problem, scenario)
        case Dispatch() as settings:
            from hushnet.coordinator.problems.dispatch import DispatchAdversary  # slow to import

            return DispatchAdversary(settings, scenario, nodes)
        case External() as settings:
            return ExternalAdversary(settings, scenario)
        case Problem() as problem:
            return PluginAdversary(problem, scenario)
    raise NotImplementedError(scenario.problem.kind)
