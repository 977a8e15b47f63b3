"""Run a grid or a list of settings over several seeds, and compare them.

For example: hushnet sweep --vary algorithm.tau0=0,400,800 --seeds 10
"""

import argparse
from typing import Any

from hushnet.cli.commands import options
from hushnet.cli.commands.experiment_options import (
    add_experiment,
    add_named_settings,
    add_style,
    comma_separated,
    experiment_folder,
    named_settings_of,
    style_of,
)
from hushnet.protocol.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    parser.add_argument(
        "--vary",
        action="append",
        default=[],
        metavar="KEY=A,B,...",
        help="a key and its values (repeatable)",
    )
    add_named_settings(parser, "to run with every combination of --vary")
    parser.add_argument(
        "--baseline",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="take differences from this value, with the other keys held equal "
        "(repeatable; default: from the first setting)",
    )
    add_experiment(parser, None)
    add_style(parser)
    parser.add_argument("--regret", action="store_true", help="also solve for each trial's regret")
    parser.add_argument(
        "--keep-runs", action="store_true", help="keep each trial's run, not only its metrics"
    )
    parser.add_argument(
        "--network", action="store_true", help="run each trial on the testbed, not the simulator"
    )


def main(arguments: argparse.Namespace) -> None:
    from hushnet.experiments.grid import NAMED
    from hushnet.experiments.sweeping import TrialsFailed, sweep

    settings = options.settings_of(arguments)
    grid = {key: parse_values(text) for key, text in map(options.split_assignment, arguments.vary)}
    if len(grid) < len(arguments.vary):
        raise InputError("a key is varied twice; give its values together, as KEY=A,B")
    baseline = map(options.split_assignment, arguments.baseline)
    named = named_settings_of(arguments)
    with experiment_folder(arguments.out, "sweep", settings, sorted([*grid, *named])) as out:
        try:
            result = sweep(
                settings,
                grid,
                arguments.seeds,
                out,
                settings=named,
                baseline={
                    key: text if key == NAMED else options.parse_value(text)
                    for key, text in baseline
                },
                regret=arguments.regret,
                keep_runs=arguments.keep_runs,
                network=arguments.network,
                workers=arguments.workers,
                scheduler=arguments.scheduler,
                **style_of(arguments),
            )
        except TrialsFailed as failure:
            print(failure.result, flush=True)
            raise
    print(result)


def parse_values(text: str) -> list[Any]:
    """Values between commas. Lists, tables and quoted text keep their own commas."""
    if text.startswith(("[", "{", '"', "'")):
        return list(options.parse_value(f"[{text}]"))
    words = comma_separated(text)
    if not all(words):
        raise InputError(f"a value is missing in {text!r}")
    return [options.parse_value(word) for word in words]
