"""The speed targets: what is run for each, and the rows that it gives."""

import statistics
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import TypeVar

from benchmarks import programs
from benchmarks.measuring import ROOT, NotMeasured, Steady, finish
from benchmarks.programs import Peers, Settings, Summary
from benchmarks.scoreboard import Figure, Row

T = TypeVar("T")

ALWAYS_SEND = {"algorithm.tau0": 0}
DELIVERY_RULES = ["on-trigger", "catch-up"]
RATE = "rounds/s"
# Two programs on different random streams agree this closely, unless their work differs.
AGREEMENT = 0.1
# By this round the paper's graph has used every link, so MPI has opened them all.
WARM_UP = 100


@dataclass(frozen=True)
class Plan:
    peers: Peers
    repeat: int
    quick: bool

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full

    @property
    def processes(self) -> int:
        return self.size(100, 8)

    @property
    def seconds(self) -> float:
        """How long a networked run's rate is measured."""
        return self.size(10.0, 1.0)


def simulator(plan: Plan) -> Iterator[Row]:
    """The simulator against the NumPy script and tvopt, at τ0 = 400."""
    for agents, rounds in plan.size(
        {30: 4000, 100: 1000, 600: 300}, {30: 1000, 100: 300, 600: 50}
    ).items():
        for delivery in DELIVERY_RULES:
            settings = {"agents": agents, "rounds": rounds, "network.delivery": delivery}
            options = {"agents": agents, "rounds": rounds, "delivery": delivery}
            runs = {
                "hushnet": partial(programs.simulate, settings),
                "NumPy script": partial(plan.peers.simulate, "numpy", options),
            }
            if agents == 100:
                runs["tvopt"] = partial(plan.peers.simulate, "tvopt", options)
            medians = _interleave(runs, plan.repeat)
            ours = medians.pop("hushnet")
            for peer, theirs in medians.items():
                yield Row(
                    f"Simulator, n = {agents}, {delivery}",
                    RATE,
                    _field(ours, "rounds_per_second"),
                    peer,
                    _field(_same_work(peer, theirs, ours), "rounds_per_second"),
                    at_least=25 if peer == "tvopt" else 2,
                )


def grid(plan: Plan) -> Iterator[Row]:
    """The simulator on a large grid, and on one of a quarter of the size."""
    large, rounds = plan.size((10_000, 100), (1_600, 20))
    small = large // 4
    settings = {"graph.kind": "grid", "rounds": rounds}
    runs = {
        str(agents): partial(programs.simulate, {**settings, "agents": agents}, weigh=True)
        for agents in (large, small)
    }
    at_large, at_small = _interleave(runs, plan.repeat).values()
    what = f"Simulator, grid of {large:,}"
    yield Row(what, RATE, _field(at_large, "rounds_per_second"), at_least=20)
    yield Row(f"{what}: peak memory", "GB", _field(at_large, "peak_memory", 1e-9), at_most=1)
    # Linear cost makes both ratios 1, and quadratic cost makes them 0.25 and 4.
    yield Row(
        f"{what}: linear in n",
        "agent-rounds/ms",
        _field(at_large, "rounds_per_second", large / 1000),
        f"grid of {small:,}",
        _field(at_small, "rounds_per_second", small / 1000),
        at_least=0.8,
    )
    yield Row(
        f"{what}: linear in n",
        "kB/agent",
        _field(at_large, "peak_memory", 1e-3 / large),
        f"grid of {small:,}",
        _field(at_small, "peak_memory", 1e-3 / small),
        at_most=1.25,
    )


def help_text(plan: Plan) -> Iterator[Row]:
    """The time that `hushnet --help` takes."""
    program = programs.hushnet("--help")
    medians = _interleave({"": lambda: {"seconds": finish(program).seconds}}, 3 * plan.repeat)
    yield Row("`hushnet --help`", "s", _field(medians[""], "seconds"), at_most=0.3)


def processes(plan: Plan) -> Iterator[Row]:
    """One process for each agent, τ0 = 0, against DISROPT and mpi4py."""
    what = f"{plan.processes} processes, τ0 = 0"
    rate, startup, memory = _testbed(plan, plan.processes, ALWAYS_SEND, agents_per_process=1)
    yield Row(what, RATE, rate, at_least=15)
    yield Row(f"{what}: start-up", "s", startup, at_most=6)
    yield Row(f"{what}: memory", "GB", memory, at_most=2.3)
    for peer, (faster, sooner, smaller) in [("DISROPT", (2, 0.1, 1 / 3)), ("mpi4py", (None,) * 3)]:
        their_rate, their_startup, their_memory = _ranks(plan, peer.lower())
        yield Row(what, RATE, rate, peer, their_rate, at_least=faster)
        yield Row(f"{what}: start-up", "s", startup, peer, their_startup, at_most=sooner)
        yield Row(f"{what}: memory", "GB", memory, peer, their_memory, at_most=smaller)


def thrifty(plan: Plan) -> Iterator[Row]:
    """One process for each agent, with the thrifty algorithm, against DISROPT."""
    rate, _, _ = _testbed(plan, plan.processes, {"algorithm.kind": "thrifty"}, agents_per_process=1)
    theirs, _, _ = _ranks(plan, "disropt")
    yield Row(f"{plan.processes} processes, thrifty", RATE, rate, "DISROPT", theirs, at_least=4)


