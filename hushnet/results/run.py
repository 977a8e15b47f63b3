"""A stored run, as arrays and data frames."""

import atexit
import os
import shutil
import tempfile
import weakref
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hushnet.coordinator.store import INPUTS
from hushnet.coordinator.store.reader import RunReader
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.base import suggest
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError
from hushnet.protocol.paths import from_home
from hushnet.results.tidy import tidy_columns

if TYPE_CHECKING:
    import pandas as pd

_TRAFFIC = ("triggered", "alive", "messages", "bytes", "received_messages", "received_bytes")


class Run:
    """Arrays are attributes or items: `run.x`, `run["loss"]`. Row 0 is round 1."""

    def __init__(self, path: str | os.PathLike[str], owner: "Destination | None" = None) -> None:
        self.record, self._owner = RunReader(from_home(path)), owner
        self.path = self.record.path
        # The rounds on record, which are fewer than planned if the run was interrupted.
        self.rounds = self.record.rounds
        self.names: list[str] = self.record.manifest["names"]

    @cached_property
    def scenario(self) -> Scenario:
        scenario = self.record.scenario()
        if self._owner and (self.path / INPUTS).exists():
            # The scenario points to input files in the run's temporary folder. The caller may keep
            # the scenario longer than the run, so the folder must stay.
            self._owner.keep_until_exit()
        return scenario

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        from hushnet.results.summary import summarise

        return summarise(self.record)

    @property
    def events(self) -> list[dict[str, Any]]:
        """Live faults and real failures."""
        return self.record.events()

    def metrics(self) -> "pd.DataFrame":
        """One row for each round."""
        import pandas as pd

        index = pd.RangeIndex(1, self.rounds + 1, name="round")
        return pd.DataFrame(np.array(self["metrics"]), index=index)

    def per_agent(self) -> "pd.DataFrame":
        """Each agent's totals. `triggered` and `alive` count rounds."""
        import pandas as pd

        totals = {name: self[name].sum(axis=0, dtype=np.int64) for name in _TRAFFIC}
        return pd.DataFrame({"name": self.names, **totals}).rename_axis("agent")

    def frame(self) -> "pd.DataFrame":
        """One row for each round and agent, with its decision, duals and traffic."""
        import pandas as pd

        arrays = {name: self[name] for name in ("x", "q", *_TRAFFIC)}
        return pd.DataFrame(tidy_columns(arrays, 1, self.names))

    def save(self, path: str | os.PathLike[str]) -> "Run":
        """Copy the run to a new folder."""
        target = from_home(path)
        if os.path.lexists(target):
            raise InputError(f"cannot save the run to {path}: it already exists")
        if target.resolve().is_relative_to(self.path.resolve()):
            raise InputError(f"cannot save the run to {path}: it is inside the run's own folder")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            # A partial copy would look like a shorter run, so it is renamed only when complete.
            with tempfile.TemporaryDirectory(prefix=".hushnet-", dir=target.parent) as drafts:
                shutil.copytree(self.path, Path(drafts, "run")).rename(target)
        except OSError as error:
            raise InputError(f"cannot save the run to {path}: {error.strerror or error}") from None
        return Run(path)

    def __getitem__(self, name: str) -> Array:
        """A stored array, or a regenerated one: u, W or one of the problem's arrays."""
        if name in self.record.arrays:
            return self.record.arrays[name]
        if self.rounds and name in ("x", "q", *_TRAFFIC):
            raise InputError(f"the run has no array {name!r}: it kept only each round's metrics")
        if not self.rounds:
            raise InputError(f"{self.path} has no rounds on record")
        from hushnet.results.regenerate import Regenerated

        regenerated = Regenerated(self.record)
        if name == "row_agents" and hasattr(regenerated.resolved.adversary, name):
            return np.asarray(getattr(regenerated.resolved.adversary, name))
        if name not in (shapes := regenerated.shapes({name})):
            choices = [*self.record.arrays, *shapes]
            raise InputError(f"the run has no array {name!r}. {suggest(str(name), choices)}")
        return np.concatenate(list(regenerated.blocks(name)))

    def __getattr__(self, name: str) -> Array:
        if name.startswith("_") or "record" not in vars(self) or hasattr(type(self), name):
            raise AttributeError(name)
        try:
            return self[name]
        except InputError as error:
            raise AttributeError(str(error)) from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.record.arrays]

    def __repr__(self) -> str:
        from hushnet.results.summary_text import describe

        return describe(self.summary)


def load(path: str | os.PathLike[str]) -> Run:
    """Open a run's folder. It may be finished, interrupted or still running."""
    return Run(path)


def as_run(run: Run | str | os.PathLike[str]) -> Run:
    return run if isinstance(run, Run) else Run(run)


class Destination:
    """The user's folder, or else a temporary one that is removed when its run is no longer used."""

    def __init__(self, out: str | os.PathLike[str] | None) -> None:
        self.path = from_home(tempfile.mkdtemp(prefix="hushnet-") if out is None else out)
        if out is None:
            weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    def load(self) -> Run:
        return Run(self.path, self)

    def keep_until_exit(self) -> None:
        """An exit handler holds this object, so its folder is not removed earlier."""
        atexit.register(lambda: self)
