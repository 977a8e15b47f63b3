"""The coordinator's one socket: it seats the agent processes and passes on what they say."""

import secrets
from collections.abc import Callable

import zmq

from coordinator.service.roster import Dials, Roster, Seat, Stage
from protocol import control
from protocol.addresses import Address
from protocol.brief import Brief
from protocol.errors import InputError, WireError
from protocol.publication import SESSIONS
from protocol.security import Security
from protocol.sockets import NOBLOCK, Sockets, reserve_descriptors

_MORE = int(zmq.SNDMORE | zmq.NOBLOCK)
_ALIVE = control.Notice(what="alive")
# A flood of messages must not starve the timers and the HTTP API.
_LONGEST_DRAIN = 5_000


class Switchboard:
    def __init__(
        self,
        roster: Roster,
        brief: Brief,
        bind: Address,
        security: Security,
        on_message: Callable[[Seat, control.Message], bool],
        on_loss: Callable[[Seat], None],
    ) -> None:
        """`on_message` says whether the message was valid. `on_loss` is told of a vacated seat."""
        self._roster, self._on_message, self._on_loss = roster, on_message, on_loss
        self.session = secrets.choice(SESSIONS)
        self._brief = brief.model_dump(mode="json", exclude_defaults=True)
        # Bytes in both directions, as ZeroMQ hands them to TCP, and messages that were dropped.
        self.bytes = self.rejected = 0
        self._ending: control.Notice | None = None
        reserve_descriptors(2 * len(roster.seats))
        self._sockets = Sockets(security)
        try:
            self._socket, self.address = self._sockets.server(zmq.ROUTER, bind, control.MAX_BYTES)
        except InputError:
            self._sockets.close()
            raise
        # A send to a process that has died then fails at once.
        self._socket.setsockopt(zmq.ROUTER_MANDATORY, 1)
        self._sockets.watch(self._socket, self.receive)

    def send(self, seat: Seat, message: control.Message) -> None:
        if seat.stage is not Stage.VACANT and not self._send_to(seat.route, message):
            self.dismiss(seat)

    def ping(self) -> None:
        """Keep the processes waiting, and find those that have died."""
        for seat in self._roster.seats:
            self.send(seat, _ALIVE)

    def dial(self, dials: Dials) -> None:
        for subscriber, publishers in dials.items():
            self.send(subscriber, control.Dial(peers=tuple(map(_contact, publishers))))

    def dismiss(self, seat: Seat) -> None:
        """Take a seat from its process. If that is alive after all, it will ask again."""
        if seat.stage is Stage.VACANT:
            return
        was_linked = seat.linked
        self._send_to(seat.route, control.Notice(what="unknown"))
        self._roster.vacate(seat)
        self._on_loss(seat)
        if was_linked:
            self.dial({listener: [seat] for listener in seat.listeners if listener.linked})

    def receive(self) -> None:
        for _ in range(_LONGEST_DRAIN):
            try:
                route, *frames = self._socket.recv_multipart(NOBLOCK)
            except zmq.Again:
                return
            try:
                valid = len(frames) == 1 and self._handle(route, control.decode(frames[0]))
            except WireError:
                valid = False
            if valid:
                self.bytes += _on_wire(frames[0])
            else:
                self.rejected += 1

    def end(self, reason: str) -> None:
        """Tell every process, and any that calls later, that the run is over."""
        self._ending = control.Notice(what="ended", reason=reason)
        for seat in self._roster.seats:
            if seat.route:
                self._send_to(seat.route, self._ending)

    def close(self) -> None:
        self._sockets.discard(self._socket, linger_ms=1000)
        self._sockets.close()

    def _handle(self, route: bytes, message: control.Message) -> bool:
        seat = self._roster.by_route.get(route)
        if isinstance(message, control.Busy):
            seats = self._roster.seats
            seat = next((s for s in seats if s.hello and s.hello.life == message.life), None)
            return seat is not None and self._on_message(seat, message)
        if self._ending is not None:
            self._send_to(route, self._ending)
        elif isinstance(message, control.Hello):
            if seat is None:
                self._seat(route, message)
        elif seat is None:
            self._send_to(route, control.Notice(what="unknown"))
        else:
            return self._on_message(seat, message)
        return True

    def _seat(self, route: bytes, hello: control.Hello) -> None:
        # This may be the restart of a process whose death has not been noticed yet.
        for holder in self._roster.seats:
            if holder.knows(hello):
                self.send(holder, _ALIVE)
        try:
            seat = self._roster.seat_for(hello)
        except InputError as error:
            self._send_to(route, control.Notice(what="refused", reason=str(error)))
            return
        if seat is None:
            self._send_to(route, _ALIVE)
            return
        self.dismiss(seat)
        self._roster.occupy(seat, hello, route)
        first, count = seat.agents.start, len(seat.agents)
        self.send(
            seat,
            control.Welcome(session=self.session, first=first, count=count, brief=self._brief),
        )

    def _send_to(self, route: bytes, message: control.Message) -> bool:
        frame = message.encode()
        try:
            self._socket.send(route, _MORE)
            self._socket.send(frame, NOBLOCK)
        except zmq.ZMQError:
            return False
        self.bytes += _on_wire(frame)
        return True


def _contact(seat: Seat) -> tuple[int, int, str | None]:
    address = seat.hello.address if seat.hello and seat.linked else None
    return seat.agents.start, len(seat.agents), address


def _on_wire(frame: bytes) -> int:
    return len(frame) + (9 if len(frame) > 255 else 2)
