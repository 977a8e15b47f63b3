"""What an algorithm gets in `now`, in a batch and alone, and how its mistakes are reported."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.runtime.footprint import agents_memory, world_memory
from tests.helpers.in_memory import MemoryNetwork
from tests.helpers.scenarios import EVERY_FAULT

EXAMPLE = Path(__file__).parents[2] / "examples/vectorised_algorithm/plugin.py"
SMALL = hushnet.Scenario(agents=7, rounds=25, problem={"dimension": 3}, graph={"probability": 0.4})


def algorithm(step, start=lambda me: me.x, **attributes):
    methods = {"step": lambda self, me, now: step(me, now), "start": lambda self, me: start(me)}
    body = {"__module__": __name__, "vectorised": True, **methods, **attributes}
    return type("Mine", (hushnet.Algorithm,), body, kind="mine")()


def simulate(mine, changes=None):
    return hushnet.simulate(SMALL.with_settings({"algorithm.kind": mine.kind, **(changes or {})}))


def test_a_users_short_copy_of_algorithm_1_is_algorithm_1_and_stores_its_metric():
    assert len(EXAMPLE.read_text(encoding="utf-8").splitlines()) <= 50
    hushnet.load_plugin(EXAMPLE)
    own = hushnet.simulate(SMALL.with_settings({"algorithm.kind": "my-primal-dual"}))
    built_in = hushnet.simulate(SMALL)
    assert np.allclose(own.x, built_in.x, 0, 1e-9)
    assert np.array_equal(own.bytes, built_in.bytes)
    assert np.array_equal(own.mean_dual_size, own.q.max(axis=2).mean(axis=1))
    assert "largest dual variable" in str(own)


@pytest.mark.parametrize(
    "changes",
    [
        {"faults": EVERY_FAULT, "codec.kind": "quantised", "algorithm.delay": 2},
        {"graph.kind": "random", "graph.directed": True, "trigger.longest_silence": 4},
    ],
)
def test_one_agent_and_a_batch_see_the_same(changes):
    def start(me):
        me.size = me.x[..., 0]
        return {"x": me.x, "size": me.size}

    def step(me, now):
        own = {"x": me.x, "size": me.size}
        total, count = now.sum(fresh=True)
        gradient = now.estimate(me.x / 2, symmetric=True).loss_gradient
        x = now.mix(own)["x"] + now.push(own)["x"] + total["x"] / (1 + count) + now.sent["x"]
        me.x = now.project(x / 4 - 0.01 * gradient + now.encoding_error["x"])
        me.size = now.out_degree + now.triggered + now.shared_rng.random() + now.mix()["size"] / 2
        threshold = 0.3 * (now.agent % 3)
        return hushnet.Proposal({"size": me.size, "x": me.x}, abs(me.x[..., 1]), threshold)

    batch, alone = (
        simulate(algorithm(step, start, vectorised=style, metrics={"size": "size"}), changes)
        for style in (True, False)
    )
    assert 0.3 < batch.triggered.mean() < 0.9
    for name in ("x", "bytes", "mean_size"):
        assert np.array_equal(batch[name], alone[name]), name


def test_push_conserves_the_sum_on_a_changing_graph_with_unequal_degrees():
    def step(me, now):
        me.x = now.push(me.x)
        return me.x

    run = simulate(algorithm(step, lambda me: vars(me).update(x=me.x * 0 + 0.1) or me.x))
    assert np.allclose(run.x.sum(axis=1), run.x[0].sum(axis=0))
    assert np.ptp(run.x[-1, :, 0]) > 0.01


def test_neighbours_as_arrays_give_equation_8():
    def step(me, now):
        heard = now.neighbours
        assert (heard.agent[heard.round > 0] >= 0).all()
        by_hand = me.x + (heard.weight[..., None] * (heard.value - me.x[:, None])).sum(axis=1)
        assert np.allclose(by_hand, now.mix(me.x))
        me.x = now.project(by_hand + now.rng.normal(0, 0.1, me.x.shape))
        return me.x

    assert hushnet.check_batching(algorithm(step)) == 30


@pytest.mark.parametrize("agents_per_process", [1, 3])
def test_each_neighbour_gets_its_own_message_and_only_that_is_counted(agents_per_process):
    def addressed(me):
        return 100.0 * me.agent[:, None] + me.neighbours

    def step(me, now):
        heard = now.neighbours
        wanted = 100 * heard.agent + me.agent[:, None]
        me.x[:, 0] = ((heard.value == wanted) & heard.fresh).sum(axis=1) / 10
        return addressed(me)

    run = simulate(algorithm(step, addressed, per_neighbour=True))
    assert np.array_equal(run.x[1:, :, 0], run.received_messages[:-1] / 10)
    assert run.bytes.sum() == run.messages.sum() * (16 + 8) == run.always_bytes.sum()
    network = MemoryNetwork(run.scenario, agents_per_process)
    network.play(run.rounds - 1)
    assert np.array_equal(network.world.decisions.x, run.x[-1])


def test_a_batchs_random_numbers_differ_by_agent_round_and_draw():
    seen = []

    def step(me, now):
        rng = now.rng
        seen.append([rng.random(), rng.random(), rng.integers(3), now.agent_rng.standard_normal()])
        return me.x

    simulate(algorithm(step))
    first, second, whole, fixed = np.array(seen).swapaxes(0, 1)
    assert len(np.unique([first, second])) == 2 * first.size
    assert set(whole.ravel()) == {0, 1, 2}
    assert (fixed == fixed[0]).all()
    assert len(set(fixed[0])) == 7


def test_a_codec_with_random_numbers_gives_the_same_run_on_the_network():
    class Dithered(hushnet.Codec, kind="dithered"):
        def encode(self, value, rng):
            return np.floor(value + rng.random(len(value))).astype("i1").tobytes()

        def decode(self, payload, size):
            return np.frombuffer(payload, "i1")

    changes = {"codec.kind": "dithered", "network.delivery": "catch-up", "algorithm.tau0": 30}
    run, network = (
        start(SMALL.with_settings(changes)) for start in (hushnet.simulate, MemoryNetwork)
    )
    network.play(run.rounds - 1)
    assert np.array_equal(network.world.decisions.x, run.x[-1])


def test_the_dynamic_trigger_sends_less_and_keeps_the_total_error_within_the_thresholds():
    def walk(me, now):
        me.x = now.project(me.x + now.rng.normal(0, 0.02, me.x.shape))
        return me.x

    mine, changes = algorithm(walk), {"algorithm.tau0": 5, "rounds": 120}
    plain, dynamic, limit = (
        simulate(mine, changes | {"trigger": trigger})
        for trigger in ({}, {"kind": "dynamic"}, {"kind": "dynamic", "theta": 1e100})
    )
    assert np.array_equal(limit.triggered, plain.triggered)
    assert dynamic.triggered.sum() < 0.8 * plain.triggered.sum()
    last, reserve, unused = np.array(dynamic.x[0]), np.zeros(7), np.zeros(7)
    for t in range(2, 121):
        error = np.linalg.norm(dynamic.x[t - 1] - last, axis=1)
        sends = error >= 5 / t + reserve / 4
        assert np.array_equal(sends, dynamic.triggered[t - 1])
        last[sends], error[sends] = dynamic.x[t - 1, sends], 0
        reserve, unused = 0.9 * reserve + 5 / t - error, unused + 5 / t - error
        assert (unused >= 0).all()


def test_the_check_names_an_array_that_depends_on_the_batch():
    def start(me):
        me.size = np.zeros(len(me.x))
        return me.x

    def step(me, now):
        me.size = me.size + (np.linalg.norm(me.x) if now.t == 4 else 0)
        return me.x

    with pytest.raises(hushnet.RunError, match=r"agent 0's me\.size differs after round 4"):
        hushnet.check_batching(algorithm(step, start))


@pytest.mark.parametrize(
    ("start", "step", "message"),
    [
        ({}, lambda me, now: setattr(me, "new", me.x) or me.x, "me.new must be set in start"),
        ({"count": 0}, None, "me.count must be an array of numbers with one row for each agent"),
        (
            {"y": np.ones((7, 1))},
            lambda me, now: setattr(me, "y", me.x) or me.x,
            "changed its shape",
        ),
        ({}, lambda me, now: me.x[0], r"its publication has the shape \(3,\), not \(7, 3\)"),
        (
            {},
            lambda me, now: me.x / (me.agent[:, None] - 4),
            "agent 4, round 1: its publication is not",
        ),
        ({}, lambda me, now: now.rng.normal(size=3), "a size must start with len"),
        ({}, lambda me, now: 1 / 0, r"^agents 0 to 6, round 1: \nTraceback"),
    ],
)
def test_a_mistake_is_named(start, step, message):
    with pytest.raises(hushnet.RunError, match=message):
        simulate(algorithm(step, lambda me: vars(me).update(start) or me.x))


def test_a_users_kind_replaces_a_baseline_of_that_name():
    class Still(hushnet.Algorithm, kind="dgd"):
        def step(self, me, now):
            return me.x

    run = simulate(Still())
    assert (run.x == run.x[0]).all()


def test_a_draw_without_a_size_has_the_shape_of_its_parameters():
    def drawn(draw):
        def step(me, now):
            me.x = now.project(draw(now.rng, me.x / 2))
            return me.x

        # With as many coordinates as agents, one number for each agent would broadcast too.
        return simulate(algorithm(step), {"agents": 3}).x

    sized = drawn(lambda rng, x: x + 0.1 * rng.standard_normal(x.shape))
    assert np.array_equal(drawn(lambda rng, x: rng.normal(x, 0.1)), sized)


def descend(self, me, now):
    me.x = now.project(now.mix(me.x) - 0.01 * now.estimate().loss_gradient)
    return me.x


@pytest.mark.filterwarnings("ignore:Field name")
@pytest.mark.parametrize("as_method", [False, True])
def test_a_plugins_own_parameter_or_method_may_have_the_name_of_a_class_attribute(as_method):
    def run(names):
        body = dict.fromkeys(names, (lambda self: 0.5) if as_method else 0.5)
        body |= {"__annotations__": {} if as_method else dict.fromkeys(names, float)}
        body |= {"__module__": __name__}
        type("Mine", (hushnet.Algorithm,), body | {"step": descend}, kind="mine")
        type("Bowl", (hushnet.Problem,), body | {"loss": lambda self, x, _: x @ x}, kind="mine")
        changes = {"algorithm.kind": "mine", "problem.kind": "mine", "algorithm.tau0": 1}
        run = hushnet.simulate(SMALL.with_settings(changes))
        assert hushnet.replay(run.path).identical
        return run.x

    names = ["shared", "metrics", "ranges", "citation", "assumptions", "revision"]
    assert np.array_equal(run(names), run([]))


def test_a_subclass_without_a_kind_does_not_run_as_its_parent():
    class Mine(hushnet.Algorithm.find("dgd")):
        step = descend

    with pytest.raises(hushnet.InputError, match="needs a kind of its own: class Mine"):
        hushnet.Scenario(algorithm=Mine())


def test_a_subclass_may_read_what_its_parent_does_not():
    class Mixing(hushnet.Algorithm.find("local-steps"), kind="mine"):
        step = descend

    # With any fault, the simulator keeps old copies, as the network always does.
    harmless = {"faults": [{"kind": "loss", "probability": 0}]}
    assert np.array_equal(simulate(Mixing).x, simulate(Mixing, harmless).x)

    class Weighted(hushnet.Algorithm.find("admm"), kind="mine"):
        step = descend

    assert not simulate(Weighted, {"graph.weights": "metropolis"}).summary["notes"]


def test_a_method_that_sends_nothing_has_no_use_for_a_threshold():
    run = hushnet.simulate(SMALL.with_settings({"algorithm": {"kind": "bansap", "tau0": 1}}))
    assert run.summary["notes"] == ["algorithm.tau0 has no effect here: bansap sends no message."]


def test_a_replay_asks_for_the_plugin_that_had_a_baselines_name(monkeypatch):
    built_in = hushnet.Algorithm.find("dgd")
    monkeypatch.setitem(hushnet.Algorithm.kinds, "dgd", built_in)

    class Mine(hushnet.Algorithm, kind="dgd"):
        rate: float = 0.1
        step = descend

    run = simulate(Mine)
    hushnet.Algorithm.kinds["dgd"] = built_in
    with pytest.raises(hushnet.InputError, match="the plugin for the algorithm 'dgd' is missing"):
        hushnet.replay(run.path)


def test_the_memory_for_a_message_for_each_neighbour_is_foreseen():
    scenario = hushnet.Scenario(agents=150, rounds=12, algorithm={"kind": "robust-push-sum"})
    resolved = ResolvedScenario.of(scenario)
    foreseen = (world_memory(resolved, old_copies=True) + agents_memory(resolved)).total()
    tracemalloc.start()
    hushnet.simulate(scenario)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.6 < foreseen / peak < 2


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"assumptions": ["reliable link"]}, "Did you mean 'reliable links'"),
        ({"assumptions": "reliable links"}, "assumptions must be a list"),
        ({"metrics": ["size"]}, "metrics must give each name a label"),
    ],
)
def test_a_class_attribute_that_could_not_work_is_refused(attributes, message):
    type("Mine", (hushnet.Algorithm,), {"__module__": __name__, **attributes}, kind="mine")
    with pytest.raises(hushnet.InputError, match=message):
        SMALL.with_settings({"algorithm.kind": "mine"})
