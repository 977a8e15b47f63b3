import csv
import errno
import fcntl
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import scipy.stats

import hushnet
from hushnet.cli.commands.sweep import parse_values
from hushnet.cli.main import main
from hushnet.experiments import findings
from hushnet.experiments.execution import provenance
from hushnet.experiments.execution.folder import Folder
from hushnet.experiments.execution.plugins import Plugins
from hushnet.experiments.execution.pool import Pool
from hushnet.experiments.execution.trial import Outcome
from hushnet.experiments.execution.worker import Worker
from hushnet.experiments.tables import csv_table, latex_table
from hushnet.protocol.plugins.loading import LOADED

SMALL = {"agents": 3, "rounds": 20, "graph": {"kind": "ring"}}
SET_SMALL = "--set=agents=3", "--set=rounds=20", "--set=graph.kind=ring"

PLUGIN = """
import os, subprocess, time
from pathlib import Path
import hushnet

class Every(hushnet.Trigger, kind="every"):
    period: int = 2
    fate: str = "fine"
    notes: str = ""

    def fire(self, me, now, value, last):
        if self.fate == "raise":
            raise ZeroDivisionError("a bug in the plugin")
        if self.fate == "die":
            os.kill(os.getpid(), 9)
        if self.fate == "hang":
            child = subprocess.Popen(["sleep", "600"])
            Path(self.notes, f"{os.getpid()}-{child.pid}").touch()
            time.sleep(600)
        if self.fate == "sign":
            Path(self.notes, str(os.getppid())).write_text(__file__)
        return now.t % self.period == 0
"""


@pytest.fixture(autouse=True)
def quick_and_clean(monkeypatch, tmp_path):
    monkeypatch.setattr(findings, "FORMATS", ())  # Drawing takes longer than these trials do.
    monkeypatch.chdir(tmp_path)
    before, LOADED[:] = LOADED[:], []
    yield
    LOADED[:] = before


@pytest.fixture
def plugin():
    Path("every.py").write_text(PLUGIN)
    hushnet.load_plugin("every.py")
    return Path("every.py")


@pytest.fixture
def in_process(monkeypatch):
    """Trials run in this process, which has the slow imports behind it."""
    monkeypatch.setattr(Pool, "perform", lambda _, *job: Worker(Plugins()).perform(*job))


def sweep(grid=None, seeds=1, out=None, settings=(), **options):
    where = {} if "scheduler" in options else {"workers": 1}
    return hushnet.sweep(SMALL | dict(settings), grid, seeds, out, **where | options)


def simulated(changes, measure):
    return hushnet.simulate(hushnet.Scenario(**SMALL).with_settings(changes)).summary[measure]


