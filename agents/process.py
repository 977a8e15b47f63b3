"""An agent process: it joins a run, keeps its links up, and plays each round."""

import asyncio
import os
import secrets
import socket
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import zmq

from agents.measuring import Ask
from agents.mesh import Mesh
from agents.player import Player
from agents.pulse import Pulse
from protocol import control
from protocol.addresses import COORDINATOR_PORT, LOOPBACK, Address
from protocol.errors import CoordinatorGoneError, HushnetError, InputError, WireError
from protocol.scenario import MAX_AGENTS
from protocol.security import Security
from protocol.sockets import NOBLOCK, Socket, Sockets, reserve_descriptors

# Silence is counted in ticks, not by the clock, so a stalled machine stretches every limit.
_TICK = 0.25
_TICKS_TO_REJOIN = 24
_TICKS_BETWEEN_HELLOS = 4
# Before the first contact, the coordinator may simply not have been started yet.
_FIRST_CONTACT_SECONDS = 600.0
GIVE_UP_SECONDS = 60.0


@dataclass(frozen=True)
class AgentOptions:
    coordinator: Address
    wanted: int | None = None
    bind: Address | None = None
    advertise: Address | None = None
    security: Security = field(default_factory=Security)
    # How long the coordinator may be silent.
    give_up: float | None = None

    @classmethod
    def of(
        cls,
        coordinator: str,
        *,
        wanted: int | None,
        bind: str | None,
        advertise: str | None,
        key: str | os.PathLike[str] | None,
        private: bool,
        give_up: float | None,
    ) -> Self:
        """From the values that a user gives."""
        if wanted is not None and not 0 <= wanted < MAX_AGENTS:
            raise InputError(f"an agent's id is from 0 to {MAX_AGENTS - 1:,}, not {wanted}")
        return cls(
            Address.parse(coordinator, COORDINATOR_PORT),
            wanted,
            Address.parse(bind, 0) if bind else None,
            Address.parse(advertise, 0) if advertise else None,
            Security.of(key, private=private),
            give_up,
        )


