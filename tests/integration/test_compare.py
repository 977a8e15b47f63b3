import json

import numpy as np
import pandas as pd
import pytest

import hushnet
from hushnet.cli.main import main
from hushnet.experiments import findings
from hushnet.experiments.answer import answer
from hushnet.experiments.candidates import (
    CLOCK,
    NEVER,
    OWN,
    REFERENCE,
    THRIFTY,
    TRIGGERED,
    Candidate,
)
from hushnet.experiments.execution.trial import Outcome
from hushnet.experiments.sample import Sample

SCENARIO = """
agents = 6
rounds = 100
graph = { kind = "ring", epoch = 5 }
algorithm = { feedback = "gradient", tau0 = 50 }
codec = { kind = "float32" }
faults = [{ kind = "loss", probability = 0.2 }]
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    (folder / "lossy.toml").write_text(SCENARIO)
    arguments = str(folder / "lossy.toml"), "--seeds=2", "--workers=1", f"--out={folder / 'out'}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(findings, "FORMATS", ("svg",))
        assert main(["compare", *arguments]) == 0
    return folder


@pytest.fixture(scope="module")
def table(folder):
    return pd.read_csv(folder / "out/table.csv")


def test_a_key_without_effect_is_named(folder):
    assert "Your settings: graph.epoch has no effect" in (folder / "out/report.txt").read_text()


def mean(folder, changes, measure, seeds=(0, 1)):
    scenario = hushnet.Scenario.from_file(folder / "lossy.toml").with_settings(changes)
    runs = (hushnet.simulate(scenario.with_settings({"seed": seed})) for seed in seeds)
    return np.mean([run.summary[measure] for run in runs])


def test_every_candidate_is_tabulated_and_drawn(folder, table):
    families = {OWN, REFERENCE, TRIGGERED, THRIFTY, CLOCK, NEVER}
    assert set(table["sending"]) == families
    drawing = (folder / "out/compare.svg").read_text("utf-8")
    assert all(family in drawing for family in families)


def test_a_rows_changes_give_its_figures(folder, table):
    for row in table.drop_duplicates("sending").itertuples():
        changes = json.loads(row.changes)
        assert mean(folder, changes, "average_loss") == pytest.approx(row.average_loss)
        assert row.sending == OWN or changes["algorithm"]["feedback"] == "gradient"


def test_the_reference_always_sends_with_the_best_step_and_weights(folder, table):
    (row,) = table[table["sending"] == REFERENCE].itertuples()
    changes = json.loads(row.changes)
    losses = {
        (step, weights): mean(
            folder,
            changes | {"algorithm.alpha0": step, "graph.weights": weights},
            "average_loss",
            seeds=(1000, 1001),
        )
        for step in (1, 0.3, 0.1, 0.03, 0.01)
        for weights in ("uniform", "metropolis")
    }
    assert (changes["algorithm"]["alpha0"], changes["graph.weights"]) == min(losses, key=losses.get)
    # Twelve directed links, and ten float64s with their framing.
    assert row.bytes == 100 * 12 * 96


def test_the_controls_send_as_often_as_thrifty_or_not_at_all(table):
    triggers = table.set_index(["sending", "settings"])["triggers"]
    # Each agent's clock may be a tick ahead, and it also speaks in round 1.
    budgets = triggers[THRIFTY]
    np.testing.assert_allclose(triggers[CLOCK][budgets.index], budgets, atol=2 * 6)
    assert table.loc[table["sending"] == NEVER, "bytes"].item() == 0


def test_silence_is_tried_with_the_algorithm_that_suits_it():
    scenario = hushnet.Scenario(agents=6, rounds=150)
    table = hushnet.compare(scenario, seeds=1, progress=False).table
    hushed = scenario.with_settings({"algorithm.kind": "thrifty", "trigger.kind": "never"})
    [loss] = table.loc[table["sending"] == NEVER, "average_loss"]
    assert loss < 0.9 * hushnet.simulate(hushed).summary["average_loss"]


def measured(**given):
    """The answer for made-up candidates, each as its bytes, loss and violation."""
    figures = {"own": (60, 30, 30), "reference": (100, 10, 5), "triggered": (80, 12, 5)}
    figures |= {"thrifty": (1, 12, 5), "clock": (1, 13, 5), "never": (0, 20, 9), **given}
    families = OWN, REFERENCE, TRIGGERED, THRIFTY, CLOCK, NEVER
    names = "bytes", "average_loss", "average_violation"
    return answer(
        [
            Candidate(family, "x", {}, Sample([Outcome(dict(zip(names, values, strict=True)))] * 2))
            for family, values in zip(families, figures.values(), strict=True)
        ]
    )


def test_the_answer_follows_the_figures():
    assert measured()[0].startswith("Not for free")
    assert measured(thrifty=(1, 10.2, 4))[0] == (
        "Yes: thrifty (x) stays within 5% of always sending, "
        "with 1% of the bytes, 2% more loss and 20% less violation."
    )
    assert measured(thrifty=(1, 10, 5.5))[0].startswith("Not for free")
    assert measured(triggered=(40, 10, 5))[0].startswith("Yes: Algorithm 1 with a trigger")
    assert measured(triggered=(95, 10, 5))[0].startswith("Not for free")
    assert measured(own=(2, 10, 5), thrifty=(3, 10, 5))[0].startswith("Yes: your scenario")
    assert measured(never=(0, 10, 5))[0].startswith("There is no need to send")
    assert measured(reference=(0, 10, 5))[0].startswith("No: this network has no links")


@pytest.mark.parametrize("clock", [(1, 9, 5), (8.5, 10.4, 5), (8, 10.55, 5)])
def test_the_answer_is_no_when_the_clock_does_as_well(clock):
    assert measured(thrifty=(8, 10.49, 5), clock=clock)[0].startswith("No: sending by the clock")


def test_a_clock_that_costs_more_or_is_worse_does_not_do_as_well():
    for clock in (10, 10, 5), (8, 11, 5), (8, 9, 6):
        assert measured(thrifty=(8, 10, 5), clock=clock)[0].startswith("Yes: thrifty")
    lines = measured(clock=(1, 9, 5))
    assert any(line.startswith("The clock") and "1% of the bytes" in line for line in lines)
    assert any("by the clock has 25% less loss" in line for line in lines)


def test_a_negative_loss_or_no_violation_is_compared_the_right_way_round():
    assert measured(reference=(100, -10, 0), thrifty=(1, -11, 0))[0].startswith("Yes")
    assert measured(reference=(100, -10, 0), thrifty=(1, -9, 0))[0].startswith("Not for free")
    assert measured(reference=(100, -10, 0), thrifty=(1, -11, 1))[0].startswith("Not for free")
