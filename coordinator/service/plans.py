"""Cuts a round into one plan for each process, and puts their reports back together. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from coordinator.failures import Misses
from coordinator.service.roster import Seat
from coordinator.world import Turn
from protocol import control
from protocol.arrays import Array, to_records
from protocol.publication import STAMP


class _Rows:
    """Records in the order of their agents. Agent i's begin at `starts[i]`."""

    def __init__(self, records: Array, starts: Array) -> None:
        self._bytes = records.tobytes()
        self._starts: list[int] = (starts * records.itemsize).tolist()

    def of(self, agents: range) -> bytes:
        return self._bytes[self._starts[agents.start] : self._starts[agents.stop]]


def plans(
    turn: Turn, published: Array, session: int, seats: Sequence[Seat], packing: int
) -> Iterator[tuple[Seat, control.Plan]]:
    graph, n = turn.graph, turn.graph.agents
    keys, senders, weights, starts = graph.links
    # A process is known by its first agent.
    homes = graph.receivers // packing * packing

    links = np.zeros(len(keys), control.LINK)
    links["key"], links["sender"], links["weight"] = keys - homes * n, senders, weights
    links["arrived"] = turn.arrived
    if turn.delays is not None:
        links["delay"] = turn.delays

    roles = np.zeros(n, control.ROLE)
    roles["published"], roles["messages"] = published, turn.messages_sent()
    roles["active"] = True if turn.active is None else turn.active

    # One message serves all of a process's agents.
    crossing = turn.sent & (senders // packing * packing != homes)
    routes = (homes << 16 | senders)[crossing]
    if packing > 1:
        routes = np.unique(routes)
    speakers = routes & 0xFFFF
    stamps = np.empty(len(routes), STAMP)
    stamps["session"], stamps["sender"], stamps["round"] = session, speakers, published[speakers]
    by_sender = np.sort(speakers << 16 | routes >> 16)
    bounds = np.arange(n + 1) << 16
    expected = _Rows(stamps, routes.searchsorted(bounds))
    audience = _Rows(by_sender.astype(">u4"), by_sender.searchsorted(bounds))

    arrays = turn.functions()
    layout = tuple((name, rows.dtype.str, rows.shape[1:]) for name, rows in arrays.items())
    each = np.arange(n + 1)
    functions = _Rows(to_records(arrays) if arrays else np.empty(0), each)
    link_rows, role_rows = _Rows(links, starts), _Rows(roles, each)
    disturbed = turn.delays is not None or turn.active is not None
    for seat in seats:
        plan = control.Plan(
            round=turn.t,
            functions=functions.of(seat.agents),
            layout=None if layout == seat.layout else layout,
            links=link_rows.of(seat.agents),
            roles=role_rows.of(seat.agents),
            audience=audience.of(seat.agents),
            expected=expected.of(seat.agents),
            disturbed=disturbed,
        )
        seat.layout = layout
        yield seat, plan


def misses(turn: Turn, asked: Sequence[Seat], reports: Mapping[Seat, control.Report]) -> Misses:
    silent = tuple(agent for seat in asked if seat not in reports for agent in seat.agents)
    messages: list[tuple[int, int]] = []
    for seat, report in reports.items():
        if report.missed:
            graph = turn.graph
            rows = np.arange(*graph.links.starts[[seat.agents.start, seat.agents.stop]])
            rows = rows[turn.sent[rows] & np.isin(graph.links.senders[rows], report.missed)]
            ends = graph.links.senders[rows].tolist(), graph.receivers[rows].tolist()
            messages += zip(*ends, strict=True)
    return Misses(silent, tuple(sorted(messages)))