def eventually(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_the_command_gives_paired_intervals_tables_and_figures(monkeypatch, capsys):
    monkeypatch.setattr(findings, "FORMATS", ("svg",))
    grid = "--vary=algorithm.tau0=0,40", "--vary=algorithm.feedback=two-point,gradient"
    options = "--baseline=algorithm.tau0=0", "--seeds=3", "--workers=2", "--regret", "--out=out"
    assert main(["sweep", *SET_SMALL, *grid, *options]) == 0

    def losses(tau0):
        algorithm = {"tau0": tau0, "feedback": "gradient"}
        return [simulated({"algorithm": algorithm, "seed": s}, "average_loss") for s in range(3)]

    table = pd.read_csv("out/table.csv", index_col=[0, 1, 2])
    row = table.loc[40, "gradient", "average_loss"]
    alone = scipy.stats.ttest_1samp(losses(40), 0).confidence_interval()
    paired = scipy.stats.ttest_rel(losses(40), losses(0)).confidence_interval()
    assert (row.low, row.high) == pytest.approx(alone)
    assert (row.difference_low, row.difference_high) == pytest.approx(paired)
    first = hushnet.regret(hushnet.simulate(hushnet.Scenario(**SMALL, algorithm={"tau0": 0})))
    assert pd.read_csv("out/trials.csv")["static_regret"][0] == pytest.approx(first.static_regret)

    assert Path("out/table.tex").read_text().count(r"\begin{tabular}") == 2
    for name in ("curves", "measures", "tradeoff"):
        assert "feedback = gradient" in Path(f"out/{name}.svg").read_text("utf-8")
    assert not list(Path("out").rglob("*.npy"))
    printed = capsys.readouterr()
    assert "Differences from algorithm.tau0 = 0" in printed.out
    assert "trial 12 of 12" in printed.err


def test_named_settings_run_with_every_value_of_the_grid(in_process):
    named = ["--setting", "small step", "algorithm.alpha0=0.1", "algorithm.tau0=0"]
    named += ["--setting", "as given", "--baseline=setting=as given"]
    assert main(["sweep", *SET_SMALL, *named, "--vary=agents=3,4", "--seeds=1", "--out=o"]) == 0
    table = pd.read_csv("o/table.csv", index_col=[0, 1, 2]).xs("average_loss", level="measure")
    assert len(table) == 4
    small = simulated({"agents": 4, "algorithm": {"alpha0": 0.1, "tau0": 0}}, "average_loss")
    given = simulated({"agents": 4}, "average_loss")
    assert table.loc["small step", 4]["mean"] == pytest.approx(small)
    assert table.loc["small step", 4]["difference"] == pytest.approx(small - given)


def test_a_figure_draws_the_intervals_of_the_curves_with_the_users_labels_and_scales(in_process):
    labels = {"loss": "Cost", "algorithm.tau0": "τ₀", "0": "Always", "curves": "Over time"}
    grid = {"algorithm.tau0": [0, 40]}
    result = sweep(grid, 3, "out", labels=labels, log=["round", "loss"])
    losses = [
        simulated({"algorithm.tau0": 40, "seed": s, "rounds": 7}, "average_loss") for s in range(3)
    ]
    curves = pd.read_csv("out/curves.csv", index_col=[0, 1, 2])
    pd.testing.assert_frame_equal(curves.reset_index(), result.curves)
    row = curves.loc[40, "average_loss", 7]
    interval = scipy.stats.ttest_1samp(losses, 0).confidence_interval()
    assert (row.low, row.high) == pytest.approx(interval)

    chart = result.charts["curves"]
    loss, violation = (panel["layer"][-1] for panel in chart["concat"][:2])
    assert chart["title"]["text"] == "Over time"
    assert [line["name"] for line in loss["data"]["values"]] == ["Always", "τ₀ = 40"]
    assert loss["data"]["values"][1]["high"][6] == pytest.approx(row.high)
    axes = [plot["layer"][-1]["encoding"][way] for plot in (loss, violation) for way in "xy"]
    assert axes[1]["axis"]["title"] == "Cost"
    assert [axis["scale"].get("type") for axis in axes] == ["log", "log", "log", None]


def test_a_trial_is_skipped_only_while_settings_data_and_code_are_unchanged(
    monkeypatch, in_process
):
    Path("links.csv").write_text("a,b\nb,c\n")
    settings = {"graph": {"kind": "file", "path": "links.csv"}}

    def again(*thresholds):
        return sweep({"algorithm.tau0": thresholds}, out="out", settings=settings)

    first = again(0, 9)
    same = again(0, 9)
    assert (same.ran, same.reused) == (0, 2)
    pd.testing.assert_frame_equal(same.table, first.table)

    next(Path("out/trials").iterdir()).write_text('{"figures": ')
    wider = again(0, 9, 20)
    assert (wider.ran, wider.reused) == (2, 1)

    Path("links.csv").write_text("a,b\nb,c\nc,a\n")
    assert again(0).trials["messages"].tolist() == [20 * 6]

    Path("package").mkdir()
    Path("package/newer.py").touch()
    folders = provenance.package_folders() | {"package": Path("package")}
    monkeypatch.setattr(provenance, "package_folders", lambda: folders)
    assert [again(0).reused, again(0).reused] == [0, 1]
    Path("package/newer.py").write_text("# edited")
    assert again(0).reused == 0


def test_a_change_to_a_plugin_or_to_what_it_imports_or_reads_is_noticed(monkeypatch, plugin):
    monkeypatch.syspath_prepend(Path.cwd())
    period = "__import__('helper').FACTOR * int(Path('period.txt').read_text())"
    plugin.write_text(PLUGIN.replace("% self.period", f"% ({period})"))
    Path("helper.py").write_text("FACTOR = 1")
    Path("period.txt").write_text("2")
    hushnet.load_plugin(plugin)

    def triggers():
        result = sweep(out="out", settings={"trigger": {"kind": "every"}})
        return result.trials["triggers"].item() // 3 - 1, result.reused

    assert [triggers(), triggers()] == [(10, 0), (10, 1)]
    Path("period.txt").write_text("5")
    assert triggers() == (4, 0)
    Path("helper.py").write_text("FACTOR = 1 + 1")
    assert triggers() == (2, 0)
    plugin.write_text(PLUGIN)
    hushnet.load_plugin(plugin)
    assert triggers() == (10, 0)


def test_failed_trials_are_reported_and_the_others_finish(plugin, capsys):
    grid = "--set=trigger.kind=every", "--vary=trigger.fate=die,raise,fine", "--seeds=1"
    assert main(["sweep", *SET_SMALL, f"--plugin={plugin}", *grid, "--workers=1", "--out=o"]) == 1
    errors = capsys.readouterr().err
    assert "2 of 3 trials failed" in errors
    assert "fate = die, seed 0: its process died (Killed" in errors
    assert "ZeroDivisionError: a bug in the plugin" in errors
    assert pd.read_csv("o/trials.csv")["triggers"].fillna(-1).tolist() == [-1, -1, 33]
    assert len(list(Path("o/trials").iterdir())) == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_stopping_a_sweep_leaves_no_process_and_keeps_finished_trials(plugin, stop):
    Path("notes").mkdir()
    trigger = "--set=trigger={kind='every',notes='notes'}", "--vary=trigger.fate=fine,hang"
    command = "sweep", *SET_SMALL, f"--plugin={plugin}", *trigger, "--seeds=1", "--workers=1"
    with subprocess.Popen([sys.executable, "-m", "hushnet", *command, "--out=out"]) as process:
        try:
            (note,) = eventually(lambda: list(Path("notes").iterdir()))
            started = [psutil.Process(int(pid)) for pid in note.name.split("-")]
            eventually(lambda: list(Path("out").glob("trials/*")))
        finally:
            process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    eventually(lambda: not any(map(is_alive, started)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_script_needs_no_guard_and_may_define_its_own_kinds():
    Path("script.py").write_text(
        f"{PLUGIN}\nprint('started')\n"
        f"scenario = hushnet.Scenario(**{SMALL}, trigger=Every())\n"
        "import numpy\n"
        "result = hushnet.sweep(scenario, {'trigger.period': numpy.array([2, 5])}, 1, workers=1)\n"
        "print(result.trials['triggers'].tolist())\n"
    )
    finished = subprocess.run([sys.executable, "script.py"], stdout=subprocess.PIPE, text=True)
    assert (finished.returncode, finished.stdout) == (0, "started\n[33, 15]\n")


def test_trials_on_the_network_give_the_simulators_figures_and_can_be_kept():
    result = sweep(out="out", network=True, keep_runs=True)
    run = hushnet.load(Path("out", result.trials["run"].item()))
    assert run.summary["mode"] == "networked"
    assert run.x.shape == (20, 3, 10)
    assert result.trials["average_loss"].item() == simulated({}, "average_loss")


def test_a_trial_that_real_failures_changed_is_neither_averaged_nor_kept(plugin):
    # One agent of the first trial dies, once.
    once = """if (now.t, me.agent) == (9, 1) and not Path("died").exists():
            Path("died").mkdir()
            os._exit(1)
        return now.t"""
    plugin.write_text(PLUGIN.replace("return now.t", once))
    hushnet.load_plugin(plugin)
    arguments = {"seeds": 2, "out": "out", "settings": {"trigger": {"kind": "every"}}}
    with pytest.raises(hushnet.RunError, match="seed 0: Real failures changed") as failure:
        sweep(**arguments, network=True)
    assert set(failure.value.result.table["seeds"]) == {1}
    again = sweep(**arguments, network=True)
    assert (again.ran, again.reused) == (1, 1)


@pytest.mark.parametrize("out", [[], ["--out=runs/mine"]])
def test_a_different_sweep_keeps_the_earlier_tables_and_reuses_the_trials(out, capsys, in_process):
    def table(values):
        vary = f"--vary=algorithm.tau0={values}"
        assert main(["sweep", *SET_SMALL, vary, "--seeds=1", "--workers=1", *out]) == 0
        return next(Path("runs").glob("*/table.csv")).read_text()

    first, same, second, third = map(table, ("0,10", "0,10", "0,20", "10,20"))
    assert first == same != second != third
    kept = sorted(Path("runs").glob("*/earlier/*/table.csv"))
    assert [table.read_text() for table in kept] == [first, second]
    printed = capsys.readouterr().out
    assert "0 run, 2 reused" in printed.splitlines()[-2]
    assert printed.endswith(f"are now in {kept[1].parent}\n")


def test_a_key_that_is_idle_in_some_settings_is_named_once(caplog, in_process):
    settings = {"agents": 5, "graph": {"kind": "ring", "weights": "metropolis"}}
    result = sweep({"algorithm.kind": ["primal-dual", "thrifty"]}, 2, settings=settings)
    [warning] = caplog.messages
    assert warning.startswith("graph.weights has no effect in 1 of 2 settings: thrifty")
    assert warning in str(result)
    # The varied key acts in one of the settings, so it is not refused.
    assert sweep({"algorithm.tau0": [0, 9], "trigger.kind": ["clock", "auto"]}).ran == 4


@pytest.fixture
def scheduler(tmp_path):
    """A real one, with two workers in a folder where the client's paths mean nothing."""
    distributed = pytest.importorskip("distributed")
    remote = tmp_path / "remote"
    remote.mkdir()
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, scheduler_port=0, **loopback) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
        command += ["--nthreads=1", "--no-nanny", f"--local-directory={remote}"]
        workers = [subprocess.Popen(command, cwd=remote) for _ in range(2)]
        try:
            eventually(lambda: len(cluster.scheduler.workers) == 2)
            yield cluster.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_dask_workers_get_the_plugin_and_the_data_and_are_left_clean(plugin, scheduler, tmp_path):
    address, workers = scheduler
    Path("links.csv").write_text("a,b\nb,c\n")
    Path("notes").mkdir()
    Path("beside.py").write_text("")
    plugin.write_text(f"import beside\n{PLUGIN}")
    hushnet.load_plugin(plugin)
    settings = {
        "graph": {"kind": "file", "path": "links.csv"},
        "trigger": {"kind": "every", "fate": "sign", "notes": str(tmp_path / "notes")},
    }
    result = sweep(
        {"trigger.period": [2, 5]}, 2, "out", settings, scheduler=address, keep_runs=True
    )

    notes = {int(note.name): Path(note.read_text()) for note in Path("notes").iterdir()}
    assert notes.keys() == {worker.pid for worker in workers}
    for pid, copy in notes.items():
        assert copy.is_relative_to(tmp_path / "remote")
        assert not copy.exists()
        assert not psutil.Process(pid).children()
    here = settings | {"trigger": {"kind": "every", "period": 5}, "seed": 1}
    last = result.trials.iloc[-1]
    assert last["average_loss"] == simulated(here, "average_loss")
    assert hushnet.load(Path("out", last["run"])).x.shape == (20, 3, 10)
    assert sweep({"trigger.period": [2, 5]}, 2, "out", settings).reused == 4


def test_a_folder_that_is_not_the_sweeps_is_left_alone():
    Path("mine").mkdir()
    Path("mine/table.csv").write_text("precious")
    other = Folder(Path("other"), "compare")
    other.remember("key", Outcome())
    other.close()
    for taken in ("mine", "mine/table.csv", "other"):
        with pytest.raises(hushnet.InputError, match=taken):
            sweep(out=taken)
    assert list(Path("mine").iterdir()) == [Path("mine/table.csv")]
    assert Path("mine/table.csv").read_text() == "precious"

    busy = Folder(Path("busy"), "sweep")
    with pytest.raises(hushnet.InputError, match="another sweep"):
        sweep(out="busy")
    busy.close()


def test_the_folders_lock_follows_the_rules_of_nfs(monkeypatch):
    flock, locked = fcntl.flock, []

    def nfs_flock(file, operation):
        if fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
            raise OSError(errno.EBADF, "Bad file descriptor")
        locked.append(file)
        flock(file, operation)

    def nfs_rmdir(path):
        if not locked[0].closed:  # A deleted file stays in its folder until it is closed.
            raise OSError(errno.ENOTEMPTY, "Directory not empty")
        os.rmdir(path)  # noqa: PTH106

    def no_locks(file, operation):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", nfs_flock)
    monkeypatch.setattr(Path, "rmdir", nfs_rmdir)
    Folder(Path("out"), "sweep").close()
    assert not Path("out").exists()
    monkeypatch.setattr(fcntl, "flock", no_locks)
    with pytest.raises(hushnet.InputError, match="cannot lock out: No locks"):
        sweep(out="out")
    assert not Path("out").exists()


def test_new_results_replace_only_unedited_old_ones():
    def publish(*names):
        folder = Folder(Path("out"), "sweep")
        try:
            with folder.publishing() as draft:
                for name in names:
                    (draft / name).write_text(" ".join(names))
        finally:
            folder.close()

    publish("table", "stale", "annotated")
    Path("out/annotated").write_text("edited")
    publish("table")
    assert [file.name for file in sorted(Path("out").glob("[ast]*"))] == ["annotated", "table"]
    with pytest.raises(hushnet.InputError, match="annotated was edited"):
        publish("table", "annotated")
    assert Path("out/annotated").read_text() == "edited"
    assert Path("out/table").read_text() == "table"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--vary=algorithm.tau=1,2"], "Did you mean 'tau0'"),
        (["--vary=algorithm.tau0=1,-2"], "with tau0 = -2"),
        (["--vary=algorithm.tau0=1,1"], "has 1 twice"),
        (["--vary=algorithm.tau0=1,,2"], "a value is missing"),
        (["--vary=agents=2", "--vary=agents=3"], "varied twice"),
        (["--vary=agents=2,3", "--baseline=agents=4"], "not in the grid"),
        (["--vary=seed=2,3", "--seeds=2"], "seeds are given twice"),
        (["--set=trigger.kind=clock", "--vary=algorithm.TAU0=1,2"], "tau0 has no effect in any"),
        (["--vary=network.deadline=1,2"], "the simulator never waits"),
        (["--set=faults=[{kind='cap',start=2000}]", "--vary=faults.0.bytes=1,2"], "the last round"),
        (["--setting", "a", "algorithm.tau=1"], "with a: algorithm: unknown key 'tau'"),
        (["--setting", "algorithm.tau0=1"], "starts with its name"),
        (["--setting", "a", "--setting", "a"], "two settings are named 'a'"),
        (["--label=byte=Traffic"], "Did you mean 'bytes'"),
        (["--log=time"], "no 'time' to make logarithmic"),
        (["--seeds=0"], "seeds needs from 1"),
        (["--seeds=10000000000"], "the limit is 100,000"),
        (["--workers=0"], "workers must be"),
        (["--set=graph.kind=file", "--vary=graph.path=absent.csv"], "cannot read absent.csv"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(arguments, message, capsys):
    assert main(["sweep", *arguments]) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().glob("runs/*"))


def test_values_may_be_words_lists_or_tables():
    assert parse_values("0, 1e-3,catch-up") == [0, 0.001, "catch-up"]
    assert parse_values('[1,2],{kind="ring"},"a,b"') == [[1, 2], {"kind": "ring"}, "a,b"]


def test_users_text_stays_text():
    frame = pd.DataFrame({"target": ["=1+1", "a,b"], "mean": [-1.5, 2.0]})
    assert list(csv.reader(io.StringIO(csv_table(frame))))[1:] == [
        ["'=1+1", "-1.5"],
        ["a,b", "2.0"],
    ]
    latex = latex_table([["a_b"], [r"[\input{x}] & 5%"]])
    assert r"a\_b \\" in latex
    assert r"{[}\textbackslash{}input\{x\}] \& 5\% \\" in latex
