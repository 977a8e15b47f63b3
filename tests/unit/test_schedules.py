import math

import pytest

import hushnet
from hushnet.agents.algorithms.primal_dual import PrimalDual

LAST_ROUND = 10**8


def schedule(**settings):
    return PrimalDual(**settings).sequences


@pytest.mark.parametrize(
    ("settings", "t", "alpha", "beta", "gamma", "tau"),
    [
        ({}, 1, 1, 1, 1, 400),
        ({}, 100, 0.1, 0.1, 0.1, 4),
        (
            {"alpha0": 3, "theta1": 0.75, "theta2": 0.25, "theta3": 2, "tau0": 64},
            16,
            3 / 8,
            1 / 2,
            1 / 8,
            1 / 4,
        ),
        # Ψ_4 = 12·(1 + 1/2 + 1/3 + 1/4) = 25
        ({"schedule": "theorem1", "tau0": 12}, 4, 5 / 2, 1 / 2, 1 / 2, 3),
        # Ψ_16 = 5 + 3 + 14·2 = 36
        (
            {"schedule": "theorem1", "thresholds": [5, 3, 2], "kappa": 0.75},
            16,
            3 / 2,
            1 / 8,
            1 / 2,
            2,
        ),
        # Remark 1: without event triggering, α_t = 1/√t.
        ({"schedule": "theorem1", "thresholds": [1, 0]}, 25, 1 / 5, 1 / 5, 1 / 5, 0),
        # Ψ_3 = 1 + 1/4 + 1/9 = 49/36
        ({"schedule": "corollary1", "theta": 2}, 3, 7 / 6 / 3**0.5, 3**-0.5, 3**-0.5, 1 / 9),
        # Ψ_4 = 1/2 + 1/4 + 1/8 + 1/16 = 15/16
        ({"schedule": "corollary2", "c": 2}, 4, 15**0.5 / 8, 1 / 2, 1 / 2, 1 / 16),
        # Ψ_t tends to 1/(c − 1), and to π²/6, while Σ 1/k tends to ln t plus Euler's constant.
        ({"schedule": "corollary2", "c": 1.25}, LAST_ROUND, 2e-4, 1e-4, 1e-4, 0),
        (
            {"schedule": "corollary1", "theta": 2},
            LAST_ROUND,
            1e-4 * math.pi / 6**0.5,
            1e-4,
            1e-4,
            1e-16,
        ),
        (
            {"schedule": "corollary1"},
            LAST_ROUND,
            1e-4 * (math.log(1e8) + 0.57721566) ** 0.5,
            1e-4,
            1e-4,
            1e-8,
        ),
    ],
)
def test_values_worked_out_from_the_paper(settings, t, alpha, beta, gamma, tau):
    found = schedule(**settings)
    xi, delta = PrimalDual(**settings).probe_schedule(t, 5.0)
    expected = alpha, beta, gamma, 1 / (t + 1), tau
    assert (*found.at(t), xi, found.tau(t)) == pytest.approx(expected, rel=1e-8, abs=0)
    assert delta == pytest.approx(5 / (t + 1))


WITH_PSI = [
    *({"schedule": "corollary1", "theta": theta} for theta in (0, 0.3, 1 - 1e-12, 1, 1.5, 20)),
    *({"schedule": "corollary2", "c": c} for c in (5e-324, 0.5, 0.99, 1, 1 + 1e-12, 1.001, 1e308)),
    {"schedule": "theorem1", "tau0": 1e100, "theta3": 0, "kappa": 20},
    {"schedule": "theorem1", "tau0": 0, "kappa": 0},
    {"schedule": "theorem1", "tau0": 7, "theta3": 0.5},
    {"schedule": "theorem1", "thresholds": [3, 2, 0.5]},
]


@pytest.mark.parametrize("settings", WITH_PSI, ids=str)
def test_psi_is_the_sum_of_the_thresholds(settings):
    found = schedule(**settings)
    for t in (30_000, 1, 3, 4, 1024, 1025):
        expected = math.fsum(found.tau(k) for k in range(1, t + 1))
        assert found.psi(t) == pytest.approx(expected, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"alpha0": 1e12, "theta1": 0, "theta2": 0, "theta3": 0, "tau0": 1e100},
        {"theta1": 20, "theta2": 20, "theta3": 20},
        *WITH_PSI,
    ],
    ids=str,
)
def test_the_longest_run_stays_finite(settings):
    found = schedule(**settings)
    assert all(0 <= value < math.inf for value in (*found.at(LAST_ROUND), found.tau(LAST_ROUND)))
    assert min(PrimalDual(**settings).probe_schedule(LAST_ROUND, 5.0)) > 0


@pytest.mark.parametrize(
    ("settings", "unmet"),
    [
        ({}, None),
        ({"tau0": 0, "theta3": 0.25}, None),
        ({"schedule": "theorem1"}, None),
        ({"schedule": "theorem1", "thresholds": [1, 0]}, None),
        ({"schedule": "corollary1"}, None),
        ({"schedule": "corollary2"}, None),
        ({"theta1": 0}, "Theorem 2 needs 0 < theta1 < 1"),
        ({"theta2": 1}, "Theorem 2 needs 0 < theta2 < 1"),
        ({"theta3": 0.5}, "Theorem 2 needs theta3 > theta1"),
        ({"constraint_feedback": "gradient"}, "two-point feedback"),
        ({"constraint_delay": 1}, "without delay"),
        ({"exploration": 0.5}, "ξ_t"),
        ({"schedule": "theorem1", "kappa": 1}, "Theorem 1 needs 0 < kappa < 1"),
        ({"schedule": "theorem1", "thresholds": [1, 2]}, "non-increasing"),
        ({"schedule": "theorem1", "tau0": 0}, "τ_1 > 0"),
        ({"schedule": "corollary1", "theta": 0}, "Corollary 1 needs theta > 0"),
        ({"schedule": "corollary2", "c": 0.5}, "Corollary 2 needs c > 1"),
    ],
    ids=str,
)
def test_settings_outside_a_theorem_run_and_are_reported(settings, unmet):
    run = hushnet.simulate(hushnet.Scenario(agents=3, rounds=5, algorithm=settings))
    assert run.summary["status"] == "finished"
    if unmet is None:
        assert run.summary["unmet_conditions"] == []
    else:
        [condition] = run.summary["unmet_conditions"]
        assert unmet in condition
        assert condition in str(run)
