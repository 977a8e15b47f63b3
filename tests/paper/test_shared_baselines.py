"""Holds each baseline for shared constraints to its rule in plain loops, and to its property.

Each generator yields the outputs and the prices of rounds 2, 3, and so on.
"""

from itertools import count, islice

import numpy as np
import pytest

import hushnet
from tests.helpers.generators import IEEE_14, OUTPUTS, PRICE, dispatch

A, B, LOW, HIGH = IEEE_14.T
ALL, SHARE = range(5), 259 / 5
# A ring with Metropolis weights.
W = sum(np.roll(np.eye(5), shift, axis=0) for shift in (-1, 0, 1)) / 3
V = (np.eye(5) + W) / 2


def mix(weights, values):
    return [sum(weights[i, j] * values[j] for j in ALL) for i in ALL]


def clip(value, low, high):
    return min(max(value, low), high)


def dual_subgradient(x):
    price = [0.0] * 5
    for t in count(1):
        mixed = mix(W, price)
        x = [clip((mixed[i] - B[i]) / (2 * A[i]), LOW[i], HIGH[i]) for i in ALL]
        price = [mixed[i] + (SHARE - x[i]) / t for i in ALL]
        yield x, price


def tracking_admm(x, c=0.1):
    price, d = [0.0] * 5, [SHARE - x[i] for i in ALL]
    while True:
        yield x, price
        s, mixed, old = mix(V, d), mix(V, price), x
        best = [(mixed[i] - B[i] + c * (old[i] + s[i])) / (2 * A[i] + c) for i in ALL]
        x = [clip(best[i], LOW[i], HIGH[i]) for i in ALL]
        d = [s[i] - (x[i] - old[i]) for i in ALL]
        price = [mixed[i] + c * d[i] for i in ALL]


def online_primal_dual(x):
    price = [0.0] * 5
    for t in count(1):
        step, mixed, margin = t**-0.5, mix(W, price), HIGH / 2 / (t + 2)
        x = [x[i] - step * (2 * A[i] * x[i] + B[i] - mixed[i]) for i in ALL]
        x = [clip(x[i], margin[i], HIGH[i] - margin[i]) for i in ALL]
        price = [(1 - step * step) * mixed[i] + step * (SHARE - x[i]) for i in ALL]
        yield x, price


def simulate(folder, rounds, **algorithm):
    changes = {"rounds": rounds, "graph.kind": "ring", "algorithm": algorithm}
    return hushnet.simulate(dispatch(folder, changes=changes))


@pytest.mark.parametrize(
    ("rule", "feedback"),
    [(dual_subgradient, "full"), (tracking_admm, "full"), (online_primal_dual, "gradient")],
)
def test_a_baseline_follows_its_rule(rule, feedback, tmp_path):
    run = simulate(tmp_path, 30, kind=rule.__name__.replace("_", "-"), feedback=feedback)
    x, prices = zip(*islice(rule(run.x[0, :, 0]), 29), strict=True)
    np.testing.assert_allclose(run.x[1:, :, 0], x, atol=1e-5)
    np.testing.assert_allclose(run.q[1:, :, 0], prices, atol=1e-5)


def test_the_dual_subgradient_prices_approach_the_optimum_as_the_step_falls(tmp_path):
    run = simulate(tmp_path, 600, kind="dual-subgradient")
    errors = np.abs(run.q[:, :, 0] - PRICE).max(axis=1)
    assert errors[-1] < 0.6 * errors[299] < 0.6


@pytest.mark.parametrize("feedback", ["full", "two-point"])
def test_tracking_admm_is_exact_with_a_constant_penalty(feedback, tmp_path):
    run = simulate(tmp_path, 260, kind="tracking-admm", feedback=feedback)
    np.testing.assert_allclose(run.x[-1, :, 0], OUTPUTS, atol=2e-3)
    np.testing.assert_allclose(run.q[-1], PRICE, atol=2e-4)


def test_the_online_method_halves_its_violation_in_four_times_the_rounds(tmp_path):
    violation = simulate(tmp_path, 1600, kind="online-primal-dual")["violation"]
    assert violation[1500:].mean() / violation[375:400].mean() == pytest.approx(0.5, abs=0.05)
