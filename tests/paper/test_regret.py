"""The comparators are checked against SciPy's SLSQP and HiGHS, given each problem whole."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog, minimize
from scipy.special import expit

import hushnet
from hushnet import regret
from hushnet.analysis.comparators import function_cache as cache
from hushnet.analysis.comparators import general
from hushnet.analysis.comparators.black_box import BlackBox
from hushnet.analysis.comparators.least_squares import Empty
from hushnet.cli.main import main
from hushnet.coordinator.problems.batch import BatchAdversary
from hushnet.protocol.model.domains import Box
from hushnet.protocol.problems import Regression


def simulate(agents=6, rounds=12, out=None, decisions=True, **sections):
    scenario = hushnet.Scenario(agents=agents, rounds=rounds, **sections)
    return hushnet.simulate(scenario, out, decisions=decisions)


def second_solver(run, functions, rows, orders=()):
    """The least loss over these rounds, and where. A 1-norm becomes one plane for each sign."""
    problem, p = run.scenario.problem, run.x.shape[2]
    features, theta = functions["A"][rows].reshape(-1, p), functions["theta"][rows].ravel()
    slopes, limits = functions["B"][rows].reshape(-1, p), functions["b"][rows].ravel()
    scale = getattr(problem, "scale", None) or 1 / problem.samples
    weight = 1 / len(theta)

    def loss(x):
        if dict(problem).get("loss", "squared") == "squared":
            residuals = features @ x - theta
            return weight * residuals @ residuals / 2, weight * residuals @ features
        margins = theta * (features @ x)
        value = np.abs(theta) @ np.logaddexp(0, -margins)
        return weight * value, -weight * (theta * expit(-margins)) @ features

    def room(x):
        parts = [limits - slopes @ x]
        if problem.domain == "ball":
            parts.append([problem.radius**2 - x @ x])
        for j, order in enumerate(orders):
            images, bounds = functions["C"][rows, 0, j] @ x, functions["c"][rows, 0, j]
            if order == 2:
                parts.append(bounds**2 - (images**2).sum(axis=1))
            else:
                signs = np.array(list(np.ndindex(*[2] * images.shape[1]))) * 2 - 1
                parts.append((bounds[:, None] - images @ signs.T).ravel())
        return np.concatenate([*parts, [1.0]])

    found = minimize(
        loss,
        np.zeros(p),
        jac=True,
        method="SLSQP",
        bounds=[(-problem.radius, problem.radius)] * p,
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-13, "maxiter": 500},
    )
    assert room(found.x).min() > -1e-6
    return scale * found.fun / weight / run.scenario.agents, found.x


def assert_matches_second_solver(run, orders=(), unique=True):
    functions = {name: run[name] for name in ("A", "theta", "B", "b", *"Cc"[: 2 * bool(orders)])}
    curves = regret(run, [1, run.rounds // 2]).curves()
    each = [second_solver(run, functions, slice(t, t + 1), orders) for t in range(run.rounds)]
    assert list(curves.index) == [1, run.rounds // 2, run.rounds]
    for horizon, row in curves.iterrows():
        losses, points = zip(*each[:horizon], strict=True)
        suffered = run.loss[:horizon].sum()
        static, _ = second_solver(run, functions, slice(horizon), orders)
        assert suffered - row.dynamic_regret == pytest.approx(sum(losses), rel=1e-6, abs=1e-6)
        assert suffered - row.static_regret == pytest.approx(static, rel=1e-6, abs=1e-6)
        assert row.violation == pytest.approx(run.violation[:horizon].sum())
        if unique:
            path = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
            assert row.path_length == pytest.approx(path, rel=1e-3)


@pytest.mark.parametrize(
    "problem",
    [
        {},
        {"domain": "ball", "radius": 0.4},
        {"radius": 0.2, "slack": 1.0},
        {"constraints": 0},
        {"constraints": 0, "domain": "ball", "radius": 1.0},
        {"constraints": [0, 3, 1]},
        {"drift": 1.5, "period": 10, "spread": 1.0, "slack": 8.0, "scale": 0.01},
        {"slack": -3.0},
        {"kind": "tracking", "fence": 1.0},
    ],
    ids=str,
)
def test_comparators_match_a_second_solver(problem):
    assert_matches_second_solver(simulate(problem=problem))


@pytest.mark.parametrize("problem", [{}, {"domain": "ball", "radius": 1.0}, {"constraints": 0}])
def test_rounds_with_fewer_samples_than_unknowns(problem):
    assert_matches_second_solver(simulate(agents=1, problem=problem), unique=False)


def test_the_static_problem_keeps_constraints_that_did_not_fit_its_working_set():
    assert_matches_second_solver(simulate(agents=100, rounds=8, problem={"constraints": 4}))


def test_of_several_minimisers_the_nearest_to_the_last_is_taken():
    run = simulate(agents=1, problem={"constraints": 0, "radius": 100.0})
    expected = np.zeros(10)
    for point, features, theta in zip(regret(run).dynamic.points, run.A, run.theta, strict=True):
        expected = expected + np.linalg.pinv(features[0]) @ (theta[0] - features[0] @ expected)
        assert point == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("loss", ["squared", "logistic"])
@pytest.mark.parametrize("orders", [(), (1,), (2,), (2, 1)])
def test_tables_with_norm_constraints(tmp_path, loss, orders):
    random = np.random.default_rng(1)
    table = pd.DataFrame(random.normal(size=(360, 3)) * [1, 2, 3] + 1, columns=[*"abc"])
    table["y"] = table.a - table.b / 2 + table.c / 3 + 2 * random.normal(size=360)
    if loss == "logistic":
        table["y"] = (table.y > 1).astype(int)
    table.to_csv(tmp_path / "table.csv", index=False)
    constraints = [{"kind": "norm", "order": order, "max": 0.4 / order} for order in orders]
    problem = {
        "kind": "table",
        "path": str(tmp_path / "table.csv"),
        "target": "y",
        "loss": loss,
        "samples": 10,
        "constraints": [{"weights": {"a": 1}, "max": 0.15}, *constraints],
    }
    assert_matches_second_solver(simulate(rounds=6, problem=problem), orders)


@pytest.mark.parametrize(("scale", "constraint_scale"), [(1e-9, 1e9), (1e9, 1e-9)])
def test_units_do_not_move_the_optima(scale, constraint_scale):
    plain = regret(simulate())
    scaled = regret(simulate(problem={"scale": scale, "constraint_scale": constraint_scale}))
    assert scaled.dynamic.points == pytest.approx(plain.dynamic.points, abs=1e-7)
    assert scaled.static.losses == pytest.approx(scale * plain.static.losses, rel=1e-7)


def first_empty(run, rounds_of):
    slopes, limits, radius = run.B, run.b, run.scenario.problem.radius
    for t in range(1, run.rounds + 1):
        rows = rounds_of(t)
        planes = slopes[rows].reshape(-1, 10), limits[rows].ravel()
        if linprog(np.zeros(10), *planes, bounds=(-radius, radius)).status == 2:
            return t
    return None


@pytest.fixture(params=["built-in", "general"])
def either_solver(request, monkeypatch):
    if request.param == "general":
        monkeypatch.setattr(
            "hushnet.analysis.comparators.optima.LinearSolver",
            lambda model, *rest: general.GeneralSolver(*rest),
        )


@pytest.mark.usefixtures("either_solver")
def test_an_empty_set_is_reported_with_its_round():
    run = simulate(agents=2, rounds=60, problem={"radius": 1.0, "slack": -6.5})
    t = first_empty(run, lambda t: slice(t - 1, t))
    assert 2 < t < 60
    result = regret(run, [2])
    summary = json.loads(json.dumps(result.summary, allow_nan=False))
    assert summary["dynamic_empty_from"] == t
    assert summary["static_empty_from"] == first_empty(run, slice)
    for name in ("dynamic_regret", "static_regret", "path_length"):
        assert summary[name] is None
        assert np.isfinite(result.curves().loc[2, name])
    assert f"round {t} is empty" in str(result)


@pytest.mark.usefixtures("either_solver")
def test_the_static_set_can_be_empty_alone(monkeypatch):
    draw = BatchAdversary.draw

    def reversing(self, first, count):
        functions = draw(self, first, count)
        signs = np.where(np.arange(first, first + count) < 7, 1, -1).reshape(-1, 1, 1, 1)
        return functions | {"B": signs * np.ones_like(functions["B"])}

    monkeypatch.setattr(BatchAdversary, "draw", reversing)
    result = regret(simulate(problem={"slack": -2.0}), 2)
    assert (result.static_regret, result.static.empty_from) == (None, 7)
    assert result.dynamic_regret > 0
    assert result.dynamic.empty_from is None


@pytest.mark.parametrize(
    "problem",
    [
        {},
        {"domain": "ball", "radius": 0.4},
        {"constraints": 0},
        {"constraints": 0, "domain": "ball", "centre": 20, "radius": 0.4},
        {"slack": 2, "domain": "simplex"},
        {"dimension": 3, "slack": 1, "lower": [0, 0.2, -30], "upper": [0.01, 0.2, 1]},
    ],
)
def test_the_general_solver_agrees_with_the_built_in_one(monkeypatch, problem):
    run = simulate(problem=problem)
    expected = regret(run, 3)
    monkeypatch.setattr(
        "hushnet.analysis.comparators.optima.LinearSolver",
        lambda model, *rest: general.GeneralSolver(*rest),
    )
    found = regret(run, 3)
    assert found.dynamic.losses == pytest.approx(expected.dynamic.losses, rel=1e-5)
    assert found.static.losses == pytest.approx(expected.static.losses, rel=1e-5)
    assert found.path_length == pytest.approx(expected.path_length, rel=1e-3)


@pytest.mark.parametrize("seed", range(6))
def test_the_general_solver_is_not_stopped_by_kinks(seed):
    """Least absolute deviations under a bound on the 1-norm, against a linear programme."""
    random = np.random.default_rng(seed)
    q, p = 15, 6
    features, theta = random.normal(size=(q, p)), 2 * random.normal(size=q)
    problem = BlackBox(
        lambda x: np.abs(x @ features.T - theta).sum(axis=1, keepdims=True),
        lambda x: np.abs(x).sum(axis=1, keepdims=True) - 1.0,
        Box(-5, 5, p),
    )
    x, value = problem.settle(problem.guess(np.zeros(p)))
    exact = linprog(
        np.r_[np.zeros(2 * p), np.ones(2 * q)],
        A_ub=[np.r_[np.ones(2 * p), np.zeros(2 * q)]],
        b_ub=[1.0],
        A_eq=np.hstack((features, -features, np.eye(q), -np.eye(q))),
        b_eq=theta,
    )
    assert value == pytest.approx(exact.fun, rel=1e-5)
    assert np.abs(x).sum() < 1 + 1e-5


def test_the_general_solver_finds_curved_constraints_that_miss_each_other():
    centres = np.array([[1.0, 0.0], [-1.01, 0.0]])
    problem = BlackBox(
        lambda x: x[:, 1:],
        lambda x: np.linalg.norm(x[:, None] - centres, axis=2) - 1.0,
        Box(-5, 5, 2),
    )
    with pytest.raises(Empty):
        problem.settle(problem.guess(np.ones(2)))


def test_faults_change_the_regret_and_not_the_comparators():
    faults = [{"kind": "crash", "agents": [0], "start": 3}, {"kind": "loss", "probability": 0.5}]
    calm, rough = simulate(), simulate(faults=faults, decisions=False)
    extra = rough.loss.sum() - calm.loss.sum()
    assert extra != 0
    base = regret(calm)
    for result in (regret(rough), regret(rough, like=base)):
        assert result.dynamic_regret == pytest.approx(base.dynamic_regret + extra)
        assert result.static_regret == pytest.approx(base.static_regret + extra)
    with pytest.raises(hushnet.InputError, match="same seed"):
        regret(simulate(seed=1), like=base)


def test_an_interrupted_run_is_measured_as_far_as_it_went(tmp_path, monkeypatch):
    def interrupt(t):
        if t == 7:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr("hushnet.coordinator.store.recorder.FLUSH_SECONDS", -1)
        hushnet.simulate(hushnet.Scenario(agents=6, rounds=12), tmp_path / "r", progress=interrupt)
    result = regret(tmp_path / "r")
    assert "7 of 12 rounds" in str(result)
    pd.testing.assert_frame_equal(result.curves(), regret(simulate()).curves().loc[:7])


def test_sampled_metrics_are_labelled():
    result = regret(simulate(agents=2001, rounds=2, graph={"kind": "ring"}))
    assert result.summary["estimated_metrics"]
    assert "estimates" in str(result)


@pytest.mark.parametrize("reactive", [False, True])
def test_rounds_that_are_not_kept_in_memory_give_the_same_result(monkeypatch, reactive):
    if reactive:
        draw = Regression.draw
        monkeypatch.setattr(Regression, "draw", lambda self, now: now.memory or draw(self, now))
    run = simulate(agents=20, rounds=40 if reactive else 300)
    kept = regret(run, 4).curves()
    monkeypatch.setattr(cache, "KEPT_BYTES", 100_000 if reactive else 1_500_000)
    pd.testing.assert_frame_equal(regret(run, 4).curves(), kept)


def test_memory_does_not_follow_the_number_of_constraints(monkeypatch):
    monkeypatch.setattr(cache, "KEPT_BYTES", 0)
    run = simulate(agents=10, rounds=100, problem={"constraints": 400}, decisions=False)
    tracemalloc.start()
    regret(run, 2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400_000 * 11 * 8 * 2 / 3


def test_regret_is_unavailable_without_the_functions(monkeypatch):
    run = simulate()
    monkeypatch.setattr(BatchAdversary, "knows_functions", False)
    with pytest.raises(hushnet.InputError, match="unavailable"):
        regret(run)


@pytest.mark.parametrize("horizons", [0, -1, 2.5, [0], [13], [1.5], "3"])
def test_bad_horizons_are_refused(horizons):
    with pytest.raises(hushnet.InputError, match="horizons"):
        regret(simulate(), horizons)


def test_the_command_prints_json_and_writes_the_curves(tmp_path, capsys):
    run = simulate(out=tmp_path / "run")
    command = ["regret", str(run.path), "--json", "--csv", str(tmp_path / "curves.csv")]
    assert main(command) == 0
    printed = json.loads(capsys.readouterr().out)
    curves = pd.read_csv(tmp_path / "curves.csv", index_col="T")
    assert list(curves.index) == list(range(1, 13))
    pd.testing.assert_frame_equal(curves, regret(run).curves())
    for name in ("dynamic_regret", "static_regret", "path_length"):
        assert printed[name] == pytest.approx(curves.loc[12, name])

    before = (tmp_path / "curves.csv").read_bytes()
    assert main(command) == 2
    assert "exists" in capsys.readouterr().err
    assert (tmp_path / "curves.csv").read_bytes() == before
    assert main([*command[:-1], str(tmp_path / "other.csv"), "--horizons", "0"]) == 2
    assert not (tmp_path / "other.csv").exists()


MEDIANS = """
import numpy as np
import hushnet

