"""Recomputes a run from its record."""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushnet.coordinator.faults.history import History
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.store.reader import RunReader
from hushnet.coordinator.store.rows import RowBuilder
from hushnet.coordinator.store.writer import platform_fingerprint
from hushnet.coordinator.world import RoundState, World
from hushnet.protocol.arrays import Array, to_columns
from hushnet.protocol.errors import InputError, MismatchError
from hushnet.protocol.model.measurements import measurements_dtype
from hushnet.protocol.plugins.base import compare_fingerprints, fingerprints, plugin_classes
from hushnet.results.regenerate import require_same_streams
from hushnet.results.run import Run, as_run
from hushnet.runtime.capacity import require_room_for_run
from hushnet.runtime.simulator import Simulation, exact_arithmetic

# The largest difference in one step between platforms. Their cosines and sums differ in the last
# bits.
TOLERANCE = 1e-6
_COUNTS = ("alive", "messages", "bytes", "received_messages", "received_bytes")
_TOTALS = ("total_triggers", "total_messages", "total_bytes", "links")


@dataclass(frozen=True)
class Replayed:
    rounds: int
    # False if the run came from another platform, and each step matched within the tolerance.
    identical: bool


def replay(
    run: Run | str | os.PathLike[str],
    *,
    changed_plugins: bool = False,
    progress: Callable[[int], None] | None = None,
) -> Replayed:
    """Recompute every round. Raises RunError at the first one that differs from the record.

    With `changed_plugins`, plugin code other than the run's is tried, and not refused.
    """
    record = as_run(run).record
    if not record.rounds:
        raise InputError(f"{record.path} has no rounds on record")
    replayed = Replay(record, progress, changed_plugins=changed_plugins)
    return Replayed(record.rounds, replayed.identical)


class Replay:
    """A simulation that has replayed every stored round, with the faults and failures."""

    def __init__(
        self,
        record: RunReader,
        progress: Callable[[int], None] | None = None,
        *,
        resuming: bool = False,
        changed_plugins: bool = False,
    ) -> None:
        require_same_streams(record)
        scenario = record.scenario()
        if record.manifest.get("algorithm_revision", 1) != scenario.algorithm.declared("revision"):
            raise InputError(
                f"{record.path} was made with another rule for {scenario.algorithm.kind} than this "
                "hushnet has, so it cannot be replayed or resumed. It still opens and exports"
            )
        self.plugins = loaded = fingerprints(plugin_classes(scenario))
        self.plugin_change = compare_fingerprints(record.manifest.get("plugins", {}), loaded)
        if self.plugin_change and not changed_plugins:
            raise MismatchError(
                f"{self.plugin_change}. Give the code that {record.path} began with. Or add "
                "--changed-plugins, which accepts new code if it gives the recorded rounds again"
            )
        # A plugin may also read data, and older runs have no fingerprints.
        self._hint = f". Has the plugin for the {' or '.join(loaded)} changed?" if loaded else ""
        self.record, self.identical = record, True
        resolved, simulated = ResolvedScenario.of(scenario), record.manifest["mode"] == "simulated"
        if resuming:
            require_room_for_run(
                resolved,
                record.path,
                networked=not simulated,
                decisions=record.keeps_decisions,
                played=record.rounds,
            )
        self.world = world = World(resolved, simulated=simulated)
        self.history = History(record.events(), record.rounds)
        self.history.apply_to(world.faults)
        self.simulation = Simulation(world)
        self.other_platform = record.manifest["platform"] != platform_fingerprint()
        row_builder, round_states = RowBuilder(world.resolved), []
        with exact_arithmetic():
            for t in range(1, record.rounds + 1):
                round_states.append(round_state := self._play(t))
                if round_state.ends_block or t == record.rounds:
                    self._check_rows(row_builder, round_states)
                    round_states = []
                    if progress:
                        progress(t)

    def _play(self, t: int) -> RoundState:
        world, batch, arrays = self.world, self.simulation.batch, self.record.arrays
        if "x" in arrays:
            for name in ("x", "q", "triggered"):
                found, recorded = batch.state[name], arrays[name][t - 1]
                if found.tobytes() != recorded.tobytes():
                    self._require_close(name, t, found[None], recorded[None], self.other_platform)
                    # Small errors grow quickly, so each step starts from the recorded state.
                    batch.state[name] = np.array(recorded)
                    world.decisions = batch.decisions()
                    self.identical = False
        measured = None
        if not world.resolved.adversary.knows_functions:
            names = measurements_dtype(world.resolved.adversary.spec).names or ()
            measured = {name: np.array(arrays[name][t - 1]) for name in names}
        round_state = self.simulation.play(self.history.outage(t), self.history.misses(t), measured)
        world.commit(round_state, batch.decisions())
        return round_state

    def _check_rows(self, row_builder: RowBuilder, round_states: list[RoundState]) -> None:
        first, rows = round_states[0].t, row_builder.rows(round_states, {})
        rows |= to_columns(rows["metrics"])
        for name in (*_COUNTS, *_TOTALS, "loss", "violation"):
            if name in self.record.arrays:
                recorded = self.record.arrays[name][first - 1 : first - 1 + len(round_states)]
                self._require_close(name, first, rows[name], recorded, tolerant=True)

    def _require_close(
        self, name: str, first: int, found: Array, recorded: Array, tolerant: bool
    ) -> None:
        if found.shape != recorded.shape:
            raise MismatchError(f"the record's {name} has another shape than its scenario gives")
        if tolerant and found.dtype.kind == "f":
            same = np.isclose(found, recorded, TOLERANCE, TOLERANCE, equal_nan=True)
        else:
            same = found == recorded
        if not same.all():
            place = tuple(np.argwhere(~same)[0].tolist())
            whose = f"agent {place[1]}'s" if len(place) > 1 else "the"
            raise MismatchError(
                f"round {first + place[0]} differs from the record: {whose} {name} is "
                f"{found[place]}, and the record has {recorded[place]}{self._hint}"
            )
