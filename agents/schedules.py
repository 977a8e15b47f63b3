"""The parameter sequences of Theorems 1 and 2 and Corollaries 1 and 2."""

import math
from typing import NamedTuple

from protocol.settings.algorithms import PrimalDualSettings

# A threshold that grows (c < 1) stops at e to this power, so that Ψ_t stays finite.
_LARGEST_EXPONENT = 230.0


class Parameters(NamedTuple):
    alpha: float
    beta: float
    gamma: float
    xi: float
    tau: float


class Schedule:
    def __init__(self, settings: PrimalDualSettings, radius: float) -> None:
        self._settings = settings
        self._radius = radius
        self._summed_to, self._psi = 0, 0.0

    def at(self, t: int) -> Parameters:
        settings = self._settings
        if settings.schedule == "theorem2":  # (17)
            alpha, exponent = settings.alpha0 / t**settings.theta1, settings.theta2
        else:  # (10)
            alpha, exponent = math.sqrt(self.psi(t) / t), settings.kappa
        return Parameters(alpha, t**-exponent, t ** (exponent - 1), self.xi(t), self.tau(t))

    def xi(self, t: int) -> float:
        return math.pow(t + 1, -self._settings.exploration)

    def delta(self, t: int) -> float:
        return self._radius * self.xi(t)

    def tau(self, t: int) -> float:
        settings = self._settings
        if settings.schedule == "corollary1":
            return math.pow(t, -settings.theta)
        if settings.schedule == "corollary2":
            return math.exp(min(-t * math.log(settings.c), _LARGEST_EXPONENT))
        if settings.thresholds:
            return settings.thresholds[min(t, len(settings.thresholds)) - 1]
        return settings.tau0 / math.pow(t, settings.theta3)

    def psi(self, t: int) -> float:
        """Ψ_t = τ_1 + … + τ_t, always added in that order."""
        if t < self._summed_to:
            self._summed_to, self._psi = 0, 0.0
        while self._summed_to < t:
            self._summed_to += 1
            self._psi += self.tau(self._summed_to)
        return self._psi