def own_algorithm(plan: Plan) -> Iterator[Row]:
    """A user's vectorised copy of Algorithm 1 against the built-in, simulated and on processes."""
    plugin = f"--plugin={ROOT}/examples/vectorised_algorithm/plugin.py"

    def simulated(kind: str) -> Summary:
        return programs.simulate({"algorithm.kind": kind, "rounds": plan.size(4000, 300)}, plugin)

    def networked(kind: str) -> Summary:
        settings = {"algorithm.kind": kind, "agents": plan.processes}
        steady = programs.watch_testbed(settings, 1, WARM_UP, plan.seconds, plugin)
        return {"rounds_per_second": steady.rounds_per_second}

    for where, run in (("simulator", simulated), (f"{plan.processes} processes", networked)):
        runs = {kind: partial(run, kind) for kind in ("my-primal-dual", "primal-dual")}
        own, built_in = (
            _field(found, "rounds_per_second") for found in _interleave(runs, plan.repeat).values()
        )
        yield Row(
            f"A user's Algorithm 1, {where}", RATE, own, "built-in", built_in, at_least=1 / 1.2
        )


def packed(plan: Plan) -> Iterator[Row]:
    """The agents packed into two processes, τ0 = 0, against mpi4py."""
    rate, _, _ = _testbed(plan, plan.processes, ALWAYS_SEND, agents_per_process=plan.processes // 2)
    theirs, _, _ = _ranks(plan, "mpi4py")
    what = f"{plan.processes} agents in 2 processes, τ0 = 0"
    yield Row(what, RATE, rate, "mpi4py", theirs, at_least=2)


def thousand(plan: Plan) -> Iterator[Row]:
    """1,000 agents on the network, in four processes, on the paper's graph at τ0 = 0."""
    agents = plan.size(1000, 200)
    rate, startup, memory = _testbed(
        plan, agents, ALWAYS_SEND, agents_per_process=agents // 4, warm_up=5
    )
    what = f"{agents:,} agents in 4 processes, τ0 = 0"
    yield Row(what, RATE, rate)
    yield Row(f"{what}: start-up", "s", startup)
    yield Row(f"{what}: memory", "GB", memory)


def agreement(plan: Plan) -> Iterator[Row]:
    """A check that the MPI peers, whose timed runs are cut short, reach hushnet's loss."""
    agents, rounds = 8, 2000
    settings = {"agents": agents, "rounds": rounds, **ALWAYS_SEND}
    ours = _field(_attempt(partial(programs.simulate, settings)), "average_loss")
    for peer in ["DISROPT", "mpi4py"]:
        theirs = _attempt(partial(plan.peers.run_ranks, peer.lower(), agents, rounds))
        yield Row(
            f"Same work: average loss, n = {agents}",
            "",
            ours,
            peer,
            _field(theirs, "average_loss"),
            at_least=1 - AGREEMENT,
            at_most=1 + AGREEMENT,
        )


TARGETS: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "simulator": simulator,
    "grid": grid,
    "help": help_text,
    "processes": processes,
    "thrifty": thrifty,
    "algorithm": own_algorithm,
    "packed": packed,
    "thousand": thousand,
    "agreement": agreement,
}


def _attempt(measure: Callable[[], T]) -> T | NotMeasured:
    try:
        return measure()
    except NotMeasured as problem:
        return problem


def _interleave(
    runs: Mapping[str, Callable[[], Summary]], repeat: int
) -> dict[str, Summary | NotMeasured]:
    """The medians of each run's results. Runs take turns, so that a slow period affects all."""
    results: dict[str, list[Summary]] = {name: [] for name in runs}
    failed: dict[str, NotMeasured] = {}
    for name in list(runs) * repeat:
        if name not in failed:
            try:
                results[name].append(runs[name]())
            except NotMeasured as problem:
                failed[name] = problem
    return {name: failed.get(name) or _medians(results[name]) for name in runs}


def _medians(summaries: list[Summary]) -> Summary:
    numeric = [key for key, value in summaries[0].items() if isinstance(value, int | float)]
    return {key: statistics.median(summary[key] for summary in summaries) for key in numeric}


def _field(summary: Summary | NotMeasured, key: str, factor: float = 1) -> Figure:
    return summary if isinstance(summary, NotMeasured) else summary[key] * factor


def _same_work(
    peer: str, theirs: Summary | NotMeasured, ours: Summary | NotMeasured
) -> Summary | NotMeasured:
    """The peer's results, or NotMeasured if they differ from hushnet's."""
    if isinstance(theirs, NotMeasured) or isinstance(ours, NotMeasured):
        return theirs
    for key in theirs.keys() - {"rounds_per_second"}:
        if abs(ours[key] / theirs[key] - 1) > AGREEMENT:
            return NotMeasured(f"{key} is {ours[key]:g} in hushnet but {theirs[key]:g} in {peer}")
    return theirs


def _testbed(
    plan: Plan, agents: int, settings: Settings, agents_per_process: int, warm_up: int = WARM_UP
) -> list[Figure]:
    settings = {**settings, "agents": agents}
    return _figures(
        partial(programs.watch_testbed, settings, agents_per_process, warm_up, plan.seconds)
    )


@cache
def _ranks(plan: Plan, package: str) -> list[Figure]:
    return _figures(partial(plan.peers.watch_ranks, package, plan.processes, WARM_UP, plan.seconds))


def _figures(measure: Callable[[], Steady]) -> list[Figure]:
    """Rounds per second, seconds of start-up and gigabytes."""
    steady = _attempt(measure)
    if isinstance(steady, NotMeasured):
        return [steady] * 3
    return [steady.rounds_per_second, steady.startup_seconds, steady.memory / 1e9]
