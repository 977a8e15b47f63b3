"""`compare`: would triggering pay on this network, and which algorithm needs the fewest bytes?"""

import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral

import pandas as pd

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.experiments.answer import answer
from hushnet.experiments.candidates import FAMILIES, OWN, REFERENCE, STEPS, find_candidates
from hushnet.experiments.candidates_report import CandidatesReport
from hushnet.experiments.entries import UNTUNED, Entry
from hushnet.experiments.execution.runner import PathLike, TrialRunner
from hushnet.experiments.findings import Findings
from hushnet.experiments.grid import NamedSettings, named_settings
from hushnet.experiments.idle import check_keys
from hushnet.experiments.ranking import Contest, Goal
from hushnet.experiments.ranking_report import FIGURES, RankingReport
from hushnet.experiments.sample import Seeds, check_size, list_seeds, listed
from hushnet.experiments.standings import verdict
from hushnet.experiments.style import Style
from hushnet.experiments.tables import about_means, latex_table, number
from hushnet.experiments.target import TOLERANCE
from hushnet.experiments.tuning import Tuner
from hushnet.protocol.config.scenario import SHARED_DEFAULT
from hushnet.protocol.errors import InputError
from hushnet.protocol.formatting import counted
from hushnet.results.text import printable, text_table
from hushnet.runtime.simulator import ScenarioLike, as_scenario

# How many trials tune each algorithm.
TRIALS = 64


@dataclass(repr=False, eq=False)
class Comparison(Findings):
    """`table` has a row for each candidate or algorithm, and `answer` says what it shows."""

    answer: str


class Ranking(Comparison):
    """`frontier` has a row for each point in the figure, and `tuning` for each setting tried."""

    @property
    def frontier(self) -> pd.DataFrame:
        return self.tables["frontier"]

    @property
    def tuning(self) -> pd.DataFrame:
        return self.tables["tuning"]


