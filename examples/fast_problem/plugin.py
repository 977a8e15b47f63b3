"""The paper's example, written for all agents at once in each of the two ways."""

import numpy as np

import hushnet


def draw_regression(now, p):
    features = now.uniform("features", (4, p), -1, 1)
    return {
        "A": features,
        "theta": features @ np.ones(p) + now.normal("noise", 4),
        "B": now.uniform("slopes", (2, p), 0, 2),
        "b": now.uniform("limits", 2),
    }


class Paper(hushnet.LeastSquares, kind="paper"):
    """The loss is ½‖Ax − theta‖² and the constraints are Bx ≤ b, so `draw` is enough."""

    dimension: int = 10

    def draw(self, now):
        return draw_regression(now, self.dimension)


class PaperInFull(hushnet.BatchProblem, kind="paper-in-full"):
    """The same with its functions written out, so that they can be changed."""

    dimension: int = 10

    def draw(self, now):
        return draw_regression(now, self.dimension)

    def loss(self, x, data):
        residuals = data["A"] @ x.mT  # (agents, samples, points)
        residuals -= data["theta"][..., None]
        return 0.5 * np.einsum("kqs,kqs->ks", residuals, residuals)

    def constraints(self, x, data):
        return (data["B"] @ x.mT - data["b"][..., None]).mT
