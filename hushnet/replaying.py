"""Recomputes a run from its record."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from coordinator.history import History
from coordinator.setting import Setting
from coordinator.store.reader import Record
from coordinator.store.writer import Writer, platform_fingerprint
from coordinator.tally import Tally
from coordinator.world import Turn, World
from hushnet.redraw import require_same_streams
from hushnet.results import Run, as_run
from hushnet.simulator import Simulation, exact_arithmetic
from protocol.arrays import Array, to_columns
from protocol.errors import InputError, MismatchError
from protocol.told import told_dtype

if TYPE_CHECKING:
    from coordinator.service.testbed import Testbed

# What one step may differ by between platforms, whose cosines and sums differ in the last bits.
TOLERANCE = 1e-6
_COUNTS = ("alive", "messages", "bytes", "received_messages", "received_bytes")
_TOTALS = ("total_triggers", "total_messages", "total_bytes", "links")


@dataclass(frozen=True)
class Replayed:
    rounds: int
    # False if the run came from another platform, and each step matched within the tolerance.
    identical: bool


def replay(
    run: Run | str | os.PathLike[str], *, progress: Callable[[int], None] | None = None
) -> Replayed:
    """Recompute every round. Raises RunError at the first one that differs from the record."""
    record = as_run(run).record
    if not record.rounds:
        raise InputError(f"{record.path} has no rounds on record")
    replayed = Replay(record, check_rows=True, progress=progress)
    return Replayed(record.rounds, replayed.identical)


class Replay:
    """A simulation that has been brought to the end of a record, with its faults and failures."""

    def __init__(
        self, record: Record, *, check_rows: bool, progress: Callable[[int], None] | None = None
    ) -> None:
        require_same_streams(record)
        self.record, self.identical = record, True
        self.world = world = World(Setting.of(record.scenario()))
        self._history = History(record.events(), record.rounds)
        self._history.apply_to(world.faults)
        self.simulation = Simulation(world)
        self._foreign = record.manifest["platform"] != platform_fingerprint()
        tally, turns = Tally(world.setting), []
        with exact_arithmetic():
            for t in range(1, record.rounds + 1):
                turns.append(turn := self._play(t))
                if turn.ends_block or t == record.rounds:
                    if check_rows:
                        self._check_rows(tally, turns)
                    turns = []
                    if progress:
                        progress(t)

    def reopen(self) -> Writer:
        writer = Writer.reopen(self.record, self._history.events)
        if self._foreign:
            # No single platform gives all of its bits any more.
            writer.describe(platform="several")
        return writer

    def hand_over(self, testbed: "Testbed") -> Writer:
        """Give a testbed what it needs to go on from here."""
        if self.record.rounds:
            testbed.totals.add(self.record.arrays)
        testbed.take_over(
            self._history.outage(self.record.rounds), self.record.manifest.get("testbed", {})
        )
        for seat in testbed.roster.seats:
            rows = slice(seat.agents.start, seat.agents.stop)
            seat.private = self.simulation.batch.private_state(rows)
        return self.reopen()

    def _play(self, t: int) -> Turn:
        world, batch, arrays = self.world, self.simulation.batch, self.record.arrays
        if "x" in arrays:
            for name in ("x", "q", "triggered"):
                found, recorded = batch.state[name], arrays[name][t - 1]
                if found.tobytes() != recorded.tobytes():
                    self._require_close(name, t, found[None], recorded[None], self._foreign)
                    # The iteration is chaotic, so each step starts from the recorded state.
                    batch.state[name] = np.array(recorded)
                    world.decisions = batch.decisions()
                    self.identical = False
        told = None
        if not world.setting.adversary.knows_functions:
            names = told_dtype(world.setting.adversary.task).names or ()
            told = {name: np.array(arrays[name][t - 1]) for name in names}
        turn = self.simulation.play(self._history.outage(t), self._history.misses(t), told)
        world.commit(turn, batch.decisions())
        return turn

    def _check_rows(self, tally: Tally, turns: list[Turn]) -> None:
        first, rows = turns[0].t, tally.rows(turns, {})
        rows |= to_columns(rows["metrics"])
        for name in (*_COUNTS, *_TOTALS, "loss", "violation"):
            if name in self.record.arrays:
                recorded = self.record.arrays[name][first - 1 : first - 1 + len(turns)]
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
                f"{found[place]}, and the record has {recorded[place]}"
            )
