"""How commands show progress and results. Progress goes to standard error."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Self

RUNS = Path("runs")


@contextmanager
def progress_bar(total: int, unit: str = "round") -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and a line for each tenth in a log.

    Meanwhile whatever users' own code prints goes to standard error, clear of the result.
    """
    if not sys.stderr.isatty():
        shown = 0

        def log(done: int) -> None:
            nonlocal shown
            if 10 * done // total > shown:
                shown = 10 * done // total
                print(f"{unit} {done:,} of {total:,}", file=sys.stderr, flush=True)

        with redirect_stdout(sys.stderr):
            yield log
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = unit, MofNCompleteColumn(), BarColumn(), TimeRemainingColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(unit, total=total)
        yield lambda done: bar.update(task, completed=done)


class Summary:
    """Gives a run its folder, and prints its summary when it ends or is interrupted."""

    def __init__(self, out: Path | None, *, as_json: bool, parent: Path | None = None) -> None:
        from coordinator.store.writer import fresh_folder

        self.path = out or fresh_folder(parent or RUNS)
        self._made_here, self._as_json, self._printed = out is None, as_json, False

    def print_once(self) -> None:
        from hushnet.results import load

        if not self._printed:
            self._printed = True
            run = load(self.path)
            print(json.dumps(run.summary, allow_nan=False) if self._as_json else run, flush=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        from coordinator.store import MANIFEST

        if not (self.path / MANIFEST).exists():
            if self._made_here:
                with suppress(OSError):
                    self.path.rmdir()
        elif kind is None:
            self.print_once()
        elif kind is KeyboardInterrupt:
            self.print_once()
            command = shlex.join(["hushnet", "resume", str(self.path)])
            print(f"Interrupted. Continue with: {command}", file=sys.stderr)
