"""What the delivery rule has to remember about links."""

import numpy as np

from hushnet.coordinator.graphs.graph import Graph, Topology
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.faults import Crash, Cut, Partition
from hushnet.protocol.config.sending import AutoTrigger
from hushnet.protocol.model.link_table import DENSE_LIMIT, LinkTable

_GROUP = 32


class CatchUp:
    """Which receivers have been sent each sender's latest publication."""

    def __init__(self, topology: Topology) -> None:
        n = topology.agents
        # The round of the publication that was last sent on each link.
        self._rounds = LinkTable(n * n, changing=topology.changing)
        # For many agents, that table would grow towards n² entries. Then one 64-bit word is used
        # for each sender and group of 32 receivers. Its high half is the round of a publication,
        # and its low half has a bit for each receiver that was sent that publication.
        self._words = np.zeros(self.words_for(topology), np.int64)

    @staticmethod
    def words_for(topology: Topology) -> int:
        n = topology.agents
        unbounded = n * n > DENSE_LIMIT and topology.possible_links() is None
        return n * -(-n // _GROUP) if unbounded else 0

    def send(self, graph: Graph, published: Array) -> Array:
        """Return the links that still need their sender's latest publication, and mark it sent."""
        latest = published.take(graph.links.senders)
        if not len(self._words):
            slots = self._rounds.slots(graph.links.keys)
            needed: Array = self._rounds.values.take(slots) != latest
            self._rounds.values[slots] = latest
            return needed
        places = graph.receivers // _GROUP * graph.agents + graph.links.senders
        bits = 1 << graph.receivers % _GROUP
        # A later round gives a larger number, so this clears the bits of an older publication.
        words = np.maximum(self._words.take(places), latest << _GROUP)
        needed = (words & bits == 0) & (latest > 0)
        self._words[places] = words
        # Two links can share a word, and then a plain assignment would lose one's bit.
        np.add.at(self._words, places, bits * needed)
        return np.asarray(needed)


def uses_old_copies(resolved: ResolvedScenario) -> bool:
    """Whether a result can depend on a copy that is older than its sender's latest publication.

    This considers only the scenario. A live fault or a real failure can always make it so.
    """
    scenario, algorithm = resolved.scenario, resolved.scenario.algorithm
    if scenario.network.delivery == "catch-up":
        # Catch-up sends a publication when a link returns, but does not repeat a lost or late one.
        return not all(isinstance(fault, Cut | Partition | Crash) for fault in scenario.faults)
    if scenario.faults:
        return True
    # A user's subclass inherits `reads_old_copies`, whatever its own step reads.
    if not resolved.topology.changing or (
        algorithm.is_built_in() and not algorithm.reads_old_copies
    ):
        return False
    always_sends = (
        algorithm.kind == "primal-dual"
        and isinstance(scenario.trigger, AutoTrigger)
        and algorithm.tau0 == 0
    )
    return not always_sends
