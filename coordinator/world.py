"""The coordinator's core: the functions, graphs and message delivery, with no I/O and no clock.

In each round, a driver calls `open`, lets the agents step, and calls `deliver` and `commit`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hushnet.coordinator.assumptions import unmet_conditions
from hushnet.coordinator.delivery import CatchUp, uses_old_copies
from hushnet.coordinator.faults.failures import NO_MISSES, NO_OUTAGE, Misses, Outage
from hushnet.coordinator.faults.injected import Faults, apply_known, apply_unknown
from hushnet.coordinator.graphs.connectivity import Connectivity
from hushnet.coordinator.graphs.graph import Graph
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import Decisions
from hushnet.protocol.model.copies import Copies, NeighbourValues
from hushnet.protocol.wire.publication import message_size


@dataclass(frozen=True, slots=True)
class Block:
    """The adversary's functions and the scheduled graphs of consecutive rounds."""

    first: int
    functions: Arrays
    graphs: list[Graph]


@dataclass(slots=True)
class RoundState:
    """One round. Masks have one entry for each link of `graph`, and `active` one for each agent."""

    t: int
    block: Block
    decisions: Decisions
    scheduled: Graph
    # The scheduled graph without the links that are known to be down.
    graph: Graph
    # Which agents are running, or None if all are.
    active: Array | None
    sent: Array
    arrived: Array
    delays: Array | None
    # Out-of-date copies in use: how many, and their mean and greatest age in rounds.
    staleness: tuple[float, float, float] | None = None
    # For an external problem, the values that the users' programs measured.
    measured: Arrays | None = None

    @property
    def ends_block(self) -> bool:
        return self.t - self.block.first == len(self.block.graphs) - 1

    def functions(self) -> Arrays:
        row = self.t - self.block.first
        return {name: values[row] for name, values in self.block.functions.items()}

    def loses_messages(self) -> bool:
        late = self.delays is not None and self.delays[self.arrived].any()
        return bool(late or self.active is not None or (self.sent != self.arrived).any())

    def messages_sent(self) -> Array:
        senders = self.graph.links.senders.compress(self.sent)
        return np.bincount(senders, minlength=self.graph.agents)

    def largest_degree(self) -> int:
        return int(np.diff(self.graph.links.starts).max())

    def out_degrees(self) -> tuple[Array, Array]:
        senders = self.graph.links.senders
        degrees = np.bincount(senders, minlength=self.graph.agents)
        return degrees, degrees.take(senders)


