"""The candidates that `compare` runs when it is given no algorithms."""

from collections.abc import Sequence
from typing import NamedTuple

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.experiments.entries import WEIGHTS, feedback_of
from hushnet.experiments.sample import Sample
from hushnet.experiments.search import landmarks
from hushnet.experiments.space import Changes, Space
from hushnet.experiments.target import Target
from hushnet.experiments.tuning import Tuner
from hushnet.protocol.config.ranges import Range, Ranges
from hushnet.protocol.config.scenario import SHARED_DEFAULT, Scenario

OWN, REFERENCE, TRIGGERED = "Your settings", "Always send, tuned", "Trigger, tuned"
THRIFTY, CLOCK, NEVER = "Thrifty", "By the clock", "Never send"
FAMILIES = (OWN, REFERENCE, TRIGGERED, THRIFTY, CLOCK, NEVER)

STEPS = (1.0, 0.3, 0.1, 0.03, 0.01)
# Thrifty's budgets besides its default, as shares of the rounds.
SHARES = (0.01, 0.1, 0.3)
# How many settings of the trigger are tried, and how many are shown.
_TRIED, _SHOWN = 32, 5


class Candidate(NamedTuple):
    family: str
    detail: str
    # What to set in the scenario to get it.
    changes: Changes
    sample: Sample


def always_sending(scenario: Scenario) -> Space:
    if scenario.problem.declared("shared"):
        # Tuning for the lowest loss would reward a method that ignores the constraints.
        algorithm = {"kind": SHARED_DEFAULT, **feedback_of(scenario), "tau0": 0}
        return Space({"algorithm": algorithm, "trigger": {}, "codec": {}})
    weights = WEIGHTS[:1] if getattr(scenario.graph, "directed", False) else WEIGHTS
    return _primal_dual(scenario, {}, {"algorithm.alpha0": STEPS, "graph.weights": weights})


def find_candidates(tuner: Tuner, resolved: ResolvedScenario) -> list[Candidate]:
    scenario = tuner.scenario
    reference = tuner.lowest_loss(always_sending(scenario))
    step, weights = reference.setting.values.values()
    shared = {"graph.weights": weights}
    entries: list[tuple[str, str, Changes]] = [
        (OWN, "", {}),
        (REFERENCE, f"α0 = {step:g}, {weights}", reference.setting.changes),
    ]

    # An agent that does not trigger loses its step, so a trigger may need a larger step size.
    radius = resolved.adversary.spec.decision_set().outer_radius
    ranges = {
        "algorithm.tau0": Range(radius / 100, 100 * radius),
        "algorithm.alpha0": Range(step / 3, 10 * step),
    }
    target = Target.near(reference.sample)
    [tried] = tuner.tune(
        {TRIGGERED: _primal_dual(scenario, shared, ranges)}, target, _TRIED
    ).values()
    for changes, values, _ in reversed(landmarks(tried, target, _SHOWN)):
        entries.append((TRIGGERED, "τ0 = {:g}, α0 = {:g}".format(*values.values()), changes))

    entries.append((THRIFTY, "default budget", _thrifty(scenario, {})))
    for share in SHARES:
        budget = {"kind": "budget", "share": share}
        entries.append((THRIFTY, f"share = {share:g}", _thrifty(scenario, budget)))
    found = _measured(tuner, entries)
    budgets = slice(-1 - len(SHARES), None)
    found[budgets] = sorted(found[budgets], key=lambda one: -one.sample.mean("bytes"))

    # Each budget gets a control that sends as often, and so does whichever trigger does best.
    triggers = [one for one in found if one.family != REFERENCE]
    winner = min(triggers, key=lambda one: Target.near(found[1].sample).rank(one.sample))
    controls = []
    for one in found[budgets] + [winner] * (winner.family != THRIFTY):
        chances = resolved.scenario.agents * resolved.scenario.rounds
        share = float(f"{max(one.sample.mean('triggers'), 1) / chances:.3g}")
        clock = {"trigger": {"kind": "clock", "share": share}}
        controls.append((CLOCK, one.detail, one.changes | clock))
    controls.append((NEVER, *_best_silence(tuner, shared)))
    return found + _measured(tuner, controls)


def _best_silence(tuner: Tuner, shared: Changes) -> tuple[str, Changes]:
    """An untuned control would make sending look better than it is."""
    scenario = tuner.scenario
    # Algorithm 1 steps from its last publication, so it must keep triggering. Cutting every link
    # stops the messages instead.
    alone = {f"faults.{len(scenario.faults)}": {"kind": "cut", "probability": 1}}
    changes, values, _ = tuner.lowest_loss(
        Space(_thrifty(scenario, {"kind": "never"})),
        _primal_dual(scenario, shared | alone, {"algorithm.alpha0": STEPS}),
    ).setting
    return f"α0 = {values['algorithm.alpha0']:g}" if values else "thrifty", changes


def _primal_dual(scenario: Scenario, changes: Changes, ranges: Ranges) -> Space:
    algorithm = {"kind": "primal-dual", **feedback_of(scenario), "tau0": 0}
    return Space({"algorithm": algorithm, "trigger": {}, "codec": {}} | changes, ranges)


def _thrifty(scenario: Scenario, trigger: Changes) -> Changes:
    algorithm = {"kind": "thrifty", **feedback_of(scenario)}
    return {"algorithm": algorithm, "trigger": trigger, "codec": {}}


def _measured(tuner: Tuner, entries: Sequence[tuple[str, str, Changes]]) -> list[Candidate]:
    samples = tuner.measure([changes for _, _, changes in entries])
    return [Candidate(*entry, one) for entry, one in zip(entries, samples, strict=True)]
