"""Thrifty and its budget, through the simulator and on real processes."""

import json

import numpy as np
import pytest

import hushnet
from benchmarks.thrifty import DRIFTING, ERROR_CASES, TARGET, THRIFTY, measure
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.world import World
from hushnet.protocol.errors import InputError
from hushnet.runtime.simulator import Simulation
from tests.helpers.in_memory import MemoryNetwork
from tests.helpers.processes import assert_same_run
from tests.helpers.scenarios import EVERY_FAULT

BASE = hushnet.Scenario(
    agents=20, rounds=600, graph={"probability": 0.4}, algorithm={"kind": "thrifty"}
)


def simulate(*changes):
    scenario = BASE
    for change in changes:
        scenario = scenario.with_settings(change)
    return hushnet.simulate(scenario)


def late(run, rounds):
    return run.loss[-rounds:].mean()


@pytest.fixture(scope="module")
def plain():
    return simulate()


@pytest.fixture(scope="module")
def silent():
    return simulate({"trigger.kind": "never"})


@pytest.mark.parametrize("algorithm", ["thrifty", "primal-dual"])
@pytest.mark.parametrize(("share", "burst"), [(0.02, 5), (0.1, 1), (0.3, 12)])
def test_a_share_is_spent_and_never_overspent_by_more_than_the_burst(algorithm, share, burst):
    trigger = {"kind": "budget", "share": share, "burst": burst}
    run = simulate(DRIFTING, {"algorithm": {"kind": algorithm}, "trigger": trigger})
    ahead = np.cumsum(run.triggered - share, axis=0)
    assert ahead.max() <= burst
    assert ahead[-1].min() >= -burst - 0.1 * share * run.rounds


@pytest.mark.parametrize("graph", [{"graph": {"kind": "grid"}}, {}])
def test_bytes_are_spent_and_never_overspent_by_more_than_the_burst(graph):
    run = simulate(graph, {"trigger": {"kind": "budget", "bytes": 12, "burst": 3}})
    ahead = np.cumsum(run.bytes - 12.0, axis=0)
    assert (ahead.max(axis=0) <= 3 * run.bytes.max(axis=0)).all()
    assert run.bytes.mean() == pytest.approx(12, rel=0.1)


def test_a_budget_is_a_share_or_bytes():
    with pytest.raises(InputError, match="not both"):
        BASE.with_settings({"trigger": {"kind": "budget", "share": 0.1, "bytes": 5}})


def test_the_controls_and_the_longest_silence(silent):
    assert silent.summary["bytes"] == 0
    clock = simulate({"rounds": 60, "trigger": {"kind": "clock", "share": 0.125}})
    insistent = simulate({"rounds": 60, "trigger.longest_silence": 4})
    for agent in range(BASE.agents):
        assert set(np.diff(np.flatnonzero(clock.triggered[1:, agent]))) == {8}
        assert np.diff(np.flatnonzero(insistent.triggered[:, agent])).max() == 5


@pytest.mark.parametrize("key", ["problem.scale", "problem.constraint_scale"])
@pytest.mark.parametrize("factor", [1024, 1 / 1024])
def test_the_scale_of_the_functions_changes_neither_decisions_nor_traffic(plain, key, factor):
    scaled = simulate({key: factor})
    np.testing.assert_allclose(scaled.x, plain.x, atol=1e-6)
    assert np.array_equal(scaled.bytes, plain.bytes)


def test_a_drifting_optimum_is_tracked_as_well_late_as_early():
    changes = {"rounds": 5000, "problem.drift": 1.5, "problem.constraints": 0}
    run = simulate(changes)
    # One figure for each period. Noise alone costs 2, and standing still costs 9.5.
    periods = run.loss.reshape(5, -1).mean(axis=1)
    assert periods[-1] < 1.05 * periods[1] < 3.5


def test_slaters_condition_buys_less_violation_for_little_loss(plain):
    cautious = simulate({"algorithm.slater": True}).summary
    assert cautious["average_violation"] < 0.7 * plain.summary["average_violation"]
    assert cautious["average_loss"] < 1.07 * plain.summary["average_loss"]


def test_the_strongly_convex_schedule_ends_nearer_a_fixed_optimum():
    def distance(schedule):
        run = simulate({"rounds": 2000, "problem.constraints": 0, "algorithm.schedule": schedule})
        return np.linalg.norm(run.x[-200:] - 1.0, axis=-1).mean()

    assert distance("strongly-convex") < 0.6 * distance("adaptive")