class Medians(hushnet.Problem, kind="medians"):
    dimension: int = 2

    def draw(self, now):
        return {"point": now.rng.normal(size=2), "most": now.rng.uniform(-0.5, 1)}

    def loss(self, x, data):
        return np.abs(x - data["point"]).sum()

    def constraints(self, x, data):
        return [x[0] - data["most"]]
"""


@pytest.mark.parametrize("gradient", [None, "np.sign(x - data['point'])", "np.ones(2)"])
def test_a_users_own_problem_with_no_gradient_a_right_one_or_a_wrong_one(
    tmp_path, capsys, gradient
):
    plugin, path = tmp_path / "medians.py", tmp_path / "run"
    method = f"    def loss_gradient(self, x, data): return {gradient}" if gradient else ""
    plugin.write_text(MEDIANS + method)
    settings = ["--set=problem.kind=medians", "--set=agents=3", "--set=rounds=7"]
    assert main(["simulate", f"--plugin={plugin}", f"--out={path}", *settings]) == 0
    capsys.readouterr()
    assert main(["regret", str(path), f"--plugin={plugin}", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)

    def best(points, most):
        return np.minimum(np.median(points.reshape(-1, 2), axis=0), [most.min(), np.inf])

    run = hushnet.load(path)
    points, most = run["point"], run["most"]
    moving = np.array(list(map(best, points, most)))
    for name, optima in {"dynamic": moving[:, None], "static": best(points, most)}.items():
        expected = run.loss.sum() - np.abs(points - optima).sum() / 3
        assert printed[f"{name}_regret"] == pytest.approx(expected, abs=1e-4)
    path_length = np.linalg.norm(np.diff(moving, axis=0), axis=1).sum()
    assert printed["path_length"] == pytest.approx(path_length, rel=1e-4)
