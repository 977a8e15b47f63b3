"""What must hold in every round of any scenario, and what the estimators give on average."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hushnet
from hushnet.agents.parts.estimators import Estimator, Probes
from hushnet.agents.parts.oracle import Oracle
from hushnet.agents.state import StepInputs
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.model.streams import Directions

FEEDBACK = st.sampled_from(["two-point", "one-point", "gradient"])


@st.composite
def scenarios(draw):
    n = draw(st.integers(1, 12))
    graph = {
        "kind": draw(st.sampled_from(["paper", "ring", "grid", "complete", "random", "geometric"])),
        "weights": draw(st.sampled_from(["uniform", "metropolis"])),
        "epoch": draw(st.integers(1, 4)),
    }
    faults = draw(st.lists(st.sampled_from(["cut", "partition", "crash"]), unique=True))
    if not faults and graph["kind"] in ("ring", "random") and graph["weights"] == "uniform":
        graph["directed"] = draw(st.booleans())
    targets = {
        "cut": {"probability": 0.3},
        "partition": {"agents": list(range(max(n // 2, 1)))},
        "crash": {"agents": [n - 1]},
    }
    return hushnet.Scenario(
        seed=draw(st.integers(0, 1000)),
        agents=n,
        rounds=25,
        graph=graph,
        problem={
            "dimension": draw(st.integers(1, 6)),
            "constraints": draw(st.lists(st.integers(0, 3), min_size=1, max_size=3)),
            "domain": draw(st.sampled_from(["box", "ball"])),
            "radius": draw(st.sampled_from([0.1, 5.0])),
        },
        algorithm={
            "alpha0": draw(st.sampled_from([0.01, 1.0, 100.0])),
            "tau0": draw(st.sampled_from([0.0, 1.0, 30.0])),
            "exploration": draw(st.sampled_from([0.25, 1.0])),
            "feedback": draw(FEEDBACK),
            "constraint_feedback": draw(FEEDBACK),
            "delay": draw(st.integers(0, 2)),
        },
        network={"delivery": draw(st.sampled_from(["on-trigger", "catch-up"]))},
        faults=[
            {"kind": kind, "start": draw(st.integers(1, 9)), "stop": 15, **targets[kind]}
            for kind in faults
            if n > 1
        ],
    )


def simulate_watching_queries(scenario):
    queries = []

    class Watched(Oracle):
        def loss(self, points):
            queries.append(points.reshape(-1, points.shape[-1]))
            return super().loss(points)

        def constraints(self, points):
            queries.append(points.reshape(-1, points.shape[-1]))
            return super().constraints(points)

    with patch("hushnet.agents.batch.Oracle", Watched):
        return hushnet.simulate(scenario), np.concatenate(queries)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(scenarios())
def test_invariants(scenario):
    run, queries = simulate_watching_queries(scenario)
    order = np.inf if scenario.problem.domain == "box" else 2
    assert np.linalg.norm(queries, order, axis=1).max() <= scenario.problem.radius * (1 + 1e-12)
    assert (run.q >= 0).all()

    broadcast = np.array(run.x[0])
    for t in range(2, run.rounds + 1):
        x, triggered, stepped = run.x[t - 1], run.triggered[t - 1], run.alive[t - 2]
        far = np.linalg.norm(x - broadcast, axis=1) >= scenario.algorithm.tau0 / t
        assert np.array_equal(triggered, far & stepped)
        assert np.array_equal(x[~stepped], run.x[t - 2][~stepped])
        broadcast[triggered] = x[triggered]
    if scenario.network.delivery == "on-trigger":
        assert not run.messages[~run.triggered].any()

    mixing = run.W
    assert (mixing >= 0).all()
    assert (np.diagonal(mixing, axis1=1, axis2=2) >= 1 / scenario.agents - 1e-12).all()
    assert np.allclose(mixing.sum(axis=1), 1, 0, 1e-12)
    assert np.allclose(mixing.sum(axis=2), 1, 0, 1e-12)


@pytest.mark.parametrize("feedback", ["two-point", "one-point", "gradient"])
def test_the_estimators_means_are_the_true_gradients(feedback):
    """Smoothing changes no gradient of a quadratic, nor of [g]₊ away from its kink."""
    draws, delta = 200_000, 0.5
    scenario = hushnet.Scenario(
        agents=1, problem={"dimension": 3}, algorithm={"feedback": feedback}
    )
    config = ResolvedScenario.of(scenario).agent_config()
    x = np.array([1.0, -0.5, 0.25])
    one = {
        "A": np.array([[1.0, 2.0, 0.0], [0.0, 1.0, -1.0]]),
        "theta": np.array([1.0, 0.25]),
        "B": np.array([[1.0, -1.0, 2.0], [1.0, 1.0, 1.0]]),
        "b": np.array([0.5, 3.0]),
    }
    data = {name: np.broadcast_to(values, (draws, *values.shape)) for name, values in one.items()}
    oracle = Oracle(config.spec.model, data, (feedback, feedback))
    now = StepInputs(1, oracle, None, Directions(0, draws, 3, range(draws)).at(1), None)
    points, domain = np.tile(x, (draws, 1)), config.spec.decision_set()
    probes = Probes.about(points, now.direction, domain, delta, None, symmetric=False)
    estimates, _ = Estimator(config).estimate({}, now, probes)

    truth = [-1, -3, 1], [1.5, 0], [[1, -1, 2], [0, 0, 0]]
    for estimate, true in zip(estimates, truth, strict=True):
        error = estimate.std(axis=0) / draws**0.5
        assert error.max() < 0.02
        assert (np.abs(estimate.mean(axis=0) - true) <= 4.5 * error + 1e-9).all()
