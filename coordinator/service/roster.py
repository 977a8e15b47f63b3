"""Which process holds which agents, and which links between processes are up. No I/O."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np

from coordinator.failures import Outage
from coordinator.graphs.graph import Topology
from protocol import control
from protocol.errors import InputError


class Stage(Enum):
    """A seat goes through these in order, and falls back to VACANT from any of them."""

    VACANT = "missing"
    WELCOMED = "starting"
    READY = "connecting"
    PLAYING = "running"


@dataclass(eq=False)
class Seat:
    """The place of one process."""

    number: int
    agents: range
    stage: Stage = Stage.VACANT
    # The last process to sit here, and how the control socket reaches it.
    hello: control.Hello | None = None
    route: bytes = b""
    # The seats that it must be able to hear, and that must be able to hear it.
    sources: list["Seat"] = field(default_factory=list, repr=False)
    listeners: list["Seat"] = field(default_factory=list, repr=False)
    # Its agents' state after the last committed round.
    decisions: bytes = b""
    private: bytes = b""
    # How the functions were last laid out for it.
    layout: object = None
    ticks_in_stage: int = 0
    interface: tuple[int, int] | None = None

    @property
    def linked(self) -> bool:
        return self.stage in (Stage.READY, Stage.PLAYING)

    def knows(self, hello: control.Hello) -> bool:
        """Whether the caller may be a restart of this seat's process.

        A container that restarts has the same host name and pid as before.
        """
        if hello.wanted is not None:
            return hello.wanted in self.agents
        return self.hello is not None and (self.hello.host, self.hello.pid) == (
            hello.host,
            hello.pid,
        )

    def enter(self, stage: Stage) -> None:
        self.stage, self.ticks_in_stage = stage, 0


# For each seat that must dial, the seats that it must dial.
Dials = dict[Seat, list[Seat]]


class Roster:
    def __init__(self, topology: Topology, packing: int) -> None:
        n = topology.agents
        self.packing = packing
        self.seats = [
            Seat(number, range(first, min(first + packing, n)))
            for number, first in enumerate(range(0, n, packing))
        ]
        self.by_route: dict[bytes, Seat] = {}
        # The (publisher, subscriber) seats whose subscription has not been seen since their dial.
        self.unheard: set[tuple[int, int]] = set()
        for subscriber, publisher in seat_links(topology, packing).tolist():
            self.seats[subscriber].sources.append(self.seats[publisher])
            self.seats[publisher].listeners.append(self.seats[subscriber])

    def seat_for(self, hello: control.Hello) -> Seat | None:
        """The seat that a process should have, or None if it must wait for one to fall vacant."""
        if hello.version != control.VERSION:
            raise InputError("this agent and the coordinator run different versions of hushnet")
        seats = self.seats
        if hello.wanted is not None:
            if hello.wanted >= seats[-1].agents.stop:
                raise InputError(f"there is no agent {hello.wanted} among {seats[-1].agents.stop}")
            seats = [seats[hello.wanted // self.packing]]
        for seat in seats:
            if seat.hello and seat.hello.life == hello.life:
                return seat
        vacant = [seat for seat in seats if seat.stage is Stage.VACANT]
        return min(vacant, key=lambda s: (not s.knows(hello), s.hello is not None), default=None)

    def occupy(self, seat: Seat, hello: control.Hello, route: bytes) -> None:
        seat.hello, seat.route, seat.layout = hello, route, None
        seat.enter(Stage.WELCOMED)
        self.by_route[route] = seat

    def vacate(self, seat: Seat) -> None:
        self.by_route.pop(seat.route, None)
        seat.enter(Stage.VACANT)
        self.unheard = {pair for pair in self.unheard if seat.number not in pair}

    def relink(self, pairs: Iterable[tuple[Seat, Seat]]) -> Dials:
        """Count (publisher, subscriber) pairs as down until their subscription is renewed."""
        dials: Dials = {}
        for publisher, subscriber in pairs:
            pair = publisher.number, subscriber.number
            if publisher.linked and subscriber.linked and pair not in self.unheard:
                self.unheard.add(pair)
                dials.setdefault(subscriber, []).append(publisher)
        return dials

    def links_of(self, seat: Seat) -> list[tuple[Seat, Seat]]:
        return [(s, seat) for s in seat.sources] + [(seat, s) for s in seat.listeners]

    def subscribed(self, publisher: Seat, first_agents: Iterable[int]) -> None:
        self.unheard.difference_update((publisher.number, a // self.packing) for a in first_agents)

    def outage(self) -> Outage:
        absent = {seat.number for seat in self.seats if seat.stage is not Stage.PLAYING}
        severed = {(min(pair), max(pair)) for pair in self.unheard if absent.isdisjoint(pair)}
        if not absent and not severed:
            return Outage()
        return Outage(self.packing, tuple(sorted(absent)), tuple(sorted(severed)))


def seat_links(topology: Topology, packing: int) -> np.ndarray:
    """The (subscriber, publisher) seats between which a message may ever pass."""
    seats, keys = -(-topology.agents // packing), topology.possible_links()
    if keys is None:
        return np.argwhere(~np.eye(seats, dtype=bool))
    pairs = np.unique(np.stack(np.divmod(keys, topology.agents), axis=1) // packing, axis=0)
    return np.asarray(pairs[pairs[:, 0] != pairs[:, 1]])
