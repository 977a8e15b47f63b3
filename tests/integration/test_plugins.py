"""Users' own problems, algorithms, triggers and codecs, and agents inside their programs."""

import runpy
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from scipy.io import loadmat

import hushnet
from tests.helpers.processes import assert_replays, assert_same_run, call, free_port, sets

EXAMPLES = Path(__file__).parents[2] / "examples"
SMALL = hushnet.Scenario(agents=4, rounds=30, graph={"probability": 0.6}, algorithm={"tau0": 50})

PARTS = {
    "problem": """
        class Broken(hushnet.Problem, kind="broken"):
            dimension: int = 2
            def draw(self, now):
                return {"who": now.agent, "when": now.t}
            def loss(self, x, data):
                return x @ x * (TROUBLE if (data["who"], data["when"]) == (2, 7) else 1)
    """,
    "algorithm": """
        class Broken(hushnet.Algorithm, kind="broken"):
            def step(self, me, now):
                return me.x * (TROUBLE if (now.agent, now.t) == (2, 7) else 1)
    """,
    "trigger": """
        class Broken(hushnet.Trigger, kind="broken"):
            def fire(self, me, now, value, last):
                return TROUBLE if (now.agent, now.t) == (2, 8) else True
    """,
}


def plugin(tmp_path, source):
    path = tmp_path / "mine.py"
    path.write_text("import numpy as np\nimport hushnet\n" + textwrap.dedent(source))
    return path


class PaperAgain(hushnet.Algorithm, kind="paper-again"):
    def step(self, me, now):
        rate = (now.t + 1) ** -0.5
        loss_gradient, violation, violation_gradient = now.estimate()
        x = now.project(now.mix() - rate * (loss_gradient + me.q @ violation_gradient))
        predicted = violation + violation_gradient @ (x - me.x)
        me.x, me.q = x, np.maximum((1 - rate * rate) * me.q + rate * predicted, 0)
        return me.x


class Listener(hushnet.Algorithm, kind="listener"):
    queries: int = 0

    def start(self, me):
        me.heard = {}
        return np.array([[me.agent]]), me.x

    def step(self, me, now):
        for _ in range(self.queries):
            now.loss(me.x)
        for neighbour in now.neighbours:
            assert neighbour.value[0] == [[neighbour.agent]]
            me.heard[neighbour.agent, neighbour.round] = [neighbour.fresh, np.float32(1)]
        me.x[0] = len(me.heard) / 100
        return np.array([[me.agent]]), me.x


def test_algorithm_1_written_as_a_plugin_gives_algorithm_1():
    built_in = hushnet.simulate(SMALL)
    own = hushnet.simulate(SMALL.with_settings({"algorithm.kind": "paper-again"}))
    assert np.allclose(own.x, built_in.x, atol=1e-8)
    assert np.array_equal(own.bytes, built_in.bytes)


def test_an_algorithm_keeps_growing_state_and_sees_each_neighbour():
    run = hushnet.simulate(SMALL.with_settings({"algorithm": {"kind": "listener"}}))
    assert np.array_equal(run.x[-1, :, 0], run.received_messages[:-1].sum(axis=0) / 100)


def test_an_algorithm_gets_two_queries_and_no_more():
    hushnet.simulate(SMALL.with_settings({"algorithm": {"kind": "listener", "queries": 2}}))
    with pytest.raises(hushnet.RunError, match=r"agent 0, round 1: .* than two-point feedback"):
        hushnet.simulate(SMALL.with_settings({"algorithm": {"kind": "listener", "queries": 3}}))


def test_processes_need_a_class_to_be_in_a_file():
    with pytest.raises(hushnet.InputError, match="load_plugin"):
        hushnet.run(SMALL.with_settings({"algorithm.kind": "paper-again"}))


