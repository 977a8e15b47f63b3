"""A key is named as idle exactly if the run has the same bits without it."""

import json
import logging

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.unused_keys.plugin_reads import may_read
from hushnet.coordinator.world import World
from hushnet.protocol.config.scenario import apply_changes
from hushnet.runtime.simulator import Simulation, exact_arithmetic
from tests.helpers.processes import sets


class Plain(hushnet.Algorithm, kind="idle-plain"):
    def step(self, me, now):
        gradient, violation, violation_gradient = now.estimate()
        me.x = now.project(now.mix(me.x) - 0.01 * (gradient + violation @ violation_gradient))
        return me.x


class OwnThreshold(Plain, kind="idle-own-threshold"):
    def threshold(self, t):
        return 1.0


class Scaled(Plain, kind="idle-scaled"):
    def threshold(self, t):
        return 2 * super().threshold(t)


def damping(rule):
    return 1 / (1 + rule.tau0)


class Damped(Plain, kind="idle-damped"):
    def step(self, me, now):
        return super().step(me, now) * damping(self)


BASE = {"agents": 6, "rounds": 40, "graph": {"probability": 0.3}, "algorithm": {"tau0": 60}}
RING, THRIFTY = {"graph": {"kind": "ring"}}, {"algorithm": {"kind": "thrifty"}}
NEVER, CLOCK = {"trigger.kind": "never"}, {"trigger.kind": "clock"}
FREE, ALWAYS = {"problem.constraints": 0}, {"algorithm.tau0": 0}
SPELL = {"start": 5, "stop": 20}
TABLE = {"problem": {"kind": "table", "path": "rows.csv", "target": "y"}, "algorithm": {}}
TABLE["problem"]["radius"] = 0.3  # Small enough that the shape of X matters.
CONTEXTS = {
    "paper": {},
    "ring": RING,
    "directed ring": RING | {"graph.directed": True},
    "grid": {"graph": {"kind": "grid"}},
    "complete": {"graph": {"kind": "complete"}},
    "random": {"graph.kind": "random"},
    "certain links": {"graph.kind": "random", "graph.probability": 1},
    "no links": {"graph.kind": "random", "graph.probability": 0},
    "moving": {"graph": {"kind": "geometric", "radius": 0.5}},
    "standing": {"graph": {"kind": "geometric", "radius": 0.5, "moving": False}},
    "one epoch": {"graph": {"kind": "geometric", "radius": 0.5, "epoch": 40}},
    "star": {"graph": {"kind": "file", "path": "star.csv"}},
    "one-way file": {"graph": {"kind": "file", "path": "cycle.csv", "directed": True}},
    "one agent": {"agents": 1},
    "ring with a healed cut": RING
    | CLOCK
    | {"faults": [{"kind": "cut", "agents": [0, 1, 2], **SPELL}]},
    "ring with a lasting crash": RING | {"faults": [{"kind": "crash", "agents": [1], "start": 5}]},
    "ring with a loss": RING | {"faults": [{"kind": "loss", "probability": 0.5}]},
    "certain loss": {"faults": [{"kind": "loss", "probability": 1, **SPELL}]},
    "always": ALWAYS,
    "always, with a crash": ALWAYS | {"faults": [{"kind": "crash", "agents": [0, 1], **SPELL}]},
    "no silence": {"trigger": {"kind": "budget", "longest_silence": 0}},
    "clock": CLOCK,
    "every round by the clock": CLOCK | {"trigger.share": 1},
    "budget": {"trigger.kind": "budget", "codec.kind": "quantised"},
    "never": NEVER,
    "never for long": NEVER | {"trigger.longest_silence": 4},
    "theorem1 by the clock": CLOCK | {"algorithm": {"schedule": "theorem1", "tau0": 0.01}},
    "corollary1": {"algorithm": {"schedule": "corollary1"}, "trigger.kind": "budget"},
    "corollary2, unconstrained": FREE | CLOCK | {"algorithm": {"schedule": "corollary2"}},
    "unconstrained": FREE,
    "bounded": {"problem.lower": -1, "problem.upper": 2},
    "simplex": {"problem.domain": "simplex", "algorithm.tau0": 1},
    "drifting": {"problem.drift": 1},
    "tracking": {"problem": {"kind": "tracking", "fence": 0.5}},
    "thrifty": THRIFTY,
    "thrifty, unconstrained": THRIFTY | FREE,
    "thrifty, never": THRIFTY | NEVER,
    "plugin": {"algorithm": {"kind": "idle-plain"}},
    "plugin by the clock": CLOCK | {"algorithm": {"kind": "idle-plain"}},
    "plugin with its own threshold": {"algorithm": {"kind": "idle-own-threshold"}},
    "plugin that scales the threshold": {"algorithm": {"kind": "idle-scaled", "tau0": 10}},
    "plugin that reads tau0": CLOCK | {"algorithm": {"kind": "idle-damped"}},
    "table": TABLE | {"algorithm.tau0": 10},
    "table with nothing random": TABLE | RING | CLOCK | {"algorithm.feedback": "gradient"},
}
# Values that differ from the defaults. Each is tried wherever the scenario accepts it.
CHANGES = {
    "seed": [1],
    "problem.domain": ["ball"],
    "problem.radius": [0.2],
    "problem.lower": [-0.1],
    "problem.centre": [0.1],
    "problem.measurement_noise": [0.1],
    "problem.samples": [2],
    "problem.period": [7],
    "problem.spread": [1],
    "problem.slack": [1],
    "problem.scale": [3],
    "problem.constraint_scale": [3],
    "problem.amplitude": [1],
    "problem.noise": [1],
    "graph.epoch": [3],
    "graph.weights": ["metropolis"],
    "graph.directed": [True],
    "graph.columns": [2],
    "graph.moving": [False],
    "algorithm.alpha0": [0.1],
    "algorithm.tau0": [90],
    "algorithm.theta1": [0.7],
    "algorithm.theta2": [0.7],
    "algorithm.theta3": [1.5],
    "algorithm.kappa": [0.7],
    "algorithm.theta": [2],
    "algorithm.c": [2],
    "algorithm.exploration": [0.5],
    "algorithm.slater": [True],
    "algorithm.delay": [2],
    "algorithm.constraint_delay": [2],
    "algorithm.constraint_feedback": ["one-point"],
    "trigger.longest_silence": [1, 40],
    "trigger.share": [0.4],
    "trigger.burst": [2],
    "codec": [{"kind": "float32"}],
    "network.delivery": ["catch-up"],
    "network.deadline": [9],
    "faults.0.burst": [3],
}
FAULTS = [
    {"kind": "crash", "agents": [0], "start": 41},
    {"kind": "crash", "agents": [0], "start": 40},
    {"kind": "cut", "probability": 0.5},
    {"kind": "partition", "agents": [2]},
    {"kind": "partition", "agents": [0, 1, 2, 3, 4, 5]},
    {"kind": "loss", "probability": 0.5},
    {"kind": "delay", "rounds": 2},
    {"kind": "cap", "bytes": 1},
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).normal(size=(480, 3))
    pd.DataFrame(rows, columns=["a", "b", "y"]).to_csv("rows.csv", index=False)
    (tmp_path / "star.csv").write_text("from,to\n" + "".join(f"0,{k}\n" for k in range(1, 6)))
    (tmp_path / "cycle.csv").write_text("from,to\n0,1\n1,2\n2,3\n3,4\n4,5\n5,0\n0,3\n")


