"""The class that users extend with their own problem. docs/problems.md has examples."""

from collections.abc import Mapping
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from hushnet.protocol.arrays import Array
from hushnet.protocol.config.problems import Dimension, ProblemSettings
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.base import Plugin
from hushnet.protocol.plugins.contexts import DrawContext

Data = Mapping[str, Any]


class MissingGradient(InputError):
    """Regret's solvers catch this, and use differences instead."""


class Problem(Plugin, ProblemSettings):
    # If true, `loss` and `constraints` get one point in each row of x, and answer for each row.
    vectorised: ClassVar[bool] = False
    # With shared constraints: the size of a typical agent's term. By default, the set's radius.
    shared_scale: ClassVar[ArrayLike | None] = None

    dimension: Dimension

    def limits(self, now: DrawContext) -> tuple[ArrayLike, ArrayLike] | None:
        """With shared constraints: the lower and upper bounds of one agent's own box."""
        return None

    def projection(self, x: Array) -> ArrayLike:
        """The nearest point of a bounded convex set, which then replaces `domain`."""
        raise NotImplementedError

    def draw(self, now: DrawContext) -> Data:
        """The numbers that define one agent's functions in one round."""
        return {}

    def loss(self, x: Array, data: Data) -> float:
        raise InputError(f"the problem {self.kind!r} needs a loss(x, data) method")

    def constraints(self, x: Array, data: Data) -> ArrayLike:
        """g(x), to be kept at or below zero."""
        return ()

    def loss_gradient(self, x: Array, data: Data) -> ArrayLike:
        raise MissingGradient(f"gradient feedback needs a loss_gradient method in {self.kind!r}")

    def constraint_gradient(self, x: Array, data: Data) -> ArrayLike:
        """One row for each constraint."""
        raise MissingGradient(
            f"gradient feedback needs a constraint_gradient method in {self.kind!r}"
        )
