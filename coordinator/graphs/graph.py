"""One round's graph with its mixing weights, and the schedule of graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.copies import Links
from hushnet.protocol.model.neighbour_slots import require_few_slots

Weights = Literal["uniform", "metropolis"]

MAX_LINKS = 20_000_000


@dataclass(frozen=True, eq=False, slots=True)
class Graph:
    """Directed links, ordered by receiver and then by sender.

    W's diagonal is not stored. It is the value that makes each row sum to 1.
    """

    links: Links
    receivers: Array

    @property
    def agents(self) -> int:
        return len(self.links.starts) - 1

    @classmethod
    def from_keys(cls, agents: int, keys: Array, weights: Array | Weights) -> Self:
        """From the ascending, distinct keys receiver·n + sender."""
        return cls.many_from_keys(agents, keys, np.array([len(keys)]), weights)[0]

    @classmethod
    def many_from_keys(
        cls, agents: int, keys: Array, counts: Array, weights: Array | Weights
    ) -> list[Self]:
        """Build several graphs at once.

        `keys` has the keys of each graph, one graph after another.
        """
        keys = keys.astype(np.intp, copy=False)
        receivers = keys // agents
        senders = keys - receivers * agents
        bounds = [0, *np.cumsum(counts).tolist()]
        spans = list(map(slice, bounds, bounds[1:]))
        first_keys = np.arange(agents + 1) * agents
        starts = [keys[span].searchsorted(first_keys) for span in spans]
        if isinstance(weights, np.ndarray):
            shares = [weights[span] for span in spans]
        elif weights == "uniform":
            uniform = np.full(counts.max(), 1 / agents)
            shares = [uniform[:count] for count in counts.tolist()]
        else:
            shares = [
                _metropolis(start[1:] - start[:-1], receivers[span], senders[span])
                for span, start in zip(spans, starts, strict=True)
            ]
        return [
            cls(Links(keys[span], senders[span], share, start), receivers[span])
            for span, share, start in zip(spans, shares, starts, strict=True)
        ]

    @classmethod
    def from_pairs(
        cls, agents: int, pairs: Array, weights: Weights, *, directed: bool = False
    ) -> Self:
        """From rows of (sender, receiver). Repeated links and self-loops are dropped."""
        pairs = np.asarray(pairs, np.intp).reshape(-1, 2)
        senders, receivers = pairs[pairs[:, 0] != pairs[:, 1]].T
        keys = receivers * agents + senders
        if not directed:
            return cls.from_keys(agents, np.union1d(keys, senders * agents + receivers), weights)
        from hushnet.coordinator.graphs.balance import balanced_weights

        keys = np.unique(keys)
        return cls.from_keys(agents, keys, balanced_weights(agents, keys))

    def keeping(self, kept: Array) -> Self:
        """The graph with only the `kept` links. The weight of the others goes to the diagonal."""
        keys, senders, weights, starts = self.links
        rows = np.flatnonzero(kept)
        links = Links(keys[rows], senders[rows], weights[rows], rows.searchsorted(starts))
        return type(self)(links, self.receivers[rows])

    def matrix(self) -> Array:
        """W, dense: W[i, j] is i's weight for j."""
        matrix = np.zeros((self.agents, self.agents))
        matrix[self.receivers, self.links.senders] = self.links.weights
        np.fill_diagonal(matrix, 1.0 - matrix.sum(axis=1))
        return matrix


class Topology:
    """The graph of every epoch. Subclasses set the attributes that apply and write `draw`."""

    # Whether the graph differs between epochs.
    changing = False
    directed = False
    # A B that meets Assumption 2 by construction, in rounds, and needs no measuring.
    window: int | None = None
    # Each agent's name, and its place as an (n, 2) array, where the source gives them.
    names: Sequence[str] | None = None
    positions: Array | None = None
    # The share of messages that each link delivers: ascending link keys, and their ratios.
    delivery: tuple[Array, Array] | None = None
    # The number of epochs that the source holds, if it ends.
    epochs: int | None = None

    def __init__(self, agents: int, links_per_round: float) -> None:
        if links_per_round > MAX_LINKS:
            raise InputError(
                f"this graph of {agents:,} agents has about {links_per_round:,.0f} directed links "
                f"in a round, and the limit is {MAX_LINKS:,}; choose a sparser graph"
            )
        self.agents = agents
        self.links_per_round = links_per_round

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of the agent that has each name."""
        return {name: number for number, name in enumerate(self.names or ())}

    def draw(self, first_epoch: int, count: int) -> list[Graph]:
        """The graphs of consecutive epochs, counted from 0."""
        raise NotImplementedError

    def possible_links(self) -> Array | None:
        """The keys of every link that any epoch can have, or None if that is all of them."""
        return None

    def listed_links(self) -> Array:
        """The same, with all of them listed."""
        if (keys := self.possible_links()) is not None:
            return keys
        require_few_slots(self.agents, self.agents - 1)
        return np.flatnonzero(~np.eye(self.agents, dtype=bool))

    def notes(self) -> list[str]:
        """What the summary should say about the source."""
        return []

    def for_rounds(self, first: int, count: int, epoch: int) -> list[Graph]:
        epochs = [(t - 1) // epoch for t in range(first, first + count)]
        graphs = self.draw(epochs[0], epochs[-1] - epochs[0] + 1)
        return [graphs[index - epochs[0]] for index in epochs]


class FixedTopology(Topology):
    def __init__(self, graph: Graph, positions: Array | None = None) -> None:
        super().__init__(graph.agents, len(graph.receivers))
        self.graph = graph
        self.positions = positions

    def draw(self, first_epoch: int, count: int) -> list[Graph]:
        return [self.graph] * count

    def possible_links(self) -> Array | None:
        return self.graph.links.keys


def _metropolis(degrees: Array, receivers: Array, senders: Array) -> Array:
    shares = 1.0 / (1 + degrees)
    weights: Array = np.minimum(shares.take(receivers), shares.take(senders))
    return weights
