"""`sweep`: a grid or a list of settings, each run with the same seeds."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from hushnet.experiments.execution.runner import PathLike, TrialRunner
from hushnet.experiments.execution.trial import Settings, Trial
from hushnet.experiments.findings import Findings
from hushnet.experiments.grid import Cell, Grid, NamedSettings, as_text, named_settings
from hushnet.experiments.idle import check_keys
from hushnet.experiments.sample import (
    HELD_OUT,
    TITLES,
    Sample,
    Seeds,
    curve_frame,
    list_seeds,
    sample,
)
from hushnet.experiments.statistics import Estimate
from hushnet.experiments.style import Style
from hushnet.experiments.sweep_charts import FIGURES, sweep_charts
from hushnet.experiments.tables import about_means, beside, column, latex_table
from hushnet.protocol.config.scenario import read_settings
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.formatting import counted
from hushnet.protocol.paths import from_home
from hushnet.results.text import Rows, printable, text_table
from hushnet.runtime.simulator import ScenarioLike, as_scenario

SEEDS = 5
_SHOWN = ("average_loss", "average_violation", "triggers", "bytes")
_SHOWN_REGRETS = ("dynamic_regret", "static_regret")
_FAILURES_SHOWN = 5


class Sweep(Findings):
    """`table` has a row for each setting and measure, and `trials` one for each run."""

    @property
    def trials(self) -> pd.DataFrame:
        return self.tables["trials"]


class TrialsFailed(RunError):
    """`result` is the sweep, with the trials that did finish."""

    def __init__(self, message: str, result: Sweep) -> None:
        super().__init__(message)
        self.result = result


def sweep(
    scenario: ScenarioLike | Settings = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    seeds: Seeds | None = None,
    out: PathLike | None = None,
    *,
    settings: NamedSettings | None = None,
    baseline: Mapping[str, Any] | None = None,
    labels: Mapping[str, str] | None = None,
    log: Iterable[str] | None = None,
    regret: bool = False,
    keep_runs: bool = False,
    network: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Sweep:
    """Run every combination of the grid's values, such as `{"algorithm.tau0": [0, 400]}`.

    `settings` names some changes, such as `{"eager": {"algorithm.tau0": 0}}`. Each runs with every
    combination of the grid. `labels` replaces text in the figures, and `log` names their
    logarithmic axes.

    `seeds` is a list, or the number of seeds, counted from the scenario's seed (5 by default).
    Differences are from the first setting. With `baseline={"algorithm.tau0": 0}`, they are from the
    setting that differs only in those keys. The tables and figures are written to `out`, and a
    later sweep with the same `out` reuses the unchanged trials. If a trial fails, the rest still
    run. Then RunError is raised, and its `result` is the sweep of the finished trials.
    """
    if not isinstance(grid, Mapping | None) or not all(isinstance(k, str) for k in grid or ()):
        raise InputError('the grid maps keys to lists, such as {"algorithm.tau0": [0, 400]}')
    values = dict(grid or {})
    for key in [key for key in values if key.lower() == "seed"]:
        if seeds is not None:
            raise InputError("seeds are given twice: by themselves, and in the grid")
        seeds = values.pop(key)
    space, base = Grid(values, named_settings(settings)), _settings(scenario)
    texts = [as_text(value) for listed in space.values.values() for value in listed]
    style = Style.checked(labels, log, [*FIGURES, *texts], space.keys)
    baselines = space.baselines(baseline)
    scenarios = [space.scenario(base, cell) for cell in space.cells]
    chosen = list_seeds(SEEDS if seeds is None else seeds, scenarios[0].seed)
    trials = [Trial.of(one, network=network, regret=regret) for one in scenarios]
    varied = [key for key in values if len(space.values[key]) > 1]
    idle = check_keys(scenarios, varied, simulated=not network)
    if network and workers is None and scheduler is None:
        workers = 1  # One testbed already uses every core.
    with TrialRunner(
        "sweep",
        scenarios,
        out,
        workers=workers,
        scheduler=scheduler,
        keep_runs=keep_runs,
        progress=progress,
    ) as runner:
        samples = dict(zip(space.cells, sample(runner, trials, chosen, strict=False), strict=True))
        results = _Results(space, chosen, samples, baselines)
        result = results.findings(baseline, idle, style).published(runner)
    if failures := list(results.failures()):
        lines = [f"{len(failures):,} of {len(result.trials):,} trials failed."]
        raise TrialsFailed("\n".join(lines + failures[:_FAILURES_SHOWN]), result)
    return result


def _settings(scenario: ScenarioLike | Settings) -> Settings:
    """The base settings. They are not checked yet, because the grid may add a required key."""
    if isinstance(scenario, dict):
        return scenario
    if isinstance(scenario, str | os.PathLike):
        return read_settings(from_home(scenario))
    return as_scenario(scenario).model_dump(exclude_unset=True)


@dataclass
class _Results:
    grid: Grid
    seeds: list[int]
    samples: dict[Cell, Sample]
    baselines: dict[Cell, Cell]

    def findings(self, baseline: Mapping[str, Any] | None, notes: list[str], style: Style) -> Sweep:
        left = len(self.grid.keys)
        means, differences = self._means(), self._differences()
        lines = [about_means(len(self.seeds)), *text_table(means, left)]
        latex = latex_table(means, left)
        if differences[1:]:
            named = ", ".join(f"{k} = {as_text(v)}" for k, v in (baseline or {}).items())
            named = printable(named or self.grid.label(self.grid.cells[0]))
            lines += ["", f"Differences from {named}, paired by seed."]
            lines += text_table(differences, left)
            latex += "\n" + latex_table(differences, left)
        if notes:
            lines += ["", *notes]
        finished = {cell: one for cell, one in self.samples.items() if len(one.curves("round"))}
        return Sweep(
            f"Sweep: {counted(len(self.samples), 'setting')}, {counted(len(self.seeds), 'seed')}",
            "\n".join(lines),
            {
                "table": pd.DataFrame(self._tidy()),
                "trials": pd.DataFrame(self._trials()),
                "curves": curve_frame((self.grid.columns(c), one) for c, one in finished.items()),
            },
            latex,
            sweep_charts(self.grid, finished, self._shown(), style),
        )

    def failures(self) -> Iterator[str]:
        for cell, one in self.samples.items():
            for seed, outcome in zip(self.seeds, one.outcomes, strict=True):
                if outcome.error is not None:
                    which = ", ".join(filter(None, [self.grid.label(cell), f"seed {seed}"]))
                    yield "\n  ".join(map(printable, f"{which}: {outcome.error}".splitlines()))

    def _measures(self) -> list[str]:
        outcomes = (outcome for one in self.samples.values() for outcome in one.outcomes)
        names = (name for outcome in outcomes for name in outcome.figures)
        return list(dict.fromkeys([*_SHOWN[:2], *names]))

    def _shown(self) -> list[str]:
        measured = self._measures().__contains__
        if learning := list(filter(measured, HELD_OUT)):
            learning.append("late_disagreement")
        return [*_SHOWN, *learning, *filter(measured, _SHOWN_REGRETS)]

    def _means(self) -> Rows:
        samples = self.samples.values()
        columns = [column(TITLES[m], [one.estimate(m) for one in samples]) for m in self._shown()]
        finished = ["Seeds", *(str(one.estimate("bytes").seeds) for one in samples)]
        return beside([self.grid.keys, *map(self.grid.texts, self.samples)], [*columns, finished])

    def _differences(self) -> Rows:
        cells = [cell for cell, other in self.baselines.items() if cell != other]
        columns = [
            column(f"Δ {TITLES[m].lower()}", [self._paired(cell, m) for cell in cells], signed=True)
            for m in self._shown()
        ]
        return beside([self.grid.keys, *map(self.grid.texts, cells)], columns)

    def _paired(self, cell: Cell, measure: str) -> Estimate:
        return self.samples[cell].minus(self.samples[self.baselines[cell]], measure)

    def _tidy(self) -> Iterator[dict[str, Any]]:
        measures = self._measures()
        for cell, one in self.samples.items():
            for measure in measures:
                paired = self._paired(cell, measure)
                yield {
                    **self.grid.columns(cell),
                    "measure": measure,
                    **one.estimate(measure)._asdict(),
                    "pairs": paired.seeds,
                    "difference": paired.mean,
                    "difference_low": paired.low,
                    "difference_high": paired.high,
                }

    def _trials(self) -> Iterator[dict[str, Any]]:
        absent = dict.fromkeys(self._measures())
        for cell, one in self.samples.items():
            for seed, outcome in zip(self.seeds, one.outcomes, strict=True):
                notes = {"run": outcome.run, "error": outcome.error}
                yield {
                    **self.grid.columns(cell),
                    "seed": seed,
                    **absent,
                    **outcome.figures,
                    **notes,
                }
