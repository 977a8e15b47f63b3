"""Solve for a run's best decisions in hindsight, and print its regret against them."""

import argparse
import json

from hushnet.cli.commands import options, output
from hushnet.protocol.paths import from_home
from hushnet.runtime.progress import progress_bar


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
    from hushnet.analysis.comparators.regret import regret
    from hushnet.results.drafts import Drafts
    from hushnet.results.run import load

    output.show_log()
    options.load_plugins(arguments)
    run = load(arguments.run)
    with Drafts([arguments.csv] if arguments.csv else []) as drafts:
        # The file is created before solving, so that a bad path is reported at once.
        draft = arguments.csv and drafts.begin(arguments.csv)
        with progress_bar(run.rounds) as progress:
            result = regret(run, arguments.horizons, progress=progress)
        if draft:
            result.curves().to_csv(draft)
    print(json.dumps(result.summary, allow_nan=False) if arguments.json else result, flush=True)
