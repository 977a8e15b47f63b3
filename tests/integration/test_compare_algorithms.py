import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushnet
from hushnet import Range
from hushnet.cli.main import main
from hushnet.experiments import findings
from hushnet.experiments.entries import Entry
from hushnet.experiments.execution.plugins import Plugins
from hushnet.experiments.execution.pool import Pool
from hushnet.experiments.execution.worker import Worker
from hushnet.protocol.plugins.loading import LOADED

SMALL = {
    "agents": 4,
    "rounds": 30,
    "graph": {"kind": "ring"},
    "algorithm": {"feedback": "gradient"},
}

PLUGIN = """
import numpy as np
import hushnet
from hushnet import Range

class Fixed(hushnet.Algorithm, kind="no-ranges"):
    vectorised = True
    step_size: float = 0.02

    def step(self, me, now):
        gradient, violation, violation_gradient = now.estimate()
        direction = gradient + np.vecmat(violation, violation_gradient)
        me.x = now.project(now.mix(me.x) - self.step_size / now.t**0.5 * direction)
        return me.x

class Triggered(Fixed, kind="triggered"):
    ranges = {"step_size": Range(1e-3, 1), "tau0": Range(0.1, 100)}

class ThresholdOnly(Fixed, kind="threshold-only"):
    tau0: float = 5.0

class Timid(Fixed, kind="timid"):
    step_size: float = 1e-5
    ranges = {"step_size": Range(1e-5, 1e-3)}

    def unmet_conditions(self):
        return ["it needs courage"]

class Fragile(Fixed, kind="fragile"):
    ranges = {"step_size": Range(1e-3, 1)}

    def step(self, me, now):
        return super().step(me, now) * (np.nan if self.step_size > 0.1 else 1)

class Misspelt(Fixed, kind="misspelt"):
    ranges = {"stepsize": Range(1e-3, 1)}
"""


@pytest.fixture(scope="module", autouse=True)
def plugins_in_process(tmp_path_factory):
    """Trials run in this process, which has the slow imports behind it."""
    folder = tmp_path_factory.mktemp("algorithms")
    (folder / "mine.py").write_text(PLUGIN)
    (folder / "small.json").write_text(json.dumps(SMALL))
    before, LOADED[:] = LOADED[:], []
    worker = Worker(Plugins())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(findings, "FORMATS", ())
        patch.setattr(Pool, "perform", lambda _, *job: worker.perform(*job))
        hushnet.load_plugin("mine.py")
        yield
    LOADED[:] = before


def compare(algorithms, scenario=(), **options):
    options = {"trials": 6, "seeds": 2, "workers": 1, "progress": False} | options
    scenario = hushnet.Scenario(**SMALL | dict(scenario))
    return hushnet.compare(scenario, algorithms=algorithms, **options)


def mean(changes, measure, seeds):
    scenario = hushnet.Scenario(**SMALL).with_settings(json.loads(changes))
    runs = (hushnet.simulate(scenario.with_settings({"seed": seed})) for seed in seeds)
    return np.mean([run.summary[measure] for run in runs])


@pytest.fixture(scope="module")
def result(plugins_in_process):
    names = ["no-ranges", "timid", "fragile", "thrifty:untuned", "triggered"]
    labels = {"triggered": "Ours", "bytes": "Traffic"}
    held = {"trigger.kind": "clock", "trigger.share": 1, "codec.kind": "float64"}
    return compare(names, out="out", trials=18, labels=labels, settings={"timid": held})


def test_each_algorithm_gets_the_same_trials_on_seeds_of_their_own(result):
    tuning = result.tuning
    counts = dict(tuning["algorithm"].value_counts())
    assert counts.pop("thrifty:untuned") == 1
    assert counts == dict.fromkeys(
        ["no-ranges", "timid", "fragile", "triggered", "triggered by the clock"], 18
    )
    tried = tuning.iloc[-1]
    assert tried["average_loss"] == mean(tried["changes"], "average_loss", [1000])
    for row in result.table.itertuples():
        assert row.average_loss == pytest.approx(mean(row.changes, "average_loss", [0, 1]))
        assert json.loads(row.changes)["algorithm"]["feedback"] == "gradient"


def test_the_sending_rate_and_the_codec_are_tuned_too(result):
    tried = result.tuning.query("algorithm == 'no-ranges'")["changes"].map(json.loads)
    assert len({one["trigger"]["share"] for one in tried}) > 10
    assert {"float64", "quantised"} <= {one["codec"]["kind"] for one in tried}


def test_the_bytes_needed_are_of_the_cheapest_point_within_both_limits(result):
    frontier, table = pd.read_csv("out/frontier.csv"), result.table.set_index("algorithm")
    loss, violation = table[["average_loss_limit", "average_violation_limit"]].iloc[0]
    within = frontier[(frontier.average_loss <= loss) & (frontier.average_violation <= violation)]
    needed = dict(within.groupby("algorithm")["bytes"].min())
    assert dict(table["bytes_needed"].dropna()) == needed
    assert "triggered" in needed
    assert "timid" not in needed


def test_the_report_says_what_may_be_unfair(result):
    text = " ".join(result.text.split())
    assert re.findall(r"(\S+) declares no ranges", text) == ["no-ranges"]
    assert "timid: the best algorithm.step_size is at the edge of its range, 1e-05 to" in text
    assert "timid: it needs courage." in text
    assert re.search(r"fragile: \d+ of 18 settings failed in tuning", text)


