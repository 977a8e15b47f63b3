"""Carries out the coordinator's plan for each round with one batch of agents. It does no I/O."""

import struct
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from hushnet.agents.batch import Batch
from hushnet.agents.parts.codecs import PerNeighbour
from hushnet.agents.process.frame_buffer import FrameBuffer
from hushnet.agents.process.measuring import Ask, Measuring
from hushnet.protocol.arrays import Array, numeric_dtype, to_columns, to_records, unpack
from hushnet.protocol.config.agent_config import AgentConfig, Decisions, decisions_dtype
from hushnet.protocol.config.base import explain
from hushnet.protocol.config.problems import External
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.copies import Copies, Links
from hushnet.protocol.wire import control, publication


class _PlannedSchedule(NamedTuple):
    roles: Array
    links: Array
    plan: control.Plan

    def largest_degree(self) -> int:
        return self.plan.largest_degree

    def messages_sent(self) -> Array:
        return self.roles["messages"].astype(np.intp)

    def out_degrees(self) -> tuple[Array, Array]:
        return self.roles["out_degree"].astype(np.intp), self.links["sender_degree"].astype(np.intp)


class RoundExecutor:
    def __init__(self, welcome: control.Welcome, ask: Ask | None = None) -> None:
        try:
            self._config = config = AgentConfig.model_validate(welcome.config)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        if isinstance(config.spec.own, External) != (ask is not None):
            raise InputError(
                'hushnet.Agent and problem.kind = "external" go together: '
                "only there do users' programs measure the functions"
            )
        self.agents = range(welcome.first, welcome.first + welcome.count)
        self.spec = config.spec
        self._session = welcome.session
        self._measuring = Measuring(config.spec, ask) if ask else None
        self._batch = Batch(config, self.agents, self._measuring)
        self.width: int = self._batch.decisions().broadcast.shape[1]
        self.buffer = FrameBuffer(
            welcome.session, config.population, self._batch.broadcaster.codec, self.width
        )
        self._copies = self._no_copies()
        self._decisions_dtype = decisions_dtype(config, self.width)
        self._functions_dtype: np.dtype[Any] | None = None
        self._first_keys = np.arange(len(self.agents) + 1) * config.population
        self.plan: control.Plan | None = None

    def ready(self) -> control.Ready:
        private = self._batch.private_state()
        return control.Ready(width=self.width, decisions=self._decisions(), private=private)

    def restore(self, restore: control.Restore) -> None:
        records = np.frombuffer(restore.decisions, self._decisions_dtype)
        self._batch.restore(Decisions(**to_columns(records)), restore.private)
        self._copies = self._no_copies()
        self._copies.load(unpack(restore.copies))

    def begin(self, plan: control.Plan) -> list[bytes]:
        """Start a round, and return the frames to publish."""
        self.plan, agents = plan, self.agents
        if plan.layout:
            fields = [(name, numeric_dtype(code), shape) for name, code, shape in plan.layout]
            self._functions_dtype = np.dtype(fields, align=True)
        self._roles = np.frombuffer(plan.roles, control.ROLE)
        self.buffer.expect(np.frombuffer(plan.expected, "<u8").tolist())
        if not plan.audience:
            return []
        payloads = self._batch.broadcaster.payloads(self._batch.state)
        codec, slots = self._batch.broadcaster.codec, self._batch.slots
        if isinstance(codec, PerNeighbour) and slots and not plan.packed:
            senders, receivers = (
                np.frombuffer(plan.audience, ">u2").astype(np.intp).reshape(-1, 2).T
            )
            stamp = publication.stamp(self._session, agents.start, int(self._roles["published"][0]))
            return [
                publication.topic(receiver)
                + publication.encode(stamp, codec.message(payloads[0], slot))
                for receiver, slot in zip(
                    receivers.tolist(), slots.of(senders, receivers).tolist(), strict=True
                )
            ]
        bodies = {
            agent: publication.encode(publication.stamp(self._session, agent, published), payload)
            for agent, published, payload in zip(
                agents, self._roles["published"].tolist(), payloads, strict=True
            )
        }
        return [topic + bodies[agent] for agent, topic in struct.iter_unpack(">H2s", plan.audience)]

    def give_up_on(self, senders: range) -> None:
        awaited = self.buffer.awaited
        awaited -= {stamp for stamp in awaited if publication.sender_of(stamp) in senders}

    def finish(self, *, overdue: bool = False) -> control.Report | None:
        """Step, once every expected publication is here or the deadline has passed."""
        plan, buffer = self.plan, self.buffer
        if plan is None or (buffer.awaited and not overdue):
            return None
        stamps, values = buffer.open()
        if buffer.awaited and not overdue:
            return None
        missed = buffer.close(stamps)
        self.plan = None
        self._store(stamps, values)
        self._step(plan, missed)
        return control.Report(
            round=plan.round,
            decisions=self._decisions(),
            private=self._batch.private_state(),
            missed=missed,
            measured=self._measuring.measured() if self._measuring else b"",
        )

    def _store(self, stamps: list[int], values: Array) -> None:
        if stamps:
            parts = np.array(stamps, "<u8").view(publication.STAMP)
            self._copies.store(parts["sender"], parts["round"], values)
        if len(self.agents) > 1:
            # Agents in the same process get each other's publications through memory.
            own = np.arange(self.agents.start, self.agents.stop)
            self._copies.store(own, self._roles["published"], self._batch.state["broadcast"])

    def _step(self, plan: control.Plan, missed: tuple[int, ...]) -> None:
        records, roles = np.frombuffer(plan.links, control.LINK), self._roles
        keys, senders = records["key"], records["sender"]
        links = Links(keys, senders, records["weight"].copy(), keys.searchsorted(self._first_keys))
        arrived, delays, active = records["arrived"], None, None
        if plan.disturbed:
            delays = records["delay"]
            active = None if roles["active"].all() else roles["active"].copy()
        if missed:
            arrived = arrived & ~np.isin(senders, missed)
        schedule = _PlannedSchedule(roles, records, plan)
        neighbours = self._copies.deliver(plan.round, links, arrived, delays, schedule)
        if self._measuring:
            functions = self._measuring.blank(plan.round)
        else:
            functions = to_columns(np.frombuffer(plan.functions, self._functions_dtype))
        self._batch.step(plan.round, functions, neighbours, active)

    def _decisions(self) -> bytes:
        return to_records(self._batch.decisions()._asdict(), self._decisions_dtype).tobytes()

    def _no_copies(self) -> Copies:
        return Copies(len(self.agents), self._config.population, self.width, changing=True)
