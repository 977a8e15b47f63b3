"""How commands show progress and results. Progress goes to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path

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


def print_summary(path: Path, *, as_json: bool) -> None:
    from hushnet.results import load

    run = load(path)
    print(json.dumps(run.summary, allow_nan=False) if as_json else run, flush=True)


@contextmanager
def summarised(out: Path | None, *, as_json: bool, parent: Path = RUNS) -> Iterator[Path]:
    """Give the run's folder, and print its summary when the run ends or is interrupted."""
    from coordinator.store import MANIFEST
    from coordinator.store.writer import fresh_folder

    path = out or fresh_folder(parent)
    try:
        yield path
    except KeyboardInterrupt:
        if (path / MANIFEST).exists():
            print_summary(path, as_json=as_json)
            print(f"Interrupted. Continue with: hushnet resume {path}", file=sys.stderr)
        raise
    finally:
        if out is None:
            with suppress(OSError):
                path.rmdir()  # Only if the run never began.
    print_summary(path, as_json=as_json)
