"""Thrifty against always sending, and against the tuned baselines.

    python -m benchmarks.thrifty [--table SCENARIO ...] [--only CASE ...] [--seeds N]
                                 [--errors | --baselines FOLDER [--trials N]]

Prints a Markdown table. The figures are deterministic, and thrifty's constants were chosen on
seeds below 40.
"""

import argparse
from collections.abc import Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

import hushnet
from hushnet.experiments.candidates import STEPS
from hushnet.protocol.arrays import Array

Changes = Mapping[str, Any]

FIRST_SEED = 100
WEIGHTS = ("metropolis", "uniform")
# The most that thrifty's loss, violation and bytes may be, as parts of the reference's.
TARGET = {"average_loss": 1.05, "average_violation": 1.05, "bytes": 0.01}
# A reference whose loss on the first seed is this many times the best gets no more seeds.
CUTOFF = 1.02
# Local steps enter twice: with all agents sending in one round, and with staggered clocks.
ENTRIES = ("thrifty:untuned", "proxskip", "sparq", "local-steps", "staggered")
STAGGERED = {"algorithm.kind": "local-steps", "trigger.kind": "clock"}

hushnet.load_plugin(Path(__file__).with_name("unlike_quadratics.py"))


def problem(**settings: Any) -> dict[str, Any]:
    return {f"problem.{key}": value for key, value in settings.items()}


THRIFTY = {"algorithm.kind": "thrifty"}
GRID = {"graph.kind": "grid"}
LOSSY = {"faults": [{"kind": "loss", "probability": 0.2}]}
DRIFTING = problem(drift=1.5, spread=1, slack=8)
UNLIKE = problem(kind="unlike-quadratics") | {"agents": 12, "rounds": 4000}
RING = {"graph.kind": "ring"}
_SPOKES = [[0, leaf] for leaf in range(1, 12)]
STAR = {"graph": {"kind": "links", "names": list("abcdefghijkl"), "links": _SPOKES}}
CASES: dict[str, Changes] = {
    "paper": {},
    "paper, grid": GRID,
    "drifting": DRIFTING,
    "drifting, grid": DRIFTING | GRID,
    "p = 50": problem(dimension=50),
    "tracking": problem(kind="tracking"),
    "noisy": problem(measurement_noise=1),
    "20% loss": LOSSY,
    "unlike, ring": UNLIKE | RING,
    "unlike, star": UNLIKE | STAR,
}
ERROR_CASES: dict[str, Changes] = {
    "ring": UNLIKE | RING,
    "star": UNLIKE | STAR,
    "ring, 20% loss": UNLIKE | RING | LOSSY,
    "star, 20% loss": UNLIKE | STAR | LOSSY,
    "ring, noisy": UNLIKE | RING | problem(measurement_noise=1),
    "changing graph": UNLIKE | {"graph.probability": 0.2},
    "directed ring": UNLIKE | RING | {"graph.directed": True},
    "star, equal bytes": UNLIKE | STAR | {"trigger": {"kind": "budget", "bytes": 2}},
}


def measure(scenario: hushnet.Scenario, seeds: range) -> Array:
    """One row for each seed, with the figures of TARGET."""
    runs = (hushnet.simulate(scenario.with_settings({"seed": s}), decisions=False) for s in seeds)
    return np.array([[run.summary[figure] for figure in TARGET] for run in runs])


def tuned_reference(scenario: hushnet.Scenario, seeds: range) -> tuple[str, Array]:
    """Algorithm 1 with τ0 = 0, and the α0 and weights that give the lowest mean loss."""
    weights = ("uniform",) if getattr(scenario.graph, "directed", False) else WEIGHTS
    candidates = {
        f"{step:g}, {kind}": scenario.with_settings(
            {"algorithm.alpha0": step, "algorithm.tau0": 0, "graph.weights": kind}
        )
        for step, kind in product(STEPS, weights)
    }
    first = {name: measure(candidate, seeds[:1]) for name, candidate in candidates.items()}
    lowest = min(rows[0, 0] for rows in first.values())
    means = {
        name: np.mean([*rows, *measure(candidates[name], seeds[1:])], axis=0)
        for name, rows in first.items()
        if rows[0, 0] <= CUTOFF * lowest
    }
    return min(means.items(), key=lambda entry: entry[1][0])


