"""Gradient tracking: an agent sends its decision and its estimate of the network's gradient."""

import numpy as np

import hushnet


class GradientTracking(hushnet.Algorithm, kind="my-tracking"):
    # One lost message spoils the tracker for good, so the summary should say if there was one.
    assumptions = ("doubly stochastic weights", "reliable links")

    step_size: float = 0.05
    penalty: float = 1.0

    def start(self, me):
        me.tracker = np.zeros_like(me.x)
        me.gradient = np.zeros_like(me.x)
        return me.x, me.tracker

    def step(self, me, now):
        loss_gradient, violation, violation_gradient = now.estimate()
        gradient = loss_gradient + self.penalty * violation @ violation_gradient
        x, tracker = now.mix((me.x, me.tracker))
        me.tracker = tracker + gradient - me.gradient
        me.gradient = gradient
        me.x = now.project(x - self.step_size / np.sqrt(now.t) * me.tracker)
        return me.x, me.tracker
