"""The decision set of a plugin problem that has its own projection."""

from functools import partial

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.problems import ProblemSettings
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.model.projected_domain import ProjectedDomain
from hushnet.protocol.plugins.checking import checked
from hushnet.protocol.plugins.loading import users_traceback
from hushnet.protocol.plugins.problem import Problem


def has_projection(problem: ProblemSettings | None) -> bool:
    return isinstance(problem, Problem) and type(problem).projection is not Problem.projection


def own_domain(problem: ProblemSettings | None) -> ProjectedDomain | None:
    if isinstance(problem, Problem) and has_projection(problem):
        return ProjectedDomain(partial(_project, problem), problem.dimension)
    return None


def _project(problem: Problem, points: Array) -> Array:
    # A point that is not finite is reported by whoever made it.
    nearest, finite = points.copy(), np.flatnonzero(np.isfinite(points).all(axis=1))
    try:
        for rows in [finite] if problem.vectorised else finite:
            given = points[rows].copy()
            nearest[rows] = checked(problem.projection(given), given.shape, "the projection")
    except (InputError, RunError):
        raise
    except Exception as error:
        raise RunError(f"the problem's projection failed:\n{users_traceback(error)}") from None
    return nearest
