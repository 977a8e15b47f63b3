"""A user's copy of the paper's problem against the built-in: python -m benchmarks.problems

Each figure is the least processor time of several simulations, which take turns.
"""

import argparse
import time
from pathlib import Path

import hushnet

KINDS = ("regression", "paper", "paper-in-full")


def seconds(kind: str, agents: int, rounds: int) -> float:
    scenario = hushnet.Scenario(agents=agents, rounds=rounds, problem={"kind": kind})
    start = time.process_time()
    hushnet.simulate(scenario)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=5_000)
    parser.add_argument("--repeat", type=int, default=5)
    options = parser.parse_args()
    hushnet.load_plugin(Path(__file__).parents[1] / "examples/fast_problem/plugin.py")
    turns = [
        [seconds(kind, options.agents, options.rounds) for kind in KINDS]
        for _ in range(options.repeat)
    ]
    least = [min(times) for times in zip(*turns, strict=True)]
    print("| Problem | Rounds a second | Time against the built-in |\n|---|---|---|")
    for kind, taken in zip(KINDS, least, strict=True):
        print(f"| `{kind}` | {options.rounds / taken:,.0f} | {taken / least[0]:.2f} |")


if __name__ == "__main__":
    main()
