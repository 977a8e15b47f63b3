"""How near the defaults come to the optimal dispatch: python -m benchmarks.dispatch

It prints the table of docs/shared-constraints.md. The optimum comes from bisection on the price,
and shares no code with hushnet's own.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hushnet
from hushnet.protocol.arrays import Array

# The IEEE 14-bus system: quadratic, linear, minimum and maximum.
IEEE_14 = np.array([[0.0430292599, 20, 0, 332.4], [0.25, 20, 0, 140], *[[0.01, 40, 0, 100]] * 3])
RING = {"graph.kind": "ring"}
LOSSY = {"faults": [{"kind": "loss", "probability": 0.2}]}
MOVING = {"problem.swing": 0.2}
LATE = slice(-100, None)


def made_up(
    seed: int, count: int, load: float = 0.6, curvature: float = 1.0, fixed: int = 0
) -> tuple[Array, float]:
    """Generators of unlike sizes, and a demand that uses `load` of their room to move."""
    rng = np.random.default_rng([seed, count])
    maximum, linear = rng.lognormal(5, 0.8, count), rng.uniform(10, 60, count)
    minimum = maximum * np.where(np.arange(count) < fixed, 1.0, rng.uniform(0, 0.3, count))
    quadratic = curvature * rng.uniform(0.1, 0.8, count) * linear / maximum
    demand = minimum.sum() + load * (maximum - minimum).sum()
    return np.column_stack((quadratic, linear, minimum, maximum)), float(demand)


def cases(seed: int) -> dict[str, tuple[Array, float, dict[str, Any]]]:
    return {
        "IEEE 14-bus, 259 MW": (IEEE_14, 259, {}),
        "IEEE 14-bus, 400 MW": (IEEE_14, 400, {}),
        "IEEE 14-bus, 259,000 kW": (IEEE_14 * [1e-6, 1e-3, 1e3, 1e3], 259e3, {}),
        **{f"{count} generators": (*made_up(seed, count), {}) for count in (3, 30, 300)},
        "10 with linear costs": (*made_up(seed, 10, curvature=0), {}),
        "10 near their minimum": (*made_up(seed, 10, load=0.03), {}),
        "10 at their maximum": (*made_up(seed, 10, load=1), {}),
        "10, of which 5 are fixed": (*made_up(seed, 10, fixed=5), {}),
        **{f"A ring of {count}": (*made_up(seed, count), RING) for count in (10, 100, 300)},
        "10, losing 20% of messages": (*made_up(seed, 10), LOSSY),
        "A ring of 10, losing 20%": (*made_up(seed, 10), RING | LOSSY),
        "10, demand swinging by 20%": (*made_up(seed, 10), MOVING),
        "100, demand swinging by 20%": (*made_up(seed, 100), MOVING),
        "10, swinging and losing": (*made_up(seed, 10), MOVING | LOSSY),
    }


def least_cost(generators: Array, demands: Array) -> Array:
    """The dual function at its maximum, which also holds for linear costs."""
    a, b, minimum, maximum = generators.T
    low, high = (np.full((len(demands), 1), bound) for bound in (-1e6, 1e6))
    for _ in range(100):
        price = (low + high) / 2
        x = ((price - b) / np.maximum(2 * a, 1e-30)).clip(minimum, maximum)
        short = demands - x.sum(axis=1)
        low, high = np.where(short[:, None] > 0, (price, high), (low, price))
    return np.asarray(((a * x + b) * x).sum(axis=1) + price[:, 0] * short)


def measure(generators: Array, demand: float, changes: dict[str, Any]) -> list[float]:
    """The mean errors in cost and supply late in the run, and the shares of always sending."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "generators.csv")
        np.savetxt(
            path, generators, delimiter=",", header="quadratic,linear,minimum,maximum", comments=""
        )
        scenario = hushnet.Scenario(problem={"kind": "dispatch", "path": path, "demand": demand})
        run = hushnet.simulate(scenario.with_settings(changes))
        x, demands, summary = run.x[LATE, :, 0], run["demand"][LATE], run.summary
    cost = ((generators[:, 0] * x + generators[:, 1]) * x).sum(axis=1)
    return [
        np.abs(cost / least_cost(generators, demands) - 1).mean(),
        np.abs(x.sum(axis=1) / demands - 1).mean(),
        *(summary[name] / summary["always_sending"][name] for name in ("triggers", "messages")),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[20, 21, 22])
    seeds = parser.parse_args().seeds
    print("| Case | Cost | Supply | Triggers | Messages |\n|---|---|---|---|---|")
    for name in cases(0):
        runs = [(cases(seed)[name], {"seed": seed}) for seed in seeds]
        found = [measure(*case[:2], case[2] | seed) for case, seed in runs]
        print(
            "| {} | {:.2%} | {:.2%} | {:.0%} | {:.0%} |".format(name, *np.max(found, 0)), flush=True
        )


if __name__ == "__main__":
    main()
