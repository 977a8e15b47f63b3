"""Function families: how the adversary's arrays define f_{i,t} and g_{i,t}.

`data` holds one round's arrays for k agents, each with a leading agent axis. Only operations
that give the same bits for a batch and for one of its rows are used.
"""

from typing import Literal, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.model.domains import lengths


class Family(Protocol):
    def loss(self, data: Arrays, points: Array) -> Array:
        """Each agent's loss at its own s points: (k, s, p) to (k, s)."""

    def constraints(self, data: Arrays, points: Array) -> Array:
        """(k, s, p) to (k, s, m). An agent with fewer constraints has zeros for the rest."""

    def loss_gradient(self, data: Arrays, x: Array) -> Array:
        """(k, p) to (k, p)."""

    def constraint_gradient(self, data: Arrays, x: Array) -> Array:
        """(k, p) to (k, m, p)."""


class LinearModel(BaseModel):
    """A loss of the predictions Ax, with the constraints Bx − b and then ‖C_j x‖ − c_j.

    The squared loss is scale·½‖Ax − θ‖². The logistic loss is scale·Σ log(1 + exp(−θ·Ax)), with
    labels θ = ±1. For the softmax loss, x holds one vector of weights after another, each row of θ
    marks its class with a 1, and the loss is scale times the cross-entropy. Under all three, a row
    with A = 0 and θ = 0 adds nothing. Where the data has a `ridge`, ½·Σ ridge_j·x_j² is added.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["squared", "logistic", "softmax"] = "squared"
    scale: float = 1.0
    # The order of each norm constraint. With any, C is (k, norms, rows, p) and c is (k, norms),
    # and in one round both are the same for every agent.
    norms: tuple[Literal[1, 2], ...] = ()

    def loss(self, data: Arrays, points: Array) -> Array:
        losses = self.loss_of(self.predictions(data["A"], points), data["theta"][:, None])
        if "ridge" in data:
            losses += 0.5 * np.vecdot(points * points, data["ridge"][:, None])
        return losses

    def predictions(self, features: Array, points: Array) -> Array:
        """(k, s, rows), or (k, s, classes, rows) for the softmax loss."""
        if self.kind != "softmax":
            return np.asarray(points @ features.mT)
        k, rows, width = features.shape
        scores = points.reshape(k, -1, width) @ features.mT
        return np.asarray(scores.reshape(*points.shape[:2], -1, rows))

    def loss_of(self, predictions: Array, theta: Array) -> Array:
        if self.kind == "squared":
            residuals = predictions - theta
            return np.asarray((0.5 * self.scale) * np.vecdot(residuals, residuals))
        if self.kind == "softmax":
            terms = (_surprisals(predictions) * theta.mT).sum(axis=-2)
        else:
            terms = np.abs(theta) * np.logaddexp(0.0, -theta * predictions)
        return np.asarray(self.scale * terms.sum(axis=-1))

    def constraints(self, data: Arrays, points: Array) -> Array:
        linear: Array = points @ data["B"].mT - data["b"][:, None]
        if not self.norms:
            return linear
        return np.concatenate((linear, self.norm_constraints(data, points)), axis=-1)

    def norm_constraints(self, data: Arrays, points: Array) -> Array:
        sizes = []
        for j, order in enumerate(self.norms):
            images = points @ data["C"][:, j].mT
            sizes.append(np.abs(images).sum(axis=-1) if order == 1 else lengths(images))
        return np.asarray(np.stack(sizes, axis=-1) - data["c"][:, None])

    def loss_gradient(self, data: Arrays, x: Array) -> Array:
        predictions, theta = self.predictions(data["A"], x[:, None]), data["theta"][:, None]
        if self.kind == "squared":
            slopes = predictions - theta
        elif self.kind == "logistic":
            slopes = -theta * np.exp(-np.logaddexp(0.0, theta * predictions))
        else:
            slopes = (np.exp(-_surprisals(predictions)) - theta.mT)[:, 0]
        gradient: Array = self.scale * (slopes @ data["A"]).reshape(x.shape)
        if "ridge" in data:
            gradient += data["ridge"] * x
        return gradient

    def constraint_gradient(self, data: Arrays, x: Array) -> Array:
        rows = [data["B"]]
        for j, order in enumerate(self.norms):
            image = x[:, None] @ data["C"][:, j].mT
            length = np.maximum(lengths(image), np.finfo(float).tiny)[..., None]
            rows.append((np.sign(image) if order == 1 else image / length) @ data["C"][:, j])
        return np.concatenate(rows, axis=1)


def _surprisals(scores: Array) -> Array:
    """Minus the logarithm of each class's probability. The classes are the last axis but one."""
    scores = scores - scores.max(axis=-2, keepdims=True)
    return np.asarray(np.log(np.exp(scores).sum(axis=-2, keepdims=True)) - scores)
