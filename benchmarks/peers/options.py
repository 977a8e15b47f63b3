"""The peers' command lines."""

import argparse
from pathlib import Path


def _common(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rounds", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    return parser


def simulation_options(description: str | None) -> argparse.Namespace:
    parser = _common(description)
    parser.add_argument("--agents", type=int, default=100)
    parser.add_argument("--tau0", type=float, default=400.0)
    parser.add_argument("--delivery", choices=["on-trigger", "catch-up"], default="on-trigger")
    return parser.parse_args()


def rank_options(description: str | None) -> argparse.Namespace:
    parser = _common(description)
    parser.add_argument("--progress", type=Path, help="an 8-byte file that is to hold the round")
    return parser.parse_args()
