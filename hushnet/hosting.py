"""Hosts a run on the network: the coordinator, its HTTP side and, if asked, local agents."""

import asyncio
import logging
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from coordinator.recorder import Recorder
from coordinator.service.testbed import Testbed, TestbedOptions
from coordinator.setting import Setting
from coordinator.store.writer import Writer
from coordinator.world import World
from hushnet.launcher import Launcher
from hushnet.replaying import Replay
from hushnet.results import Destination, Run
from hushnet.simulator import ScenarioLike, as_setting, exact_arithmetic
from protocol.addresses import Address
from protocol.errors import HushnetError, InputError, RunError
from protocol.security import Security

log = logging.getLogger("hushnet")


@dataclass(frozen=True)
class Hosting:
    testbed: TestbedOptions = field(default_factory=TestbedOptions)
    # Whether to start the agents on this machine.
    launch: bool = True
    # Whether to serve HTTP, and where. With no address, on port 8000 or else a free one.
    serve: bool = True
    http: Address | None = None
    # If set, it is called at the end, and HTTP stays up until an interrupt.
    linger: Callable[[], None] | None = None
    progress: Callable[[int], None] | None = None


def run(
    scenario: ScenarioLike = None,
    out: str | os.PathLike[str] | None = None,
    *,
    agents_per_process: int = 1,
    http: str | None = None,
    rate: float | None = None,
    progress: Callable[[int], None] | None = None,
) -> Run:
    """Run a scenario on this machine, with one process for each agent.

    The result is the same as `simulate`'s. With `http`, as "HOST:PORT", the dashboard and the
    API are served there meanwhile. `rate` limits the rounds per second.
    """
    options = TestbedOptions(packing=agents_per_process, rate=rate)
    return _host_new(scenario, out, options, http, progress, launch=True)


def coordinate(
    scenario: ScenarioLike,
    bind: str,
    out: str | os.PathLike[str] | None = None,
    *,
    key: str | os.PathLike[str] | None = None,
    private: bool = False,
    http: str | None = None,
) -> Run:
    """Be the coordinator, at "HOST:PORT", of agents that are started elsewhere."""
    options = TestbedOptions(Address.parse(bind), Security.of(key, private=private))
    return _host_new(scenario, out, options, http, None, launch=False)


def _host_new(
    scenario: ScenarioLike,
    out: str | os.PathLike[str] | None,
    options: TestbedOptions,
    http: str | None,
    progress: Callable[[int], None] | None,
    *,
    launch: bool,
) -> Run:
    address = Address.parse(http) if http else None
    hosting = Hosting(options, launch, serve=bool(http), http=address, progress=progress)
    setting, destination = as_setting(scenario), Destination(out)
    host(setting, destination.path, hosting)
    return destination.load()


def host(start: Setting | Replay, path: Path, hosting: Hosting) -> None:
    """Play a new run, or the rest of one that has been replayed to its last round."""
    _run_to_completion(_host(start, path, hosting))


async def _host(start: Setting | Replay, path: Path, hosting: Hosting) -> None:
    world = start.world if isinstance(start, Replay) else World(start)
    options = hosting.testbed
    _check(world.setting, hosting)
    async with AsyncExitStack() as stack:
        stack.enter_context(exact_arithmetic())
        launcher = Launcher(world.setting, options.packing) if hosting.launch else None
        if launcher:
            stack.callback(launcher.stop)
        if hosting.serve:
            from coordinator.web.server import Website

            website = Website(hosting.http, private_network=options.security.private_network)
            stack.enter_context(website.socket)
        testbed = Testbed(world, options)
        stack.callback(testbed.switchboard.close)
        if isinstance(start, Replay):
            writer = start.hand_over(testbed)
        else:
            writer = Writer.create(path, world.setting, "networked")
        address = testbed.switchboard.address
        place = {"address": None if launcher else str(address), "packing": options.packing}
        writer.describe(testbed=writer.manifest.get("testbed", {}) | place)
        testbed.recorder = Recorder(world, writer, totals=testbed.totals, progress=hosting.progress)
        if launcher:
            launcher.start(address)
            stack.callback(asyncio.create_task(_watch(launcher, testbed)).cancel)
        else:
            log.info(
                "Coordinator at %s, waiting for %d processes", address, len(testbed.roster.seats)
            )
        if hosting.serve:
            await stack.enter_async_context(website.serving(testbed))
            log.info("Dashboard: %s", website.url)
        failure = None
        try:
            await testbed.run()
        except HushnetError as error:
            failure = error
        if hosting.linger and hosting.serve:
            hosting.linger()
            if failure:
                log.error("The run stopped: %s", failure)
            log.info("The dashboard stays up at %s until you press Ctrl-C", website.url)
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
        if failure:
            raise failure


def _check(setting: Setting, hosting: Hosting) -> None:
    options = hosting.testbed
    if not isinstance(options.packing, int) or options.packing < 1:
        raise InputError("the number of agents in a process must be a whole number from 1")
    if options.rate is not None and not 0 < options.rate < float("inf"):
        raise InputError("the rate must be a number of rounds per second above 0")
    if not setting.adversary.knows_functions and (hosting.launch or options.packing > 1):
        raise InputError(
            "an external problem's agents live in your own programs, one in each: start "
            "`hushnet coordinator`, and join it with hushnet.Agent"
        )


async def _watch(launcher: Launcher, testbed: Testbed) -> None:
    while testbed.state == "starting":
        if launcher.has_failed():
            testbed.fail(RunError("the agent processes could not be started"))
        await asyncio.sleep(0.1)


def _run_to_completion(hosted: Coroutine[Any, Any, None]) -> None:
    """On a thread of its own, since a notebook's already runs a loop. Ctrl-C cancels it once."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(hosted)
    with ThreadPoolExecutor(1, "hushnet") as pool:
        future = pool.submit(loop.run_until_complete, asyncio.wait([task]))
        interrupted = False
        while not future.done():
            try:
                wait([future])
            except KeyboardInterrupt:
                if not interrupted:
                    loop.call_soon_threadsafe(task.cancel)
                interrupted = True
        pool.submit(loop.run_until_complete, _cancel_the_rest()).result()
    loop.close()
    if task.cancelled():
        raise KeyboardInterrupt
    task.result()


async def _cancel_the_rest() -> None:
    rest = asyncio.all_tasks() - {asyncio.current_task()}
    for task in rest:
        task.cancel()
    await asyncio.gather(*rest, return_exceptions=True)
