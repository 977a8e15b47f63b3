"""What each baseline is known to do, and what the summary says when its assumptions fail."""

import json

import numpy as np
import pytest

import hushnet
from hushnet.cli.main import main
from tests.helpers.quadratics import CURVATURES, MINIMISER, TARGETS, scenario
from tests.helpers.scenarios import EVERY_FAULT

STEP = {"step_size": 0.1}
EXACT = {
    "extra": STEP,
    "nids": STEP,
    "gradient-tracking": {"step_size": 0.05},
    "push-pull": {"step_size": 0.05},
    "proxskip": STEP | {"probability": 0.4},
    "lead": STEP,
    "admm": {},
    "censored-admm": {"ratio": 0.93},
}
# A directed ring with two chords into one agent, so that the in- and out-degrees differ.
DIRECTED = {
    "graph.links": [[0, 1], [1, 2], [2, 3], [3, 4], [4, 0], [2, 0], [3, 0]],
    "graph.directed": True,
    "graph.weights": "uniform",
}
LOSSY = {"faults": [{"kind": "loss", "probability": 0.4}]}
CONSENSUS = [
    kind
    for kind in hushnet.Algorithm.known_kinds()
    if (found := hushnet.Algorithm.find(kind)).is_built_in() and not found.shared
]


def errors(scenario, changes=None, goal=MINIMISER):
    """The largest error of any agent in each round."""
    run = hushnet.simulate(scenario.with_settings(changes or {}))
    return np.abs(run.x - goal).max(axis=(1, 2))


@pytest.mark.parametrize("kind", EXACT)
def test_an_exact_method_reaches_the_minimiser_with_a_constant_step(kind):
    run = hushnet.simulate(scenario(kind, 350, **EXACT[kind]))
    assert np.abs(run.x[-1] - MINIMISER).max() < 1e-6
    assert run.summary["unmet_conditions"] == []
    assert run.triggered.all() == (kind not in ("proxskip", "censored-admm"))


@pytest.mark.parametrize("penalty", [0.2, 3])
def test_admm_with_its_argmin_converges_for_small_and_large_penalties(penalty):
    assert errors(scenario("admm", 170, penalty=penalty, feedback="full"))[-1] < 1e-6


@pytest.mark.parametrize("kind", ["extra", "nids", "gradient-tracking", "push-pull", "admm"])
def test_an_exact_method_finds_a_minimiser_on_the_edge_of_the_set(kind):
    """X is shrunk by 1/(t + 1), which is all the error that may remain."""
    radius, rounds = 0.1, 400
    goal = MINIMISER.clip(-radius, radius)
    assert (goal != MINIMISER).any()
    found = errors(scenario(kind, rounds, **EXACT[kind]), {"problem.radius": radius}, goal)
    assert found[-1] < 1.2 * radius / rounds


@pytest.mark.parametrize(
    ("kind", "links", "directed"),
    [
        ("gradient-tracking", [[i, j] for i in range(6) for j in range(6, 12)], False),
        ("push-pull", [[i, (i + 1) % 12] for i in range(12)], True),
    ],
)
def test_tracking_finds_the_edge_when_w_has_negative_or_complex_eigenvalues(kind, links, directed):
    class Beyond(hushnet.Problem, kind="beyond"):
        def loss(self, x, data):
            return (x[0] - 1) ** 2 / 2

        def loss_gradient(self, x, data):
            return x - 1

    changes = {
        "graph.names": list("abcdefghijkl"),
        "graph.links": links,
        "graph.directed": directed,
    }
    changes["problem"] = {"kind": "beyond", "dimension": 1, "radius": 0.1}
    found = errors(scenario(kind, 200, step_size=0.01), changes, 0.1)
    assert found[150:].max() < 0.1 / 150


@pytest.mark.parametrize("keys", [{"kind": "dgd"}, {"kind": "local-steps", "every": 1}], ids=str)
def test_a_constant_step_leaves_an_error_in_proportion_to_it(keys):
    large, small = (
        errors(scenario("", 500, **keys, decay=0, step_size=a))[-1] for a in (0.04, 0.02)
    )
    assert small > 1e-2
    assert 1.7 < large / small < 2.1


def test_the_bias_of_local_steps_grows_with_the_time_between_messages():
    found = [errors(scenario("local-steps", 201, every=n, decay=0))[-1] for n in (1, 4, 20)]
    assert found == sorted(set(found))


