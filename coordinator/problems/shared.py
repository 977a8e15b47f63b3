"""The shape of a problem whose agents have their own decisions and share constraints."""

from typing import get_args

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.config.problems import ProblemSettings, Relation
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.formatting import counted
from hushnet.protocol.model.sharing import Sharing
from hushnet.protocol.plugins.checking import users_code
from hushnet.protocol.plugins.contexts import DrawContext
from hushnet.protocol.plugins.families import build_family
from hushnet.protocol.plugins.problem import Problem

# The default method works if a term's range is between these multiples of the scale.
_FITTING = 0.1, 25


def own_limits(problem: Problem, scenario: Scenario) -> Array | None:
    """Each agent's lower and upper bounds, (2, n, p), if the plugin gives them."""
    if type(problem).limits is Problem.limits:
        return None
    if not problem.declared("shared") or problem.domain != "box":
        raise InputError(f"limits in {problem.kind!r} need `shared` and problem.domain = 'box'")
    limits = np.empty((2, scenario.agents, problem.dimension))
    for agent in range(scenario.agents):
        with users_code(agent, 1):
            now = DrawContext(scenario.seed, "own problem", scenario.agents, agent, 0)
            if (pair := problem.limits(now)) is None or len(pair) != 2:
                raise RunError("limits must return a lower and an upper bound")
            limits[0, agent], limits[1, agent] = pair
            if not np.isfinite(own := limits[:, agent]).all() or (own[0] > own[1]).any():
                raise RunError("limits must be finite, with the lower bound first")
    return limits


def with_own_sharing(
    spec: ProblemSpec, problem: Problem, limits: Array | None, first: Arrays, agents: int
) -> ProblemSpec:
    """For a plugin, whose functions in round 1 are `first`.

    Agents may learn nothing from the others' functions. So an unfit default scale is refused here,
    and not replaced.
    """
    spec = with_sharing(spec, problem, limits, problem.shared_scale)
    if problem.shared_scale is None:
        domain = spec.decision_set()
        points = np.stack([domain.draw(k, range(agents), spec.dimension) for k in range(8)], axis=1)
        terms = build_family(spec).constraints({k: v[0] for k, v in first.items()}, points)
        ranges = np.ptp(terms, axis=1).mean(axis=0) / 2
        if any(r and not _FITTING[0] < r / domain.radius < _FITTING[1] for r in ranges):
            scales = ", ".join(f"{r or domain.radius:.1g}" for r in ranges)
            raise InputError(
                f"The constraints of {problem.kind!r} are not in the units of its decisions. Give "
                f"the size of a typical agent's terms in the class: shared_scale = [{scales}]"
            )
    return spec


def with_sharing(
    spec: ProblemSpec, problem: ProblemSettings, limits: Array | None, scale: ArrayLike | None
) -> ProblemSpec:
    """`limits` is (2, n, p): each agent's lower and upper bounds. Without it, they share a set."""
    name, m = f"the problem {problem.kind!r}", spec.constraints
    if limits is not None:
        lower, upper = (tuple(map(tuple, bounds)) for bounds in limits.tolist())
        spec = spec.model_copy(update={"lower": lower, "upper": upper})
        if not isinstance(spec.start, str):
            outside = spec.decision_set().outside(np.full(spec.dimension, spec.start))
            if outside.any():
                raise InputError(f"problem.start is outside agent {outside.argmax()}'s limits")
    if not m:
        raise InputError(f"{name} sets `shared`, so it needs a constraints(x, data) method")
    relations = np.atleast_1d(np.array(problem.declared("shared"), object))
    if len(relations) not in (1, m) or not all(one in get_args(Relation) for one in relations):
        raise InputError(
            f'{name} needs shared = "<=" or "==", or a list with one of these for each of its '
            f"{counted(m, 'constraint')}, not {problem.declared('shared')!r}"
        )
    scales = np.atleast_1d(spec.decision_set().radius if scale is None else scale)
    if scales.dtype.kind not in "iuf" or scales.shape not in ((1,), (m,)) or not all(scales > 0):
        raise InputError(f"{name} needs one positive shared_scale, or one for each constraint")
    sharing = Sharing(
        relations=np.resize(relations, m).tolist(), scales=np.resize(scales, m).tolist()
    )
    return spec.model_copy(update={"sharing": sharing})
