"""The functions of economic dispatch."""

from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict

from hushnet.protocol.arrays import Array, Arrays


class GenerationModel(BaseModel):
    """The cost of an output x is quadratic·x² + linear·x, and the constraint is share − x."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: Literal["generation"] = "generation"

    def loss(self, data: Arrays, points: Array) -> Array:
        outputs = points[..., 0]
        cost: Array = (data["quadratic"][:, None] * outputs + data["linear"][:, None]) * outputs
        return cost

    def constraints(self, data: Arrays, points: Array) -> Array:
        shortfall: Array = data["share"][:, None, None] - points
        return shortfall

    def loss_gradient(self, data: Arrays, x: Array) -> Array:
        marginal_cost: Array = 2 * data["quadratic"][:, None] * x + data["linear"][:, None]
        return marginal_cost

    def constraint_gradient(self, data: Arrays, x: Array) -> Array:
        return np.full((len(x), 1, 1), -1.0)
