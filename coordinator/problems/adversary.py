"""What every problem provides."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.config.problems import ProblemSettings, require_size
from hushnet.protocol.errors import InputError
from hushnet.protocol.formatting import counted
from hushnet.protocol.model.domains import Box
from hushnet.protocol.model.functions import LinearModel
from hushnet.protocol.model.generation import GenerationModel


class Adversary:
    """Chooses every agent's functions, as the arrays that the problem's `Family` evaluates."""

    # A reactive adversary draws one round at a time, in order, and sees each round's decisions.
    reactive = False
    # False if only the agents know the functions, so that (1) and (2) cannot be computed.
    knows_functions = True
    # The names of the per-round figures that `measure` gives, each with a label and unit.
    measures: tuple[tuple[str, str], ...] = ()
    # The agents' names, if the problem's data gives them.
    names: Sequence[str] | None = None

    def __init__(self, spec: ProblemSpec, agents: int, rounds: int, numbers_per_agent: int) -> None:
        """`agents` and `rounds` are the scenario's, unless the problem's data decides them."""
        require_size(agents * numbers_per_agent)
        self.spec, self.agents, self.rounds = spec, agents, rounds
        self.numbers_per_round = agents * numbers_per_agent

    def draw(self, first: int, count: int) -> Arrays:
        """The functions of `count` rounds from round `first`: C-ordered, (count, n, ...).

        A round's arrays are the same whatever `first` and `count` are.
        """
        raise NotImplementedError

    def observe(self, t: int, x: Array) -> None:
        """Round t is over, and these were its decisions."""

    def measure(self, first: int, functions: Arrays, x: Array) -> Arrays:
        """The problem's own figures for some rounds, each (count,). x is (count, n, p)."""
        return {}

    def findings(self, t: int, x: Array) -> dict[str, Any]:
        """What the summary should hold after round t, whose decisions were x.

        Values are JSON. A list of sentences under "notes" is printed.
        """
        return {}


def spec_of(
    settings: ProblemSettings,
    dimension: int,
    constraints: int,
    model: LinearModel | GenerationModel | None,
) -> ProblemSpec:
    spec = ProblemSpec(
        dimension=dimension,
        constraints=constraints,
        model=model,
        own=None if model and settings.is_built_in() else settings,
        **{key: getattr(settings, key) for key in ProblemSettings.model_fields},
    )
    _check_decision_set(spec)
    return spec


def _check_decision_set(spec: ProblemSpec) -> None:
    for key in ("lower", "upper", "centre", "start"):
        if isinstance(point := getattr(spec, key), tuple) and len(point) != spec.dimension:
            raise InputError(
                f"problem.{key} has {counted(len(point), 'number')}, and a decision has "
                f"{spec.dimension}. Give one number, or one for each coordinate"
            )
    domain = spec.decision_set()
    if isinstance(domain, Box) and (crossed := domain.lower > domain.upper).any():
        raise InputError(
            f"problem.lower ({domain.lower[crossed][0]:g}) is above problem.upper "
            f"({domain.upper[crossed][0]:g}). A bound that is not given is ±problem.radius"
        )
    if not isinstance(spec.start, str):
        start = np.full(spec.dimension, spec.start)
        if domain.outside(start):
            nearest = ", ".join(f"{value:.7g}" for value in domain.nearest(start)[:20])
            raise InputError(
                f"problem.start is outside the decision set, whose nearest point is [{nearest}]"
            )