@pytest.mark.parametrize("part", PARTS)
@pytest.mark.parametrize(
    ("trouble", "shown"), [("1 / 0", 'mine.py", line'), ("np.nan", "not finite")]
)
def test_trouble_stops_the_run_with_the_agent_and_the_round(tmp_path, part, trouble, shown):
    path = plugin(tmp_path, PARTS[part].replace("TROUBLE", trouble))
    settings = f"--set={part}.kind=broken", *sets(agents=4)
    status, error = call("simulate", "--plugin", path, "--out", tmp_path / "run", *settings)
    assert status == 1
    assert error.startswith("agent 2, round 7: ")
    assert shown in error
    run = hushnet.load(tmp_path / "run")
    assert (run.rounds, run.summary["status"]) == (6, "failed")
    assert np.isfinite(run.x).all()


def test_a_codecs_exception_names_the_agent(tmp_path):
    source = """
        class Broken(hushnet.Codec, kind="broken"):
            def encode(self, value):
                raise KeyError("no table")
    """
    hushnet.load_plugin(plugin(tmp_path, source))
    with pytest.raises(hushnet.RunError, match=r"(?s)agent 0, round 1: .*mine.py.*no table"):
        hushnet.simulate(SMALL.with_settings({"codec.kind": "broken"}))


def test_an_exception_in_an_agent_process_reaches_the_user(start, tmp_path):
    path = plugin(tmp_path, PARTS["algorithm"].replace("TROUBLE", "1 / 0"))
    run = start("run", "--plugin", path, "--out", "run", *sets(agents=4, algorithm__kind="broken"))
    assert run.wait() == 1
    assert "hushnet: agent 2, round 7" in run.errors
    assert run.errors.count("ZeroDivisionError") == 1
    # A stored run names a kind and never a file, so it opens without the plugin and runs no code.
    replay = start("replay", "run")
    assert replay.wait() == 2
    assert "--plugin" in replay.errors
    assert not any(b"mine.py" in file.read_bytes() for file in tmp_path.glob("run/scenario.json"))


def test_own_parts_work_together_on_the_network_and_in_analysis(tmp_path):
    for example in ("own_problem", "own_algorithm", "own_sending"):
        hushnet.load_plugin(EXAMPLES / example / "plugin.py")
    scenario = SMALL.with_settings(
        {
            "problem": {"kind": "depot", "shyness": 0.5},
            "algorithm": {"kind": "my-tracking"},
            "trigger": {"kind": "accumulating", "limit": 0.5},
            "codec.kind": "float16",
            "faults": [{"kind": "loss", "probability": 0.2}],
        }
    )
    run = assert_replays(hushnet.run(scenario, tmp_path / "run").path)
    assert_same_run(run, hushnet.simulate(scenario))
    assert run.summary["bytes"] == run.summary["messages"] * (16 + 2 * 2 * 2)
    distances = np.linalg.norm(run.x[:, :, None] - run["customer"][:, None], axis=-1)
    assert np.allclose(run.loss, distances.mean(axis=(1, 2)))
    assert hushnet.regret(run).dynamic_regret is not None


def test_measured_functions_give_what_the_simulator_gives(tmp_path):
    simulated = hushnet.simulate(SMALL)
    features, theta, slopes, limits = (simulated[name] for name in ("A", "theta", "B", "b"))
    address = f"127.0.0.1:{free_port()}"

    def measure():
        with hushnet.Agent(address) as agent:
            with pytest.raises(hushnet.InputError, match="ask first"):
                agent.tell([0, 0])
            for t, points in agent:
                where = t - 1, agent.id
                loss = ((points @ features[where].T - theta[where]) ** 2).sum(axis=1) / 2
                constraints = points @ slopes[where].T - limits[where]
                with pytest.raises(hushnet.InputError, match="not finite"):
                    agent.tell(loss * np.nan, constraints)
                with pytest.raises(hushnet.InputError, match="shape"):
                    agent.tell(loss, constraints.ravel())
                agent.tell(loss, constraints)

    external = {"kind": "external", "dimension": 10, "constraints": 2}
    with ThreadPoolExecutor(4) as pool:
        programs = [pool.submit(measure) for _ in range(4)]
        exact = {"problem": external, "algorithm.probe_width": 0}
        hushnet.coordinate(SMALL.with_settings(exact), address, tmp_path / "run")
        assert [program.result() for program in programs] == [None] * 4
    run = assert_replays(tmp_path / "run")
    assert np.allclose(run.x, simulated.x, atol=1e-7)
    assert run.told_constraints.shape == (30, 4, 2, 2)
    assert run.summary["average_loss"] is None
    assert "unavailable" in str(run)
    assert "told_loss" in np.load(hushnet.export(run, tmp_path / "run.npz"))