def test_rounding_does_not_hold_back_agents_that_speak_in_every_round():
    def loss(codec):
        always = {"trigger": {"kind": "clock", "share": 1}, "codec.kind": codec}
        return simulate(DRIFTING, always).summary["average_loss"]

    assert loss("auto") == pytest.approx(loss("float64"), rel=0.03)


@pytest.mark.parametrize(
    "fault",
    [
        {"kind": "cut", "probability": 0.3},
        {"kind": "partition", "agents": [0, 1, 2, 3, 4], "start": 100, "stop": 300},
        {"kind": "crash", "agents": [0, 1, 2], "start": 100, "stop": 300},
        {"kind": "loss", "probability": 0.3, "burst": 5},
        {"kind": "delay", "rounds": 10},
        {"kind": "cap", "bytes": 120},
    ],
    ids=lambda fault: fault["kind"],
)
def test_a_fault_costs_little_in_the_end(plain, silent, fault):
    run = simulate({"faults": [fault]})
    assert not np.array_equal(run.x, plain.x)
    assert late(run, 200) < 1.04 * late(plain, 200) < late(silent, 200)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"problem.constraints": 0, "algorithm.schedule": "strongly-convex"},
        {"problem.constraints": [0, 5, 3], "algorithm.slater": True, "algorithm.delay": 2},
        {"trigger": {"kind": "budget", "bytes": 9}, "faults": EVERY_FAULT},
        {"algorithm.feedback": "gradient", "codec.kind": "float64"},
    ],
)
def test_lone_agents_compute_the_bits_of_a_batch(changes):
    scenario = BASE.with_settings({"agents": 6, "rounds": 80} | changes)
    network, simulation = MemoryNetwork(scenario), Simulation(World(ResolvedScenario.of(scenario)))
    for _ in range(scenario.rounds):
        network.play()
        simulation.world.commit(simulation.play(), simulation.batch.decisions())
        for ours, theirs in zip(network.world.decisions, simulation.world.decisions, strict=True):
            assert np.array_equal(ours, theirs)


def test_real_processes_match_the_simulator_under_every_fault():
    scenario = BASE.with_settings({"agents": 8, "rounds": 200, "faults": EVERY_FAULT})
    assert_same_run(hushnet.run(scenario), hushnet.simulate(scenario))


@pytest.mark.parametrize(("changes", "alpha0"), [({}, 0.1), (DRIFTING, 0.3)])
def test_it_has_the_quality_of_always_sending_for_a_hundredth_of_the_bytes(changes, alpha0):
    """The benchmark's first cases, on one seed, with the α0 and weights that it finds best."""
    scenario, seed = hushnet.Scenario().with_settings(changes), range(100, 101)
    always = {"algorithm": {"alpha0": alpha0, "tau0": 0}, "graph.weights": "metropolis"}
    theirs = measure(scenario.with_settings(always), seed)
    ours = measure(scenario.with_settings({"algorithm": {"kind": "thrifty"}}), seed)
    assert (ours <= theirs * list(TARGET.values())).all()


def test_noise_does_not_carry_off_an_agent_that_hears_nobody():
    run = simulate({"problem.dimension": 30, "rounds": 1500, "trigger.kind": "never"})
    assert late(run, 300) < run.loss[0].mean()


@pytest.mark.parametrize("case", ["ring, 20% loss", "star, equal bytes"])
def test_unlike_agents_find_the_minimiser_of_the_sum(case):
    scenario = hushnet.Scenario().with_settings(ERROR_CASES[case] | THRIFTY)
    assert hushnet.simulate(scenario, decisions=False).problem_error[-1] < 0.02


def test_a_directed_graph_and_an_off_centre_box_do_not_move_the_minimiser():
    links = [[0, 1], [0, 2], [0, 3], [1, 2], [2, 3], [3, 0]]
    scenario = hushnet.Scenario(
        rounds=1600,
        graph={"kind": "links", "names": list("abcd"), "links": links, "directed": True},
        problem={"kind": "unlike-quadratics", "lower": [-3, -4, -9], "upper": [5, 3, 3]},
        algorithm={"kind": "thrifty"},
        trigger={"kind": "budget", "share": 0.3},
    )
    assert hushnet.simulate(scenario, decisions=False).problem_error[-1] < 0.02


def test_a_run_of_the_older_rule_opens_but_is_not_replayed(tmp_path):
    hushnet.simulate(BASE.with_settings({"rounds": 5}), tmp_path)
    assert hushnet.replay(tmp_path).identical
    manifest = json.loads((tmp_path / "run.json").read_text())
    del manifest["algorithm_revision"]
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    assert len(hushnet.load(tmp_path).x) == 5
    with pytest.raises(InputError, match="another rule for thrifty"):
        hushnet.replay(tmp_path)
