import numpy as np
import pandas as pd
import pytest

import hushnet
from hushnet.agents.algorithms.primal_dual import PrimalDual
from hushnet.cli.main import main
from hushnet.experiments import findings
from hushnet.experiments.claims import FAILS, HOLDS, UNDECIDED, judge, verdict
from hushnet.experiments.execution.trial import Outcome, regret_horizons
from hushnet.experiments.growth import SCHEDULES, bounds, fit
from hushnet.experiments.sample import Sample

AGENTS, ROUNDS, SEEDS = 8, 25, 2


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    out = tmp_path_factory.mktemp("reproduce")
    sizes = f"--agents={AGENTS}", f"--rounds={ROUNDS}", f"--seeds={SEEDS}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(findings, "FORMATS", ("svg",))
        assert main(["reproduce", *sizes, "--workers=1", f"--out={out}"]) == 0
    return out


def test_the_table_holds_the_means_of_the_papers_runs(out):
    table = pd.read_csv(out / "table.csv").set_index(["feedback", "tau0", "delivery", "measure"])
    settings = {"algorithm": {"feedback": "gradient", "tau0": 800}, "agents": AGENTS}
    settings |= {"rounds": ROUNDS, "network": {"delivery": "catch-up"}}
    runs = [hushnet.simulate(hushnet.Scenario(seed=seed, **settings)) for seed in range(SEEDS)]
    assert len(table) == 12 * 5
    for measure in ("average_loss", "average_violation", "triggers", "messages", "bytes"):
        expected = np.mean([run.summary[measure] for run in runs])
        assert table.loc[("gradient", 800, "catch-up", measure), "mean"] == pytest.approx(expected)


def test_the_figures_show_both_algorithms_and_every_threshold(out):
    for name in ("fig2", "fig3", "fig4", "bytes"):
        drawing = (out / f"{name}.svg").read_text("utf-8")
        for text in ("Algorithm 1", "Full information", "τ0 = 0", "τ0 = 400", "τ0 = 800"):
            assert text in drawing
        assert "mark-area" in drawing
    assert "on-trigger delivery" in (out / "bytes.svg").read_text("utf-8")


def test_the_report_gives_each_claim_its_verdict(out):
    report = " ".join((out / "report.txt").read_text("utf-8").split())
    claims = pd.read_csv(out / "claims.csv")
    assert len(claims) == 14
    for claim in claims.itertuples():
        assert f"{claim.verdict.upper()} {claim.claim}" in report


def test_a_schedule_that_borrows_the_comparators_gets_its_own_regret(out):
    name = "Corollary 1, τ = 1/t"
    scenario = hushnet.Scenario(
        agents=AGENTS,
        rounds=4 * ROUNDS,
        algorithm=SCHEDULES[name],
        network={"delivery": "catch-up"},
    )
    runs = [hushnet.simulate(scenario.with_settings({"seed": seed})) for seed in range(SEEDS)]
    horizons = regret_horizons(4 * ROUNDS)
    solved = [hushnet.regret(run, horizons.tolist()).curves() for run in runs]
    growth = pd.read_csv(out / "growth.csv").set_index(["schedule", "quantity"])
    for quantity in ("static_regret", "dynamic_regret", "violation"):
        expected = fit(horizons, np.array([curves[quantity] for curves in solved])).mean
        assert growth.loc[(name, quantity), "exponent"] == pytest.approx(expected)


def judged(bandit, full):
    """Verdicts on made-up runs whose loss and violation, for τ0 = 0, 400 and 800, are given."""
    samples = {}
    for feedback, levels in (("two-point", bandit), ("gradient", full)):
        for tau0, level in zip((0, 400, 800), levels, strict=True):
            figures = {"triggers": 1000 - tau0, "assumption_2_held": 1}
            samples[feedback, tau0] = Sample(
                [
                    Outcome(
                        figures | dict.fromkeys(("average_loss", "average_violation"), value),
                        {"average_loss": np.array([value])},
                    )
                    for value in level + np.array([0.0, 0.01, 0.02])
                ]
            )
    return {claim.claim: claim.verdict for claim in judge(samples)}


def test_verdicts_follow_the_runs():
    as_in_the_paper = judged([10, 11, 12], [5, 9, 13])
    assert as_in_the_paper.pop("Algorithm 1 has the larger violation at each τ0") == FAILS
    assert set(as_in_the_paper.values()) == {HOLDS}

    otherwise = judged([20, 19, 31], [5, 6, 15])
    assert otherwise["Algorithm 1 has the smaller loss at τ0 = 800"] == FAILS
    assert otherwise["Loss rises with τ0, for Algorithm 1"] == FAILS
    assert otherwise["Loss rises with τ0, for full information"] == HOLDS
    assert otherwise["Its disadvantage in loss weakens with τ0, as a difference"] == FAILS
    assert otherwise["Its disadvantage in loss weakens with τ0, as a ratio"] == HOLDS


def test_noise_or_a_single_seed_decides_nothing():
    assert verdict([np.array([3.0, -1.0, 2.0])], 1) == UNDECIDED
    assert verdict([np.array([3.0])], 1) == UNDECIDED


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        # (18) and (19), with P_T growing as T^0.3.
        ({}, (0.5, 0.8, 0.75)),
        ({"theta1": 0.3, "theta2": 0.6, "theta3": 0.4}, (0.9, 0.9, 0.85)),
        ({"theta1": 0.7, "theta2": 0.8, "theta3": 0.75, "tau0": 0}, (0.8, 1.0, 0.65)),
        # (13) to (16).
        ({"schedule": "corollary1", "theta": 0.4}, (0.8, 0.8, 0.9)),
        ({"schedule": "corollary1", "theta": 2, "kappa": 0.2}, (0.5, 0.8, 0.9)),
        ({"schedule": "corollary2", "kappa": 0.9}, (0.9, 0.9, 0.75)),
        # (11) and (12), with Ψ_T growing as √T.
        ({"schedule": "theorem1", "theta3": 0.5}, (0.75, 0.75, 0.875)),
    ],
)
def test_the_bounds_have_the_papers_exponents(settings, expected):
    assert bounds(PrimalDual(**settings), 0.3) == pytest.approx(expected)


def test_the_fit_finds_the_late_power_and_refuses_a_negative_curve():
    horizons = np.geomspace(1, 10_000, 21)
    curves = np.array([[3.0], [7.0]]) * np.maximum(horizons, 500) ** 0.6
    assert fit(horizons, curves).mean == pytest.approx(0.6)
    assert fit(horizons, -curves).seeds == 0
