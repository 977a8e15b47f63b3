"""The adversaries for plugin problems and external problems."""

from typing import Any

import numpy as np

from hushnet.coordinator.problems.adversary import Adversary, spec_of
from hushnet.coordinator.problems.shared import own_limits, with_own_sharing
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.problems import External
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.plugins.checking import WHOSE, numeric_arrays, users_code
from hushnet.protocol.plugins.contexts import DrawContext
from hushnet.protocol.plugins.families import plugin_constraints
from hushnet.protocol.plugins.problem import Problem


class PluginAdversary(Adversary):
    """Calls the plugin's `draw` once for each agent."""

    reactive = True

    def __init__(self, problem: Problem, scenario: Scenario) -> None:
        self._problem, self._seed, self.agents = problem, scenario.seed, scenario.agents
        self._previous: Array | None = None
        self._memory: dict[Any, Any] = {}
        # Round 1 is drawn now, to learn its size and how many constraints there are.
        self._first = first = self._draw(1)
        limits = own_limits(problem, scenario)
        # This uses three points and a step uses fewer. So if a vectorised function returns its
        # values along the wrong axis, the shape check fails in at least one of the two places.
        spec = spec_of(problem, problem.dimension, 0, None)
        counts, points = [], np.full((3, problem.dimension), spec.decision_set().centre)
        for agent in range(self.agents):
            with users_code(agent, 1):
                data = {name: values[0, agent].copy() for name, values in first.items()}
                del data[WHOSE]
                counts.append(plugin_constraints(problem, points.copy(), data).shape[1])
        spec = spec.model_copy(update={"constraints": max(counts)})
        if problem.declared("shared"):
            spec = with_own_sharing(spec, problem, limits, first, self.agents)
        numbers = problem.dimension + sum(values[0, 0].size for values in first.values())
        super().__init__(spec, self.agents, scenario.rounds, numbers)

    def draw(self, first: int, count: int) -> Arrays:
        return self._first if first == 1 else self._draw(first)

    def observe(self, t: int, x: Array) -> None:
        self._previous = np.broadcast_to(x, x.shape)

    def _draw(self, t: int) -> Arrays:
        drawn: list[Arrays] = []
        for agent in range(self.agents):
            now = DrawContext(self._seed, "own problem", self.agents, agent, t)
            now.previous, now.memory = self._previous, self._memory
            with users_code(agent, t):
                data = numeric_arrays(self._problem.draw(now), "draw")
                drawn.append({name: values.copy() for name, values in data.items()})
                _require_like(drawn[-1], drawn[0])
        arrays = {name: np.array([[data[name] for data in drawn]]) for name in drawn[0]}
        return {**arrays, WHOSE: np.array([[(agent, t) for agent in range(self.agents)]])}


class ExternalAdversary(Adversary):
    """The real system is the adversary, so there is nothing to draw."""

    knows_functions = False

    def __init__(self, settings: External, scenario: Scenario) -> None:
        if "gradient" in scenario.algorithm.feedback_models():
            raise InputError("an external problem gives values, so its feedback cannot be gradient")
        if len(set(scenario.algorithm.feedback_models())) > 1:
            raise InputError("an external problem's loss and constraints need the same feedback")
        spec = spec_of(settings, settings.dimension, settings.constraints, None)
        super().__init__(spec, scenario.agents, scenario.rounds, settings.dimension)

    def draw(self, first: int, count: int) -> Arrays:
        return {}


def _require_like(data: Arrays, first: Arrays) -> None:
    shapes, expected = ({name: v.shape for name, v in d.items()} for d in (data, first))
    if shapes != expected:
        raise RunError(f"draw gave the shapes {shapes}, and for agent 0 it gave {expected}")
