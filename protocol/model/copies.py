"""The copies that receivers hold of their neighbours' publications.

An agent process keeps the copies of its own agents. The coordinator keeps those of all agents. The
simulator mixes the coordinator's copies, and an agent that rejoins receives its part of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.model.link_table import LinkTable, pieces
from hushnet.protocol.model.sparse_product import sparse_product

# A pool may have this many bytes of spare rows, however few rows are in use.
_SPARE_BYTES = 4_000_000


class Links(NamedTuple):
    """The links into k receivers, ordered by receiver and then by sender."""

    # receiver·n + sender, with receivers counted from the first of the k.
    keys: Array
    senders: Array
    weights: Array
    # Receiver i's links are starts[i]:starts[i + 1].
    starts: Array


class LinkSchedule(Protocol):
    """What k agents are told of a round's links, beside those into them."""

    def messages_sent(self) -> Array:
        """How many messages each agent sent."""

    def out_degrees(self) -> tuple[Array, Array]:
        """Each agent's out-degree, and that of the sender of each link into these agents.

        On a network of its own, a sender would scale its message by its degree.
        """

    def largest_degree(self) -> int:
        """The most links into any agent. Arrays padded to it have one shape in any batch."""


class Copies:
    """Each publication is stored once, in a pool, and each link points at a row of it.

    A row stays for as long as a link points at it. Without `old_copies`, links remember nothing,
    and every receiver is given each neighbour's latest publication.
    """

    def __init__(
        self,
        receivers: int,
        population: int,
        width: int,
        *,
        changing: bool,
        old_copies: bool = True,
    ) -> None:
        self._population, self._width = population, width
        self._old_copies = old_copies
        self._held = LinkTable(receivers * population * old_copies, changing=changing)
        self._latest = np.zeros(population, np.intp)
        self._delayed: dict[int, list[tuple[Array, Array]]] = {}
        # Row 0 means that nothing has been received. Its values and its round are all zero.
        self.pool: Array = np.zeros((1, width + 1))
        self.rounds: Array = np.zeros(1, np.int64)
        self._used = 1

    def store(self, senders: Array, rounds: Array | int, values: Array) -> None:
        """Store the publications that these senders' next messages carry."""
        self._latest[senders] = self._append(rounds, values)

    def deliver(
        self, t: int, links: Links, arrived: Array, delays: Array | None, schedule: LinkSchedule
    ) -> "NeighbourValues":
        """Deliver round t's messages. A message with a delay waits that many rounds."""
        offered = self._latest.take(links.senders)
        if not self._old_copies:
            return NeighbourValues(t, links, arrived, schedule, offered, self)
        if delays is not None:
            for delay in (1 + np.bincount(delays * arrived)[1:].nonzero()[0]).tolist():
                chosen = arrived & (delays == delay)
                self._delayed.setdefault(t + delay, []).append(
                    (links.keys[chosen], offered[chosen])
                )
            arrived = arrived & (delays == 0)
        fresh = arrived
        if due := self._delayed.pop(t, None):
            before = self._held_rows(links.keys)
            for keys, late_rows in due:
                self._hold_if_newer(keys, late_rows)
            fresh = fresh | (self._held_rows(links.keys) != before)
        slots = self._held.slots(links.keys)
        # A newer publication always lies in a later row.
        offered *= arrived
        rows = np.maximum(offered, self._held.values.take(slots), out=offered)
        self._held.values[slots] = rows
        return NeighbourValues(t, links, fresh, schedule, rows, self)

    def export(self, receivers: range) -> list[Any]:
        """Some receivers' copies, held or still delayed, in the form that `load` takes."""
        low, high = receivers.start * self._population, receivers.stop * self._population
        keys = self._held.keys_above(0)
        groups = [(0, keys, self._held_rows(keys))]
        groups += [(due, *group) for due, waiting in self._delayed.items() for group in waiting]
        exported = []
        for due, keys, rows in groups:
            mine = slice(*np.searchsorted(keys, (low, high)))
            rows = rows[mine]
            exported.append([due, keys[mine] - low, self.rounds[rows], self.pool[rows, :-1]])
        return exported

    def load(self, exported: list[Any]) -> None:
        for due, keys, rounds, values in exported:
            rows = self._append(rounds, values)
            if due:
                self._delayed.setdefault(due, []).append((keys, rows))
            else:
                self._hold_if_newer(keys, rows)

    def weighted_sums(self, weights: Array, rows: Array, starts: Array) -> Array:
        return sparse_product(weights, rows, starts, self.pool)

    def _held_rows(self, keys: Array) -> Array:
        slots = self._held.slots(keys)
        return self._held.values.take(slots)

    def _hold_if_newer(self, keys: Array, rows: Array) -> None:
        held = self._held_rows(keys)
        newer = self.rounds.take(rows) > self.rounds.take(held)
        self._held.values[self._held.slots(keys)] = np.where(newer, rows, held)

    def _append(self, rounds: Array | int, values: Array) -> Array:
        if self._used + len(values) > len(self.pool):
            self._compact(len(values))
        rows = slice(self._used, self._used + len(values))
        self.pool[rows, :-1] = values
        self.rounds[rows] = rounds
        self._used = rows.stop
        return np.arange(rows.start, rows.stop)

    def _compact(self, room: int) -> None:
        """Drop the rows that nothing points at. It works in place, because a pool can be huge."""
        pointers = [*pieces(self._held.values), self._latest]
        pointers += [rows for waiting in self._delayed.values() for _, rows in waiting]
        live = np.zeros(self._used, bool)
        live[0] = True
        for rows in pointers:
            live[rows] = True
        new_row = np.cumsum(live)
        new_row -= 1
        for rows in pointers:
            rows[:] = new_row.take(rows)
        self._used = 0
        for kept in pieces(np.flatnonzero(live)):
            moved = slice(self._used, self._used + len(kept))
            self.pool[moved], self.rounds[moved] = self.pool.take(kept, axis=0), self.rounds[kept]
            self._used = moved.stop
        # Enough spare rows that the cost of this scan is spread over many rounds.
        row_bytes = self.pool[0].nbytes
        spare = 2 * self._used + self._held.values.nbytes // row_bytes
        spare = max(min(spare, _SPARE_BYTES // row_bytes), spare // 8)
        if (wanted := self._used + 3 * room + spare) > len(self.pool):
            self._grow(max(wanted + min(wanted, spare) // 2, 256))

    def _grow(self, capacity: int) -> None:
        first_new = len(self.pool)
        # No view of these arrays outlives a call, so they can grow without a second copy.
        self.pool.resize((capacity, self._width + 1), refcheck=False)
        self.rounds.resize(capacity, refcheck=False)
        # The last column is 1 in a real row, so a weighted sum also totals the weights it used.
        self.pool[first_new:, -1] = 1.0


@dataclass
class NeighbourValues:
    """What k agents know of their neighbours in one round. Arrays have one entry for each link."""

    t: int
    links: Links
    # Whether the link's copy arrived in this round.
    fresh: Array
    schedule: LinkSchedule
    _rows: Array
    _copies: Copies

    @cached_property
    def out_degrees(self) -> tuple[Array, Array]:
        return self.schedule.out_degrees()

    def of_agent(self, row: int, schedule: LinkSchedule) -> "NeighbourValues":
        keys, senders, weights, starts = self.links
        own = slice(*starts[row : row + 2])
        links = Links(keys[own], senders[own], weights[own], starts[row : row + 2] - own.start)
        return NeighbourValues(
            self.t, links, self.fresh[own], schedule, self._rows[own], self._copies
        )

    def weighted_sums(self, weights: Array) -> tuple[Array, Array]:
        """Over the links that have a copy: Σ weight·copy, (k, width), and Σ weight, (k, 1)."""
        sums = self._copies.weighted_sums(weights, self._rows, self.links.starts)
        return sums[:, :-1], sums[:, -1:]

    def published(self, links: slice = slice(None)) -> Array:
        """The round in which each copy was published, or 0 if there is none."""
        return self._copies.rounds.take(self._rows[links])

    def values(self, links: slice = slice(None)) -> Array:
        """Each link's copy, or zeros if there is none."""
        return self._copies.pool[self._rows[links], :-1]

    def messages(self, slots: Array, count: int) -> Array:
        """Each link's own message, where a copy is `count` messages end to end."""
        copies = self._copies.pool[:, :-1]
        return copies.reshape(len(copies), count, -1)[self._rows, slots]
