"""What a command prints before its run begins, and when it ends."""

import argparse
import json
import logging
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from hushnet.cli.commands import options
from hushnet.protocol.errors import StalledError

if TYPE_CHECKING:
    from hushnet.coordinator.resolved import ResolvedScenario

RUNS = Path("runs")


def new_run(arguments: argparse.Namespace, *, simulated: bool = False) -> "ResolvedScenario":
    """Resolve the command's scenario, and say in one line how its files were read."""
    from hushnet.analysis.inspection import one_line
    from hushnet.coordinator.resolved import ResolvedScenario

    resolved = ResolvedScenario.for_new_run(options.scenario_of(arguments), simulated=simulated)
    if line := one_line(resolved):
        print(line, file=sys.stderr, flush=True)
    return resolved


class Summary:
    """Gives a run its folder, and prints its summary when it ends or is interrupted."""

    def __init__(self, out: Path | None, arguments: argparse.Namespace) -> None:
        from hushnet.coordinator.store.writer import fresh_folder

        self.path = out or fresh_folder(getattr(arguments, "runs", None) or RUNS)
        self._made_here, self._arguments, self._printed = out is None, arguments, False

    def print_once(self) -> None:
        from hushnet.results.run import load
        from hushnet.results.summary_text import describe

        if not self._printed:
            self._printed = True
            summary = load(self.path).summary
            if summary["status"] == "running":
                # Ctrl-C came while a user's function was stuck, so the run is still open.
                summary["status"] = "interrupted"
            as_json = self._arguments.json
            print(
                json.dumps(summary, allow_nan=False) if as_json else describe(summary), flush=True
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from hushnet.coordinator.store import MANIFEST

        if not (self.path / MANIFEST).exists():
            if self._made_here:
                with suppress(OSError):
                    self.path.rmdir()
        elif kind is None:
            self.print_once()
        elif kind in (KeyboardInterrupt, StalledError):
            if kind is KeyboardInterrupt:
                self.print_once()
            command = resume_command(self.path, self._arguments)
            print(f"Interrupted. Continue with: {command}", file=sys.stderr)


def resume_command(run: Path, arguments: argparse.Namespace) -> str:
    """A command for the same shell, with the options that a stored run does not keep."""
    installed = shutil.which("hushnet")
    if sys.argv[0].endswith("__main__.py"):
        words = [sys.executable, "-m", "hushnet"]
    else:
        words = ["hushnet" if installed and Path(installed) == Path(sys.argv[0]) else sys.argv[0]]
    words += ["resume", f"./{run}" if str(run).startswith("-") else str(run)]
    given = vars(arguments)
    words += [f"--plugin={file}" for file in given["plugin"]]
    # An address with the port 0 is left out. The stored run has the port that was chosen, and the
    # agents expect that port.
    keys = ("key", "http", "rate", "bind")
    words += [
        f"--{k}={given[k]}" for k in keys if given.get(k) and not str(given[k]).endswith(":0")
    ]
    words += [f"--{flag}" for flag in ("private", "local") if given.get(flag)]
    return shlex.join(words)


def show_log() -> None:
    """Print news of a long job on standard error, and not only warnings."""
    log = logging.getLogger("hushnet")
    log.setLevel(logging.INFO)
    log.handlers = [_ToCurrentStderr()]


class _ToCurrentStderr(logging.Handler):
    """Looks up sys.stderr for each line, because the progress bar replaces it while it is shown."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)
