"""Holds each baseline to its published rule, written in plain loops that share no code with it.

Each generator yields the decisions of rounds 2, 3, and so on. X is too large for projection to act.
"""

from itertools import count, islice

import numpy as np
import pytest
from numpy.linalg import norm

import hushnet
from hushnet.protocol.model.streams import generator
from tests.helpers.quadratics import AGENTS, CURVATURES, DIMENSION, TARGETS, scenario
from tests.helpers.quadratics import gradient as g

ALL = range(AGENTS)
ALPHA, C = 0.05, 0.7
ZEROS = [np.zeros(DIMENSION)] * AGENTS


def mix(W, values):
    return [sum(W[i, j] * values[j] for j in ALL) for i in ALL]


def half_mix(W, values):
    return mix((np.eye(AGENTS) + W) / 2, values)


def column_stochastic(W):
    linked = (W > 0) | np.eye(AGENTS, dtype=bool)
    return linked / linked.sum(axis=0)


def falling(t):
    return ALPHA / t**0.5


def dgd(x, W):
    for t in count(1):
        yield (x := [z - falling(t) * g(i, x[i]) for i, z in enumerate(mix(W, x))])


def dual_averaging(x, W):
    z = ZEROS
    for t in count(1):
        z = [mixed + g(i, x[i]) for i, mixed in enumerate(mix(W, z))]
        yield (x := [-falling(t) * z[i] for i in ALL])


def local_steps(y, W, every=3):
    for t in count(1):
        x = mix(W, y) if (t - 1) % every == 0 else y
        yield (y := [x[i] - falling(t) * g(i, x[i]) for i in ALL])


def extra(old, W):
    x = [z - ALPHA * g(i, old[i]) for i, z in enumerate(mix(W, old))]
    while True:
        yield x
        Wx, V_old = mix(W, x), half_mix(W, old)
        old, x = x, [x[i] + Wx[i] - V_old[i] - ALPHA * (g(i, x[i]) - g(i, old[i])) for i in ALL]


def nids(start, W):
    psi = x = half_mix(W, start)
    while True:
        yield x
        old, psi = psi, [x[i] - ALPHA * g(i, x[i]) for i in ALL]
        x = half_mix(W, [psi[i] + x[i] - old[i] for i in ALL])


def gradient_tracking(x, W):
    y = [g(i, x[i]) for i in ALL]
    while True:
        old, x = x, [z - ALPHA * y[i] for i, z in enumerate(mix(W, x))]
        y = [z + g(i, x[i]) - g(i, old[i]) for i, z in enumerate(mix(W, y))]
        yield x


def push_pull(x, W):
    yield (x := mix(W, x))
    y = mix(column_stochastic(W), [g(i, x[i]) for i in ALL])
    while True:
        old, x = x, [z - ALPHA * y[i] for i, z in enumerate(mix(W, x))]
        y = mix(column_stochastic(W), [y[i] + g(i, x[i]) - g(i, old[i]) for i in ALL])
        yield x


def push_sum(x, W):
    w = [1.0] * AGENTS
    for t in count(1):
        v, w = mix(column_stochastic(W), x), mix(column_stochastic(W), w)
        yield (z := [v[i] / w[i] for i in ALL])
        x = [v[i] - falling(t) * g(i, z[i]) for i in ALL]


def admm(x, W, tau0=0.0, rho=None):
    others = [[j for j in ALL if j != i and W[i, j]] for i in ALL]
    public, multiplier = list(x), ZEROS
    for t in count(1):
        multiplier = [
            multiplier[i] + C * sum(public[i] - public[j] for j in others[i]) for i in ALL
        ]
        old, x = x, []
        for i in ALL:
            pull = C * sum(public[i] + public[j] for j in others[i]) - multiplier[i]
            weight = 2 * C * len(others[i])
            if rho is None:
                x.append((CURVATURES[i] * TARGETS[i] + pull) / (CURVATURES[i] + weight))
            else:
                x.append((rho * old[i] - g(i, old[i]) + pull) / (rho + weight))
        far = [norm(x[i] - public[i]) >= tau0 * 0.9 ** (t + 1) for i in ALL]
        public = [x[i] if far[i] else public[i] for i in ALL]
        yield x


def proxskip(z, W, probability=0.4):
    h, heads = ZEROS, True
    for t in count(1):
        x = half_mix(W, z) if heads else z
        h = [h[i] + probability / ALPHA * (x[i] - z[i]) for i in ALL]
        yield (z := [x[i] - ALPHA * (g(i, x[i]) - h[i]) for i in ALL])
        heads = generator(0, "every agent", 0, t).random() < probability


def top_1(v):
    return np.where(np.arange(len(v)) == np.abs(v).argmax(), np.float32(v), 0.0).astype(float)


def choco(y, W, every=1, tau0=0.0):
    public = ZEROS
    for t in count(1):
        x = y
        if (t - 1) % every == 0:
            c = tau0**2 * (t - 1) ** 0.5
            sends = [t == 1 or norm(y[i] - public[i]) ** 2 >= c * falling(t - 1) ** 2 for i in ALL]
            public = [public[i] + sends[i] * top_1(y[i] - public[i]) for i in ALL]
            x = [y[i] + 0.3 * (z - public[i]) for i, z in enumerate(mix(W, public))]
        yield (y := [x[i] - falling(t) * g(i, x[i]) for i in ALL])


