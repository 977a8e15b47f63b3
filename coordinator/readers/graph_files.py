"""Chooses the one reader for a network's file, by `format`, the suffix or the header."""

from collections.abc import Callable
from dataclasses import replace

from hushnet.coordinator.readers import matpower, matrices, networkx_formats, released
from hushnet.coordinator.readers.edge_lists import read_edge_list
from hushnet.coordinator.readers.extracts import read_extract
from hushnet.coordinator.readers.network import Network
from hushnet.coordinator.readers.positions import read_positions
from hushnet.coordinator.readers.text import extension
from hushnet.protocol.config.files import FileGraph

_LINES = "separator skip_lines header"
_SHEET = f"{_LINES} decimal columns ignore_case"
_LINKS = "directed delivery delivery_scale"
# Each format's suffixes, its reader, and the keys that this reader uses.
FORMATS: dict[str, tuple[str, Callable[[FileGraph], Network], str]] = {
    "edges": (".edgelist .edges", read_edge_list, f"{_SHEET} {_LINKS} source target"),
    "adjacency": (".adjlist", networkx_formats.read_adjacency, f"{_LINES} directed"),
    "matrix": (".npy .npz .mat .mtx", matrices.read_matrix, f"{_LINES} decimal directed variable"),
    "positions": ("", read_positions, f"{_SHEET} range name"),
    "graphml": (".graphml .xml", networkx_formats.read_graphml, f"{_LINKS} range"),
    "gml": (".gml", networkx_formats.read_gml, f"{_LINKS} range"),
    "node-link": (".json", networkx_formats.read_node_link, f"{_LINKS} range"),
    "matpower": (".m", matpower.read_case, "directed"),
}
_SUFFIXES = {suffix: kind for kind, (own, _, _) in FORMATS.items() for suffix in own.split()}
_KEYS = {key for _, _, keys in FORMATS.values() for key in keys.split()}


def read_network(file: FileGraph) -> Network:
    if extract := read_extract(file.path):
        network = extract.network(file.directed)
    else:
        kind, network = released.read_network(file) if released.is_copy(file.path) else _read(file)
        reading = replace(network.reading, file=file.path.name, format=kind)
        network = replace(network, reading=reading)
    return network if file.range is None else network.within(file.range)


def _read(file: FileGraph) -> tuple[str, Network]:
    declared = file.format or _declared_format(file)
    kind = declared or ("matrix" if matrices.header_names_rows(file) else "edges")
    _, read, keys = FORMATS[kind]
    file.refuse(sorted(_KEYS - set(keys.split())), kind)
    if file.range:  # The range replaces the file's own links.
        file.refuse(_LINKS.split(), "positions")
    # Where `format` is left unset, the reader of edge lists refuses a file with two readings.
    return kind, read(file.model_copy(update={"format": declared}))


def _declared_format(file: FileGraph) -> str | None:
    """The format that follows from the suffix and from the scenario's other keys."""
    suffix = extension(file.path)
    if suffix == ".mat" and not file.variable and matpower.is_case(file):
        return "matpower"
    if suffix in _SUFFIXES and not (suffix == ".npy" and file.range):
        return _SUFFIXES[suffix]
    if file.range:
        return "positions"
    if file.weights == "file":
        return "matrix"
    return "edges" if file.source or file.delivery else None
