"""Writes a run's folder as the run goes."""

import json
import platform
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.store import EVENTS, FORMAT_VERSION, INPUTS, MANIFEST, SCENARIO
from hushnet.coordinator.store.growing import GrowingArray
from hushnet.coordinator.store.inputs import keep_inputs
from hushnet.coordinator.store.lock import lock_run
from hushnet.coordinator.store.metrics import EXACT_UP_TO
from hushnet.coordinator.store.reader import RunReader
from hushnet.protocol.arrays import Arrays
from hushnet.protocol.errors import InputError, StalledError
from hushnet.protocol.model.streams import checksum
from hushnet.protocol.plugins.base import fingerprints, plugin_classes

_DRAFT = ".draft"


class RunWriter:
    """Holds a lock on the folder, so that a run has one writer."""

    def __init__(self, path: Path, lock: BinaryIO, manifest: dict[str, Any], rounds: int) -> None:
        self.path, self._lock, self.manifest, self.rounds = path, lock, manifest, rounds
        self._files: dict[str, GrowingArray] = {}
        self._broken = False

    @classmethod
    def create(cls, path: Path, resolved: ResolvedScenario, mode: str) -> Self:
        """`path` is a new or an empty folder."""
        try:
            path.mkdir(parents=True, exist_ok=True)
            if any(path.iterdir()):
                raise FileExistsError
            # Of two runs that race for a folder, only one creates this file.
            (path / EVENTS).touch(exist_ok=False)
            with _emptied_on_failure(path):
                settings = keep_inputs(resolved, path)
                (path / SCENARIO).write_text(json.dumps(settings, indent=2) + "\n")
                writer = cls(path, lock_run(path), _manifest(resolved, mode), 0)
                writer._write_manifest()
        except FileExistsError:
            raise InputError(
                f"{path} already exists and is not an empty folder; a run never overwrites"
            ) from None
        except OSError as error:
            raise InputError(f"cannot write the run to {path}: {error.strerror}") from None
        return writer

    @classmethod
    def reopen(cls, record: RunReader, lock: BinaryIO, events: Sequence[dict[str, Any]]) -> Self:
        """Continue after the last stored round, and keep only these events.

        `record` must have been read while this lock was held, or it may be out of date.
        """
        try:
            writer = cls(record.path, lock, dict(record.manifest), record.rounds)
            _replace(record.path / EVENTS, "".join(json.dumps(event) + "\n" for event in events))
            writer.manifest |= {"status": "running", "error": None}
            writer._write_manifest()
        except OSError as error:
            raise InputError(f"cannot write to {record.path}: {error.strerror}") from None
        return writer

    def append(self, rows: Arrays) -> None:
        """Write rows. Readers see them after `publish`."""
        with self._writing():
            if not self._files:
                for name, like in rows.items():
                    self._files[name] = GrowingArray(self.path / f"{name}.npy", like, self.rounds)
                self.manifest["arrays"] = list(rows)
                self._write_manifest()
            for name, file in self._files.items():
                file.append(rows[name])
        self.rounds += len(rows["metrics"])

    def publish(self) -> None:
        with self._writing():
            for file in self._files.values():
                file.publish()

    def log(self, event: dict[str, Any]) -> None:
        with self._writing(), (self.path / EVENTS).open("a") as file:
            file.write(json.dumps(event) + "\n")

    def describe(self, **entries: Any) -> None:
        self.manifest |= entries
        with self._writing():
            self._write_manifest()

    def close(self, **entries: Any) -> None:
        try:
            if self._broken:
                self.manifest |= entries
                with suppress(OSError):
                    self._write_manifest()
            else:
                self.publish()
                self.describe(**entries)
        finally:
            for file in self._files.values():
                file.close()
            self._lock.close()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            if self._broken:
                raise OSError(0, "an earlier write failed")
            yield
        except OSError as error:
            self._broken = True
            raise StalledError(
                f"cannot write to {self.path}: {error.strerror}. What was recorded is safe: "
                "make room, and then resume the run"
            ) from None

    def _write_manifest(self) -> None:
        _replace(self.path / MANIFEST, json.dumps(self.manifest, indent=2) + "\n")


def fresh_folder(parent: Path) -> Path:
    """Make an empty folder, named by the time, that no other run has."""
    stamp = datetime.now(UTC).strftime("%Y%m%d-%H%M%S")
    try:
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            with suppress(FileExistsError):
                folder = parent / (stamp if attempt == 1 else f"{stamp}-{attempt}")
                folder.mkdir()
                break
    except OSError as error:
        raise InputError(f"cannot write the run to {parent}: {error.strerror}") from None
    return folder


def platform_fingerprint() -> dict[str, str]:
    """The properties of this platform that affect the rounding of results."""
    from threadpoolctl import threadpool_info

    kernels = {
        str(pool.get("architecture")) for pool in threadpool_info() if "architecture" in pool
    }
    return {
        "system": f"{platform.system()} {platform.machine()} {'-'.join(platform.libc_ver())}",
        "numpy": np.__version__,
        "scipy": version("scipy"),
        "simd": " ".join(np.show_config("dicts")["SIMD Extensions"].get("found", ())),
        "blas": " ".join(sorted(kernels)),
    }


def _manifest(resolved: ResolvedScenario, mode: str) -> dict[str, Any]:
    topology = resolved.topology
    return {
        "format": FORMAT_VERSION,
        "hushnet": version("hushnet"),
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "mode": mode,
        "status": "running",
        "error": None,
        "platform": platform_fingerprint(),
        "checksum": checksum(resolved.scenario.seed),
        "algorithm_revision": resolved.scenario.algorithm.declared("revision"),
        "plugins": fingerprints(plugin_classes(resolved.scenario)),
        "estimated_metrics": resolved.scenario.agents > EXACT_UP_TO,
        "measures": resolved.measures,
        "names": resolved.names,
        "positions": None if topology.positions is None else topology.positions.tolist(),
        "arrays": [],
        "findings": {},
    }


@contextmanager
def _emptied_on_failure(folder: Path) -> Iterator[None]:
    """Empty the folder if creating the run fails.

    A partly created run could not be resumed, and its files would make the same command fail again.
    """
    try:
        yield
    except BaseException:
        shutil.rmtree(folder / INPUTS, ignore_errors=True)
        for name in (EVENTS, SCENARIO, Path(MANIFEST).with_suffix(_DRAFT)):
            (folder / name).unlink(missing_ok=True)
        raise


def _replace(path: Path, text: str) -> None:
    draft = path.with_suffix(_DRAFT)
    draft.write_text(text)
    draft.replace(path)
