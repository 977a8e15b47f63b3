"""Starts and stops the agent processes of a run on this machine."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress

import numpy as np
import psutil

from coordinator.service.roster import seat_links
from coordinator.setting import Setting
from protocol.addresses import Address
from protocol.errors import InputError
from protocol.plugin_files import LOADED
from protocol.settings.base import Kinded
from protocol.sockets import reserve_descriptors

MAX_PROCESSES = 2_000

# They match long runs of 30 and of 100 processes on Linux.
_PROCESS_BYTES = 14_000_000
_CONNECTION_BYTES = 110_000
_SINGLE_THREADED = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


class Launcher:
    """The nursery begins its imports at once, while the coordinator does its own."""

    def __init__(self, setting: Setting, packing: int) -> None:
        _require_launchable(setting)
        _require_room(setting, packing)
        self._order = {
            "agents": setting.scenario.agents,
            "packing": packing,
            "plugins": list(map(str, LOADED)),
            "brief": setting.brief().model_dump(mode="json"),
        }
        self._nursery = subprocess.Popen(
            # -P keeps a user's own agents.py or protocol.py from shadowing hushnet's.
            [sys.executable, "-P", "-m", "hushnet.nursery"],
            stdin=subprocess.PIPE,
            stdout=2,
            env=os.environ | _SINGLE_THREADED,
            # Ctrl-C then reaches only the coordinator, which ends the run in good order.
            start_new_session=True,
            bufsize=0,
        )

    def start(self, coordinator: Address) -> None:
        assert self._nursery.stdin is not None
        with suppress(BrokenPipeError):
            order = json.dumps({**self._order, "coordinator": str(coordinator)})
            self._nursery.stdin.write(order.encode() + b"\n")

    def has_failed(self) -> bool:
        return self._nursery.poll() not in (None, 0)

    def stop(self) -> None:
        assert self._nursery.stdin is not None
        self._nursery.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            if self._nursery.wait(10) == 0:
                return
        # It was killed or frozen, so its children are still there.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._nursery.pid, signal.SIGKILL)
        self._nursery.wait()


def _require_launchable(setting: Setting) -> None:
    scenario = setting.scenario
    parts: tuple[Kinded, ...] = (
        scenario.problem,
        scenario.algorithm,
        scenario.trigger,
        scenario.codec,
    )
    for part in parts:
        if not type(part).__module__.startswith(("protocol.", "hushnet_plugin_")):
            raise InputError(
                f"agent processes cannot see the class {type(part).__name__}. Put it in a file of "
                "its own, and name that with hushnet.load_plugin(FILE) or --plugin FILE"
            )


def _require_room(setting: Setting, packing: int) -> None:
    processes = -(-setting.scenario.agents // packing)
    advice = "Use fewer processes with --agents-per-process, or use `hushnet simulate`"
    if processes > MAX_PROCESSES:
        raise InputError(
            f"{processes:,} processes is past the limit of {MAX_PROCESSES:,}. {advice}"
        )
    links = seat_links(setting.topology, packing)
    needed = processes * _PROCESS_BYTES + len(links) * _CONNECTION_BYTES
    if needed > (available := psutil.virtual_memory().available):
        raise InputError(
            f"{processes:,} processes with {len(links):,} connections need about "
            f"{needed / 1e9:.1f} GB of memory, and {available / 1e9:.1f} GB is free. {advice}"
        )
    # The agents inherit this limit.
    reserve_descriptors(int(np.bincount(links.ravel(), minlength=1).max()))
