"""Splits a round into one plan for each process, and finds what their reports missed. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hushnet.coordinator.faults.failures import Misses
from hushnet.coordinator.service.registry import ProcessSlot
from hushnet.coordinator.world import RoundState
from hushnet.protocol.arrays import Array, to_records
from hushnet.protocol.wire import control
from hushnet.protocol.wire.publication import STAMP


class _Rows:
    """Records in the order of their agents. Agent i's begin at `starts[i]`."""

    def __init__(self, records: Array, starts: Array) -> None:
        self._bytes = records.tobytes()
        self._starts: list[int] = (starts * records.itemsize).tolist()

    def of(self, agents: range) -> bytes:
        return self._bytes[self._starts[agents.start] : self._starts[agents.stop]]


def plans(
    round_state: RoundState,
    published: Array,
    session: int,
    slots: Sequence[ProcessSlot],
    agents_per_process: int,
) -> Iterator[tuple[ProcessSlot, control.Plan]]:
    graph, n = round_state.graph, round_state.graph.agents
    keys, senders, weights, starts = graph.links
    # A process is identified by its first agent.
    first_agents = graph.receivers // agents_per_process * agents_per_process

    links = np.zeros(len(keys), control.LINK)
    links["key"], links["sender"], links["weight"] = keys - first_agents * n, senders, weights
    links["arrived"] = round_state.arrived
    if round_state.delays is not None:
        links["delay"] = round_state.delays

    roles = np.zeros(n, control.ROLE)
    roles["published"], roles["messages"] = published, round_state.messages_sent()
    roles["out_degree"], links["sender_degree"] = round_state.out_degrees()
    roles["active"] = True if round_state.active is None else round_state.active

    # A sender sends one message to each other process, for all the receivers in it.
    crossing = round_state.sent & (
        senders // agents_per_process * agents_per_process != first_agents
    )
    routes = (first_agents << 16 | senders)[crossing]
    if agents_per_process > 1:
        routes = np.unique(routes)
    publishers = routes & 0xFFFF
    stamps = np.empty(len(routes), STAMP)
    stamps["session"], stamps["sender"], stamps["round"] = (
        session,
        publishers,
        published[publishers],
    )
    by_sender = np.sort(publishers << 16 | routes >> 16)
    bounds = np.arange(n + 1) << 16
    expected = _Rows(stamps, routes.searchsorted(bounds))
    audience = _Rows(by_sender.astype(">u4"), by_sender.searchsorted(bounds))

    arrays = round_state.functions()
    layout = tuple((name, rows.dtype.str, rows.shape[1:]) for name, rows in arrays.items())
    each = np.arange(n + 1)
    functions = _Rows(to_records(arrays) if arrays else np.empty(0), each)
    link_rows, role_rows = _Rows(links, starts), _Rows(roles, each)
    disturbed = round_state.delays is not None or round_state.active is not None
    largest_degree = round_state.largest_degree()
    for slot in slots:
        plan = control.Plan(
            round=round_state.t,
            functions=functions.of(slot.agents),
            layout=None if layout == slot.layout else layout,
            links=link_rows.of(slot.agents),
            roles=role_rows.of(slot.agents),
            audience=audience.of(slot.agents),
            expected=expected.of(slot.agents),
            disturbed=disturbed,
            largest_degree=largest_degree,
            packed=agents_per_process > 1,
        )
        slot.layout = layout
        yield slot, plan


def misses(
    round_state: RoundState,
    participants: Sequence[ProcessSlot],
    reports: Mapping[ProcessSlot, control.Report],
) -> Misses:
    silent = tuple(agent for slot in participants if slot not in reports for agent in slot.agents)
    messages: list[tuple[int, int]] = []
    for slot, report in reports.items():
        if report.missed:
            graph = round_state.graph
            rows = np.arange(*graph.links.starts[[slot.agents.start, slot.agents.stop]])
            rows = rows[round_state.sent[rows] & np.isin(graph.links.senders[rows], report.missed)]
            ends = graph.links.senders[rows].tolist(), graph.receivers[rows].tolist()
            messages += zip(*ends, strict=True)
    return Misses(silent, tuple(sorted(messages)))
