"""List the algorithms, each with its citation, parameters and assumptions."""

import argparse
import json

from hushnet.cli.commands import options


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_plugins(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> None:
    from hushnet.analysis import catalogue

    options.load_plugins(arguments)
    entries = catalogue.algorithms()
    print(json.dumps(entries) if arguments.json else "\n\n".join(map(catalogue.describe, entries)))
