"""The adversaries."""

from coordinator.problems.adversary import Adversary
from coordinator.problems.regression import RegressionAdversary
from coordinator.problems.tracking import TrackingAdversary
from protocol.scenario import Scenario
from protocol.settings.problems import Regression, Tracking


def build_adversary(scenario: Scenario) -> Adversary:
    match scenario.problem:
        case Regression() as settings:
            return RegressionAdversary(settings, scenario)
        case Tracking() as settings:
            return TrackingAdversary(settings, scenario)
    raise NotImplementedError(scenario.problem.kind)