def test_the_figure_draws_the_frontiers_numbers_under_the_users_labels(result):
    plot = result.charts["compare"]["concat"][0]["layer"][-1]
    [line] = (line for line in plot["data"]["values"] if line["name"] == "Ours")
    rows = result.frontier.query("algorithm == 'triggered'").sort_values("bytes")
    assert line["x"] == rows["bytes"].tolist()
    assert line["high"] == pytest.approx(list(rows.average_loss + rows.average_loss_margin))
    assert "Traffic" in result.figure("compare")
    assert "Ours &" in Path("out/table.tex").read_text()
    last = result.curves.query("round == 30 and measure == 'bytes'").set_index("algorithm")
    assert dict(last["mean"]) == dict(result.table.set_index("algorithm")["bytes"])


def test_a_longer_search_reuses_every_trial_of_a_shorter_one(result):
    again = compare(["triggered"], out="out", trials=20)
    earlier = result.tuning.query("algorithm == 'triggered'")["changes"].tolist()
    assert again.tuning["changes"].tolist()[:18] == earlier
    assert again.reused >= 36


def test_the_command_takes_a_reference_ranges_and_held_keys(capsys):
    arguments = "--algorithms=no-ranges,thrifty:untuned", "--reference=thrifty", "--tolerance=0"
    held = "--setting", "no-ranges", "algorithm.step_size=0.01..0.03", "codec.kind=float32"
    sizes = "--trials=6", "--tuning-seeds=2", "--seeds=2", "--workers=1", "--out=command"
    assert main(["compare", "small.json", *arguments, *held, *sizes]) == 0
    assert "declares no ranges" not in capsys.readouterr().out
    thrifty = pd.read_csv("command/table.csv", index_col=0).loc["thrifty:untuned"]
    assert thrifty["average_loss_limit"] == thrifty["average_loss"]
    assert thrifty["bytes_needed"] == thrifty["bytes"]
    tried = pd.read_csv("command/tuning.csv").query("algorithm == 'no-ranges'")["changes"]
    assert [one["codec"] for one in map(json.loads, tried)] == [{"kind": "float32"}] * 3
    steps = {one["algorithm"]["step_size"] for one in map(json.loads, tried)}
    assert len(steps) == 3
    assert all(0.01 <= step <= 0.03 for step in steps)


def test_an_unconstrained_problem_is_ranked_by_a_given_loss_alone():
    result = compare(["timid", "fragile"], {"problem": {"constraints": 0}}, loss=1e9)
    assert result.table["reached"].all()
    assert "violation" not in result.text
    assert "violation" not in result.figure("compare")


@pytest.mark.parametrize(
    ("kind", "rate"),
    [
        ("dgd", "trigger.share"),
        ("choco", "trigger.share"),
        ("local-steps", "algorithm.every"),
        ("proxskip", "algorithm.probability"),
        ("censored-admm", "algorithm.tau0"),
        ("threshold-only", "algorithm.tau0"),
        ("bansap", None),
    ],
)
def test_the_clock_sets_the_rate_only_where_the_algorithm_has_no_rule(kind, rate):
    space = Entry.named(kind, hushnet.Scenario(**SMALL), {}).space()
    assert (space.fixed["trigger"]["kind"] == "clock") == (rate == "trigger.share")
    assert rate in space.ranges if rate else not space.codecs


def test_no_trial_is_spent_on_a_key_without_effect():
    entry = Entry.named("triggered", hushnet.Scenario(**SMALL), {})
    assert "algorithm.tau0" in entry.space().ranges
    assert "algorithm.tau0" not in entry.space(by_clock=True).ranges
    unconstrained = hushnet.Scenario(**SMALL, problem={"constraints": 0})
    assert (
        "algorithm.constraint_penalty" not in Entry.named("dgd", unconstrained, {}).space().ranges
    )


def test_a_directed_graph_keeps_its_weights():
    scenario = hushnet.Scenario(**SMALL | {"graph": {"kind": "random", "directed": True}})
    assert "graph.weights" not in Entry.named("dgd", scenario, {}).space().ranges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithms": ["timd"]}, "Did you mean 'timid'"),
        ({"algorithms": ["timd"], "settings": {"timd": {}}}, "Did you mean 'timid'"),
        ({"algorithms": "timid"}, "needs a list"),
        ({"algorithms": ["timid", "timid"]}, "twice"),
        ({"algorithms": ["misspelt"]}, "no parameter 'stepsize' to tune. Did you mean 'step_size'"),
        ({"algorithms": None, "loss": 3}, "for a list of algorithms"),
        ({"settings": {"other": {}}}, "'other' is not among the algorithms"),
        ({"settings": {"timid": {"algorithm.tau0": Range(-9, -1, log=False)}}}, "timid.*tau0"),
        ({"settings": {"timid": {"rounds": 3}}}, "the same problem"),
        ({"trials": 0}, "trials must be"),
        ({"loss": float("nan")}, "must be a number"),
        ({"tolerance": -1}, "cannot be negative"),
        ({"loss": 1, "violation": 1, "reference": "timid"}, "given twice"),
        ({"labels": {"dgd": "DGD"}}, "no 'dgd' to label"),
    ],
)
def test_bad_input_is_refused_before_any_trial(options, message):
    with pytest.raises(hushnet.InputError, match=message):
        compare(**{"algorithms": ["timid"], "out": "refused"} | options)
    assert not Path("refused").exists()