def resolve(settings):
    return ResolvedScenario.of(hushnet.Scenario(**settings), simulated=True)


def bits(resolved):
    """Each round's functions, links, decisions and traffic."""
    simulation, played = Simulation(world := World(resolved)), []
    with exact_arithmetic():
        for _ in range(resolved.scenario.rounds):
            round_state = simulation.play()
            world.commit(round_state, simulation.batch.decisions())
            sizes = round_state.decisions.payload_size * round_state.messages_sent()
            played += [
                *round_state.functions().values(),
                round_state.graph.links.keys,
                round_state.arrived,
                sizes,
            ]
            played += [*round_state.decisions[:3], round_state.active is None or round_state.active]
    return b"".join(np.asarray(values).tobytes() for values in played)


@pytest.mark.parametrize("context", CONTEXTS)
def test_a_key_is_named_exactly_if_the_bits_do_not_depend_on_it(context):
    base = apply_changes(BASE, CONTEXTS[context])
    without = resolve(base)
    reference, wrong = bits(without), []
    changes = [(key, value) for key, values in CHANGES.items() for value in values]
    changes += [(f"faults.{len(without.scenario.faults)}", fault) for fault in FAULTS]
    for key, value in changes:
        try:
            changed = resolve(apply_changes(base, {key: value}))
            if changed.scenario == without.scenario:
                continue
            same = bits(changed) == reference
        except hushnet.InputError:
            continue
        named = any(f"{key}.".startswith(f"{idle}.") for idle in changed.idle_keys_written)
        # A key that the context sets may be idle at its new value alone.
        if named != same and not (named and key in without.given.written()):
            wrong.append((key, value, "named" if named else "not named"))
    assert wrong == []


