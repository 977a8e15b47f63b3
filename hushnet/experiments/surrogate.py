"""A Gaussian process, which predicts a figure at settings that have not been tried."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from hushnet.protocol.arrays import Array

# The share of the values' variance that is put down to noise.
_NOISE = 0.003


class Surrogate:
    """The kernel is Matérn 5/2. Each coordinate has its own length scale, fitted to the values."""

    def __init__(self, points: Array, values: Array) -> None:
        self._mean, self._spread = values.mean(), values.std() or 1.0
        self._points, self._values = points, (values - self._mean) / self._spread
        start = np.zeros(points.shape[1])
        fitted = minimize(self._cost, start, jac=True, method="L-BFGS-B", tol=1e-4)
        self._lengths = np.exp(fitted.x)

    def predict(self, points: Array) -> tuple[Array, Array]:
        """The mean and the standard deviation at each point."""
        known = self._points / self._lengths
        across = _kernel(cdist(points / self._lengths, known))
        weights = across @ np.linalg.inv(_with_noise(_kernel(cdist(known, known))))
        variance = np.maximum(1 - (weights * across).sum(axis=1), 0)
        return self._mean + self._spread * weights @ self._values, self._spread * np.sqrt(variance)

    def believe(self, point: Array) -> float:
        """Treat the prediction at this point as measured, and return it."""
        [mean], _ = self.predict(point[None])
        self._points = np.vstack([self._points, point])
        self._values = np.append(self._values, (mean - self._mean) / self._spread)
        return float(mean)

    def _cost(self, log_lengths: Array) -> tuple[float, Array]:
        """Minus the log posterior, with a standard normal prior, and its gradient."""
        scaled = self._points / np.exp(log_lengths)
        distances = cdist(scaled, scaled)
        factor = cho_factor(_with_noise(_kernel(distances)))
        inverse = cho_solve(factor, np.eye(len(scaled)))
        solved = inverse @ self._values
        cost = (self._values @ solved + log_lengths @ log_lengths) / 2
        slope = 5 / 3 * (1 + 5**0.5 * distances) * np.exp(-(5**0.5) * distances)
        pull = (inverse - np.outer(solved, solved)) * slope
        gradient = np.tensordot(pull, (scaled[:, None] - scaled) ** 2) / 2 + log_lengths
        return cost + np.log(factor[0].diagonal()).sum(), gradient


def _kernel(distances: Array) -> Array:
    reach = 5**0.5 * distances
    return np.asarray((1 + reach + reach**2 / 3) * np.exp(-reach))


def _with_noise(covariance: Array) -> Array:
    return covariance + _NOISE * np.eye(len(covariance))
