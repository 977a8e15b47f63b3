"""What the dashboard shows: the testbed as it is now, and its history from the run's folder."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from hushnet.coordinator.faults.injected import InjectedFault
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.service.status import Status, status_of
from hushnet.coordinator.service.testbed import Testbed
from hushnet.coordinator.store import EVENTS
from hushnet.coordinator.store.reader import RunReader
from hushnet.coordinator.world import RoundState
from hushnet.dashboard import captions
from hushnet.dashboard.agent_table import RATE_ROUNDS, TableRequest, agent_table
from hushnet.plotting.charts import Chart
from hushnet.plotting.views import curves
from hushnet.plotting.views.fault_marks import Span, fault_spans, marks_within
from hushnet.plotting.views.headline import headline
from hushnet.plotting.views.heat_map import heat_map
from hushnet.plotting.views.network import NetworkSnapshot, network, places
from hushnet.plotting.views.timeline import Timeline
from hushnet.protocol.arrays import Array

ChartName = Literal["bandwidth", "agent", "network", "traffic", "loss", "violation", "disagreement"]
# The run's own measures are numbered from 1, as in a report.
MeasureName = Annotated[str, Field(pattern=r"^measure-[1-9]\d?$")]

_BINS = 160
_LATEST_ROUNDS = 100
_SMALL_HEIGHT = 105


class Request(TableRequest):
    # The charts to send, the selected agent, and whether to show only the latest rounds.
    chart: list[ChartName | MeasureName] = Field(default_factory=list)
    agent: Annotated[int, Field(ge=0)] | None = None
    recent: bool = False
    peaks: bool = False


def acting_live_faults(testbed: Testbed) -> list[InjectedFault]:
    """The faults that were added live and that act in the next round."""
    added = testbed.world.faults.all[len(testbed.world.resolved.scenario.faults) :]
    return [injected for injected in added if injected.acts_in(testbed.next_round)]


class Snapshot(NamedTuple):
    status: Status
    round_state: RoundState | None
    # The faults that act in the next round or later.
    faults: list[dict[str, Any]]
    # For each agent that a fault has crashed, that fault's id.
    crashes: dict[int, int]
    has_live_faults: bool

    @classmethod
    def of(cls, testbed: Testbed) -> Self:
        t = testbed.next_round
        pending = [f for f in testbed.world.faults.all if f.acts_in(max(t, f.start))]
        crashes = {
            agent: injected.number
            for injected in pending
            if injected.fault.kind == "crash" and injected.start <= t
            for agent in injected.agents.nonzero()[0].tolist()
        }
        faults = [injected.describe() for injected in pending[-captions.MOST_FAULTS :]]
        live = bool(acting_live_faults(testbed))
        return cls(status_of(testbed), testbed.last_round, faults, crashes, live)

    def network_snapshot(self) -> NetworkSnapshot | None:
        if (round_state := self.round_state) is None:
            return None
        alive = (
            np.ones(round_state.graph.agents, bool)
            if round_state.active is None
            else round_state.active
        )
        return NetworkSnapshot(
            round_state.t,
            round_state.scheduled,
            round_state.graph,
            round_state.messages_sent() > 0,
            alive,
        )


class LiveView:
    """Builds the dashboard's data on request, and reads only the rounds that are new."""

    def __init__(self, resolved: ResolvedScenario) -> None:
        self._topology, self._names = resolved.topology, resolved.names
        self._headline = headline(resolved.scenario.model_dump())
        self._lock = threading.Lock()
        self._record: RunReader | None = None
        self._timeline: Timeline | None = None
        self._spans: tuple[int, list[Span]] = (-1, [])

    def answer(self, now: Snapshot, request: Request) -> dict[str, Any]:
        status = now.status
        # A page that was left open may have selected an agent of an earlier, larger run.
        agent = request.agent if (request.agent or 0) < len(self._names) else None
        with self._lock:
            if not self._record or self._record.rounds != status.recorded:
                self._record = RunReader(status.path)
            record = self._record
            charts = self._charts(record, now, request, agent) if request.chart else {}
        return {
            "headline": self._headline,
            "state": status.state,
            "activity": captions.activity(status),
            "notice": record.manifest["error"] or captions.notice(status),
            "round": status.round,
            "rounds": status.rounds,
            "ended": captions.has_ended(status),
            "paused": status.paused,
            "rate_limit": status.rate,
            # True if the run is limited by CPU time, and not by its rate limit or a pause.
            "flat_out": 0 < status.rounds_per_second < 0.9 * (status.rate or math.inf),
            "totals": captions.totals(status),
            "apart": captions.apart(status),
            "table": agent_table(status, self._recent_bytes(record), request),
            "faults": [captions.fault(fault, self._names, status) for fault in now.faults],
            "has_live_faults": now.has_live_faults,
            "agent": None if agent is None else self._agent(now, agent),
            "measures": len(record.manifest["measures"]),
            "charts": charts,
        }

    @cached_property
    def _places(self) -> Array:
        return places(self._topology)

    def _recent_bytes(self, record: RunReader) -> Array:
        if not record.rounds:
            return np.zeros(len(self._names))
        return np.asarray(record.arrays["bytes"][-RATE_ROUNDS:].mean(axis=0))

    def _agent(self, now: Snapshot, agent: int) -> dict[str, Any]:
        status = now.status.agents[agent]
        return {
            "id": agent,
            "heading": f"Agent {status.name}",
            "crash": now.crashes.get(agent),
            "links": captions.agent_facts(status, now.status, now.round_state, self._names),
        }

    def _charts(
        self, record: RunReader, now: Snapshot, request: Request, agent: int | None
    ) -> dict[str, Chart | str]:
        """Each chart, or why there is none."""
        if not record.rounds:
            return dict.fromkeys(request.chart, "No round has been played yet.")
        measures: dict[str, str] = record.manifest["measures"]
        run = self._timeline = self._timeline or Timeline(_BINS, measures=measures)
        if request.recent:
            run = Timeline(_BINS, max(1, record.rounds - _LATEST_ROUNDS + 1), measures)
        numbered = {f"measure-{k}": measure for k, measure in enumerate(measures.items(), 1)}
        run.extend(record)
        marks, names = marks_within(self._fault_spans(record), run), self._names

        def chart(name: str) -> Chart | str:
            match name:
                case "bandwidth":
                    return heat_map(
                        run, names, marks, peaks=request.peaks, selected=agent, size=(640, 240)
                    )
                case "agent" if agent is not None:
                    return curves.agent_history(run, agent, f"agent {names[agent]}", marks, 120)
                case "network" if snapshot := now.network_snapshot():
                    return network(snapshot, self._places, names, agent, 240)
                case "agent" | "network":
                    return ""
                case "traffic":
                    return curves.traffic({"": run}, marks, _SMALL_HEIGHT)
            if name not in curves.QUALITIES:
                found = name in numbered and curves.measure(
                    {"": run}, *numbered[name], marks, _SMALL_HEIGHT
                )
                return found or "This has not been measured."
            absent = f"The {name} is unavailable: it needs every agent's functions."
            return curves.quality({"": run}, name, marks, _SMALL_HEIGHT) or absent

        return {name: chart(name) for name in set(request.chart)}

    def _fault_spans(self, record: RunReader) -> Sequence[Span]:
        size = (record.path / EVENTS).stat().st_size
        if size != self._spans[0]:
            self._spans = size, fault_spans(record.settings["faults"], record.events(), self._names)
        return self._spans[1]
