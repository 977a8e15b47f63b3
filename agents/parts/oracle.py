"""The oracle, through which an agent evaluates its loss and constraints."""

import math

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.algorithms import FeedbackModel
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.functions import Family

_VALUES_ALLOWED = {"two-point": 2, "one-point": 1, "gradient": 1, "full": math.inf}
_GRADIENTS_ALLOWED = {"two-point": 0, "one-point": 0, "gradient": 1, "full": math.inf}


class Oracle:
    """Answers the queries that the feedback models allow in one round, and no more."""

    __slots__ = ("_data", "_family", "_models", "_remaining")

    def __init__(
        self, family: Family, data: Arrays, models: tuple[FeedbackModel, FeedbackModel]
    ) -> None:
        self._family, self._data, self._models = family, data, models
        loss, constraints = models
        self._remaining = [
            _VALUES_ALLOWED[loss],
            _VALUES_ALLOWED[constraints],
            _GRADIENTS_ALLOWED[loss],
            _GRADIENTS_ALLOWED[constraints],
        ]

    def of_rows(self, rows: slice) -> "Oracle":
        """An oracle for some of the agents, with its own count of queries."""
        return Oracle(self._family, {k: v[rows] for k, v in self._data.items()}, self._models)

    def loss(self, points: Array) -> Array:
        """f at each agent's s points: (k, s, p) to (k, s)."""
        self._count_queries(0, points.shape[1])
        return self._family.loss(self._data, points)

    def constraints(self, points: Array) -> Array:
        """g, not clipped: (k, s, p) to (k, s, m)."""
        self._count_queries(1, points.shape[1])
        return self._family.constraints(self._data, points)

    def loss_gradient(self, x: Array) -> Array:
        self._count_queries(2, 1)
        return self._family.loss_gradient(self._data, x)

    def constraint_gradient(self, x: Array) -> Array:
        self._count_queries(3, 1)
        return self._family.constraint_gradient(self._data, x)

    def _count_queries(self, query_type: int, queries: int) -> None:
        self._remaining[query_type] -= queries
        if self._remaining[query_type] < 0:
            asked = "gradients" if query_type >= 2 else "values"
            function = ("loss", "constraints")[query_type % 2]
            raise RunError(
                f"the algorithm asked for more {asked} of the {function} than "
                f"{self._models[query_type % 2]} feedback allows in a round"
            )
