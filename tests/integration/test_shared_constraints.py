"""Problems in which each agent has its own decision, against answers found in other ways."""

from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import LinearConstraint, minimize

import hushnet
from hushnet.protocol.errors import InputError
from tests.helpers.generators import COST, IEEE_14, cost, dispatch
from tests.helpers.processes import assert_same_run, call
from tests.helpers.scenarios import EVERY_FAULT

EXAMPLES = Path(__file__).parents[2] / "examples"
LATE = slice(-100, None)
CRASH = {"kind": "crash", "agents": [0], "start": 100, "stop": 300}
LINEAR = np.array([[0, 12, 5, 80], [0, 30, 0, 200], [0, 25, 40, 40], [0, 21, 10, 90.0]])
CASE = """function mpc = three
mpc.bus = [1 3 60; 2 1 90; 3 2 0];
mpc.gen = [1 0 0 0 0 1 100 1 120 10; 2 0 0 0 0 1 100 0 500 0; 3 0 0 0 0 1 100 1 100 0];
mpc.gencost = [2 0 0 3 0.1 20 7; 2 0 0 3 0.1 1 0; 2 0 0 3 0.2 20 0];
"""


def assert_within_one_percent(run, generators, demand, least):
    outputs = run.x[LATE, :, 0]
    assert np.abs(cost(generators, outputs) / least - 1).mean() < 0.01
    assert np.abs(outputs.sum(axis=1) / demand - 1).mean() < 0.01


def test_the_example_reaches_a_central_solvers_dispatch_by_default_and_saves_messages():
    generators = np.loadtxt(
        EXAMPLES / "dispatch/generators.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4)
    )
    central = minimize(
        lambda x: cost(generators, x),
        generators[:, 3],
        bounds=generators[:, 2:],
        constraints=LinearConstraint(np.ones(6), 700, 700),
    )
    run = hushnet.simulate(EXAMPLES / "dispatch/scenario.toml")
    assert_within_one_percent(run, generators, 700, central.fun)
    assert run["least_cost"] == pytest.approx(central.fun)
    assert run.summary["messages"] < 0.4 * run.summary["always_sending"]["messages"]


def test_the_network_gives_the_simulators_bits_under_faults():
    scenario = hushnet.Scenario.from_file(EXAMPLES / "dispatch/scenario.toml")
    scenario = scenario.with_settings({"rounds": 60, "faults": EVERY_FAULT})
    assert_same_run(hushnet.run(scenario, agents_per_process=3), hushnet.simulate(scenario))


@pytest.mark.parametrize(
    ("generators", "demand", "least", "changes"),
    [
        (IEEE_14, 259, COST, {}),
        (IEEE_14, 400, 13325.7548, {"faults": [{"kind": "loss", "probability": 0.2}]}),
        (IEEE_14, 259, COST, {"faults": [CRASH]}),
        (LINEAR, 250, 80 * 12 + 40 * 30 + 40 * 25 + 90 * 21, {"graph.kind": "ring"}),
        # Agents 2 and 3 cannot meet their shares alone, so their prices rise while they are apart.
        (
            LINEAR,
            380,
            80 * 12 + 170 * 30 + 40 * 25 + 90 * 21,
            {"faults": [{"kind": "partition", "agents": [2, 3], "start": 50, "stop": 250}]},
        ),
    ],
    ids=["IEEE 14-bus", "lost messages", "after a crash", "linear costs", "after a partition"],
)
def test_the_defaults_come_within_one_percent(generators, demand, least, changes, tmp_path):
    run = hushnet.simulate(dispatch(tmp_path, generators, demand, changes))
    assert_within_one_percent(run, generators, demand, least)


def test_units_do_not_matter(tmp_path):
    """Powers of two change no digit, so the two runs must be the same."""
    power, money, short = 1024.0, 1 / 64, {"rounds": 80}
    first = hushnet.simulate(dispatch(tmp_path, changes=short))
    scaled = IEEE_14 * [money / power**2, money / power, power, power]
    second = hushnet.simulate(dispatch(tmp_path, scaled, 259 * power, short))
    np.testing.assert_array_equal(second.x, first.x * power)
    np.testing.assert_array_equal(second.triggered, first.triggered)


def test_cost_violation_and_regret_are_those_of_the_agents_own_decisions(tmp_path):
    scenario = dispatch(tmp_path, demand=[259, 400], changes={"rounds": 40})
    run = hushnet.simulate(scenario, tmp_path / "run")
    assert call("export", str(run.path), str(tmp_path / "run.npz"))[0] == 0
    assert call("report", str(run.path), "--out", str(tmp_path / "report.html"))[0] == 0
    exported = np.load(tmp_path / "run.npz")
    assert exported["x"].shape == (40, 5, 1)
    outputs, demand = exported["x"][..., 0], np.repeat([259, 400], 20)
    costs = cost(IEEE_14, outputs)
    np.testing.assert_allclose(exported["loss"], costs)
    np.testing.assert_allclose(exported["violation"], np.abs(outputs.sum(axis=1) - demand))
    regret = hushnet.regret(run, [20])
    assert regret.dynamic_regret == pytest.approx(costs.sum() - 20 * (COST + 13325.7548), abs=0.01)
    assert regret.curves()["static_regret"][20] == pytest.approx(
        costs[:20].sum() - 20 * COST, abs=0.01
    )
    assert regret.static.empty_from == 21


