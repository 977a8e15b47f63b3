"""Find out whether triggering would pay, or which algorithm needs the fewest bytes.

Compares the scenario with tuned Algorithm 1 (with and without a trigger), thrifty at several
budgets, sending by the clock and never sending. With --algorithms, it tunes and ranks those.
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

_KEYWORDS = (
    "algorithms trials loss violation reference tolerance seeds tuning_seeds workers scheduler"
)


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_scenario(parser)
    add = parser.add_argument
    add(
        "--algorithms",
        type=comma_separated,
        metavar="A,B,...",
        help="tune and rank these, with a verdict on the last; A:untuned keeps A's defaults",
    )
    add_named_settings(parser, "for --algorithms; KEY=LOW..HIGH gives a range to tune over")
    add("--trials", type=int, metavar="N", help="tuning trials for each algorithm (default: 64)")
    add(
        "--tuning-seeds",
        type=int,
        metavar="N",
        help="seeds for each setting in tuning (default: 2, and 1 with --algorithms)",
    )
    add("--loss", type=float, metavar="X", help="the average loss to reach")
    add("--violation", type=float, metavar="X", help="the average violation to stay under")
    add(
        "--reference",
        metavar="A",
        help="take those limits from this algorithm, untuned (default: from always sending)",
    )
    add(
        "--tolerance",
        type=float,
        metavar="SHARE",
        help="how far the limits are above the reference (default: 0.05)",
    )
    add_experiment(parser, 5)
    add_style(parser)


def main(arguments: argparse.Namespace) -> None:
    from hushnet.experiments.comparison import compare

    scenario = options.scenario_of(arguments)
    settings = {
        name: {key: _range_or_value(value) for key, value in changes.items()}
        for name, changes in named_settings_of(arguments).items()
    }
    keywords = {name: getattr(arguments, name) for name in _KEYWORDS.split()}
    with experiment_folder(arguments.out, "compare", scenario.model_dump()) as out:
        print(compare(scenario, out, settings=settings or None, **keywords, **style_of(arguments)))


def _range_or_value(value: Any) -> Any:
    """LOW..HIGH is a range, which is logarithmic if both ends are positive."""
    from hushnet.protocol.config.ranges import Range

    try:
        low, high = map(float, str(value).split(".."))
    except ValueError:
        return value
    if not low < high:
        raise InputError(f"a range is LOW..HIGH, not {value}")
    return Range(low, high, log=low > 0)
