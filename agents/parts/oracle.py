"""The oracle, through which an agent evaluates its loss and constraints."""

import math

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.algorithms import FeedbackModel
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.functions import Family
from hushnet.protocol.model.noise import MeasurementNoise

_VALUES_ALLOWED = {"two-point": 2, "one-point": 1, "gradient": 1, "full": math.inf}
_GRADIENTS_ALLOWED = {"two-point": 0, "one-point": 0, "gradient": 1, "full": math.inf}


class Oracle:
    """Answers the queries that the feedback models allow in one round, and no more."""

    __slots__ = ("_data", "_family", "_measured", "_models", "_noise", "_remaining")

    def __init__(
        self,
        family: Family,
        data: Arrays,
        models: tuple[FeedbackModel, FeedbackModel],
        noise: MeasurementNoise | None = None,
    ) -> None:
        self._family, self._data, self._models = family, data, models
        self._noise, self._measured = noise, 0
        loss, constraints = models
        self._remaining = [
            _VALUES_ALLOWED[loss],
            _VALUES_ALLOWED[constraints],
            _GRADIENTS_ALLOWED[loss],
            _GRADIENTS_ALLOWED[constraints],
        ]

    def of_rows(self, rows: slice) -> "Oracle":
        """An oracle for some of the agents, with its own count of queries."""
        data = {name: values[rows] for name, values in self._data.items()}
        return Oracle(self._family, data, self._models, self._noise and self._noise.of_rows(rows))

    def loss(self, points: Array) -> Array:
        """f at each agent's s points: (k, s, p) to (k, s)."""
        self._count_queries(0, points.shape[1])
        values = self._family.loss(self._data, points)
        if self._noise:
            values = values + self._noise.of_queries(self._measured, points.shape[1])
            self._measured += points.shape[1]
        return values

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
