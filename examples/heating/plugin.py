"""The flats of a building agree on its heating: one set point in °C for each hour of the day."""

import numpy as np

import hushnet

# Coolest at 4 in the morning, and warmest at 4 in the afternoon.
USUAL = 19.5 - 2.5 * np.cos(2 * np.pi * (np.arange(24) - 4) / 24)


class Heating(hushnet.BatchProblem, kind="heating"):
    metrics = {"error": "Root mean square distance from the best set points (°C)"}

    dimension: int = 24
    price: float = 1.0

    def draw(self, now):
        return {"preferred": USUAL + now.normal("taste", 24, per="agent")}

    def loss(self, x, data):
        """A day's mean discomfort and fuel. Only a noisy sensor tells a flat what they came to."""
        return np.mean((x - data["preferred"][:, None]) ** 2 + self.price * (x - 14), axis=-1)

    def measure(self, now, x, data):
        best = data["preferred"].mean(axis=1, keepdims=True) - self.price / 2
        return {"error": np.sqrt(np.mean((x - best) ** 2, axis=(1, 2)))}
