"""Convergence under measurement noise, with default settings: python -m benchmarks.noise

A row has the error in each quarter of a run, as a root mean square over agents, rounds and seeds.
"""

import argparse
import runpy
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

import hushnet
from hushnet.protocol.arrays import Array

HEATING = Path(__file__).parents[1] / "examples" / "heating"
# One run's error in each round, and whether each agent sent.
Outcome = tuple[Array, Array]


def simulated(scenario: hushnet.Scenario, seed: int) -> Outcome:
    run = hushnet.simulate(scenario.with_settings({"seed": seed}))
    return run["problem_error"], run["triggered"]


def regression(scenario: hushnet.Scenario, seed: int) -> Outcome:
    """Without constraints, the paper's problem has its expected minimum at (1, …, 1)."""
    run = hushnet.simulate(scenario.with_settings({"seed": seed}))
    return np.sqrt(np.mean((run["x"] - 1) ** 2, axis=(1, 2))), run["triggered"]


def asked_and_told(scenario: hushnet.Scenario, seed: int) -> Outcome:
    """The heating problem, measured by programs that tell hushnet nothing about their noise."""
    heating, agents = scenario.problem, scenario.agents
    preferred = np.random.default_rng(seed).normal(19.5, 1.5, (agents, 1, 24))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def flat(number: int) -> None:
        sensor = np.random.default_rng([seed, number, 1])
        with hushnet.Agent(address, number, give_up=60) as agent:
            for query in agent:
                loss = np.mean((query.points - preferred[number]) ** 2 + query.points, axis=1)
                agent.tell(loss=sensor.normal(loss, heating.measurement_noise))

    external = heating.model_dump(include={"dimension", "lower", "upper", "start"})
    settings = {"seed": seed, "problem": {**external, "kind": "external"}}
    with ThreadPoolExecutor(agents) as pool:
        flats = pool.map(flat, range(agents))
        run = hushnet.coordinate(scenario.with_settings(settings), address)
        list(flats)
    best = preferred.mean(axis=0) - 0.5
    return np.sqrt(np.mean((run["x"] - best) ** 2, axis=(1, 2))), run["triggered"]


def cases() -> Iterator[tuple[str, Callable[[int], Outcome]]]:
    runpy.run_path(str(HEATING / "plugin.py"))
    heating = hushnet.Scenario.from_file(HEATING / "scenario.toml")
    yield "Heating", partial(simulated, heating.with_settings({"rounds": 8000}))
    smaller = heating.with_settings({"agents": 4})
    yield "Heating by ask and tell", partial(asked_and_told, smaller)
    paper = hushnet.Scenario(agents=20, rounds=4000, problem={"constraints": 0})
    for kind, scale, noise in (
        ("primal-dual", 1e-4, 1e-6),
        ("primal-dual", 1, 30),
        ("primal-dual", 1e5, 1e5),
        ("dgd", 1, 3),
    ):
        settings = {"problem.scale": scale, "problem.measurement_noise": noise}
        scenario = paper.with_settings({"algorithm.kind": kind, **settings})
        yield f"Regression, {kind}, scale {scale:g}, noise {noise:g}", partial(regression, scenario)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--only", default="", help="the cases whose names end with this")
    arguments = parser.parse_args()
    print("| Case | Error by quarter | Runs in which it always fell | Share sent by quarter |")
    print("|---|---|---|---|")
    for name, case in cases():
        if name.endswith(arguments.only):
            errors, sent = map(np.array, zip(*map(case, range(arguments.seeds)), strict=True))
            squares = (errors**2).reshape(len(errors), 4, -1).mean(axis=2)
            fell = (np.diff(squares) < 0).all(axis=1).sum()
            error = ", ".join(f"{value:.3f}" for value in np.sqrt(squares.mean(axis=0)))
            shares = sent.reshape(len(sent), 4, -1).mean(axis=(0, 2))
            share = ", ".join(f"{value:.0%}" for value in shares)
            print(f"| {name} | {error} | {fell} of {len(errors)} | {share} |", flush=True)


if __name__ == "__main__":
    main()
