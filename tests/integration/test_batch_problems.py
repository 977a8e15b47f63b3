"""Problems that are written for all agents at once, and regret on users' problems."""

import logging
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from scipy.optimize import brentq

import hushnet
from hushnet.analysis.comparators import general

EXAMPLE = Path(__file__).parents[2] / "examples/fast_problem/plugin.py"


class Targets(hushnet.BatchProblem, kind="targets"):
    dimension: int = 2

    def draw(self, now):
        phases = (now.t + 2 * now.agent)[..., None] + np.arange(self.dimension)
        return {"target": 1 + 2 * np.sin(phases), "budget": 2.0}

    def loss(self, x, data):
        return ((x - data["target"][:, None]) ** 2).sum(axis=2)

    def constraints(self, x, data):
        return x.sum(axis=2) - data["budget"][:, None]

    def loss_gradient(self, x, data):
        return 2 * (x - data["target"])

    def constraint_gradient(self, x, data):
        return np.ones((len(x), 1, self.dimension))


class OneTarget(hushnet.Problem, kind="one-target"):
    dimension: int = 2

    def draw(self, now):
        return {"target": 1 + 2 * np.sin(now.t + 2 * now.agent + np.arange(self.dimension))}

    def loss(self, x, data):
        return ((x - data["target"]) ** 2).sum()

    def constraints(self, x, data):
        return [x.sum() - 2]

    def loss_gradient(self, x, data):
        return 2 * (x - data["target"])

    def constraint_gradient(self, x, data):
        return np.ones(self.dimension)


def scenario(problem, agents=4, rounds=12, **sections):
    return hushnet.Scenario(agents=agents, rounds=rounds, problem=problem, **sections)


def changed(**methods):
    return type("Changed", (Targets,), {"__module__": __name__, **methods}, kind="changed")


@pytest.mark.parametrize("feedback", ["two-point", "one-point", "gradient"])
def test_both_forms_give_the_same_run(feedback, monkeypatch):
    monkeypatch.setattr("hushnet.coordinator.store.metrics._BATCH_PIECE", 24)
    batch, single = (
        hushnet.simulate(scenario(problem, algorithm={"feedback": feedback}))
        for problem in (Targets(), OneTarget())
    )
    assert np.array_equal(batch.x, single.x)
    assert batch.loss == pytest.approx(single.loss)
    assert batch.violation == pytest.approx(single.violation)
    assert batch.violation.any()


def test_the_examples_two_problems_are_the_same_one():
    hushnet.load_plugin(EXAMPLE)
    short, full = (hushnet.simulate(scenario({"kind": k})) for k in ("paper", "paper-in-full"))
    assert short.x == pytest.approx(full.x)
    assert short.loss == pytest.approx(full.loss)
    expected = hushnet.regret(short, 2).curves()
    found = hushnet.regret(full, 2).curves()
    assert found.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-3)


@pytest.mark.parametrize("kind", ["paper", "paper-in-full"])
def test_the_network_gives_the_simulators_bits(kind):
    hushnet.load_plugin(EXAMPLE)
    chosen = scenario({"kind": kind}, agents=2, rounds=20)
    assert np.array_equal(hushnet.run(chosen).x, hushnet.simulate(chosen).x)


def test_random_numbers_are_shared_as_per_says():
    def draw(self, now):
        return {per: now.normal(per, per=per) for per in ("both", "agent", "round", "run")}

    problem = changed(draw=draw, loss=lambda self, x, data: x[..., 0], constraints=lambda *_: ())
    run = hushnet.simulate(scenario(problem(), rounds=200))
    names = "both", "problem_agent", "problem_round", "run"
    assert [len(np.unique(run[name])) for name in names] == [800, 4, 200, 1]


def test_a_problem_reacts_to_decisions_and_has_its_own_metrics():
    class Chase(Targets, kind="chase"):
        metrics: ClassVar = {"gap": "distance to the target"}

        def draw(self, now):
            target = now.memory.setdefault("target", np.zeros((1, now.agents, 2)))
            if now.previous is not None:
                target[0] = -now.previous
            return {"target": target, "budget": 2.0}

        def measure(self, now, x, data):
            return {"gap": np.abs(x - data["target"]).mean(axis=(1, 2))}

    run = hushnet.simulate(scenario(Chase()))
    assert run["problem_gap"][1:] == pytest.approx(np.abs(run.x[1:] + run.x[:-1]).mean(axis=(1, 2)))
    best = hushnet.regret(run, 1).static.points[-1]
    mean = -run.x[:-1].sum(axis=0).mean(axis=0) / 12
    assert best == pytest.approx(mean - max(mean.sum() - 2, 0) / 2, abs=1e-3)


