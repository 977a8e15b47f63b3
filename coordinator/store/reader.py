"""Reads a run's folder, finished or not."""

import json
import os
from pathlib import Path
from typing import Any

from hushnet.coordinator.store import EVENTS, FORMAT_VERSION, MANIFEST, SCENARIO
from hushnet.coordinator.store.growing import open_rows
from hushnet.coordinator.store.lock import is_locked
from hushnet.protocol.arrays import Arrays, to_columns
from hushnet.protocol.config.scenario import Scenario, read_settings
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.base import Fingerprints, compare_fingerprints, loaded_fingerprints


class RunReader:
    """The rounds that a folder held when it was opened. Arrays are read from disk on demand."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        if not (self.path / MANIFEST).is_file():
            raise InputError(f"{self.path} is not a run: it has no {MANIFEST}")
        try:
            self.manifest: dict[str, Any] = json.loads((self.path / MANIFEST).read_bytes())
            self._check_format()
            # Users keep files of their own in the folder, so only the listed ones are opened.
            expected = self.manifest["arrays"]
            paths = {name: self.path / f"{name}.npy" for name in expected}
            files = {name: open_rows(file) for name, file in paths.items() if file.exists()}
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"cannot read the run {self.path}: {error}") from None
        # The resolved scenario as plain values. Unlike `scenario()`, it needs no plugin.
        self.settings = read_settings(self.path / SCENARIO)
        if missing := [name for name in expected if name not in files]:
            raise InputError(f"the run {self.path} has lost its {missing[0]}.npy")
        # A round counts as stored once every file has it.
        self.rounds = min((len(files[name]) for name in expected), default=0)
        self.arrays: Arrays = {name: files[name][: self.rounds] for name in expected}
        if "metrics" in self.arrays:
            self.arrays |= to_columns(self.arrays["metrics"])

    @property
    def keeps_decisions(self) -> bool:
        """Whether further rounds store decisions. A run with no rounds yet has the default."""
        return "x" in self.arrays or not self.rounds

    def scenario(self) -> Scenario:
        try:
            return Scenario(**self.settings)
        except InputError as error:
            # A built-in with the name of a missing plugin would refuse that plugin's keys.
            names: Fingerprints = {name: {} for name in self.manifest.get("plugins", {})}
            missing = compare_fingerprints(names, loaded_fingerprints())
            raise InputError(missing or str(error)) from None

    def events(self) -> list[dict[str, Any]]:
        """Live faults and real failures, in order. An incomplete last line is left out."""
        try:
            lines = (self.path / EVENTS).read_bytes().split(b"\n")[:-1]
            return [json.loads(line) for line in lines]
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {self.path / EVENTS}: {error}") from None

    def status(self) -> str:
        """finished, running, interrupted or failed."""
        status: str = self.manifest["status"]
        if status == "running" and not is_locked(self.path):
            return "interrupted"
        if status == "finished" and self.rounds < self.settings["rounds"]:
            return "interrupted"
        return status

    def _check_format(self) -> None:
        if self.manifest["format"] != FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {self.manifest['format']}, and this hushnet reads "
                f"format {FORMAT_VERSION}; upgrade hushnet"
            )
