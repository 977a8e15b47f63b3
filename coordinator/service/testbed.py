"""Drives the world with real agent processes, in lock-step."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from coordinator import history
from coordinator.failures import NO_OUTAGE, Misses, Outage
from coordinator.faults import Injected
from coordinator.recorder import Recorder
from coordinator.service.deadline import TICK, Deadline
from coordinator.service.ledger import Ledger
from coordinator.service.pace import Pace
from coordinator.service.plans import misses, plans
from coordinator.service.roster import Roster, Seat, Stage
from coordinator.service.switchboard import Switchboard
from coordinator.status import Status, status_of
from coordinator.totals import Totals
from coordinator.world import Turn, World
from protocol import control
from protocol.addresses import LOOPBACK, Address
from protocol.errors import HushnetError, InputError, RunError, StalledError
from protocol.publication import encryption_overhead
from protocol.security import Security
from protocol.settings.faults import Fault
from protocol.wording import some, some_agents

log = logging.getLogger("hushnet")

_TICKS_BETWEEN_PINGS = 10
_TICKS_BETWEEN_NOTICES = 50
# At the start, links that still are not up after this many deadlines without news count as down.
_DEADLINES_TO_CONNECT = 2


@dataclass(frozen=True)
class TestbedOptions:
    bind: Address = field(default=Address(LOOPBACK, 0))
    security: Security = field(default_factory=Security)
    packing: int = 1
    rate: float | None = None
    paused: bool = False
    # How long to wait for agents, at the start or when none is left.
    wait: float = 600.0


class Testbed:
    # Set once the run's folder exists, which is after every port has been taken.
    recorder: Recorder

    def __init__(self, world: World, options: TestbedOptions) -> None:
        setting = world.setting
        self.world, self.options = world, options
        self.roster = Roster(setting.topology, options.packing)
        self.ledger = Ledger(world, self.roster.seats)
        self.pace = Pace(options.rate, options.paused)
        self.totals = Totals(setting.scenario.agents)
        self.state = "starting"
        self.last_turn: Turn | None = None
        self.late = self.rejected_by_agents = self.encryption_bytes = 0
        # The seats whose report for the open round is still to come.
        self.awaited: set[Seat] = set()
        self.deadline = Deadline(setting.scenario.network)
        self._reports: dict[Seat, control.Report] = {}
        self._opened, self._outage = world.t, NO_OUTAGE
        self._changed = asyncio.Event()
        self._failure: HushnetError | None = None
        self._ticks = self._last_news = 0
        self.switchboard = Switchboard(
            self.roster,
            setting.brief(),
            options.bind,
            options.security,
            self._on_message,
            self._on_loss,
        )

    @property
    def path(self) -> Path:
        return self.recorder.writer.path

    @property
    def next_round(self) -> int:
        """The first round that a change made now can affect."""
        return self._opened + 1

    def take_over(self, outage: Outage, counters: dict[str, Any]) -> None:
        """Go on from the last outage and the counts of an earlier coordinator."""
        self._outage = outage
        self.rejected_by_agents, self.late = counters.get("rejected", 0), counters.get("late", 0)
        self.encryption_bytes = counters.get("encryption_bytes", 0)

    def status(self) -> Status:
        return status_of(self)

    def add_fault(self, fault: Fault) -> Injected:
        if fault.start < self.next_round:
            raise InputError(f"round {fault.start} has begun; the next is {self.next_round}")
        injected = self.world.faults.add(fault)
        self._log_now(history.fault_added(injected))
        return injected

    def heal(self, injected: Injected) -> None:
        if injected.stop is None or injected.stop > self.next_round:
            injected.stop = max(self.next_round, injected.start)
            self._log_now(history.fault_healed(injected))

    def fail(self, error: HushnetError) -> None:
        self._failure = self._failure or error
        self._changed.set()

    async def run(self) -> None:
        """Play the remaining rounds. If cancelled, it leaves the agents waiting for a resume."""
        tasks = [asyncio.create_task(self._play_all()), asyncio.create_task(self._keep_time())]
        try:
            with self.recorder:
                try:
                    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    done.pop().result()
                finally:
                    for task in tasks:
                        task.cancel()
                    self._note_counters()
        except Exception as error:
            self.state = "failed"
            self.switchboard.end(str(error) or repr(error))
            raise
        else:
            self.state = "finished"
            self.switchboard.end("")
        finally:
            self.pace.resting.set()

    async def _play_all(self) -> None:
        await self._gather()
        self.state = "running"
        rounds = self.world.setting.scenario.rounds
        last, counted = time.perf_counter(), 0
        while self.world.t < rounds:
            last += await self.pace.next_round(self.recorder.flush)
            self._readmit()
            if not any(seat.stage is Stage.PLAYING for seat in self.roster.seats):
                await self._until_present(any)
                await self._until(self._readmit)
                continue
            self.last_turn = turn = await self._play()
            now, control_bytes = time.perf_counter(), self.switchboard.bytes
            self.recorder.add(turn, now - last, control_bytes - counted)
            last, counted = now, control_bytes

    async def _gather(self) -> None:
        """Wait until every agent is here and every link is up."""
        roster = self.roster
        while not all(seat.linked for seat in roster.seats):
            await self._until_present(all)
            self.state = "connecting"
            links = ((source, seat) for seat in roster.seats for source in seat.sources)
            self.switchboard.dial(roster.relink(links))
            self._last_news = self._ticks
            longest = _DEADLINES_TO_CONNECT * self.deadline.seconds / TICK
            await self._until(lambda: not roster.unheard or self._ticks - self._last_news > longest)  # noqa: B023
        if not self.world.t:
            self.world.admit(self.ledger.decisions())
        for seat in roster.seats:
            self._admit(seat)

    async def _play(self) -> Turn:
        world, roster = self.world, self.roster
        began, outage = time.perf_counter(), roster.outage()
        turn = world.open(outage)
        self._opened = turn.t
        if outage != self._outage:
            self._announce(outage)
            self.recorder.writer.log(history.outage_changed(turn.t, outage))
        asked = [seat for seat in roster.seats if seat.stage is Stage.PLAYING]
        self.awaited, self._reports = set(asked), {}
        self.deadline.start()
        for seat, plan in plans(
            turn, world.published, self.switchboard.session, asked, roster.packing
        ):
            self.switchboard.send(seat, plan)
        await self._until(lambda: not self.awaited)

        for seat in self.ledger.accept(turn, self._reports):
            self.switchboard.rejected += 1
            del self._reports[seat]
            self.switchboard.dismiss(seat)
        if missed := misses(turn, asked, self._reports):
            self.recorder.writer.log(history.round_missed(turn.t, missed))
            self._redial(missed)
        else:
            self.deadline.learn(time.perf_counter() - began)
        world.deliver(turn, missed)
        world.commit(turn, self.ledger.decisions(turn.active))
        if self.options.security.secret:
            overhead = encryption_overhead(turn.decisions.payload_size)
            self.encryption_bytes += int(np.dot(overhead, turn.messages_sent()))
        return turn

    def _redial(self, missed: Misses) -> None:
        """Both directions: the other is probably broken too, and would cost its own deadline."""
        seats, packing = self.roster.seats, self.roster.packing
        pairs = {(seats[a // packing], seats[b // packing]) for a, b in missed.messages}
        pairs = {pair for pair in pairs if all(seat.stage is Stage.PLAYING for seat in pair)}
        pairs |= {(subscriber, publisher) for publisher, subscriber in pairs}
        self.switchboard.dial(self.roster.relink(p for p in pairs if p[0] in p[1].sources))

    def _readmit(self) -> bool:
        """Let in the processes whose links are up, or have had a deadline's time to come up."""
        for seat in self.roster.seats:
            if seat.stage is Stage.READY and (
                seat.ticks_in_stage * TICK > self.deadline.seconds
                or not any(seat.number in pair for pair in self.roster.unheard)
            ):
                self._admit(seat)
                log.info("Round %d: %s rejoined", self.next_round, self.describe([seat]))
        stages = {seat.stage for seat in self.roster.seats}
        return Stage.PLAYING in stages or Stage.READY not in stages

    def _admit(self, seat: Seat) -> None:
        seat.enter(Stage.PLAYING)
        self.switchboard.send(seat, self.ledger.restore(seat))

    def _on_message(self, seat: Seat, message: control.Message) -> bool:
        if isinstance(message, control.Report):
            if seat not in self.awaited or message.round != self._opened:
                return False
            if not self.ledger.fits(seat, message):
                return False
            self._reports[seat] = message
            self._excuse(seat)
        elif isinstance(message, control.Ready):
            if seat.stage is not Stage.WELCOMED or not self.ledger.enrol(seat, message):
                return False
            seat.enter(Stage.READY)
            if self.state == "running":
                self.switchboard.dial(self.roster.relink(self.roster.links_of(seat)))
            self._changed.set()
        elif isinstance(message, control.Subscribed):
            if seat.linked:
                self.roster.subscribed(seat, message.receivers)
                self._last_news = self._ticks
                self._changed.set()
        elif isinstance(message, control.Counters):
            self.rejected_by_agents += message.rejected
            self.late += message.late
            seat.interface = message.interface
        elif isinstance(message, control.Busy):
            self.deadline.busy(seat.number)
        elif isinstance(message, control.Failed):
            self.fail((InputError if message.bad_input else RunError)(message.reason))
        else:
            return False
        return True

    def _on_loss(self, seat: Seat) -> None:
        if self.state == "running":
            log.warning("Round %d: lost %s", self._opened, self.describe([seat]))
        self._excuse(seat)
        self._changed.set()

    def _excuse(self, seat: Seat) -> None:
        self.awaited.discard(seat)
        self.deadline.progress()
        if not self.awaited:
            self._changed.set()

    async def _keep_time(self) -> None:
        while self._failure is None:
            await asyncio.sleep(TICK)
            self._ticks += 1
            self.switchboard.receive()
            for seat in self.roster.seats:
                seat.ticks_in_stage += 1
            if self._ticks % _TICKS_BETWEEN_PINGS == 0:
                self.switchboard.ping()
                self._note_counters()
            if self.awaited:
                self._enforce_deadline()
            self.recorder.flush_if_due()
            self._changed.set()
        raise self._failure

    def _enforce_deadline(self) -> None:
        verdict = self.deadline.tick()
        if verdict == "proceed":
            for seat in list(self.awaited):
                self.switchboard.send(seat, control.Proceed(round=self._opened))
        elif verdict == "give up":
            for seat in [seat for seat in self.awaited if not self.deadline.excuses(seat.number)]:
                self.switchboard.dismiss(seat)
        if self.awaited and round(self.deadline.waited / TICK) % (2 * _TICKS_BETWEEN_NOTICES) == 0:
            log.info("Round %d: waiting for %s", self._opened, self.describe(self.awaited))

    async def _until(self, condition: Callable[[], bool]) -> None:
        while True:
            self._changed.clear()
            self.switchboard.receive()
            if self._failure:
                raise self._failure
            if condition():
                # Yield even so, or a run of one quick agent would shut out everything else.
                return await asyncio.sleep(0)
            await self._changed.wait()

    async def _until_present(self, enough: Callable[[Iterable[bool]], bool]) -> None:
        began = noticed = self._ticks

        def present() -> bool:
            nonlocal noticed
            if enough(seat.linked for seat in self.roster.seats):
                return True
            missing = (seat for seat in self.roster.seats if not seat.linked)
            if (self._ticks - began) * TICK > self.options.wait:
                waited = f"{self.options.wait:g} s"
                raise StalledError(
                    f"gave up after {waited} of waiting for {self.describe(missing)}"
                )
            if self._ticks - noticed >= _TICKS_BETWEEN_NOTICES:
                noticed = self._ticks
                log.info("Waiting at %s for %s", self.switchboard.address, self.describe(missing))
            return False

        await self._until(present)

    def describe(self, seats: Iterable[Seat]) -> str:
        return some_agents(sorted(agent for seat in seats for agent in seat.agents))

    def _announce(self, outage: Outage) -> None:
        before, after = set(self._outage.severed), set(outage.severed)
        healed = {pair for pair in before - after if not set(pair) & set(outage.absent)}
        for pairs, what in ((after - before, "failed"), (healed, "healed")):
            if pairs:
                links = [
                    f"{a * self.roster.packing}–{b * self.roster.packing}" for a, b in sorted(pairs)
                ]
                log.warning("Round %d: link %s %s", self._opened, some(links), what)
        self._outage = outage

    def _log_now(self, event: history.Event) -> None:
        try:
            self.recorder.writer.log(event)
        except RunError as error:
            self.fail(error)
            raise

    def _note_counters(self) -> None:
        counters: dict[str, Any] = self.recorder.writer.manifest["testbed"]
        counters["rejected"] = self.switchboard.rejected + self.rejected_by_agents
        counters["late"], counters["encryption_bytes"] = self.late, self.encryption_bytes
        counters["interface_bytes"] = [seat.interface for seat in self.roster.seats]