class AgentProcess:
    def __init__(self, options: AgentOptions, ask: Ask | None = None) -> None:
        self._options, self._ask = options, ask
        self._life = secrets.randbits(60)
        self._coordinator = options.coordinator
        self._control: Socket | None = None
        self._mesh: Mesh | None = None
        self.player: Player | None = None
        self._silent_ticks = self._ticks = 0
        self._contacted = self._seated = self._collecting = False

    async def run(self) -> str:
        """Take part until the run ends. Returns why it failed, or "" if it did not."""
        self._ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self._sockets = Sockets(self._options.security)
        self._pulse = Pulse(self._sockets, self._life)
        self._pulse.start()
        np.seterr(all="ignore")
        try:
            self._say_hello()
            while not (await asyncio.wait([self._ended], timeout=_TICK))[0]:
                self._tick()
            return self._ended.result()
        finally:
            self._pulse.stop()
            if self._control is not None:
                self._sockets.discard(self._control, linger_ms=1000 * self._seated)
            self._sockets.close()

    def _tick(self) -> None:
        self._ticks += 1
        self._silent_ticks += 1
        if self._control is not None:
            self._receive()
        limit = self._options.give_up
        if limit is None:
            limit = GIVE_UP_SECONDS if self._contacted else _FIRST_CONTACT_SECONDS
        if self._silent_ticks * _TICK > limit:
            raise CoordinatorGoneError(
                f"no word from the coordinator at {self._options.coordinator} for {limit:g} s"
                + (
                    ""
                    if self._contacted
                    else "; check its address, and that both have the same key"
                )
            )
        if self._silent_ticks and self._silent_ticks % _TICKS_TO_REJOIN == 0:
            # A connection that was cut heals slowly, and the coordinator may have moved.
            self._hang_up()
        if self._mesh is not None:
            self._mesh.note_subscribers()
            self._take(self._mesh.arrived())
        if self._ticks % _TICKS_BETWEEN_HELLOS == 0:
            self._send_counters() if self._seated else self._say_hello()
            self._receive()

    def _hang_up(self) -> None:
        if self._control is not None:
            self._sockets.discard(self._control)
        self._control, self._seated = None, False

    def _say_hello(self) -> None:
        options = self._options
        try:
            coordinator = options.coordinator.numeric()
        except InputError:
            return  # Its name may not exist yet.
        options.security.require_for(coordinator)
        try:
            route = coordinator.route_source()
        except OSError:
            return  # The network may be down.
        if self._mesh is None:
            bind = options.bind or Address(LOOPBACK if coordinator.is_loopback() else "0.0.0.0", 0)
            self._mesh = Mesh(self._sockets, bind, self._on_subscribers)
        if self._control is None or coordinator != self._coordinator:
            self._hang_up()
            self._coordinator = coordinator
            self._control = self._sockets.client(zmq.DEALER, control.MAX_BYTES)
            self._control.connect(f"tcp://{coordinator}")
            self._sockets.watch(self._control, self._receive)
        bound = self._mesh.address
        public = (options.advertise or bound).numeric()
        address = Address(
            route if public.host == "0.0.0.0" else public.host, public.port or bound.port
        )
        hello = control.Hello(
            version=control.VERSION,
            life=self._life,
            host=socket.gethostname(),
            pid=os.getpid(),
            address=str(address),
            wanted=options.wanted,
        )
        self._send(hello)

    def _send(self, message: control.Message) -> None:
        """A send can swallow the socket's signal, so `_receive` must follow."""
        if self._control is not None:
            with suppress(zmq.Again):
                self._control.send(message.encode(), NOBLOCK)

    def _receive(self) -> None:
        while self._control is not None and not self._ended.done():
            try:
                message = control.decode(self._control.recv(NOBLOCK))
            except zmq.Again:
                return
            except WireError:
                if self.player:
                    self.player.mailbox.rejected += 1
                continue
            self._silent_ticks, self._contacted = 0, True
            self._guarded(self._handle, message)

    def _handle(self, message: control.Message) -> None:
        player, mesh = self.player, self._mesh
        assert mesh is not None
        if isinstance(message, control.Notice):
            self._on_notice(message)
        elif isinstance(message, control.Welcome):
            self._seated, self.player = True, None
            self.player = player = Player(message, self._ask)
            mesh.listen_as(player.agents.start, largest=2**20 + 64 * player.width)
            self._send(player.ready())
        elif player is None or not self._seated:
            return
        elif isinstance(message, control.Plan):
            for frame in player.begin(message):
                mesh.publish(frame)
            self._collect()
        elif isinstance(message, control.Proceed):
            self._take(mesh.arrived())
            self._finish(player.plan is not None and player.plan.round == message.round)
        elif isinstance(message, control.Restore):
            player.restore(message)
        elif isinstance(message, control.Dial):
            reserve_descriptors(2 * len(message.peers))
            self._take(mesh.arrived())
            mesh.dial({first: address for first, _, address in message.peers})
            for first, count, _ in message.peers:
                player.give_up_on(range(first, first + count))
            self._finish(False)

    def _on_notice(self, notice: control.Notice) -> None:
        if notice.what == "ended":
            self._ended.set_result(notice.reason)
        elif notice.what == "refused":
            self._ended.set_exception(InputError(notice.reason))
        elif notice.what == "unknown" and self._seated:
            self._hang_up()
            self._say_hello()

    def _collect(self) -> None:
        """Wait a little for the round's publications, and step if they are all here."""
        player = self.player
        if player is None or player.plan is None or self._mesh is None:
            return
        self._take(self._mesh.wait_for(len(player.mailbox.awaited)))
        self._finish(False)
        if player.plan is not None and not self._collecting:
            self._collecting = True
            asyncio.get_running_loop().call_soon(self._collect_more)

    def _collect_more(self) -> None:
        self._collecting = False
        if not self._ended.done():
            self._guarded(self._collect)
            self._receive()

    def _take(self, frames: list[bytes]) -> None:
        if self.player is not None:
            for frame in frames:
                self.player.mailbox.add(frame)

    def _on_subscribers(self, receivers: list[int]) -> None:
        if self._seated:
            self._send(control.Subscribed(receivers=tuple(receivers)))
            asyncio.get_running_loop().call_soon(self._receive)

    def _finish(self, overdue: bool) -> None:
        if self.player is None or self.player.plan is None:
            return
        self._pulse.working = self._coordinator, self.player.plan.round
        report = self.player.finish(overdue=overdue)
        self._pulse.working = None
        if report is not None:
            self._send(report)

    def _send_counters(self) -> None:
        if self.player is None:
            return
        mailbox = self.player.mailbox
        interface = None if self._coordinator.is_loopback() else _interface_bytes()
        if mailbox.rejected or mailbox.late or interface:
            counts = control.Counters(
                rejected=mailbox.rejected, late=mailbox.late, interface=interface
            )
            mailbox.rejected = mailbox.late = 0
            self._send(counts)

    def _guarded(self, action: Callable[..., None], *arguments: object) -> None:
        """An error stops the run. The loop would only log it, and the round would hang."""
        try:
            action(*arguments)
        except asyncio.CancelledError:
            self._ended.cancel()
        except Exception as error:
            known = isinstance(error, HushnetError)
            reason = str(error) if known else "".join(traceback.format_exception(error))
            self._send(
                control.Failed(reason=reason[-100_000:], bad_input=isinstance(error, InputError))
            )
            if not self._ended.done():
                self._ended.set_exception(error)


def _interface_bytes() -> tuple[int, int]:
    """Sent and received on every interface but loopback, with headers and control traffic."""
    import psutil

    cards = [c for name, c in psutil.net_io_counters(pernic=True).items() if name[:2] != "lo"]
    return sum(card.bytes_sent for card in cards), sum(card.bytes_recv for card in cards)