@pytest.mark.parametrize(
    ("kind", "keys", "changes"),
    [
        ("dgd", {"decay": 1}, {}),
        ("choco", {"decay": 1}, {}),
        ("sparq", {"decay": 1, "every": 2}, {}),
        ("push-sum", {"decay": 1}, DIRECTED),
        ("robust-push-sum", {"decay": 1}, DIRECTED | LOSSY),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_with_a_falling_step_the_error_keeps_falling(kind, keys, changes):
    found = errors(scenario(kind, 800, step_size=1, **keys), changes)
    assert found[700:].mean() < min(0.5 * found[100:200].mean(), 0.08)


def test_the_error_of_dual_averaging_falls_as_its_step_does():
    """The rate is asymptotic, so the run is long."""
    found = errors(scenario("dual-averaging", 2400, step_size=0.35))
    assert found[2399] / found[599] == pytest.approx((2400 / 600) ** -0.5, rel=0.05)


def test_push_pull_is_exact_on_an_unbalanced_graph():
    assert errors(scenario("push-pull", 400, step_size=0.03), DIRECTED)[-1] < 1e-6


def test_running_sums_give_the_exact_average_when_messages_are_lost_and_push_sum_does_not():
    def error(kind):
        run = hushnet.simulate(scenario(kind, 250, step_size=1e-14).with_settings(DIRECTED | LOSSY))
        return np.abs(run.x[-1] - run.x[0].mean(axis=0)).max()

    assert error("robust-push-sum") < 1e-9 < 1e-3 < error("push-sum")


def test_choco_conserves_the_mean_and_reaches_consensus():
    run = hushnet.simulate(scenario("choco", 350, step_size=1e-14))
    assert np.allclose(run.x.mean(axis=1), run.x[0].mean(axis=0), 0, 1e-10)
    assert np.ptp(run.x[-1], axis=0).max() < 1e-6


def test_mirror_descent_finds_the_minimiser_on_the_simplex():
    curvature, pull = CURVATURES.sum(axis=0), (CURVATURES * TARGETS).sum(axis=0)
    prices = np.linspace(-20, 20, 400_001)[:, None]
    candidates = np.maximum((pull - prices) / curvature, 0)
    goal = candidates[np.abs(candidates.sum(axis=1) - 1).argmin()]
    found = errors(
        scenario("mirror-descent", 800, step_size=0.25), {"problem.domain": "simplex"}, goal
    )
    assert found[-1] < min(0.7 * found[100], 0.05)


def violations(**algorithm):
    problem = {"dimension": 3, "slack": 0.5}
    alone = hushnet.Scenario(agents=1, rounds=1200, problem=problem, algorithm=algorithm)
    return hushnet.simulate(alone).violation


@pytest.mark.parametrize("kind", ["bansap", "bandit-saddle-point"])
def test_a_saddle_point_method_meets_the_constraints_better_and_better(kind):
    violation, ignored = violations(kind=kind), violations(kind="dgd", constraint_penalty=0)
    assert violation[600:].mean() < min(violation[:200].mean(), 0.7 * ignored[600:].mean())


def test_a_larger_penalty_leaves_less_violation():
    none, some, more = (
        violations(kind="dgd", constraint_penalty=c)[600:].mean() for c in (0, 1, 4)
    )
    assert more < some < 0.7 * none


def test_one_lost_message_spoils_gradient_tracking_and_the_summary_says_so():
    fault = {"kind": "loss", "probability": 1, "links": [["a", "b"]], "start": 3, "stop": 4}
    tracking = scenario("gradient-tracking", 300, step_size=0.05)
    run = hushnet.simulate(tracking.with_settings({"faults": [fault]}))
    assert np.abs(run.x[-1] - MINIMISER).max() > 1e-3
    assert "gradient-tracking assumes reliable links, but messages were lost" in str(run)


@pytest.mark.parametrize(
    ("kind", "changes", "assumption"),
    [
        ("extra", DIRECTED, "an undirected graph"),
        ("nids", {"graph": {"kind": "paper"}, "agents": 5}, "a fixed graph"),
        ("admm", {"faults": [{"kind": "cut", "links": [["a", "b"]]}]}, "a fixed graph"),
        ("dgd", {"faults": [{"kind": "delay", "rounds": 1}]}, "reliable links"),
        ("dgd", {"algorithm.tau0": 1}, "its own trigger"),
        (
            "primal-dual",
            {"trigger.kind": "clock", "algorithm.feedback": "two-point"},
            "its own trigger",
        ),
        ("extra", {"codec.kind": "float32"}, "exact messages"),
        ("dgd", {"codec.kind": "top-k"}, "exact messages"),
        ("push-sum", {"codec.kind": "top-k"}, "exact messages"),
        ("lead", {"codec.kind": "top-k"}, "an unbiased codec"),
        ("proxskip", {"algorithm.feedback": "two-point"}, "exact gradients"),
        ("push-sum", {"problem": {"kind": "regression"}}, "no constraints"),
        ("bansap", {}, "a single agent"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_summary_names_a_broken_assumption(kind, changes, assumption):
    run = hushnet.simulate(scenario(kind, 4).with_settings(changes))
    [condition] = run.summary["unmet_conditions"]
    assert condition.startswith(f"{kind} assumes {assumption}, but ")


@pytest.mark.parametrize("kind", CONSENSUS)
@pytest.mark.parametrize(
    "changes",
    [
        {"codec.kind": "stochastic", "algorithm.delay": 1},
        {"codec.kind": "top-k", "trigger.kind": "budget", "algorithm.feedback": "one-point"},
    ],
    ids=["stochastic", "top-k"],
)
def test_every_built_in_has_the_same_bits_alone_under_faults(kind, changes):
    problem = {"dimension": 3}
    base = hushnet.Scenario(agents=7, rounds=20, problem=problem, faults=EVERY_FAULT)
    chosen = base.with_settings({"algorithm.kind": kind, "graph.probability": 0.4, **changes})
    assert hushnet.check_batching(chosen) == 20


def test_the_command_lists_each_algorithm(capsys):
    assert main(["algorithms", "--json"]) == 0
    listed = {entry["kind"]: entry for entry in json.loads(capsys.readouterr().out)}
    assert all(listed[kind]["citation"] for kind in CONSENSUS)
    assert all(
        listed[kind]["ranges"].keys() <= listed[kind]["parameters"].keys() for kind in CONSENSUS
    )
    assert listed["local-steps"]["parameters"].keys() >= {"step_size", "decay", "every"}
    assert main(["algorithms"]) == 0
    assert "Assumes:    doubly stochastic weights, an undirected graph" in capsys.readouterr().out
