"""Cuts a round into one plan for each process, and puts their reports back together. No I/O."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from coordinator.failures import Misses
from coordinator.service.roster import Seat
from coordinator.world import Turn
from protocol import control
from protocol.arrays import Array, to_records


def plans(
    turn: Turn, published: Array, seats: Sequence[Seat], packing: int
) -> Iterator[tuple[Seat, control.Plan]]:
    graph, n = turn.graph, turn.graph.agents
    keys, senders, weights, starts = graph.links
    # A process is known by its first agent.
    homes = graph.receivers // packing * packing
    disturbed = turn.arrived is not turn.sent or turn.delays is not None or turn.active is not None

    links = np.zeros(len(keys), control.LINK)
    links["key"], links["sender"], links["weight"] = keys - homes * n, senders, weights
    links["round"] = published[senders] * turn.sent
    if disturbed:
        links["delay"] = np.where(turn.arrived, 0 if turn.delays is None else turn.delays, -1)

    roles = np.zeros(n, control.ROLE)
    roles["published"], roles["messages"] = published, turn.messages_sent()
    roles["active"] = True if turn.active is None else turn.active

    # One message serves all of a process's agents.
    pairs = np.sort((senders << 16 | homes)[turn.sent & (senders // packing * packing != homes)])
    if packing > 1:
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    audience_starts = pairs.searchsorted(np.arange(n + 1) << 16).tolist()
    audience = pairs.astype(">u4").tobytes()

    arrays = turn.functions()
    layout = tuple((name, rows.dtype.str, rows.shape[1:]) for name, rows in arrays.items())
    functions = to_records(arrays).tobytes() if arrays else b""
    size, link_size, role_size = len(functions) // n, control.LINK.itemsize, control.ROLE.itemsize
    link_starts, link_bytes, role_bytes = starts.tolist(), links.tobytes(), roles.tobytes()
    for seat in seats:
        first, stop = seat.agents.start, seat.agents.stop
        plan = control.Plan(
            round=turn.t,
            functions=functions[first * size : stop * size],
            layout=None if layout == seat.layout else layout,
            links=link_bytes[link_starts[first] * link_size : link_starts[stop] * link_size],
            roles=role_bytes[first * role_size : stop * role_size],
            audience=audience[4 * audience_starts[first] : 4 * audience_starts[stop]],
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
