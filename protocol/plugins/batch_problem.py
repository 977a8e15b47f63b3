"""Problems that are written once for all agents, rounds and points. See docs/problems.md."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.problems import Positive, require_size
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.model.streams import Stream
from hushnet.protocol.plugins.problem import Data, Problem

Shape = int | tuple[int, ...]
# Who gets numbers of their own: each agent in each round, each agent, each round, or the run.
Per = Literal["both", "agent", "round", "run"]


class BlockContext:
    """The `now` of a block of consecutive rounds. Its arrays begin with the axes (rounds, agents).

    Random numbers are the same whenever their name, shape, round and agent are.
    """

    def __init__(self, seed: int, prefix: str, agents: int, first: int, count: int) -> None:
        self._seed, self._prefix, self._first = seed, prefix, first
        self.rounds, self.agents = count, agents
        self.t = np.arange(first, first + count)[:, None]
        self.agent = np.arange(agents)[None]
        # The last decisions and the memory. They are None unless the block is a single round.
        self.history: tuple[Array | None, dict[Any, Any]] | None = None
        self.used_history = False
        self._numbers = 0

    @property
    def previous(self) -> Array | None:
        """Everyone's decisions in the round before, or None in round 1."""
        return self._history()[0]

    @property
    def memory(self) -> dict[Any, Any]:
        """A dictionary for the plugin's use, which is kept for the whole run."""
        return self._history()[1]

    def uniform(
        self, name: str, shape: Shape = (), low: float = 0.0, high: float = 1.0, per: Per = "both"
    ) -> Array:
        return self._draw(partial(Stream.uniform, low=low, high=high), name, shape, per)

    def normal(self, name: str, shape: Shape = (), per: Per = "both") -> Array:
        return self._draw(Stream.normal, name, shape, per)

    def sphere(self, name: str, shape: Shape, per: Per = "both") -> Array:
        """Uniform on the unit sphere."""
        return self._draw(Stream.sphere, name, shape, per)

    def _draw(
        self, draw: Callable[[Stream, int, int], Array], name: str, shape: Shape, per: Per
    ) -> Array:
        if per not in ("both", "agent", "round", "run"):
            raise RunError(f'per must be "both", "agent", "round" or "run", not {per!r}')
        first, rounds = (self._first, self.rounds) if per in ("both", "round") else (1, 1)
        agents = self.agents if per in ("both", "agent") else 1
        shape = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        self._numbers += agents * math.prod(shape)
        require_size(self._numbers)
        stream = Stream(self._seed, self._prefix + name, math.prod(shape))
        return draw(stream, (first - 1) * agents, rounds * agents).reshape(rounds, agents, *shape)

    def _history(self) -> tuple[Array | None, dict[Any, Any]]:
        if self.history is None:
            raise RunError("only a draw that reads now.previous or now.memory in round 1 has them")
        self.used_history = True
        return self.history


class BatchProblem(Problem):
    """Each array of `data` has k rows, and each row is the function of one agent in one round."""

    vectorised: ClassVar[bool] = True
    # The label of each figure that `measure` gives.
    metrics: ClassVar[Mapping[str, str]] = {}

    def draw(self, now: BlockContext) -> Data:  # type: ignore[override]
        """Arrays that begin with the axes (rounds, agents). Either may have the length 1."""
        return {}

    def loss(self, x: Array, data: Data) -> Array:  # type: ignore[override]
        """Each row's loss at its own s points: (k, s, p) to (k, s)."""
        raise InputError(f"the problem {self.kind!r} needs a loss(x, data) method")

    def measure(self, now: BlockContext, x: Array, data: Data) -> Mapping[str, ArrayLike]:
        """One value of each metric for each round. x is (rounds, agents, p)."""
        return {}


class LeastSquares(BatchProblem):
    """The loss scale·½‖Ax − theta‖² and the constraints Bx − b ≤ 0. A subclass only draws."""

    scale: Positive = 1.0
