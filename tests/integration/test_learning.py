"""Softmax, regularisation, splits and held-out rows, against independent fits."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario

CLASSES = ["ash", "birch", "cedar", "elm"]
FEATURES = ["a", "b", "c"]


@pytest.fixture
def trees():
    """Overlapping classes of unequal size, sorted by class, in very different units."""
    rng = np.random.default_rng(0)
    label = np.repeat(range(4), [200, 150, 100, 50])
    values = 2.5 * np.eye(4, 3)[label] + rng.normal(size=(500, 3))
    frame = pd.DataFrame(values * [1, 100, 0.01] + [0, 5000, 1], columns=FEATURES)
    return frame.assign(kind=np.take(CLASSES, label), plot=rng.integers(6, size=500))


@pytest.fixture
def scenario(tmp_path, trees):
    def build(frame=trees, problem=None, **settings):
        frame.to_csv(path := tmp_path / "trees.csv", index=False)
        table = {"kind": "table", "path": path, "target": "kind", "features": FEATURES}
        problem = {**table, "loss": "softmax", "holdout": 0.2, **(problem or {})}
        return hushnet.Scenario(graph={"kind": "ring"}, problem=problem, **settings)

    return build


def owners(scenario):
    return ResolvedScenario.of(scenario).adversary.row_agents


def cross_entropy(weights, inputs, labels):
    scores = inputs @ weights.reshape(4, -1).T
    return logsumexp(scores, axis=1) - scores[np.arange(len(labels)), labels]


@pytest.mark.parametrize("split", ["label", "dirichlet"])
def test_unlike_agents_come_near_a_central_fit_by_default(scenario, trees, split):
    run = hushnet.simulate(scenario(problem={"split": split}, agents=4))
    used, held = run.row_agents >= 0, run.row_agents == -1
    raw, labels = trees[FEATURES].to_numpy(), trees.kind.map(CLASSES.index).to_numpy()
    inputs = np.column_stack(((raw - raw.mean(0)) / raw.std(0), np.ones(500)))
    central = minimize(lambda w: cross_entropy(w, inputs[used], labels[used]).mean(), np.zeros(16))
    best = ((inputs @ central.x.reshape(4, -1).T).argmax(1) == labels)[held].mean()
    assert (used.sum(), held.sum()) == (400, 100)
    assert run.summary["measures"]["held_out_accuracy"]["late"] > best - 0.03

    model = run.summary["problem"]["model"]
    scores = trees[FEATURES] @ pd.DataFrame(model["coefficients"]).T + pd.Series(model["intercept"])
    accuracy = (scores.idxmax(axis=1) == trees.kind)[held].mean()
    assert model["held_out_accuracy"] == pytest.approx(accuracy)
    distances = np.linalg.norm(run.x - run.x.mean(axis=1, keepdims=True), axis=2)
    late = np.sqrt((distances[-100:] ** 2).mean(axis=1)).mean()
    assert run.summary["late"]["average_disagreement"] == pytest.approx(late)


def test_each_split_shares_the_rows_as_it_says(scenario, trees):
    def counts(by, split, concentration=0.5, **settings):
        problem = {"split": split, "holdout": 0, "concentration": concentration}
        return pd.crosstab(trees[by], owners(scenario(problem=problem, **settings))).to_numpy()

    assert (counts("kind", "label") == np.diag([200, 150, 100, 50])).all()
    assert counts("kind", "label", agents=2).tolist() == [[200, 0], [150, 0], [0, 100], [0, 50]]
    assert (counts("kind", "label", agents=8) == np.diag([100, 75, 50, 25]).repeat(2, 1)).all()
    assert (counts("plot", "plot") == np.diag(np.bincount(trees["plot"]))).all()
    assert ((counts("plot", "plot", agents=3) > 0) == np.eye(3).repeat(2, 0)).all()
    assert (counts("kind", "random", agents=5).sum(axis=0) == 100).all()
    assert np.ptp(counts("kind", "dirichlet", 1e6, agents=5), axis=1).max() <= 2
    assert counts("kind", "dirichlet", 1e-6, agents=5).max(axis=1).tolist() == [200, 150, 100, 50]


def test_dirichlet_shares_have_the_distributions_variance(scenario):
    frame = pd.DataFrame({"kind": np.arange(20_000) // 50, "a": np.arange(20_000) % 7})
    problem = {"split": "dirichlet", "holdout": 0, "features": ["a"]}
    shares = pd.crosstab(frame.kind, owners(scenario(frame, problem, agents=4))).to_numpy() / 50
    assert shares.var() == pytest.approx(0.25 * 0.75 / (4 * 0.5 + 1), rel=0.1)


def test_held_out_rows_reach_neither_the_agents_nor_the_scaling(scenario, trees):
    first = hushnet.simulate(scenario(agents=3, rounds=40))
    trees.loc[first.row_agents == -1, FEATURES] *= -50
    second = hushnet.simulate(scenario(trees, agents=3, rounds=40))
    assert np.array_equal(first.x, second.x)
    assert second.held_out_accuracy[-1] < first.held_out_accuracy[-1] - 0.2


def test_a_sweep_gives_held_out_accuracy_and_disagreement(scenario):
    chosen = scenario(agents=4, rounds=20)
    found = hushnet.sweep(chosen, {"problem.split": ["label"]}, 1, workers=1, progress=False)
    summary = hushnet.simulate(chosen.with_settings({"problem.split": "label"})).summary
    (trial,) = found.trials.itertuples()
    assert trial.late_held_out_accuracy == summary["measures"]["held_out_accuracy"]["late"]
    assert trial.late_disagreement == summary["late"]["average_disagreement"]
    assert "Late held-out accuracy" in str(found)


def test_the_seed_of_a_split_is_not_called_idle(scenario):
    assert "seed" not in ResolvedScenario.of(scenario(agents=3, seed=1)).idle_keys


def test_with_a_lag_the_latest_rows_are_held_out(scenario):
    problem = {"loss": "squared", "target": "a", "features": ["a[-1]"]}
    assert (
        np.flatnonzero(owners(scenario(problem=problem, agents=2)) == -1) == range(400, 500)
    ).all()


@pytest.mark.parametrize("loss", ["squared", "logistic", "softmax"])
def test_regularised_losses_and_their_regret_match_a_direct_solution(scenario, loss):
    problem = {"loss": loss, "regularisation": 0.3, "split": "label", "samples": 20}
    problem |= {"squared": {"target": "plot"}, "logistic": {"positive": "ash"}}.get(loss, {})
    run = hushnet.simulate(
        scenario(problem=problem, agents=3, rounds=12, algorithm={"feedback": "gradient"})
    )
    features, theta = run["A"], run["theta"]

    def mean_loss(x, rounds=slice(None)):
        present = features[rounds, ..., -1] == 1
        inputs, targets = features[rounds][present], theta[rounds][present]
        if loss == "softmax":
            terms = cross_entropy(x, inputs, targets.argmax(1))
        elif loss == "logistic":
            terms = np.logaddexp(0, -targets * (inputs @ x))
        else:
            terms = (inputs @ x - targets) ** 2 / 2
        return (terms + 0.15 * (x.reshape(-1, 4)[:, :3] ** 2).sum()).sum() / 60

    assert run.loss[5] == pytest.approx(np.mean([mean_loss(x, slice(5, 6)) for x in run.x[5]]))
    best = minimize(mean_loss, np.zeros(run.x.shape[2]), tol=1e-9).fun
    assert hushnet.regret(run, 1).static.losses[-1] == pytest.approx(best, rel=1e-6)

    adversary = ResolvedScenario.of(run.scenario).adversary
    model, x = adversary.spec.model, np.array(run.x[5])
    data = {name: values[0] for name, values in adversary.draw(6, 1).items()}
    steps = 1e-6 * np.eye(x.shape[1])
    changes = model.loss(data, x[:, None] + steps) - model.loss(data, x[:, None] - steps)
    assert model.loss_gradient(data, x) == pytest.approx(changes / 2e-6, abs=1e-7)


@pytest.mark.parametrize("feedback", ["gradient", "two-point"])
def test_the_network_gives_the_simulators_bits(scenario, feedback):
    problem = {"split": "label", "regularisation": 0.01}
    chosen = scenario(problem=problem, agents=2, rounds=30, algorithm={"feedback": feedback})
    simulated, networked = hushnet.simulate(chosen), hushnet.run(chosen)
    assert np.array_equal(simulated.x, networked.x)
    assert np.array_equal(simulated.held_out_accuracy, networked.held_out_accuracy, equal_nan=True)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        ({"split": "plott"}, "plot"),
        ({"split": "label", "site": "plot"}, "leave site and sites out"),
        ({"holdout": 0.0001}, "holds out 0 of the 500"),
        ({"constraints": [{"kind": "norm", "max": 1}]}, "takes no constraints"),
    ],
)
def test_bad_settings_are_refused(scenario, problem, message):
    with pytest.raises(hushnet.InputError, match=message):
        owners(scenario(problem=problem))
