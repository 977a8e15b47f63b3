"""Networks from the user's files: a fixed graph, or recorded contacts."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hushnet.coordinator.graphs.graph import FixedTopology, Graph, Topology
from hushnet.coordinator.graphs.mixing_matrix import graph_with_weights
from hushnet.coordinator.readers.contacts import read_contacts
from hushnet.coordinator.readers.extracts import Extract
from hushnet.coordinator.readers.graph_files import read_network
from hushnet.coordinator.readers.network import Network, as_links
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import ContactsGraph, FileGraph, LinksGraph, NamedGraph
from hushnet.protocol.plugins.interface import Algorithm


def build_named_topology(settings: NamedGraph, algorithm: Algorithm) -> Topology:
    match settings:
        case ContactsGraph():
            return RecordedContacts(settings)
        case FileGraph(weights="file"):
            network = read_network(settings)
            return FixedNetwork(network, settings, graph_with_weights(network, algorithm))
        case FileGraph():
            return FixedNetwork(read_network(settings), settings)
        case LinksGraph():
            ratios = None if settings.delivery is None else np.array(settings.delivery)
            network = Network(settings.names, as_links(settings.links), settings.directed, ratios)
            if settings.positions is not None:
                network = network.placed(np.array(settings.positions, dtype=float))
            return FixedNetwork(network, settings)
    raise NotImplementedError(settings.kind)


class FixedNetwork(FixedTopology):
    def __init__(self, network: Network, settings: NamedGraph, graph: Graph | None = None) -> None:
        n, directed = len(network.names), network.directed
        graph = graph or Graph.from_pairs(n, network.pairs, settings.weights, directed=directed)
        super().__init__(graph, _drawing(network))
        self.network, self.names, self.directed = network, network.names, directed
        if network.delivery is not None:
            order = np.argsort(network.pairs @ [1, n])
            self.delivery = graph.links.keys, network.delivery[order]
        self._notes = _describe(network)

    def notes(self) -> list[str]:
        return self._notes

    @property
    def extract(self) -> Extract:
        return Extract.of_network(self.network)


class RecordedContacts(Topology):
    """Epoch e holds the contacts of the recording's window e."""

    changing = True

    def __init__(self, settings: ContactsGraph) -> None:
        self._contacts = contacts = read_contacts(settings)
        self.network, self._settings = contacts.network, settings
        self.names, self.directed = self.network.names, self.network.directed
        busiest = np.unique(contacts.windows, return_counts=True)[1].max()
        super().__init__(len(self.names), min(2 * int(busiest), len(self.network.pairs)))
        self.epochs = None if settings.repeat else contacts.window_count
        self._empty_graph = self._graph(contacts.links[:0])

    def draw(self, first_epoch: int, count: int) -> list[Graph]:
        windows = np.arange(first_epoch, first_epoch + count) % self._contacts.window_count
        links = map(self._contacts.during, windows.tolist())
        return [self._graph(pairs) if len(pairs) else self._empty_graph for pairs in links]

    def possible_links(self) -> Array:
        return np.sort(self.network.pairs @ [1, self.agents])

    def notes(self) -> list[str]:
        contacts = self._contacts
        empty = contacts.window_count - len(np.unique(contacts.windows))
        return [
            *_describe(self.network),
            f"Its {len(contacts.links):,} contacts make {contacts.window_count:,} epochs with "
            f"window = {contacts.window:g}, of which {empty:,} have none.",
        ]

    @property
    def extract(self) -> Extract:
        return Extract.of_network(self.network)

    def _graph(self, links: Array) -> Graph:
        return Graph.from_pairs(self.agents, links, self._settings.weights, directed=self.directed)


def _adjacency(network: Network) -> csr_array:
    ones, n = np.ones(len(network.pairs)), len(network.names)
    return csr_array((ones, (network.pairs[:, 0], network.pairs[:, 1])), shape=(n, n))


def _describe(network: Network) -> list[str]:
    pairs = len(network.pairs)
    links = f"{pairs:,} directed links" if network.directed else f"{pairs // 2:,} links"
    notes = [f"{network.reading.file} has {len(network.names):,} nodes and {links}."]
    for agent, name in enumerate(network.names):
        if name.isdecimal() and name != str(agent):
            notes.append(
                f'Its node "{name}" is agent {agent}. In a fault, a bare number is an agent\'s '
                "and one in quotes is a node's name."
            )
            break
    parts, part = connected_components(_adjacency(network), connection="weak")
    if parts > 1:
        sizes = [f"{size:,}" for size in np.sort(np.bincount(part))[::-1]]
        notes.append(
            f"It falls into {parts:,} parts ({', '.join(sizes[:8])}{', …' * (parts > 8)} nodes). "
            "Each part learns only from its own functions, but the metrics use all functions."
        )
    return notes


def _drawing(network: Network) -> Array | None:
    """Where to draw the nodes. One without a position goes beside its neighbours."""
    if network.positions is None:
        return None
    points = network.positions[:, :2].copy()
    unplaced = ~np.isfinite(points).all(axis=1)
    centre, extent = points[~unplaced].mean(axis=0), np.ptp(points[~unplaced], axis=0).max() or 1
    points[unplaced] = 0
    adjacency = _adjacency(network)[np.flatnonzero(unplaced)]
    placed = adjacency @ (~unplaced).astype(float)[:, None]
    beside = np.where(placed > 0, adjacency @ points / np.maximum(placed, 1), centre)
    angles = 2.4 * np.arange(len(beside))  # The golden angle keeps them apart.
    points[unplaced] = beside + 0.02 * extent * np.c_[np.cos(angles), np.sin(angles)]
    return points
