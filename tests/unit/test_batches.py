"""The simulator and the testbed's two ends give the same bits, however agents are packed."""

import random
from functools import partial
from operator import eq
from pathlib import Path

import numpy as np
import pytest

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.world import World
from hushnet.runtime.simulator import Simulation
from tests.helpers.in_memory import MemoryNetwork
from tests.helpers.scenarios import EVERY_FAULT

EXAMPLES = Path(__file__).parents[2] / "examples"
for example in ("own_problem", "own_algorithm", "own_sending", "vectorised_algorithm"):
    hushnet.load_plugin(EXAMPLES / example / "plugin.py")

CASES = {
    "paper": {},
    "catch-up": {"network.delivery": "catch-up"},
    "faults": {"faults": EVERY_FAULT, "trigger.longest_silence": 3},
    "faults, catch-up": {"faults": EVERY_FAULT, "network.delivery": "catch-up"},
    "one dimension": {"problem.dimension": 1, "problem.samples": 1, "problem.constraints": 1},
    "wide": {"problem.dimension": 133, "problem.samples": 9, "problem.constraints": [0, 5, 3]},
    "ball": {"problem.domain": "ball", "problem.constraints": 0, "codec.kind": "float32"},
    "gradient": {"algorithm.feedback": "gradient", "algorithm.delay": 2},
    "one-point": {"algorithm.feedback": "one-point", "algorithm.constraint_feedback": "gradient"},
    "directed": {"graph.kind": "random", "graph.directed": True, "graph.epoch": 3},
    "tracking": {"problem.kind": "tracking", "graph": {"kind": "grid", "weights": "metropolis"}},
    "thrifty": {"algorithm": {"kind": "thrifty"}, "faults": EVERY_FAULT},
    "own problem": {"problem.kind": "depot", "faults": EVERY_FAULT},
    "own algorithm": {
        "algorithm": {"kind": "my-tracking", "delay": 1},
        "faults": EVERY_FAULT,
    },
    "own algorithm, quantised": {"algorithm.kind": "my-tracking", "codec.kind": "quantised"},
    "own vectorised algorithm": {"algorithm.kind": "my-primal-dual", "faults": EVERY_FAULT},
    "a message for each neighbour": {
        "algorithm": {"kind": "robust-push-sum"},
        "faults": EVERY_FAULT,
    },
    "a random message for each neighbour": {
        "algorithm": {"kind": "robust-push-sum"},
        "graph": {"kind": "grid"},
        "codec.kind": "stochastic",
        "trigger": {"kind": "clock", "share": 0.7},
        "network.delivery": "catch-up",
        "faults": EVERY_FAULT,
    },
    "column-stochastic": {
        "algorithm": {"kind": "push-pull"},
    },
    "top-k": {"algorithm": {"kind": "sparq", "every": 2}, "trigger.kind": "dynamic"},
    "own sending": {"trigger.kind": "accumulating", "codec.kind": "float16", "faults": EVERY_FAULT},
}
BASE = hushnet.Scenario(agents=7, rounds=36, graph={"probability": 0.4}, algorithm={"tau0": 100})


@pytest.mark.parametrize("agents_per_process", [1, 3])
@pytest.mark.parametrize("case", CASES)
def test_processes_match_the_simulator_through_misses_deaths_and_restarts(case, agents_per_process):
    scenario = BASE.with_settings(CASES[case])
    network = MemoryNetwork(scenario, agents_per_process)
    simulation, chance = Simulation(World(ResolvedScenario.of(scenario))), random.Random(1)
    network.loses = lambda sender, receiver: chance.random() < 0.05
    troubled = 0
    for t in range(1, scenario.rounds + 1):
        victim = t // 7 % len(network.processes) if t % 7 == 0 else None
        network.dies = partial(eq, victim)
        missed = network.play()
        if victim is not None:
            network.restart(victim)
            network.tick(1)
        troubled += bool(missed)
        round_state = simulation.play(misses=missed)
        simulation.world.commit(round_state, simulation.batch.decisions())
        for ours, theirs in zip(network.world.decisions, simulation.world.decisions, strict=True):
            assert np.array_equal(ours, theirs), f"round {t}"
    assert troubled >= 5


@pytest.mark.parametrize(
    "case",
    [
        "paper",
        "faults, catch-up",
        "wide",
        "thrifty",
        "own sending",
        "top-k",
        "a message for each neighbour",
        "a random message for each neighbour",
    ],
)
def test_counted_bytes_are_those_of_the_frames(case):
    scenario = BASE.with_settings(CASES[case])
    network = MemoryNetwork(scenario)
    network.play(scenario.rounds)
    counted = hushnet.simulate(scenario).bytes
    assert counted.sum() > 0
    assert np.array_equal(network.frame_bytes, counted)


def test_a_longer_run_begins_with_the_shorter_one():
    short, long = (hushnet.simulate(hushnet.Scenario(rounds=rounds)) for rounds in (37, 90))
    for name in ("x", "loss", "violation", "bytes", "A", "theta", "W", "u"):
        assert np.array_equal(short[name], long[name][:37]), name


def test_the_algorithm_does_not_change_the_world_and_the_seed_does():
    base = BASE.with_settings({"faults": [{"kind": "cut", "probability": 0.3}]})
    changes = {}, {"algorithm": {"kind": "thrifty"}}, {"seed": 1}
    one, other, reseeded = (hushnet.simulate(base.with_settings(change)) for change in changes)
    for name in ("A", "theta", "B", "b", "W", "u"):
        assert np.array_equal(one[name], other[name])
        assert not np.array_equal(one[name], reseeded[name])
