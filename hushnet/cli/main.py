"""The `hushnet` command."""

import argparse
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from hushnet.cli import commands
from hushnet.protocol.errors import DuplicateKindWarning, HushnetError
from hushnet.protocol.threads import ONE_THREAD
from hushnet.runtime.closed_output import ignore_closed_output

INTERRUPTED = 130
_INTERRUPTS = ("SIGINT", "SIGTERM", "SIGHUP")


def build_parser(names: Sequence[str] = commands.ORDER) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hushnet",
        description="A testbed for event-triggered distributed bandit optimisation.",
        epilog="Start with `hushnet run`, which runs the paper's example on 100 processes.",
    )
    parser.add_argument("--version", action="store_true", help="print the version")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in names:
        module = import_module(f"hushnet.cli.commands.{name}")
        about = module.__doc__ or ""
        command = choices.add_parser(name, help=about.partition("\n")[0], description=about)
        module.configure(command)
        command.set_defaults(main=module.main)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    os.environ.update(ONE_THREAD)
    argv = sys.argv[1:] if argv is None else argv
    # A command loads no other command's module, because every agent's process would pay for it.
    parser = build_parser([name for name in argv[:1] if name in commands.ORDER] or commands.ORDER)
    arguments = parser.parse_args(argv)
    if arguments.version:
        from importlib.metadata import version

        print("hushnet", version("hushnet"))
        return 0
    if "main" not in arguments:
        parser.print_help(sys.stderr)
        return 2
    ignore_closed_output()
    _treat_signals_as_ctrl_c()
    # In a program, a later plugin may replace an earlier one. On a command line it is a mistake.
    warnings.simplefilter("error", DuplicateKindWarning)
    try:
        status: int | None = arguments.main(arguments)
    except HushnetError as error:
        print(f"hushnet: {error}", file=sys.stderr)
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    return status or 0


def _treat_signals_as_ctrl_c() -> None:
    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt

    # With Python's default SIGINT handler, asyncio would only cancel its task. That does not stop a
    # task that is stuck.
    for number in signal.Signals:
        # `nohup` asks for SIGHUP to be ignored.
        if number.name in _INTERRUPTS and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, interrupt)
