"""Tells the user which of an experiment's keys have no effect, before any trial runs."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.unused_keys.rules import describe_idle
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import HushnetError, InputError
from hushnet.protocol.plugins.batch_problem import LeastSquares
from hushnet.protocol.plugins.problem import Problem

log = logging.getLogger("hushnet")


def check_keys(
    scenarios: Sequence[Scenario], varied: Iterable[str] = (), *, simulated: bool = True
) -> list[str]:
    """Log and return a sentence for each key that has no effect.

    Raises InputError if a varied key has no effect in any scenario.
    """
    never_used = {key.lower() for key in varied}
    reasons: dict[str, str] = {}
    counts: Counter[tuple[str, str]] = Counter()
    for scenario in scenarios:
        resolved = _resolved(scenario, simulated)
        idle = resolved.idle_keys if resolved else {}
        found = {
            key: reason
            for key in never_used
            for part, reason in idle.items()
            if f"{key}.".startswith(f"{part}.")
        }
        never_used, reasons = set(found), found | reasons
        counts.update(resolved.idle_keys_written.items() if resolved else ())
    if never_used:
        key = min(never_used)
        where = "in any of these settings"
        raise InputError(f"{describe_idle(key, reasons[key], where)} Vary another key.")
    sentences = [
        describe_idle(*pair)
        if count == len(scenarios)
        else describe_idle(*pair, f"in {count:,} of {len(scenarios):,} settings")
        for pair, count in counts.items()
    ]
    for sentence in sentences:
        log.warning("%s", sentence)
    return sentences


def _resolved(scenario: Scenario, simulated: bool) -> ResolvedScenario | None:
    """None if the scenario cannot run, which its own trials will report."""
    if isinstance(problem := scenario.problem, Problem) and not problem.is_built_in():
        # A plugin's `draw` may hang or crash, so only workers call it. The default problem is used
        # here instead.
        written = type(problem).constraints is not Problem.constraints
        constraints = int(written or isinstance(problem, LeastSquares))
        scenario = scenario.with_settings({"problem": {"constraints": constraints}})
    try:
        return ResolvedScenario.of(scenario, simulated=simulated)
    except HushnetError:
        return None