class World:
    def __init__(self, resolved: ResolvedScenario, *, simulated: bool = False) -> None:
        """A `simulated` run has no live faults or real failures, so it may not need old copies."""
        self.resolved = resolved
        self._old_copies = not simulated or uses_old_copies(resolved)
        scenario, topology = resolved.scenario, resolved.topology
        self.faults = Faults(scenario.faults, scenario.seed, topology)
        # The last round that was committed.
        self.t = 0
        # The round in which each agent last triggered.
        self.published = np.zeros(scenario.agents, np.intp)
        self._connectivity = Connectivity(topology)
        self._catch_up = CatchUp(topology) if scenario.network.delivery == "catch-up" else None
        self._block = Block(1, {}, [])
        # Whether any fault or failure has acted, removed a link, and lost or delayed a message.
        self._disturbed = self._cut = self._lost = False
        self._last_removal: tuple[Graph, Array, Graph] | None = None

    def admit(self, decisions: Decisions) -> None:
        """Store round 1's decisions."""
        n, width = decisions.broadcast.shape
        changing = self.resolved.topology.changing
        self.copies = Copies(n, n, width, changing=changing, old_copies=self._old_copies)
        self._last_x = decisions.x
        self._accept(decisions)

    def open(self, outage: Outage = NO_OUTAGE) -> RoundState:
        """Start the next round: find its functions, its graph, and who sends to whom."""
        t = self.t + 1
        if t - self._block.first == len(self._block.graphs):
            self._block = self._draw(t)
        scheduled = graph = self._block.graphs[t - self._block.first]
        faults = self.faults.acting_in(t)
        active = None
        if faults or outage:
            self._disturbed = True
            removed, down = apply_known(faults, t, scheduled, outage)
            if removed is not None and removed.any():
                graph = self._without(scheduled, removed)
            if down is not None and down.any():
                active = ~down
        sent = arrived = self._sending(graph)
        delays = None
        if faults:
            sizes = message_size(self.decisions.payload_size)
            arrived, delays = apply_unknown(faults, t, graph, sent, sizes)
        return RoundState(
            t, self._block, self.decisions, scheduled, graph, active, sent, arrived, delays
        )

    def deliver(self, round_state: RoundState, misses: Misses = NO_MISSES) -> NeighbourValues:
        """Deliver the messages that arrived, and return the copies that each agent now holds."""
        graph = round_state.graph
        if misses:
            self._disturbed = True
            silent, missed = misses.silent_agents(graph.agents), misses.unheard(graph)
            # If the sender died and the message never arrived, we cannot tell whether it was sent.
            # It is not counted.
            round_state.sent = round_state.sent & ~(missed & silent[graph.links.senders])
            round_state.arrived = round_state.arrived & ~missed
            round_state.active = (
                ~silent if round_state.active is None else round_state.active & ~silent
            )
        neighbours = self.copies.deliver(
            round_state.t,
            graph.links,
            round_state.arrived,
            round_state.delays,
            round_state,
        )
        if self._disturbed:
            round_state.staleness = self._staleness(neighbours)
            self._cut |= graph is not round_state.scheduled
            self._lost = self._lost or round_state.loses_messages()
        return neighbours

    def commit(self, round_state: RoundState, decisions: Decisions) -> None:
        """End the round, and store the decisions for the next."""
        self.t, self._last_x = round_state.t, round_state.decisions.x
        self._connectivity.observe(
            round_state.t, round_state.graph, faulted=round_state.graph is not round_state.scheduled
        )
        self.resolved.adversary.observe(round_state.t, round_state.decisions.x)
        self._accept(decisions)

    def findings(self) -> dict[str, Any]:
        """What the summary says beyond the stored arrays."""
        resolved = self.resolved
        problem = resolved.adversary.findings(self.t, self._last_x) if self.t else {}
        return {
            "assumption_2": self._connectivity.findings(),
            "faults": [injected.describe() for injected in self.faults.all],
            "unmet_conditions": unmet_conditions(resolved, cut=self._cut, lost=self._lost),
            "notes": [*resolved.notes(), *problem.pop("notes", [])],
            "problem": problem,
        }

    def _accept(self, decisions: Decisions) -> None:
        self.decisions = decisions
        senders = decisions.triggered.nonzero()[0]
        self.published[senders] = self.t + 1
        self.copies.store(senders, self.t + 1, decisions.broadcast.take(senders, axis=0))

    def _draw(self, first: int) -> Block:
        resolved = self.resolved
        count = min(resolved.block_length, resolved.scenario.rounds - first + 1)
        graphs = resolved.topology.for_rounds(first, count, resolved.scenario.graph.epoch)
        return Block(first, resolved.adversary.draw(first, count), graphs)

    def _without(self, scheduled: Graph, removed: Array) -> Graph:
        # While the same links are removed from the same graph, return the same object. Callers skip
        # work when they see the same graph again.
        last = self._last_removal
        if last is None or last[0] is not scheduled or not np.array_equal(last[1], removed):
            last = self._last_removal = scheduled, removed, scheduled.keeping(~removed)
        return last[2]

    def _sending(self, graph: Graph) -> Array:
        """Which links carry a message in this round, under the scenario's delivery rule."""
        if self._catch_up is None:
            return self.decisions.triggered.take(graph.links.senders)
        return self._catch_up.send(graph, self.published)

    def _staleness(self, neighbours: NeighbourValues) -> tuple[float, float, float]:
        held = neighbours.published()
        stale = held[held != self.published.take(neighbours.links.senders)]
        ages = neighbours.t - stale[stale > 0]
        return (len(stale), ages.mean(), ages.max()) if len(ages) else (len(stale), 0.0, 0.0)
