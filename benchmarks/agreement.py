"""Whether the baselines give tvopt's own iterates: python -m benchmarks.agreement PEERS_PYTHON

Both solve the same unlike quadratics on the same graph, from the same start. The exit status is 1
if any decision differs by more than rounding.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import hushnet
from benchmarks.measuring import Program, finish

AGENTS, DIMENSION = 12, 5
ITERATIONS = (1, 2, 3, 10, 30, 100)
STEP = 0.05
TOLERANCE = 1e-8
# tvopt's solver for each kind, and the keys that make the two the same method.
METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "dgd": ("dpgm", {"step_size": STEP, "decay": 0}),
    "local-steps": ("prox_aac", {"step_size": STEP, "decay": 0, "every": 1}),
    "extra": ("pg_extra", {"step_size": STEP}),
    "nids": ("prox_ed", {"step_size": STEP}),
    "admm": ("admm", {"penalty": STEP, "feedback": "full"}),
}

_rng = np.random.default_rng(0)
_roots = _rng.normal(size=(AGENTS, DIMENSION, DIMENSION)) / 2
A = _roots @ _roots.mT + 0.5 * np.eye(DIMENSION)
b = _rng.normal(size=(AGENTS, DIMENSION))


class Quadratics(hushnet.Problem, kind="quadratics"):
    dimension: int = DIMENSION

    def draw(self, now: hushnet.DrawContext) -> dict[str, Any]:
        return {"A": A[now.agent], "b": b[now.agent]}

    def loss(self, x: Any, data: Any) -> float:
        return float(x @ data["A"] @ x / 2 + data["b"] @ x)

    def loss_gradient(self, x: Any, data: Any) -> Any:
        return data["A"] @ x + data["b"]


def difference(kind: str, python: str) -> tuple[float, float]:
    """The largest difference between the two, and how far the decisions moved."""
    solver, keys = METHODS[kind]
    run = hushnet.simulate(
        hushnet.Scenario(
            agents=AGENTS,
            rounds=ITERATIONS[-1] + 2,
            # tvopt's ADMM always starts from zero.
            problem={
                "kind": "quadratics",
                "radius": 50,
                "start": "zero" if kind == "admm" else "uniform",
            },
            graph={"kind": "grid", "weights": "metropolis"},
            algorithm={"kind": kind, "feedback": "gradient", **keys},
        )
    )
    # hushnet's nids spends its first round on mixing the starting points.
    x = run.x[1:] if kind == "nids" else run.x
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "problem.npz")
        np.savez(file, A=A, b=b, weights=run.W[0], start=x[0], step=STEP, iterations=ITERATIONS)
        program = Program("tvopt", [python, "-m", "benchmarks.peers.tvopt_methods", solver, file])
        theirs = np.array(json.loads(finish(program).output))
    return np.abs(x[list(ITERATIONS)] - theirs).max(), np.abs(theirs[-1] - x[0]).max()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="an interpreter that has tvopt")
    python = parser.parse_args().python
    print("| hushnet | tvopt | Largest difference | Distance moved |\n|---|---|---|---|")
    agreed = True
    for kind, (solver, _) in METHODS.items():
        largest, moved = difference(kind, python)
        print(f"| `{kind}` | `{solver}` | {largest:.0e} | {moved:.2g} |", flush=True)
        agreed &= bool(largest <= TOLERANCE)
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main())
