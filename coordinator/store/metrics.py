"""Each round's terms of (1) and (2): every agent's decision against every agent's functions."""

import numpy as np

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.model.functions import Family, LinearModel
from hushnet.protocol.plugins.batch_family import BatchFamily
from hushnet.protocol.plugins.families import build_family

# (2) costs n² by definition. Above this many agents, a sample of the decisions is evaluated.
EXACT_UP_TO = 2_000
SAMPLE = 128
# Products are formed in pieces of about this many numbers, which stay in the processor's cache.
_PIECE = 60_000
# A batch problem gets decisions with about this many numbers, counted once for each agent.
_BATCH_PIECE = 1_000_000


class Metrics:
    def __init__(self, spec: ProblemSpec, agents: int) -> None:
        self._family = build_family(spec)
        self._sharing = spec.sharing
        self.estimated = agents > EXACT_UP_TO and not spec.sharing

    def of(self, first: int, functions: Arrays, x: Array) -> tuple[Array, Array]:
        """The loss and the violation in consecutive rounds. x is (rounds, n, p)."""
        if self._sharing:
            return self._sharing.outcome(self._family, functions, x)
        rounds, n, _ = x.shape
        if self.estimated:
            # The sample is evenly spaced and shifts in each round, so every agent is sampled.
            t = np.arange(first, first + rounds)[:, None]
            x = x[t - first, (np.arange(SAMPLE) * n // SAMPLE + t) % n]
        if isinstance(self._family, LinearModel):
            loss = _loss(self._family, functions, x)
            if "ridge" in functions:
                loss += 0.5 * np.vecdot((x * x).mean(axis=1), functions["ridge"].mean(axis=1))
            return loss, _violation(self._family, functions, x)
        of_round = _in_pieces if isinstance(self._family, BatchFamily) else _agent_by_agent
        loss, violation = np.empty(rounds), np.empty(rounds)
        for row, decisions in enumerate(x):
            data = {name: values[row] for name, values in functions.items()}
            loss[row], squares = of_round(self._family, data, n, decisions)
            violation[row] = np.sqrt(squares).mean()
        return loss, violation


def disagreement(x: Array) -> Array:
    """The root mean square distance of the decisions from their mean."""
    rounds, n, p = x.shape
    offsets = (x - (np.full(n, 1 / n) @ x)[:, None]).reshape(rounds, n * p)
    return np.asarray(np.sqrt(np.vecdot(offsets, offsets) / n))


def _agent_by_agent(family: Family, data: Arrays, n: int, x: Array) -> tuple[float, Array]:
    """The mean loss, and each decision's squared violation. Stored runs fix the order of sums."""
    points = np.broadcast_to(x, (n, *x.shape))
    excess = np.maximum(family.constraints(data, points), 0.0)
    return family.loss(data, points).mean(), (excess * excess).sum(axis=(0, 2))


def _in_pieces(family: Family, data: Arrays, n: int, x: Array) -> tuple[float, Array]:
    """The same for a batch problem, whose own arrays grow with the piece that it is given."""
    # In this order, NumPy's inner loops run over the many decisions, and not the few coordinates.
    points = np.broadcast_to(np.asfortranarray(x), (n, *x.shape))
    loss, squares, step = 0.0, np.zeros(len(x)), max(1, _BATCH_PIECE // x.size)
    for agents in (slice(first, first + step) for first in range(0, n, step)):
        piece = {name: values[agents] for name, values in data.items()}
        loss += family.loss(piece, points[agents]).sum()
        excess = family.constraints(piece, points[agents]).clip(0.0, np.inf)
        squares += np.einsum("ksm,ksm->sm", excess, excess).sum(axis=1)
    return loss / (n * len(x)), squares


def _loss(model: LinearModel, functions: Arrays, x: Array) -> Array:
    rounds, n, q, p = functions["A"].shape
    features = functions["A"].reshape(rounds, n * q, p)
    theta = functions["theta"].reshape(rounds, n * q, *functions["theta"].shape[3:])
    if model.kind == "squared" and p < x.shape[1]:
        # The mean of a quadratic is its value at the mean, plus a term in the covariance.
        centre = (np.full(x.shape[1], 1 / x.shape[1]) @ x)[:, None]
        offsets = x - centre
        curvature = (features.mT @ features).reshape(rounds, -1)
        spread = np.vecdot(curvature, (offsets.mT @ offsets).reshape(rounds, -1)) / x.shape[1]
        at_centre = model.loss_of(np.matvec(features, centre[:, 0]), theta)
        return np.asarray((at_centre + 0.5 * model.scale * spread) / n)
    losses = np.empty(x.shape[:2])
    for block, rows in _pieces(rounds, x.shape[1], theta[0].size):
        predictions = model.predictions(features[block], x[block, rows])
        losses[block, rows] = model.loss_of(predictions, theta[block, None])
    return np.asarray(losses.mean(axis=1) / n)


def _violation(model: LinearModel, functions: Arrays, x: Array) -> Array:
    rounds, n, m, p = functions["B"].shape
    # With a −1 appended to x, one product gives Bx − b.
    planes = np.empty((rounds, p + 1, n * m))
    planes[:, :p] = functions["B"].reshape(rounds, n * m, p).mT
    planes[:, p] = functions["b"].reshape(rounds, n * m)
    points = np.concatenate((x, np.full((*x.shape[:2], 1), -1.0)), axis=2)
    squares = np.empty(x.shape[:2])
    for block, rows in _pieces(rounds, x.shape[1], n * m):
        excess = points[block, rows] @ planes[block]
        # Against a scalar, this is three times as fast as np.maximum.
        excess.clip(0.0, np.inf, out=excess)
        np.vecdot(excess, excess, out=squares[block, rows])
    if model.norms:
        # Every agent has the same norm constraints, so only the first agent's are evaluated.
        first_agent = {name: functions[name][:, 0] for name in ("C", "c")}
        squares += n * (np.maximum(model.norm_constraints(first_agent, x), 0.0) ** 2).sum(axis=-1)
    return np.asarray(np.sqrt(squares).mean(axis=1))


def _pieces(rounds: int, decisions: int, width: int) -> list[tuple[slice, slice]]:
    rows = max(16, _PIECE // max(width, 1))
    together = max(1, rows // decisions)
    return [
        (slice(first, first + together), slice(row, row + rows))
        for first in range(0, rounds, together)
        for row in range(0, decisions, rows)
    ]
