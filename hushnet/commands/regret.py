"""Solve for a run's best decisions in hindsight, and print its regret against them."""

import argparse
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TextIO

from hushnet.commands import options, output
from protocol.errors import InputError
from protocol.paths import from_home


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_run(parser)
    options.add_json(parser)
    parser.add_argument(
        "--csv", type=from_home, metavar="FILE", help="a new file for the curves over T"
    )
    parser.add_argument(
        "--horizons",
        type=int,
        metavar="N",
        help="how many values of T the curves have (default: 40, or 12 for your own problem)",
    )


def main(arguments: argparse.Namespace) -> None:
    from hushnet.comparators.regret import regret
    from hushnet.results import load

    options.load_plugins(arguments)
    run = load(arguments.run)
    with _new_file(arguments.csv) if arguments.csv else nullcontext() as file:
        with output.progress_bar(run.rounds) as progress:
            result = regret(run, arguments.horizons, progress=progress)
        if file:
            result.curves().to_csv(file)
    print(json.dumps(result.summary, allow_nan=False) if arguments.json else result, flush=True)


@contextmanager
def _new_file(path: Path) -> Iterator[TextIO]:
    """Opened before the work, so that a bad path is found at once. A failure leaves no file."""
    try:
        file = path.open("x", encoding="utf-8", newline="")
        try:
            with file:
                yield file
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
