"""Runs trials one at a time. Exits when the parent process closes the connection."""

import os
import signal
import sys
import tempfile
import threading
import time
import traceback
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from hushnet.experiments.execution.plugins import Plugins
from hushnet.experiments.execution.provenance import UNSETTLED, Files, ReadTracker
from hushnet.experiments.execution.trial import Outcome, Trial, measure
from hushnet.protocol.errors import HushnetError, InputError
from hushnet.runtime.closed_output import ignore_closed_output

# How long a trial may take to clean up after itself when it is told to stop.
GRACE_SECONDS = 5.0


class Worker:
    def __init__(self, plugins: Plugins) -> None:
        self._plugins = plugins
        self._files = Files()
        self._code = self._files.code()
        self._reads = ReadTracker(plugins.sources) if plugins else None
        self._loaded = False

    def perform(self, trial: Trial, keep: Path | None) -> Outcome:
        try:
            if not self._loaded:
                self._plugins.load()
                self._loaded = True
            with tempfile.TemporaryDirectory(prefix="hushnet-") as folder:
                outcome = measure(trial, keep or Path(folder), keep=keep is not None)
                known = [*trial.inputs().values(), keep or Path(folder)]
                read = self._reads.read(apart_from=known) if self._reads else {}
            code = self._code if self._files.code() == self._code else UNSETTLED
        except HushnetError as error:
            return Outcome(error=str(error), bad_input=isinstance(error, InputError))
        except Exception:
            return Outcome(error=traceback.format_exc().strip())
        return replace(outcome, code=code, read=read)


def _listen(connection: Connection, requests: SimpleQueue[Any]) -> None:
    """Queue the parent's requests, and stop this process when the connection closes.

    It also closes if the parent is killed, so no worker is left running.
    """
    with suppress(EOFError, OSError):
        while True:
            requests.put(connection.recv())
    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(os.getpid(), signal.SIGKILL)


def main() -> None:
    ignore_closed_output()
    connection = Connection(int(sys.argv[1]))
    os.set_inheritable(connection.fileno(), False)
    requests: SimpleQueue[Any] = SimpleQueue()
    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        threading.Thread(target=_listen, args=(connection, requests), daemon=True).start()
        worker = Worker(requests.get())
        while True:
            connection.send(worker.perform(*requests.get()))
    except (KeyboardInterrupt, ConnectionError):
        # End the processes that plugins have started, and then exit normally.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    main()