def compare(
    scenario: ScenarioLike = None,
    out: PathLike | None = None,
    *,
    algorithms: Iterable[str] | None = None,
    settings: NamedSettings | None = None,
    trials: int | None = None,
    loss: float | None = None,
    violation: float | None = None,
    reference: str | None = None,
    tolerance: float | None = None,
    seeds: Seeds = 5,
    tuning_seeds: int | None = None,
    labels: Mapping[str, str] | None = None,
    log: Iterable[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> Comparison:
    """Compare the scenario with always sending, triggers, thrifty, a clock and never sending.

    With `algorithms`, such as `["dgd", "thrifty:untuned", "mine"]`, tune each in `trials` trials,
    and find the bytes that it needs to reach a target. The verdict is on the last one. `settings`
    holds some keys of an algorithm, or names a variant: `{"dgd": {"algorithm.decay": 0.5}}`.

    The target is `tolerance` above the loss and violation of `reference`, which by default is
    Algorithm 1 when it always sends. `loss` and `violation` give the limits as numbers instead.
    `labels` replaces text in the figures, and `log` names their logarithmic axes.
    """
    scenario = as_scenario(scenario)
    chosen = list_seeds(seeds, scenario.seed)
    resolved = ResolvedScenario.of(scenario)
    if not resolved.adversary.knows_functions:
        raise InputError("there is nothing to compare: only the agents know these functions")
    if tuning_seeds is None:
        tuning_seeds = 2 if algorithms is None else 1
    _check_count("tuning seeds", tuning_seeds, 1)

    report: Callable[[Tuner], Comparison]
    if algorithms is None:
        if any(
            one is not None for one in (settings, trials, loss, violation, reference, tolerance)
        ):
            raise InputError("a target, settings and trials are for a list of algorithms: give one")
        if scenario.problem.declared("shared"):
            raise InputError(
                "Algorithm 1 and thrifty cannot run shared constraints. Name the algorithms to "
                f"compare, such as --algorithms tracking-admm,{SHARED_DEFAULT}"
            )
        style = Style.checked(labels, log, ["compare", "target", *FAMILIES])
        scenarios = [scenario]
        report = partial(_triggering, resolved, check_keys(scenarios), style)
    else:
        named = named_settings(settings)
        names = [str(name) for name in listed("algorithms", algorithms)]
        used = {str(name).removesuffix(f":{UNTUNED}") for name in (*names, reference)}
        if unused := named.keys() - used:
            raise InputError(f"the setting {min(unused)!r} is not among the algorithms")
        entries = [Entry.named(name, scenario, named) for name in names]
        yardstick = Entry.named(reference, scenario, named) if reference else None
        if not resolved.adversary.spec.constraints:
            violation = 0
        goal = Goal.checked(loss, violation, yardstick, tolerance)
        contest, trials = Contest(entries), TRIALS if trials is None else trials
        _check_count("trials", trials, tuning_seeds)
        check_size(trials * len(contest.spaces))
        style = Style.checked(labels, log, [*FIGURES, "target", *contest.spaces])
        scenarios = [scenario, *(one.scenario for one in (*entries, yardstick) if one)]
        report = partial(_ranking, resolved, contest, goal, trials // tuning_seeds, style)
    with TrialRunner(
        "compare", scenarios, out, workers=workers, scheduler=scheduler, progress=progress
    ) as runner:
        return report(Tuner.of(runner, scenario, chosen, tuning_seeds)).published(runner)


def _triggering(
    resolved: ResolvedScenario, idle: list[str], style: Style, tuner: Tuner
) -> Comparison:
    candidates = find_candidates(tuner, resolved)
    sentences, report = answer(candidates), CandidatesReport(candidates, style)
    lines = [
        *_wrapped(sentences),
        "",
        *text_table(report.rows(), left=2),
        f"  {_about_seeds(tuner, resolved)}",
        f"  Percentages are against always sending; * stays within {TOLERANCE:.0%} of it in both. "
        f"Tuning used {_seed_names(tuner)}.",
    ]
    tuned = next(one for one in candidates if one.family == REFERENCE)
    if tuned.changes["algorithm"]["alpha0"] in (STEPS[0], STEPS[-1]):
        lines.append("  The best α0 is at one end of those tried, so a better one may exist.")
    lines += [f"  {OWN}: {sentence}" for sentence in idle]
    return Comparison(
        "Would triggering pay?",
        "\n".join(lines),
        report.tables(),
        latex_table(report.rows(), left=2),
        report.charts(),
        " ".join(sentences),
    )


def _ranking(
    resolved: ResolvedScenario,
    contest: Contest,
    goal: Goal,
    settings: int,
    style: Style,
    tuner: Tuner,
) -> Ranking:
    tuning_target, target, source = goal.targets(tuner)
    standings = contest.standings(tuner, tuning_target, settings)
    own = next(one for one in standings if one.name == contest.subject)
    sentences = list(verdict(own, [one for one in standings if one is not own], target))
    report = RankingReport(standings, target, style)
    limits = (f"{m.removeprefix('average_')} {number(target.limits[m])}" for m in report.measures)
    effort = counted(settings * len(tuner.tuning_seeds), "trial")
    lines = [
        *_wrapped([*sentences, f"The target is at most {' and '.join(limits)}. {source}"]),
        "",
        *text_table(report.rows(), left=2),
        f"  {_about_seeds(tuner, resolved)}",
        "",
        *text_table(report.settings(), left=2),
        f"  Tuning gave each algorithm {effort}, on {_seed_names(tuner)}.",
    ]
    if notes := list(contest.notes(tuner, standings, target)):
        lines += ["", *_wrapped(notes)]
    return Ranking(
        printable(f"Does {own.name} reach the target with the fewest bytes?"),
        "\n".join(lines),
        report.tables(),
        latex_table(report.rows(), left=2),
        report.charts(),
        " ".join(sentences),
    )


def _check_count(name: str, count: object, least: int) -> None:
    if not isinstance(count, Integral) or int(count) < least:
        raise InputError(f"{name} must be a whole number from {least} up, not {count!r}")
    check_size(int(count))


def _wrapped(sentences: Iterable[str]) -> list[str]:
    return [textwrap.fill(printable(one), 100, break_on_hyphens=False) for one in sentences]


def _about_seeds(tuner: Tuner, resolved: ResolvedScenario) -> str:
    return f"{about_means(len(tuner.seeds))} Delivery is {resolved.scenario.network.delivery}."


def _seed_names(tuner: Tuner) -> str:
    *others, last = map(str, tuner.tuning_seeds)
    return f"seeds {', '.join(others)} and {last}" if others else f"seed {last}"
