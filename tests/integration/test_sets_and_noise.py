"""Decision sets other than the paper's, and loss values with noise."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import minimize

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.model.noise import MeasurementNoise
from tests.helpers.processes import assert_replays, assert_same_run

ROOT = Path(__file__).parents[2]
TARGET = np.array([0.9, 0.5, -0.3, 0.1])
LOWER, UPPER = np.array([0, 1, -1e-3, -50]), np.array([0.5, 1, 1e-3, 100])
# Each set's keys, a test for its points, and its nearest point to the target.
SETS = {
    "box": (
        {"lower": LOWER.tolist(), "upper": UPPER.tolist(), "start": LOWER.tolist()},
        lambda x: (x >= LOWER) & (x <= UPPER),
        [0.5, 1, -1e-3, 0.1],
    ),
    "ball": (
        {"domain": "ball", "centre": [0.9, 0.5, 3.7, 3.1], "radius": 2.5},
        lambda x: np.linalg.norm(x - [0.9, 0.5, 3.7, 3.1], axis=-1) < 2.5 + 1e-12,
        [0.9, 0.5, 1.7, 1.6],
    ),
    "cube, from a corner": (
        {"radius": 0.5, "start": -0.5},
        lambda x: np.abs(x) <= 0.5,
        [0.5, 0.5, -0.3, 0.1],
    ),
    "simplex": (
        {"domain": "simplex"},
        lambda x: (x.min(axis=-1) >= 0) & (np.abs(x.sum(axis=-1) - 1) < 1e-12),
        [0.7, 0.3, 0, 0],
    ),
    "own projection": (
        {"kind": "sets-flat"},
        lambda x: (x[..., 3] == 2) & (x.min(axis=-1) >= 0) & (x[..., :3].max(axis=-1) <= 0.8),
        [0.8, 0.5, 0, 2],
    ),
}
QUERIED = []


class Bowl(hushnet.BatchProblem, kind="sets-bowl"):
    dimension: int = 4
    scale: float = 1.0
    units: tuple[float, ...] = (1, 1, 1, 1)

    def loss(self, x, data):
        QUERIED.append(x.reshape(-1, 4).copy())
        return self.scale * ((x / self.units - TARGET) ** 2).sum(axis=-1)


class Flat(Bowl, kind="sets-flat"):
    def projection(self, x):
        return x.clip([0, 0, 0, 2], [0.8, 0.8, 0.8, 2])


class Unequal(hushnet.BatchProblem, kind="sets-unequal"):
    """Agent 2's loss is ten times as steep as the others', so the minimum is at 2."""

    dimension: int = 1

    def draw(self, now):
        return {"weight": np.array([[1.0, 1, 10]]), "target": np.array([[-4.0, -2, 3]])}

    def loss(self, x, data):
        return data["weight"][:, None] * (x[..., 0] - data["target"][:, None]) ** 2


class OneAgent(hushnet.Algorithm, kind="sets-one-agent"):
    def step(self, me, now):
        me.x = now.project(now.mix(me.x) - 0.01 * now.estimate(me.x).loss_gradient)
        return me.x


def scenario(problem, rounds, **algorithm):
    problem = {"kind": "sets-bowl", **problem}
    graph = {"kind": "ring"}
    return hushnet.Scenario(
        agents=3, rounds=rounds, graph=graph, problem=problem, algorithm=algorithm
    )


def example(name):
    hushnet.load_plugin(ROOT / "examples" / name / "plugin.py")
    return hushnet.Scenario.from_file(ROOT / "examples" / name / "scenario.toml")


def quarters(errors):
    return np.sqrt(np.mean(errors.reshape(4, -1) ** 2, axis=1))


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("kind", ["primal-dual", "thrifty", "extra", "bansap", "sets-one-agent"])
def test_every_query_is_inside_the_set(name, kind):
    keys, inside, _ = SETS[name]
    QUERIED.clear()
    hushnet.simulate(scenario(keys | {"measurement_noise": 0.1}, 12, kind=kind))
    points = np.vstack(QUERIED)
    assert len(points) > 12 * 3 * 2
    assert inside(points).all()


@pytest.mark.parametrize("name", ["ball", "simplex", "own projection"])
def test_the_default_run_and_regret_both_find_the_best_point_of_the_set(name):
    keys, _, best = SETS[name]
    assert np.abs(hushnet.simulate(scenario(keys, 600)).x[-1] - best).max() < 0.1
    run = hushnet.simulate(scenario(keys, 2))
    lowest = ((best - TARGET) ** 2).sum()
    assert hushnet.regret(run).static_regret == pytest.approx(run.loss.sum() - 2 * lowest, abs=1e-4)


def test_a_box_with_very_unequal_units_and_a_fixed_coordinate_is_solved():
    units = np.array([1e-3, 1, 1e4, 1])
    lower, upper = (units * [0, 0, 0, 1]).tolist(), units.tolist()
    run = hushnet.simulate(scenario({"units": upper, "lower": lower, "upper": upper}, 600))
    assert np.abs(run.x[-1] / units - [0.9, 0.5, 0, 1]).max() < 0.1


def test_a_given_start_is_the_first_decision():
    assert (hushnet.simulate(scenario(SETS["box"][0], 1)).x[0] == LOWER).all()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"domain": "simplex", "start": [1, 1, 0, 0]}, "outside the decision set"),
        ({"lower": 6}, "above problem.upper"),
        ({"upper": [1, 2]}, "has 2 numbers"),
    ],
)
def test_a_wrong_set_is_refused(keys, message):
    with pytest.raises(hushnet.InputError, match=message):
        hushnet.simulate(scenario(keys, 1))


def test_the_portfolio_is_that_of_a_central_solver():
    run = hushnet.simulate(chosen := example("portfolio"))
    data = {"returns": run["returns"].mean(axis=(0, 1))[None]}
    central = minimize(
        lambda x: chosen.problem.loss(x[None, None], data)[0, 0],
        np.full(6, 1 / 6),
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda x: x.sum() - 1},
        tol=1e-14,
    )
    assert np.abs(run.x[-1] - central.x).max() < 0.03


def test_the_heatings_error_falls_in_each_quarter_and_its_traffic_does_not_grow():
    run = hushnet.simulate(example("heating"))
    assert (np.diff(quarters(run["problem_error"])) < 0).all()
    assert run.triggered[-500:].mean() < min(0.5, 1.1 * run.triggered[:500].mean())


@pytest.mark.parametrize("name", ["portfolio", "heating"])
def test_a_study_has_the_same_bits_on_the_network(name):
    chosen = example(name).with_settings({"agents": 2, "rounds": 30})
    assert_same_run(hushnet.simulate(chosen), hushnet.run(chosen))


def test_noise_is_normal_and_independent_between_agents_queries_and_rounds():
    noise = MeasurementNoise.of(3.0, 0, range(20_000))
    errors = np.hstack([noise.at(t).of_queries(0, 2) for t in (1, 2)])
    assert np.allclose(np.cov(errors.T, np.roll(errors, 1, axis=0).T), 9 * np.eye(8), atol=0.3)
    assert np.mean(np.abs(errors) > 6) == pytest.approx(0.0455, abs=0.003)
    assert np.array_equal(noise.at(2).of_rows(slice(5, 6)).of_queries(1, 1), errors[5:6, 3:])


def test_agents_see_the_noise_and_metrics_do_not(tmp_path):
    quiet = hushnet.simulate(scenario({"measurement_noise": 1e-9}, 20))
    hushnet.simulate(scenario({"measurement_noise": 5}, 20), tmp_path / "run")
    run = assert_replays(tmp_path / "run")
    assert not np.allclose(run.x, quiet.x)
    assert np.allclose(run.loss, ((run.x - TARGET) ** 2).sum(axis=2).mean(axis=1))


def test_the_unit_of_a_noisy_loss_does_not_matter():
    small, large = (
        hushnet.simulate(scenario({"scale": unit, "measurement_noise": unit}, 50))
        for unit in (2.0**-30, 2.0**30)
    )
    assert np.array_equal(small.x, large.x)


def test_scale_free_steps_keep_the_weights_of_unequal_losses():
    run = hushnet.simulate(scenario({"kind": "sets-unequal", "measurement_noise": 0.1}, 1000))
    assert np.abs(run.x[-100:].mean(axis=0) - 2).max() < 0.15


def test_scale_free_steps_are_stable_when_a_clock_rarely_sends():
    rarely = {"trigger": {"kind": "clock", "share": 0.05}}
    run = hushnet.simulate(scenario({"measurement_noise": 0.1}, 600).with_settings(rarely))
    assert np.abs(run.x[-100:] - TARGET).max() < 0.3


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({}, {"schedule": "scale-free", "probe_width": 0.5}),
        ({"tau0": 3}, {"schedule": "scale-free", "tau0": 3, "theta3": 1}),
        ({"alpha0": 0.3}, {"schedule": "theorem2", "alpha0": 0.3, "probe_width": 0.5}),
        ({"probe_width": 0}, {"schedule": "theorem2", "theta1": 0.5, "tau0": 400}),
        ({"exploration": 0.25}, {"schedule": "theorem2", "probe_width": 0}),
        ({"kind": "dgd"}, {"probe_width": 0.5, "decay": 2 / 3}),
        ({"kind": "dgd", "decay": 0}, {"decay": 0}),
    ],
)
def test_an_external_problem_gets_defaults_for_noise_and_written_keys_win(written, expected):
    external = scenario({"kind": "external", "dimension": 2}, 1, **written)
    assert expected.items() <= dict(ResolvedScenario.of(external).scenario.algorithm).items()


def test_an_external_run_that_is_older_than_wide_probes_keeps_its_own():
    stored = json.loads((ROOT / "tests/data/format-1/scenario.json").read_text())
    stored |= {"problem": {"kind": "external", "dimension": 2}, "graph": {"kind": "ring"}}
    stored |= {"algorithm": {"kind": "dgd", "decay": 0.5}, "faults": []}
    assert ResolvedScenario.of(hushnet.Scenario(**stored)).scenario.algorithm.probe_width == 0