def row(name: str, scenario: hushnet.Scenario, seeds: range) -> str:
    tuning, theirs = tuned_reference(scenario, seeds)
    ours = measure(scenario.with_settings(THRIFTY), seeds).mean(axis=0)
    limits = theirs * list(TARGET.values())
    missed = np.array(["loss", "violation", "bytes"])[ours > limits]
    cells = [
        name,
        tuning,
        *(_against(ours[figure], theirs[figure]) for figure in (0, 1)),
        f"{ours[2] / theirs[2]:.2%}",
        f"**misses {' and '.join(missed)}**" if len(missed) else "met",
    ]
    return f"| {' | '.join(cells)} |"


def errors_row(name: str, scenario: hushnet.Scenario, seeds: range) -> str:
    """How far the agents' mean is from the minimiser, as a share of their minimisers' spread."""
    longer = scenario.with_settings(THRIFTY | {"rounds": 2 * scenario.rounds})
    runs = (hushnet.simulate(longer.with_settings({"seed": s}), decisions=False) for s in seeds)
    errors = np.array([run.problem_error[[scenario.rounds - 1, -1]] for run in runs])
    cells = (f"{column.mean():.1%} ({column.max():.1%})" for column in errors.T)
    return f"| {name} | {' | '.join(cells)} |"


def baselines_row(
    folder: Path, trials: int, name: str, scenario: hushnet.Scenario, seeds: range
) -> str:
    """Loss, violation and kB of the cheapest setting that matches thrifty, or of the nearest."""
    table = hushnet.compare(
        scenario,
        folder / name,
        algorithms=ENTRIES,
        settings={"staggered": STAGGERED},
        reference="thrifty",
        tolerance=0,
        trials=trials,
        seeds=list(seeds),
    ).table
    rows = table.set_index("algorithm").loc[list(ENTRIES), list(TARGET)].to_numpy()
    cells = (f"{loss:.3g} / {violation:.3g} / {size / 1000:,.0f}" for loss, violation, size in rows)
    return f"| {name} | {' | '.join(cells)} |"


def _against(ours: float, theirs: float) -> str:
    change = f" ({ours / theirs - 1:+.1%})" if theirs else ""
    return f"{ours:.3g} / {theirs:.3g}{change}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--table", type=Path, nargs="+", default=[], help="add these scenarios")
    parser.add_argument("--only", nargs="*", metavar="CASE", choices=[*CASES, *ERROR_CASES])
    parser.add_argument("--seeds", type=int, default=10, choices=range(1, 101), metavar="N")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--errors", action="store_true", help="measure the distance to the minimiser")
    mode.add_argument("--baselines", type=Path, metavar="FOLDER", help="draw the frontiers here")
    parser.add_argument("--trials", type=int, default=64, help="for each baseline")
    arguments = parser.parse_args()
    cases = ERROR_CASES if arguments.errors else CASES
    scenarios = {
        name: hushnet.Scenario().with_settings(changes)
        for name, changes in cases.items()
        if arguments.only is None or name in arguments.only
    }
    scenarios |= {path.stem: hushnet.Scenario.from_file(path) for path in arguments.table}
    columns, describe = ["Reference's α0, weights", "Loss", "Violation", "Bytes", "Target"], row
    if arguments.errors:
        columns, describe = ["Round 4,000", "Round 8,000"], errors_row
    elif arguments.baselines:
        columns = list(ENTRIES)
        describe = partial(baselines_row, arguments.baselines, arguments.trials)
    print(f"| Case | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.seeds)
    for name, scenario in scenarios.items():
        print(describe(name, scenario, seeds), flush=True)


if __name__ == "__main__":
    main()
