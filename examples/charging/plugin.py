"""Cars charge overnight through one transformer. Each plans its power, in kW, for four hours."""

import numpy as np

import hushnet

# What the transformer can spare for each car, in each hour.
SPARE = np.array([2.0, 3.0, 5.0, 8.0])


class Charging(hushnet.Problem, kind="charging"):
    shared = "<="
    dimension: int = 4

    def limits(self, now):
        return 0.0, (7.0, 11.0)[now.agent % 2]

    def draw(self, now):
        return {"need": now.agent_rng.uniform(10, 24)}

    def loss(self, x, data):
        # A driver dislikes a shortfall, and fast charging wears the battery.
        return (x.sum() - data["need"]) ** 2 + 0.5 * x @ x

    def constraints(self, x, data):
        return x - SPARE
