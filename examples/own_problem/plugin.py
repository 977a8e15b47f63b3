"""Place a shared depot near customers who back away from it, within a shifting budget."""

import numpy as np

import hushnet


class Depot(hushnet.Problem, kind="depot"):
    dimension: int = 2
    shyness: float = 0.2

    def draw(self, now):
        customer = now.agent_rng.uniform(0, 3, self.dimension)
        if now.previous is not None:  # The adversary reacts to the last decisions.
            customer += self.shyness * (customer - now.previous.mean(axis=0))
        return {"customer": customer, "budget": 2 + now.rng.uniform(0, 0.5)}

    def loss(self, x, data):
        return np.linalg.norm(x - data["customer"])

    def constraints(self, x, data):
        return [np.abs(x).sum() - data["budget"]]
