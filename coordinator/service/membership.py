"""Assigns slots to agent processes, and frees the slots of lost ones. No I/O and no clock."""

import logging
from collections.abc import Callable, Iterable

from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.service.registry import ProcessRegistry, ProcessSlot, Stage, describe
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.plugins.base import compare_fingerprints, fingerprints, plugin_classes
from hushnet.protocol.wire import control

log = logging.getLogger("hushnet")

# A run fails when this many processes in a row die in one slot, each before it counts as stable.
MOST_CRASHES = 5
ROUNDS_UNTIL_STABLE = 20

_ALIVE = control.Notice(what="alive")
_UNKNOWN = control.Notice(what="unknown")


class Membership:
    """Messages to send collect in `outbox`, each with the routing id of its receiver."""

    def __init__(
        self,
        resolved: ResolvedScenario,
        agents_per_process: int,
        session: int,
        on_loss: Callable[[ProcessSlot], None],
    ) -> None:
        self.registry = ProcessRegistry(resolved.topology, agents_per_process)
        self.session, self._on_loss = session, on_loss
        self.outbox: list[tuple[bytes, control.Message]] = []
        # Defaults are sent too, because an agent's copy of a plugin may have other ones.
        self._config = resolved.agent_config().model_dump(mode="json")
        self._plugins = fingerprints(plugin_classes(resolved.scenario))
        self._scenario, self._welcomes = resolved.scenario, 0

    def send(self, slot: ProcessSlot, message: control.Message) -> None:
        if slot.stage is not Stage.VACANT:
            self.outbox.append((slot.route, message))

    def ping(self) -> None:
        """Tell the processes that the run continues. A failed send shows that a process is dead."""
        for slot in self.registry.slots:
            self.send(slot, _ALIVE)

    def reconnect(self, pairs: Iterable[tuple[ProcessSlot, ProcessSlot]]) -> None:
        """Have each (publisher, subscriber) pair connect again."""
        for subscriber, publishers in self.registry.reconnect(pairs).items():
            self.send(subscriber, control.Dial(peers=tuple(map(_peer_entry, publishers))))

    def send_unknown(self, route: bytes) -> None:
        """Tell a process that it has no slot, so that it asks for one."""
        self.outbox.append((route, _UNKNOWN))

    def dismiss(self, slot: ProcessSlot) -> None:
        """Free a slot. If its process is in fact alive, it will send Hello again."""
        if slot.stage is Stage.VACANT:
            return
        was_linked = slot.linked
        self._on_loss(slot)
        self.send_unknown(slot.route)
        self.registry.vacate(slot)
        for listener in slot.listeners if was_linked else ():
            if listener.linked:
                self.send(listener, control.Dial(peers=(_peer_entry(slot),)))

    def answer_hello(self, route: bytes, hello: control.Hello) -> None:
        """Answer a process that has no slot. Raises InputError if it is refused."""
        try:
            self._require_same_code(hello)
            slot = self.registry.slot_for(hello)
        except InputError as error:
            self.outbox.append((route, control.Notice(what="refused", reason=str(error))))
            raise
        if slot is None:
            # This may be the restart of a process whose death has not been noticed yet.
            for holder in self.registry.slots:
                if holder.may_be_restart(hello):
                    self.send(holder, _ALIVE)
            self.outbox.append((route, _ALIVE))
            return
        if hello.previous_exit and slot.hello and slot.hello.incarnation != hello.incarnation:
            log.warning("The process of %s %s", describe([slot]), hello.previous_exit)
        self.dismiss(slot)
        self._welcomes += 1
        heartbeat = b"heartbeat %d %d" % (self.session, self._welcomes)
        self.registry.occupy(slot, hello, route, heartbeat)
        welcome = control.Welcome(
            session=self.session,
            first=slot.agents.start,
            count=len(slot.agents),
            config=self._config,
            heartbeat_route=heartbeat,
        )
        self.send(slot, welcome)

    def _require_same_code(self, hello: control.Hello) -> None:
        if hello.version != control.VERSION:
            raise InputError("this agent and the coordinator run different versions of hushnet")
        if difference := compare_fingerprints(self._plugins, hello.plugins):
            raise InputError(difference)
        for part, section in self._scenario:
            name = f"{part} {getattr(section, 'kind', '')!r}"
            if name in hello.plugins and name not in self._plugins:
                raise InputError(f"the run uses the built-in {name}, which a plugin here replaces")


def crash_error(slots: Iterable[ProcessSlot], when: str) -> RunError:
    slots = list(slots)
    exits = sorted({slot.hello.previous_exit for slot in slots if slot.hello} - {""})
    cause = f" Before the last restart, a process {' or '.join(exits)}." if exits else ""
    return RunError(
        f"{describe(slots)} kept crashing {when}.{cause} The usual causes are too little memory, "
        "and a plugin that ends its process or has a bug in compiled code"
    )


def _peer_entry(slot: ProcessSlot) -> tuple[int, int, str | None]:
    address = slot.hello.address if slot.hello and slot.linked else None
    return slot.agents.start, len(slot.agents), address