def test_sensors_need_each_other_and_the_fence_matters():
    scenario = hushnet.Scenario.from_file(EXAMPLES / "tracking" / "scenario.toml")
    changes = {}, {"trigger.kind": "never"}, {"problem.fence": 50}
    together, alone, unfenced = (
        hushnet.simulate(scenario.with_settings(change)).tracking_error.mean() for change in changes
    )
    assert unfenced < together < alone / 2


@pytest.mark.parametrize(
    "example",
    sorted(path.name for path in EXAMPLES.iterdir() if path.is_dir() and path.name != "digits"),
)
def test_the_example_runs(example, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    folder = EXAMPLES / example
    if (folder / "main.py").exists():
        runpy.run_path(str(folder / "main.py"), run_name="__main__")
        assert capsys.readouterr().out
        return
    plugins = [f"--plugin={path}" for path in folder.glob("plugin.py")]
    assert call("simulate", folder / "scenario.toml", "--out", "run", *plugins) == (0, "")
    run = assert_replays("run")
    # With shared constraints, a start that misses the demand may well be cheaper than the optimum.
    error = run.violation if run.scenario.problem.shared else run.loss
    assert error[-len(error) // 10 :].mean() < error[:3].mean()


def test_agents_that_each_see_one_digit_come_within_3_points_of_a_central_fit(capsys):
    runpy.run_path(str(EXAMPLES / "digits/main.py"))
    *_, same_bits, agents, central = capsys.readouterr().out.splitlines()
    agents, central = (float(line.split()[-1].rstrip("%")) for line in (agents, central))
    assert same_bits.endswith("True")
    assert agents > central - 3 > 90


def test_a_problems_arrays_are_exported_whatever_their_names(tmp_path):
    class Clashing(hushnet.Problem, kind="clashing"):
        dimension: int = 1

        def draw(self, now):
            return {"x": 1.0, "W": 2.0, "_wind speed": 3.0, "y": 4.0}

        def loss(self, x, data):
            return x @ x

    run = hushnet.simulate(hushnet.Scenario(agents=2, rounds=3, problem={"kind": "clashing"}))
    saved = loadmat(hushnet.export(run, tmp_path / "run.mat"))
    names = "problem_x", "problem_W", "problem__wind_speed", "y"
    assert [saved[name].mean() for name in names] == [1, 2, 3, 4]
    assert np.array_equal(saved["x"], run.x)
    assert saved["W"].shape == (3, 2, 2)


class Pointwise(hushnet.Problem, kind="pointwise"):
    dimension: int = 2

    def draw(self, now):
        return {"goal": now.rng.uniform(0, 3, 2)}

    def loss(self, x, data):
        return ((x - data["goal"]) ** 2).sum(axis=-1)

    def constraints(self, x, data):
        return x - data["goal"] / 2


class Rowwise(Pointwise, kind="rowwise"):
    vectorised = True


class Transposed(Rowwise, kind="transposed"):
    count: int

    def constraints(self, x, data):
        return [x[:, 0] - limit for limit in range(self.count)]


def test_a_vectorised_problem_gives_the_same_run_and_regret():
    slow, fast = (
        hushnet.simulate(SMALL.with_settings({"problem.kind": kind, "rounds": 8}))
        for kind in ("pointwise", "rowwise")
    )
    assert_same_run(slow, fast)
    assert fast.violation.all()
    assert hushnet.regret(fast).static_regret == pytest.approx(hushnet.regret(slow).static_regret)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_vectorised_constraints_on_the_wrong_axis_are_refused(count):
    with pytest.raises(hushnet.RunError, match="has the shape"):
        hushnet.simulate(SMALL.with_settings({"problem": {"kind": "transposed", "count": count}}))
