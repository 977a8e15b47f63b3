"""What `sweep`, `reproduce` and `compare` share."""

import argparse
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hushnet.cli.commands import options
from hushnet.cli.commands.output import RUNS
from hushnet.protocol.errors import InputError
from hushnet.protocol.paths import from_home


def add_experiment(parser: argparse.ArgumentParser, seeds: int | None) -> None:
    parser.add_argument(
        "--seeds",
        type=int,
        default=seeds,
        metavar="N",
        help=f"number of seeds (default: {seeds or 5})",
    )
    parser.add_argument(
        "--out",
        type=from_home,
        metavar="DIR",
        help="a new folder, or an earlier one whose trials can be reused (default: under runs/)",
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=int, metavar="N", help="trials at a time (default: one for each core)"
    )
    where.add_argument(
        "--scheduler", metavar="ADDRESS", help="run on Dask, such as tcp://10.0.0.1:8786"
    )


def add_named_settings(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--setting",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "KEY=VALUE"),
        help=f"a name and its changes, {purpose} (repeatable)",
    )


def named_settings_of(arguments: argparse.Namespace) -> dict[str, dict[str, Any]]:
    named = {}
    for name, *assignments in arguments.setting:
        if name in named:
            raise InputError(f"two settings are named {name!r}")
        if "=" in name and not assignments:
            raise InputError(f"a setting starts with its name: --setting NAME {name}")
        changes = map(options.split_assignment, assignments)
        named[name] = {key: options.parse_value(text) for key, text in changes}
    return named


def add_style(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--label",
        action="append",
        default=[],
        metavar="NAME=TEXT",
        help="the text for a series, an axis or a figure's title, such as loss=Cost (repeatable)",
    )
    parser.add_argument(
        "--log",
        type=lambda text: [] if text == "none" else comma_separated(text),
        metavar="AXIS,...",
        help="the logarithmic axes, such as bytes,loss; or none (default: chosen from the data)",
    )


def style_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"labels": dict(map(options.split_assignment, arguments.label)), "log": arguments.log}


def comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",")]


@contextmanager
def experiment_folder(out: Path | None, command: str, *inputs: object) -> Iterator[Path]:
    """The default name is a hash of the inputs, so the same command finds the same folder."""
    checksum = zlib.crc32(json.dumps(inputs, default=str, sort_keys=True).encode())
    path = out or RUNS / (f"{command}-{checksum:08x}" if inputs else command)
    try:
        yield path
    except KeyboardInterrupt:
        print(
            f"Interrupted. The same command reuses the finished trials in {path}", file=sys.stderr
        )
        raise
