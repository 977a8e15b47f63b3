"""Runs one of tvopt's own solvers on quadratics, for benchmarks.agreement.

It reads the problem from a .npz file, and prints the agents' decisions after each iteration.
"""

import json
import sys

import numpy as np
from tvopt import costs, networks
from tvopt import distributed_solvers as solvers


def main() -> None:
    method, given = sys.argv[1], np.load(sys.argv[2])
    weights, step, x = given["weights"], float(given["step"]), given["start"].T[:, None]
    linked = (weights > 0) & ~np.eye(len(weights), dtype=bool)
    losses = [costs.Quadratic(A, b[:, None]) for A, b in zip(given["A"], given["b"], strict=True)]
    problem = {"f": costs.SeparableCost(losses), "network": networks.Network(linked, weights)}
    solve = {
        "dpgm": lambda n: solvers.dpgm(problem, step, x, n),
        "pg_extra": lambda n: solvers.pg_extra(problem, step, x, n),
        "prox_ed": lambda n: solvers.prox_ed(problem, step, x, n),
        "prox_aac": lambda n: solvers.prox_aac(problem, step, x, n, [True, False, False]),
        # Its penalty is on each end of a link, so it is twice the c of Shi et al.
        "admm": lambda n: solvers.admm(problem, 2 * step, 0.5, num_iter=n)[0],
    }[method]
    print(json.dumps([solve(n)[:, 0].T.tolist() for n in given["iterations"].tolist()]))


if __name__ == "__main__":
    main()
