"""Collects committed rounds and stores them in blocks."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from types import TracebackType
from typing import Self

import numpy as np

from hushnet.coordinator.store.rows import RowBuilder
from hushnet.coordinator.store.totals import Totals
from hushnet.coordinator.store.writer import RunWriter
from hushnet.coordinator.world import RoundState, World
from hushnet.protocol.errors import HushnetError, StalledError

# If the process is killed, at most this many seconds of the run are lost.
FLUSH_SECONDS = 0.25
_FINDINGS_SECONDS = 5.0
# With at least this many agents, a second thread measures and stores a block while the next block
# runs. With fewer, the two threads would only wait for each other.
_OVERLAP_FROM = 150


class Recorder:
    """On leaving its `with` block for any reason, it stores the last rounds and the status."""

    def __init__(
        self,
        world: World,
        writer: RunWriter,
        *,
        decisions: bool = True,
        totals: Totals | None = None,
        progress: Callable[[int], None] | None = None,
    ) -> None:
        self.writer = writer
        self._totals = totals
        self._world, self._decisions, self._progress = world, decisions, progress
        self._row_builder = RowBuilder(world.resolved)
        self._round_states: list[RoundState] = []
        self._costs: list[tuple[float, float]] = []
        self._published = self._described = time.monotonic()
        # Live totals and plugins' functions are not safe to use from a second thread.
        adversary = world.resolved.adversary
        spec = adversary.spec
        calls_plugin = spec.own and (adversary.measures or not spec.model)
        overlap = adversary.agents >= _OVERLAP_FROM and totals is None and not calls_plugin
        self._executor = ThreadPoolExecutor(1, "recorder") if overlap else None
        self._storing: Future[None] | None = None

    def add(self, round_state: RoundState, seconds: float, control_bytes: float = math.nan) -> None:
        """Record a committed round, which took this long."""
        self._round_states.append(round_state)
        self._costs.append((seconds, control_bytes))
        if round_state.ends_block:
            self._write()
        self.flush_if_due()

    def flush_if_due(self) -> None:
        if time.monotonic() - self._published > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Let readers see every round so far."""
        self._write()
        self._wait_for_store()
        self.writer.publish()
        self._published = time.monotonic()
        if self._published - self._described > _FINDINGS_SECONDS:
            self._described = self._published
            self.writer.describe(findings=self._world.findings())
        if self._progress:
            self._progress(self.writer.rounds)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            self.flush()
        except HushnetError as failure:
            if error is None:
                error = failure
                raise
        finally:
            if self._executor:
                self._executor.shutdown()
            failed = isinstance(error, Exception) and not isinstance(error, StalledError)
            finished = self.writer.rounds == self._world.resolved.scenario.rounds
            self.writer.close(
                status="finished" if finished else "failed" if failed else "interrupted",
                error=str(error) if isinstance(error, Exception) else None,
                findings=self._world.findings(),
            )

    def _write(self) -> None:
        self._wait_for_store()
        round_states, costs = self._round_states, self._costs
        if not round_states:
            return
        self._round_states, self._costs = [], []
        if self._executor:
            # The context holds NumPy's error settings.
            self._storing = self._executor.submit(
                copy_context().run, self._store, round_states, costs
            )
        else:
            self._store(round_states, costs)

    def _wait_for_store(self) -> None:
        """Wait for the second thread to store its block.

        If that failed, every call raises the error, so no later block is stored in the failed
        block's place.
        """
        if self._storing:
            self._storing.result()

    def _store(self, round_states: list[RoundState], costs: list[tuple[float, float]]) -> None:
        seconds, control_bytes = np.array(costs).T
        rows = self._row_builder.rows(
            round_states, {"seconds": seconds, "control_bytes": control_bytes}
        )
        if not self._decisions:
            rows = {"metrics": rows["metrics"]}
        self.writer.append(rows)
        if self._totals:
            self._totals.add(rows)
