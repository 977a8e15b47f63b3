"""The adversaries."""

from coordinator.problems.adversary import Adversary
from coordinator.problems.own import ExternalAdversary, OwnAdversary
from coordinator.problems.regression import RegressionAdversary
from coordinator.problems.tracking import TrackingAdversary
from protocol.plugins import Problem
from protocol.scenario import Scenario
from protocol.settings.problems import External, Regression, Tracking


def build_adversary(scenario: Scenario) -> Adversary:
    match scenario.problem:
        case Regression() as settings:
            return RegressionAdversary(settings, scenario)
        case Tracking() as settings:
            return TrackingAdversary(settings, scenario)
        case External() as settings:
            return ExternalAdversary(settings, scenario)
        case Problem() as problem:
            return OwnAdversary(problem, scenario)
    raise NotImplementedError(scenario.problem.kind)