def test_a_matpower_case_gives_its_generators_in_service_and_its_demand(tmp_path):
    (tmp_path / "three.m").write_text(CASE)
    problem = {"kind": "dispatch", "path": tmp_path / "three.m"}
    run = hushnet.simulate(hushnet.Scenario(rounds=2, problem=problem))
    assert run.x.shape == (2, 2, 1)
    assert run["least_cost"][0] == pytest.approx(0.1 * 100**2 + 0.2 * 50**2 + 20 * 150)


def test_a_plugin_with_inequalities_reaches_its_comparator():
    hushnet.load_plugin(EXAMPLES / "charging/plugin.py")
    run = hushnet.simulate(hushnet.Scenario(agents=4, rounds=500, problem={"kind": "charging"}))
    best = hushnet.regret(run, 1).static
    assert run["loss"][LATE].mean() == pytest.approx(best.losses[-1] / 500, rel=0.01)
    assert run["violation"][LATE].mean() < 0.01 * 4 * 18
    assert run.x[:, ::2].max() <= 7
    assert run.q.min() == 0


class Wishes(hushnet.BatchProblem):
    """Agent i wishes for i in each of 12 coordinates. On average they may have 0.5."""

    shared = "=="
    dimension: int = 12

    def draw(self, now):
        return {"wish": now.agent}

    def loss(self, x, data):
        return ((x - data["wish"][:, None, None]) ** 2).sum(axis=-1)

    def constraints(self, x, data):
        return 1000 * (x - 0.5).sum(axis=-1, keepdims=True)


def test_constraints_in_other_units_need_their_scale_and_then_converge():
    class Unscaled(Wishes, kind="unscaled"):
        pass

    class Scaled(Wishes, kind="scaled"):
        shared_scale = 1e4

    with pytest.raises(InputError, match=r"shared_scale = \[[12]e\+04\]"):
        hushnet.simulate(hushnet.Scenario(agents=4, problem={"kind": "unscaled"}))
    run = hushnet.simulate(hushnet.Scenario(agents=4, rounds=700, problem={"kind": "scaled"}))
    assert np.abs(run.x[-1] - np.arange(-1, 3)[:, None]).max() < 0.05


def test_a_plugins_comparators_match_their_closed_forms():
    class Quota(hushnet.Problem, kind="quota"):
        shared = "<="
        dimension: int = 1

        def draw(self, now):
            return {"wish": now.agent + 1.0, "quota": (1.0, 3.0)[now.t % 2 == 0]}

        def loss(self, x, data):
            return (x[0] - data["wish"]) ** 2

        def constraints(self, x, data):
            return x - data["quota"]

    run = hushnet.simulate(hushnet.Scenario(agents=3, rounds=4, problem={"kind": "quota"}))
    sums = run.x.sum(axis=(1, 2))
    np.testing.assert_allclose(run["violation"], np.maximum(sums - [3, 9, 3, 9], 0), atol=1e-12)
    # With the lower quota everyone gives up 1, and with the higher one nothing.
    regret, total = hushnet.regret(run), ((run.x[..., 0] - [1, 2, 3]) ** 2).sum()
    assert regret.dynamic_regret == pytest.approx(total - 2 * 3, abs=1e-4)
    assert regret.static_regret == pytest.approx(total - 4 * 3, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"algorithm.kind": "primal-dual"}, "Choose from: dual-subgradient"),
        ({"problem": {}, "algorithm.kind": "tracking-admm"}, "is for shared constraints"),
        ({"algorithm.feedback": "one-point"}, "needs more than one-point feedback"),
        ({"algorithm.delay": 1}, "cannot use delayed feedback"),
        ({"problem.demand": 773}, "773 cannot be met"),
        ({"problem.demand": 700, "problem.swing": 0.2}, "in round 88 cannot be met"),
        ({"problem.demand": None}, "gives no demand"),
        ({"agents": 4}, "has 5 generators, but agents = 4"),
    ],
)
def test_a_scenario_that_cannot_work_is_refused(changes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hushnet.simulate(dispatch(tmp_path, changes=changes))


@pytest.mark.parametrize(
    ("row", "message"),
    [([-1, 1, 0, 9], "not convex"), ([1, 1, 9, 0], "above the"), ([1, np.nan, 0, 9], "linear")],
)
def test_a_bad_generator_is_named(row, message, tmp_path):
    with pytest.raises(InputError, match=message):
        hushnet.simulate(dispatch(tmp_path, np.vstack((IEEE_14, row))))


def test_plain_compare_names_the_command_that_works(tmp_path):
    with pytest.raises(InputError, match="--algorithms tracking-admm,shared-primal-dual"):
        hushnet.compare(dispatch(tmp_path))
