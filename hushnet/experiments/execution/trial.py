"""One run of an experiment, and the results that are kept from it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

import hushnet
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.scenario import Scenario, input_paths
from hushnet.results.summary_text import describe_disturbance

Settings = dict[str, Any]

_CURVE_POINTS = 60
_TOTALS = ("triggers", "messages", "bytes")
_REGRETS = ("dynamic_regret", "static_regret", "path_length")


@dataclass(frozen=True)
class Trial:
    # Plain values, and only those that the user set: a problem may choose the rest.
    settings: Settings
    network: bool = False
    regret: bool = False

    @classmethod
    def of(cls, scenario: Scenario, *, network: bool = False, regret: bool = False) -> Self:
        return cls(scenario.model_dump(mode="json", exclude_unset=True), network, regret)

    def inputs(self) -> dict[str, Path]:
        return input_paths(self.settings)

    def with_seed(self, seed: int) -> Self:
        return replace(self, settings=self.settings | {"seed": seed})

    def with_inputs(self, paths: dict[str, str]) -> Self:
        moved = {part: {**self.settings[part], "path": path} for part, path in paths.items()}
        return replace(self, settings=self.settings | moved)


@dataclass(frozen=True)
class Outcome:
    figures: dict[str, float] = field(default_factory=dict)
    # The figures at each round in `curves["round"]`. Regrets are at `curves["horizon"]`.
    curves: Arrays = field(default_factory=dict)
    # The assumptions of the algorithm that the run broke.
    unmet: list[str] = field(default_factory=list)
    # The digest of hushnet's code, and the digests of other files that plugins read.
    code: str = ""
    read: dict[str, str] = field(default_factory=dict)
    # The whole run's folder, inside the experiment's, if it was kept.
    run: str | None = None
    error: str | None = None
    bad_input: bool = False


def measure(trial: Trial, folder: Path, *, keep: bool) -> Outcome:
    """Run the trial in `folder`."""
    # The experiment has already warned about unused keys, so a trial does not warn again.
    resolved = ResolvedScenario.of(Scenario(**trial.settings), simulated=not trial.network)
    if trial.network:
        run = hushnet.run(resolved, folder)
    else:
        run = hushnet.simulate(resolved, folder, decisions=keep or trial.regret)
    summary = run.summary
    if summary["status"] != "finished":
        raise hushnet.RunError(summary["error"] or f"it stopped after round {run.rounds:,}")
    if disturbance := describe_disturbance(summary):
        raise hushnet.RunError(f"{disturbance} Run the same command again to repeat this trial.")

    figures = {name: summary[name] for name in ("average_loss", "average_violation", *_TOTALS)}
    figures["average_disagreement"] = summary["average_disagreement"]
    for name in ("loss", "violation", "disagreement"):
        figures[f"late_{name}"] = summary["late"][f"average_{name}"]
    figures["always_bytes"] = summary["always_sending"]["bytes"]
    connectivity = summary.get("assumption_2")
    figures["assumption_2_held"] = int(connectivity["held"]) if connectivity else None
    for name, found in summary["measures"].items():
        figures |= {name: found["average"], f"late_{name}": found["late"]}

    # Enough for a smooth curve on a linear axis and on a logarithmic one.
    rounds = np.union1d(_spaced(np.linspace, run.rounds), _spaced(np.geomspace, run.rounds))
    curves = {"round": rounds}
    for name in ("loss", "violation"):
        curves[f"average_{name}"] = np.cumsum(run[name])[rounds - 1] / rounds
    for name in _TOTALS:
        curves[name] = np.cumsum(run[f"total_{name}"])[rounds - 1]
    if trial.regret:
        horizons = regret_horizons(run.rounds)
        found = hushnet.regret(run, horizons.tolist()).curves()
        curves |= {"horizon": horizons, **{name: found[name].to_numpy() for name in _REGRETS}}
        figures |= {name: float(curves[name][-1]) for name in _REGRETS}
    figures = {name: np.nan if value is None else value for name, value in figures.items()}
    return Outcome(figures, curves, summary["unmet_conditions"])


def regret_horizons(rounds: int) -> Array:
    """A few of the curves' rounds, ending with the last. Each needs one static solution."""
    return _spaced(np.geomspace, rounds)[::-4][::-1]


def _spaced(space: Callable[[int, int, int], Array], rounds: int) -> Array:
    return np.unique(np.rint(space(1, rounds, _CURVE_POINTS)).astype(np.int64))
