"""Agents whose losses differ in scale, so that any unequal weighting moves their minimiser."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

import hushnet
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.plugins.batch_problem import BlockContext
from hushnet.protocol.plugins.problem import Data


class UnlikeQuadratics(hushnet.LeastSquares, kind="unlike-quadratics"):
    """Agent i's loss is ½·h_i·‖x − c_i‖². The h_i span a factor of `span`, in a random order."""

    metrics: ClassVar[Mapping[str, str]] = {"error": "distance from the minimiser / spread"}

    dimension: int = 3
    span: float = 100.0

    def draw(self, now: BlockContext) -> Arrays:  # type: ignore[override]
        curvatures, minimisers = self._losses(now)
        roots = np.sqrt(curvatures)[None, :, None]
        return {"A": roots[..., None] * np.eye(self.dimension), "theta": roots * minimisers}

    def measure(self, now: BlockContext, x: Array, data: Data) -> Mapping[str, Array]:
        curvatures, minimisers = self._losses(now)
        best = np.average(minimisers, axis=0, weights=curvatures)
        # The spread is the root mean square distance of the agents' minimisers from their mean.
        spread = np.sqrt(minimisers.var(axis=0).sum())
        return {"error": np.linalg.norm(x.mean(axis=1) - best, axis=1) / spread}

    def _losses(self, now: BlockContext) -> tuple[Array, Array]:
        order = now.uniform("order", per="agent")[0].argsort()
        curvatures = self.span ** np.linspace(-0.5, 0.5, now.agents)[order]
        return curvatures, now.normal("minimisers", self.dimension, per="agent")[0]
