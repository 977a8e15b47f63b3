"""Section IV's example: its random functions, graph and schedules, and the metrics (1) and (2)."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

DIMENSION = 10
SAMPLES = 4
CONSTRAINTS = 2
RADIUS = 5.0
EDGE_PROBABILITY = 0.1


class Functions(NamedTuple):
    """f(x) = ½‖Ax − θ‖² and g(x) = Bx − b, for one agent or stacked along a leading axis."""

    A: Array
    theta: Array
    B: Array
    b: Array


def draw_functions(rng: np.random.Generator, count: int) -> Functions:
    A = rng.uniform(-1, 1, (count, SAMPLES, DIMENSION))
    theta = A @ np.ones(DIMENSION) + rng.standard_normal((count, SAMPLES))
    B = rng.uniform(0, 2, (count, CONSTRAINTS, DIMENSION))
    return Functions(A, theta, B, rng.random((count, CONSTRAINTS)))


def draw_directions(rng: np.random.Generator, count: int) -> Array:
    u = rng.standard_normal((count, DIMENSION))
    u /= np.linalg.norm(u, axis=1, keepdims=True)
    return u


def draw_starts(rng: np.random.Generator, count: int) -> Array:
    return rng.uniform(-bound(1), bound(1), (count, DIMENSION))


def chain(agents: int, t: int) -> NDArray[np.intp]:
    """The agents i that round t links to i + 1, whatever the random edges are."""
    return np.flatnonzero(4 * np.arange(1, agents) // agents == (t - 1) % 4)


def draw_graph(rng: np.random.Generator, agents: int, t: int) -> NDArray[np.bool_]:
    upper = np.triu(rng.random((agents, agents)) < EDGE_PROBABILITY, 1)
    linked = chain(agents, t)
    upper[linked, linked + 1] = True
    return upper | upper.T


def uniform_weights(adjacent: NDArray[np.bool_]) -> Array:
    weights = adjacent * np.float64(1 / len(adjacent))
    np.fill_diagonal(weights, 1 - weights.sum(axis=1))
    return weights


def step_size(t: int) -> float:
    """α_t, β_t and γ_t, which the example makes equal."""
    return float(t**-0.5)


def exploration(t: int) -> float:
    """δ_t."""
    return RADIUS / (t + 1)


def bound(t: int) -> float:
    """Half the side of the box (1 − ξ_t)X."""
    return RADIUS * (1 - 1 / (t + 1))


def metrics(functions: Functions, x: Array) -> tuple[float, float]:
    """One round's terms of (1) and (2): every agent's decision against every agent's functions."""
    agents = len(x)
    A, theta = functions.A.reshape(-1, DIMENSION), functions.theta.ravel()
    # Expanding the square makes (1) linear in the number of agents. Nothing does that for (2).
    squares = np.vdot(A.T @ A, x.T @ x) - 2 * theta @ A @ x.sum(axis=0) + agents * theta @ theta
    excess = x @ functions.B.reshape(-1, DIMENSION).T
    excess -= functions.b.ravel()
    np.maximum(excess, 0, out=excess)
    return squares / (2 * agents**2), np.sqrt(np.einsum("ij,ij->i", excess, excess)).mean()


def averages(terms: Iterable[tuple[float, float]]) -> dict[str, float]:
    loss, violation = np.mean(list(terms), axis=0)
    return {"average_loss": loss, "average_violation": violation}
