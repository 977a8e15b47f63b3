"""Thrifty: a primal-dual method for agents that seldom speak."""

import math

import numpy as np

from agents.algorithm import Round, State
from agents.broadcaster import Broadcaster
from agents.estimators import Estimator
from agents.triggers import Proposal
from protocol.arrays import Array
from protocol.brief import Brief
from protocol.settings.algorithms import ThriftySettings

_TINY = 1e-300


class Thrifty:
    def __init__(self, settings: ThriftySettings, brief: Brief, broadcaster: Broadcaster) -> None:
        self._domain = brief.task.decision_set()
        self._task = brief.task
        self._estimator = Estimator(brief, clip=False)
        self._broadcaster = broadcaster

    def start(self, x: Array) -> State:
        x, k = 0.5 * x, len(x)
        q = np.zeros((k, self._task.constraints))
        scales = {"loss_scale": np.zeros((k, 1)), "constraint_scale": q}
        return {"x": x, "q": q, **scales, **self._estimator.start(k), **self._broadcaster.start(x)}

    def step(self, state: State, now: Round) -> State:
        x, t, r = state["x"], now.t, self._domain.radius
        (gradient, level, jacobian), delayed = self._estimator.estimate(state, now, x, r / (t + 1))
        rate = max(1 / t, 0.01)
        loss_scale = (1 - rate) * state["loss_scale"] + rate * np.vecdot(gradient, gradient)[
            :, None
        ]
        scale = (1 - rate) * state["constraint_scale"] + rate * np.vecdot(jacobian, jacobian)
        q = np.maximum(level, 0) / (scale + _TINY) * (math.sqrt(t * x.shape[1]) / r)
        omega = gradient / np.sqrt(loss_scale + _TINY) + np.vecmat(q, jacobian)
        omega /= np.maximum(np.sqrt(np.vecdot(omega, omega)) / 3, 1)[:, None]
        sums, heard = now.inbox.weighted_sums(now.inbox.fresh * 1.0)
        z = (x + sums) / (1 + heard)
        x = self._domain.project(z - 0.7 * r / math.sqrt(min(t, 1000)) * omega, 1 / (t + 2))
        broadcast = self._broadcaster.check(state, Proposal(now, x, 0.0))
        scales = {"loss_scale": loss_scale, "constraint_scale": scale}
        return {"x": x, "q": q, **scales, **broadcast, **delayed}
