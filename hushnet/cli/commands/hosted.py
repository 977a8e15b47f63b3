"""What `run`, `coordinator` and `resume` share."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hushnet.cli.commands import options, output
from hushnet.runtime.progress import progress_bar

if TYPE_CHECKING:
    from hushnet.coordinator.service.testbed import TestbedOptions
    from hushnet.runtime.hosting import HostOptions


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--http",
        metavar="HOST:PORT",
        help="where the dashboard and API listen (default: 127.0.0.1:8000, or a free port)",
    )
    parser.add_argument(
        "--agents-per-process", type=int, metavar="K", help="agents in each process (default: 1)"
    )
    parser.add_argument("--rate", type=float, help="the most rounds per second")
    parser.add_argument("--paused", action="store_true", help="wait for `hushnet pace` to begin")
    parser.add_argument("--linger", action="store_true", help="keep the dashboard up at the end")
    parser.add_argument(
        "--wait",
        type=float,
        default=600.0,
        metavar="SECONDS",
        help="how long to wait for the next agent to join (default: 600)",
    )
    options.add_json(parser)


def options_for_testbed(
    arguments: argparse.Namespace, bind: str | None, agents_per_process: int = 1
) -> "TestbedOptions":
    from hushnet.coordinator.service.testbed import TestbedOptions
    from hushnet.protocol.wire.addresses import COORDINATOR_PORT, Address
    from hushnet.protocol.wire.security import Security

    key: Path | None = getattr(arguments, "key", None)
    return TestbedOptions(
        bind=Address.parse(bind or "127.0.0.1:0", COORDINATOR_PORT),
        security=Security.of(key, private=getattr(arguments, "private", False)),
        agents_per_process=agents_per_process
        if arguments.agents_per_process is None
        else arguments.agents_per_process,
        rate=arguments.rate,
        paused=arguments.paused,
        wait=arguments.wait,
    )


@contextmanager
def hosting(
    arguments: argparse.Namespace,
    summary: output.Summary,
    rounds: int,
    bind: str | None = None,
    agents_per_process: int = 1,
) -> Iterator["HostOptions"]:
    """With no address to `bind`, the agents are started on this machine."""
    from hushnet.protocol.wire.addresses import Address
    from hushnet.runtime.hosting import HostOptions

    output.show_log()
    testbed = options_for_testbed(arguments, bind, agents_per_process)
    http = Address.parse(arguments.http) if arguments.http else None
    with ExitStack() as showing:
        progress: Callable[[int], None] = showing.enter_context(progress_bar(rounds))

        def linger() -> None:
            showing.close()
            summary.print_once()

        yield HostOptions(
            testbed,
            launch=bind is None,
            http=http,
            linger=linger if arguments.linger else None,
            progress=progress,
        )
