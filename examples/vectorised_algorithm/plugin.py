"""Algorithm 1 of the paper, as a user writes it. Every array has one row for each agent."""

import numpy as np

import hushnet


class MyPrimalDual(hushnet.Algorithm, kind="my-primal-dual"):
    vectorised = True
    ranges = {"alpha0": hushnet.Range(1e-3, 10), "tau0": hushnet.Range(0.1, 1e4)}
    metrics = {"dual_size": "largest dual variable"}

    alpha0: float = 1.0
    tau0: float = 400.0

    def start(self, me):
        me.dual_size = np.zeros(len(me.x))
        return me.x

    def step(self, me, now):
        beta = gamma = (now.t + 1) ** -0.5
        alpha = self.alpha0 / (now.t + 1) ** 0.5
        loss_gradient, violation, violation_gradient = now.estimate()
        direction = loss_gradient + np.vecmat(me.q, violation_gradient)
        x, me.x = me.x, now.project(now.mix() - alpha * direction)
        predicted = violation + np.matvec(violation_gradient, me.x - x)
        me.q = np.maximum((1 - beta * gamma) * me.q + gamma * predicted, 0)
        me.dual_size = me.q.max(axis=1, initial=0)
        return me.x
