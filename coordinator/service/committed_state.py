"""Every process's state after the last committed round.

A process that rejoins continues from this state, and discards any state of its own.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushnet.coordinator.service.registry import ProcessSlot
from hushnet.coordinator.world import RoundState, World
from hushnet.protocol.arrays import Array, pack, to_columns, to_records
from hushnet.protocol.config.agent_config import Decisions, decisions_dtype
from hushnet.protocol.model.measurements import measurements_dtype
from hushnet.protocol.wire import control


class CommittedState:
    def __init__(
        self, world: World, slots: Sequence[ProcessSlot], private: Sequence[bytes]
    ) -> None:
        """If the run is resumed, `private` has each slot's private state."""
        self._world, self._slots = world, slots
        adversary = world.resolved.adversary
        self._config = world.resolved.agent_config()
        self._measured = None if adversary.knows_functions else measurements_dtype(adversary.spec)
        self._dtype: np.dtype[Any] | None = None
        if world.t:
            self._dtype = decisions_dtype(self._config, world.decisions.broadcast.shape[1])
            records = to_records(world.decisions._asdict(), self._dtype)
            for slot, state in zip(slots, private, strict=True):
                slot.private = state
                slot.decisions = records[slot.agents.start : slot.agents.stop].tobytes()

    def accept_ready(self, slot: ProcessSlot, ready: control.Ready) -> bool:
        """Check a process's initial state, and return whether it is valid.

        The state is stored only if the slot has none yet.
        """
        dtype = decisions_dtype(self._config, ready.width)
        if len(ready.decisions) != len(slot.agents) * dtype.itemsize:
            return False
        if not _finite_rows(np.frombuffer(ready.decisions, dtype)).all():
            return False
        if self._dtype is not None and dtype != self._dtype:
            return False
        self._dtype = dtype
        if not slot.decisions:
            slot.decisions, slot.private = ready.decisions, ready.private
        return True

    def fits(self, slot: ProcessSlot, report: control.Report) -> bool:
        measured = 0 if self._measured is None else len(slot.agents) * self._measured.itemsize
        return len(report.decisions) == len(slot.decisions) and len(report.measured) == measured

    def accept(
        self, round_state: RoundState, reports: Mapping[ProcessSlot, control.Report]
    ) -> list[ProcessSlot]:
        """Store a round's reports. Returns the slots whose numbers were not finite."""
        refused = []
        if not self._all_finite(list(reports.values())):
            refused = [slot for slot, report in reports.items() if not self._all_finite([report])]
        measured = (
            None if self._measured is None else np.zeros(round_state.graph.agents, self._measured)
        )
        for slot, report in reports.items():
            if slot not in refused:
                slot.decisions, slot.private = report.decisions, report.private
                if measured is not None:
                    measured[slot.agents.start : slot.agents.stop] = np.frombuffer(
                        report.measured, self._measured
                    )
        if measured is not None:
            round_state.measured = to_columns(measured)
        return refused

    def decisions(self, active: Array | None = None) -> Decisions:
        """An agent that was not active keeps its last decision, and does not trigger."""
        records = np.frombuffer(b"".join(slot.decisions for slot in self._slots), self._dtype)
        columns = {name: column.copy() for name, column in to_columns(records).items()}
        columns["triggered"] = columns["triggered"].view(np.uint8) != 0
        if active is not None:
            columns["triggered"] &= active
        return Decisions(**columns)

    def restore(self, slot: ProcessSlot) -> control.Restore:
        rows = slice(slot.agents.start, slot.agents.stop)
        columns = {name: column[rows] for name, column in self._world.decisions._asdict().items()}
        return control.Restore(
            decisions=to_records(columns, self._dtype).tobytes(),
            private=slot.private,
            copies=pack(self._world.copies.export(slot.agents)),
        )

    def _all_finite(self, reports: Sequence[control.Report]) -> bool:
        decisions = np.frombuffer(b"".join(report.decisions for report in reports), self._dtype)
        measured = np.frombuffer(b"".join(report.measured for report in reports), "<f8")
        return bool(_finite_rows(decisions).all() and np.isfinite(measured).all())


def _finite_rows(decisions: Array) -> Array:
    numbers = np.concatenate([decisions[name] for name in ("x", "q", "broadcast")], axis=1)
    return np.asarray(np.isfinite(numbers).all(axis=1))