@pytest.mark.parametrize(
    ("graph", "idle"),
    [
        ({"path": "g.graphml"}, {"delivery_scale": 100}),
        ({"path": "g.parquet"}, {"separator": ";", "encoding": "latin1", "delivery": "pdr"}),
    ],
)
def test_keys_that_a_file_does_not_use_are_named(graph, idle):
    path = nx.path_graph(4)
    nx.set_node_attributes(path, {k: {"x": float(k), "y": 0.0} for k in path})
    nx.write_graphml(path, "g.graphml")
    nx.to_pandas_edgelist(path).assign(pdr=0.5).to_parquet("g.parquet")
    plain, changed = (
        resolve({"rounds": 5, "graph": {"kind": "file", **graph, **keys}}) for keys in ({}, idle)
    )
    assert bits(changed) == bits(plain)
    assert set(changed.idle_keys_written) == {f"graph.{key}" for key in idle}


@pytest.mark.parametrize(
    "keys",
    [
        {"separator": ";"},
        {"skip_lines": [1]},
        {"header": True},
        {"source": "a", "target": "b"},
        {"directed": True, "range": 1.5},
    ],
)
def test_keys_that_a_format_cannot_use_are_refused(keys):
    nx.write_graphml(nx.path_graph(4), "g.graphml")
    with pytest.raises(hushnet.InputError, match=f"{next(iter(keys))} has no effect on g.graphml"):
        resolve({"graph": {"kind": "file", "path": "g.graphml", **keys}})


@pytest.mark.parametrize("context", [TABLE | CLOCK | RING, TABLE | THRIFTY, THRIFTY | NEVER | FREE])
def test_defaults_are_never_named_even_in_a_stored_scenario(context):
    run = hushnet.simulate(hushnet.Scenario(**apply_changes({"agents": 6, "rounds": 9}, context)))
    stored = json.loads((run.path / "scenario.json").read_text())
    assert stored["graph"]["weights"]
    assert "no effect" not in str(run)
    assert ResolvedScenario.of(run.scenario, simulated=True).idle_keys_written == {}
    edited = run.scenario.with_settings({"network.patience": 1})
    assert list(ResolvedScenario.of(edited, simulated=True).idle_keys_written) == [
        "network.patience"
    ]


def test_a_written_key_is_named_before_the_run_and_in_the_summary(caplog):
    # The user wrote it, so it is named although 400 is also the default.
    scenario = hushnet.Scenario(**apply_changes(BASE, CLOCK | {"algorithm.tau0": 400}))
    note = (
        "algorithm.tau0 has no effect here: the clock trigger does not use the algorithm's "
        "threshold."
    )
    assert hushnet.simulate(scenario).summary["notes"] == [note]
    assert caplog.record_tuples == [("hushnet", logging.WARNING, note)]


@pytest.mark.parametrize("command", ["simulate", "run"])
def test_a_command_names_a_key_before_round_1(command, start):
    run = start(command, *sets(agents=2, rounds=10, graph__kind="ring", graph__epoch=2))
    assert run.wait() == 0
    assert run.errors.startswith("graph.epoch has no effect here: the graph does not change.")


def test_a_setting_that_is_read_through_a_property_counts_as_read():
    class Indirect(Plain):
        @property
        def gain(self):
            return [self.tau0 for _ in range(1)]

    assert may_read(Indirect(), "tau0", uncalled="threshold")
    assert not may_read(Plain(), "tau0", uncalled="threshold")