def test_regret_keeps_to_the_projection_of_a_least_squares_problem():
    class Disc(hushnet.LeastSquares, kind="disc"):
        def draw(self, now):
            return {"A": np.eye(2)[None, None], "theta": [[[3, 4]]]}

        def projection(self, x):
            return x / np.linalg.norm(x, axis=1, keepdims=True).clip(1)

    run = hushnet.simulate(scenario(Disc(dimension=2), rounds=2))
    assert hushnet.regret(run, 1).static.points[-1] == pytest.approx([0.6, 0.8], abs=1e-3)


def test_a_batch_problem_may_share_its_constraints():
    class Sharing(Targets, kind="sharing"):
        shared = "=="

        def limits(self, now):
            return 0.0, 1.0 + now.agent

    run = hushnet.simulate(scenario(Sharing(dimension=1), rounds=3, graph={"kind": "ring"}))
    upper, targets = np.arange(1, 5), run["target"][0, :, 0]
    price = brentq(lambda price: (targets - price).clip(0, upper).sum() - 8, -20, 20)
    assert hushnet.regret(run, 1).dynamic.points[0] == pytest.approx(
        (targets - price).clip(0, upper), abs=1e-4
    )


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"loss": lambda self, x, data: x.sum(axis=1)}, "the loss has the shape"),
        ({"loss": lambda self, x, data: None}, "is a return missing"),
        ({"loss": lambda self, x, data: x[..., 0] - x.mean()}, "mixes the agents"),
        ({"loss": lambda self, x, data: x[..., 0].cumsum(axis=1)}, "mixes the points"),
        ({"loss": lambda self, x, data: data["typo"]}, "KeyError"),
        ({"draw": lambda self, now: {"target": np.ones(2)}}, r"begin with \(rounds, agents\)"),
        (
            {"draw": lambda self, now: {"a": np.random.default_rng(0).random(now.t.shape)}},
            "two different values for round 2",
        ),
        (
            {
                "loss": lambda self, x, data: (
                    x[..., 0] * np.where(data["target"][:, :1] < -0.99, np.nan, 1)
                )
            },
            "agent 3, round 5: the loss is not finite",
        ),
    ],
)
def test_mistakes_are_named(methods, message):
    with pytest.raises(hushnet.RunError, match=message):
        hushnet.simulate(scenario(changed(**methods)()))


@pytest.mark.parametrize("problem", [Targets, OneTarget])
def test_regret_in_a_thousand_dimensions(problem, monkeypatch, caplog):
    monkeypatch.setattr(general, "_REPORT_SECONDS", 0.0)
    run = hushnet.simulate(scenario(problem(dimension=1000), rounds=3))
    with caplog.at_level(logging.INFO, "hushnet"):
        found = hushnet.regret(run, 1)
    mean = run["target"].mean(axis=(0, 1))
    assert found.static.points[-1] == pytest.approx(mean - (mean.sum() - 2) / 1000, abs=1e-4)
    assert "Solving for the static comparator of rounds 1 to 3" in caplog.text


def test_regret_passes_a_1_norm_and_a_wrong_gradient(caplog):
    problem = changed(constraints=lambda self, x, data: np.abs(x).sum(axis=2) - 2)
    run = hushnet.simulate(scenario(problem(dimension=40), rounds=1))
    mean = run["target"].mean(axis=(0, 1))
    level = brentq(lambda level: (np.abs(mean) - level).clip(0).sum() - 2, 0, 5)
    expected = np.sign(mean) * (np.abs(mean) - level).clip(0)
    assert hushnet.regret(run).static.points[-1] == pytest.approx(expected, abs=1e-4)
    assert "constraint_gradient does not match" in caplog.text


def test_rounding_is_not_taken_for_a_lack_of_convexity():
    problem = changed(constraints=lambda self, x, data: x.sum(axis=2) - 1)
    run = hushnet.simulate(scenario(problem(dimension=7, domain="simplex"), rounds=3))
    assert hushnet.regret(run, 1).static.points[-1].sum() == pytest.approx(1, abs=1e-5)


def kinked(x):
    return x - np.roll(x, 1, axis=-1) - np.sin(np.arange(x.shape[-1]))


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"loss": lambda self, x, data: -(x**2).sum(axis=2)}, "mean loss is not convex"),
        (
            {"constraints": lambda self, x, data: 1 - (x**2).sum(axis=2)},
            "constraint 0 is not convex",
        ),
        (
            {
                "loss": lambda self, x, data: np.abs(kinked(x)).sum(axis=2),
                "loss_gradient": lambda self, x, data: (
                    -np.diff(np.sign(kinked(x)), append=np.sign(kinked(x))[:, :1])
                ),
            },
            "has a kink",
        ),
    ],
)
def test_regret_names_what_stops_it(methods, message):
    run = hushnet.simulate(scenario(changed(**methods)(dimension=201), agents=1, rounds=1))
    with pytest.raises(hushnet.RunError, match=message):
        hushnet.regret(run)