def lead(x, W, gamma=0.4, a=0.5):
    d = h = k = gradient = ZEROS
    while True:
        m = [top_1(x[i] - ALPHA * gradient[i] - ALPHA * d[i] - h[i]) for i in ALL]
        Wm = mix(W, m)
        d = [d[i] + gamma / (2 * ALPHA) * (h[i] + m[i] - k[i] - Wm[i]) for i in ALL]
        h, k = [h[i] + a * m[i] for i in ALL], [k[i] + a * Wm[i] for i in ALL]
        yield (x := [x[i] - ALPHA * gradient[i] - ALPHA * d[i] for i in ALL])
        gradient = [g(i, x[i]) for i in ALL]


STEP = {"step_size": ALPHA}
FULL = {"penalty": C, "feedback": "full"}
RULES = [
    ("dgd", STEP, dgd, {}),
    ("mirror-descent", STEP, dgd, {}),
    ("dual-averaging", STEP, dual_averaging, {}),
    ("local-steps", STEP | {"every": 3}, local_steps, {}),
    ("extra", STEP, extra, {}),
    ("nids", STEP, nids, {}),
    ("gradient-tracking", STEP, gradient_tracking, {}),
    ("push-pull", STEP, push_pull, {}),
    ("push-sum", STEP, push_sum, {}),
    # Without a lost message, the running sums deliver exactly the shares of push-sum.
    ("robust-push-sum", STEP, push_sum, {}),
    ("admm", FULL, admm, {}),
    ("admm", {"penalty": C, "proximal_weight": 4}, admm, {"rho": 4}),
    ("censored-admm", FULL | {"tau0": 5, "ratio": 0.9}, admm, {"tau0": 5}),
    ("proxskip", STEP | {"probability": 0.4}, proxskip, {}),
    ("choco", STEP, choco, {}),
    ("sparq", STEP | {"every": 2, "tau0": 200}, choco, {"every": 2, "tau0": 200}),
    ("lead", STEP | {"dual_step": 0.4}, lead, {}),
]


@pytest.mark.parametrize(("kind", "keys", "rule", "options"), RULES, ids=[row[0] for row in RULES])
def test_a_baseline_follows_its_rule(kind, keys, rule, options):
    changes = {"problem.radius": 100, "codec.kind": "top-k" if rule in (choco, lead) else "auto"}
    run = hushnet.simulate(scenario(kind, 30, **keys).with_settings(changes))
    expected = list(islice(rule(list(run.x[0]), run.W[0], **options), 29))
    assert np.allclose(run.x[1:], expected, rtol=0, atol=1e-7)
    if "tau0" in keys:
        assert 0 < run.triggered[2::2].mean() < 1


def test_mirror_descent_multiplies_the_weights_on_the_simplex():
    simplex = scenario("mirror-descent", 12, **STEP).with_settings({"problem.domain": "simplex"})
    run = hushnet.simulate(simplex)
    for t in range(1, 12):
        for i, mixed in enumerate(mix(run.W[0], run.x[t - 1])):
            weights = mixed * np.exp(-falling(t) * g(i, run.x[t - 1, i]))
            assert np.allclose(run.x[t, i], weights / weights.sum())


@pytest.mark.parametrize(
    "kind", ["bandit-descent", "bansap", "bandit-saddle-point", "bandit-diffusion"]
)
def test_a_row_of_table_1_follows_its_rule(kind):
    n, p, radius = 4 if kind == "bandit-diffusion" else 1, 3, 5
    m = 2 if kind in ("bansap", "bandit-saddle-point") else 0
    settings = {"problem": {"dimension": p, "constraints": m}, "algorithm": {"kind": kind, **STEP}}
    run = hushnet.simulate(hushnet.Scenario(agents=n, rounds=40, seed=3, **settings))
    A, theta, B, b, W, directions = run.A, run.theta, run.B, run.b, run.W, run.u
    for t, i in np.ndindex(39, n):
        x, q = W[t, i] @ run.x[t], run.q[t, i]
        alpha, delta, u = falling(t + 1), radius / (t + 2), directions[t, i]
        ends = x + delta * u, x - delta * u
        f = [norm(A[t, i] @ end - theta[t, i]) ** 2 / 2 for end in ends]
        c = [B[t, i] @ end - b[t, i] for end in ends]
        J = B[t, i] if kind == "bansap" else np.outer(c[0] - c[1], p / (2 * delta) * u)
        limit = radius * (1 - 1 / (t + 3))
        new = np.clip(x - alpha * (p / (2 * delta) * (f[0] - f[1]) * u + J.T @ q), -limit, limit)
        if kind == "bansap":
            q = q + 0.1 / (t + 1) ** 0.5 * (B[t, i] @ x - b[t, i] + J @ (new - x))
        else:
            q = q + alpha * ((c[0] + c[1]) / 2 - alpha * q)
        assert np.allclose(run.x[t + 1, i], new)
        assert np.allclose(run.q[t + 1, i], np.maximum(q, 0))
    assert run.q.any() == bool(m)
