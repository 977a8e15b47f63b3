"""Analysts agree on one portfolio. Each has its own view of the returns, and keeps it private."""

import numpy as np

import hushnet

# Yearly figures for bills, bonds, property, domestic shares, foreign shares and gold.
RETURNS = np.array([0.02, 0.04, 0.06, 0.08, 0.09, 0.0])
VOLATILITIES = np.array([0.05, 0.1, 0.15, 0.18, 0.22, 0.2])
COVARIANCE = np.outer(VOLATILITIES, VOLATILITIES) * (0.2 + 0.8 * np.eye(6))


class Portfolio(hushnet.BatchProblem, kind="portfolio"):
    dimension: int = 6
    caution: float = 3.0

    def draw(self, now):
        view, news = now.normal("view", 6, per="agent"), now.normal("news", 6)
        return {"returns": RETURNS + 0.01 * (view + news)}

    def loss(self, x, data):
        risk = np.vecdot(x, np.matvec(COVARIANCE, x))
        return self.caution * risk - np.vecdot(x, data["returns"][:, None])
