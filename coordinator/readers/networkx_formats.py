"""The formats that NetworkX reads."""

import json
import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias
from xml.etree import ElementTree

import networkx as nx
import numpy as np
from networkx.readwrite.graphml import GraphMLReader

from hushnet.coordinator.readers.cells import WHOLE, is_fraction, is_number
from hushnet.coordinator.readers.columns import NODE_NAMES, find
from hushnet.coordinator.readers.link_sheet import COMMENTS, NO_NODE
from hushnet.coordinator.readers.network import Network
from hushnet.coordinator.readers.sheet import find_separator, split
from hushnet.coordinator.readers.text import read_bytes, read_text
from hushnet.protocol.config.files import FileGraph
from hushnet.protocol.errors import InputError

Graph: TypeAlias = "nx.Graph[Any]"
Parser: TypeAlias = Callable[[FileGraph], Graph]

# A line of NetworkX's write_edgelist ends with a dictionary. The group is the separator.
ATTRIBUTES = re.compile(r"(?m)^[^#\n][^\n \t,;|]*+.[^\n{]+?([ \t,;|])\{(?:['\"\d].*)?\}[ \t]*$")
_GRAPHML = "{http://graphml.graphdrawing.org/xmlns}"
_NO_COMMENTS = "\n"  # NetworkX would cut a line at any #, even within a name.


def read_with(parse: Parser, file: FileGraph, composed: bool = True) -> Network:
    try:
        graph = parse(file)
    except InputError:
        raise
    except Exception as error:  # NetworkX raises errors of many types for a malformed file.
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(f"{file.path.name} cannot be read as a graph: {detail}") from error
    network = Network.from_networkx(graph, file.directed, file.delivery, file.delivery_scale)
    # macOS stores an accent as a character of its own, and users type the composed form.
    names = [unicodedata.normalize("NFC", name) for name in network.names]
    return replace(network, names=names) if composed and len(set(names)) == len(names) else network


def read_list(parse: Parser, file: FileGraph) -> Network:
    """A list of links is undirected unless the scenario says otherwise, and has no node order."""
    network = read_with(parse, file.model_copy(update={"directed": bool(file.directed)}), False)
    if not all(map(WHOLE.fullmatch, network.names)):
        return network
    order = sorted(range(len(network.names)), key=lambda k: float(network.names[k]))
    names = [network.names[k] for k in order]
    return replace(network, names=names, links=np.argsort(order)[network.links])


def graphml(file: FileGraph) -> Graph:
    root = ElementTree.fromstring(read_bytes(file.path))
    if root.tag == "graphml":  # Some programs leave the namespace out.
        for element in root.iter():
            element.tag = element.tag if "{" in element.tag else _GRAPHML + element.tag
    if len(graphs := root.findall(f"{_GRAPHML}graph")) != 1:
        raise ValueError(f"it holds {len(graphs)} graphs at its top level, and needs one")
    groups = _ungroup(graphs[0])
    reader: Any = GraphMLReader(force_multigraph=True)
    keys, defaults = reader.find_graphml_keys(root)
    graph: Graph = reader.make_graph(graphs[0], keys, defaults)
    if linked := [group for group in groups if group in graph]:
        raise ValueError(f"a link ends at the group {linked[0]!r}. Link a node within the group")
    # NetworkX leaves declared defaults to its caller. A key is for all, unless it says otherwise.
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        own = {
            keys[k]["name"]: v for k, v in defaults.items() if keys[k]["for"] in (kind, "all", None)
        }
        for *_, data in items if own else ():
            data.update(own | data)
    return graph


def _ungroup(graph: ElementTree.Element) -> list[str | None]:
    """Put each nested graph's nodes and links in the place of the group that holds it."""
    groups, children = [], []
    for child in graph:
        inner = child.find(f"{_GRAPHML}graph")
        if inner is None:
            children.append(child)
            continue
        groups += [child.get("id"), *_ungroup(inner)]
        if inner.get("edgedefault", graph.get("edgedefault")) != graph.get("edgedefault"):
            for edge in inner.findall(f"{_GRAPHML}edge"):
                edge.attrib.setdefault(
                    "directed", str(inner.get("edgedefault") == "directed").lower()
                )
        children += [element for element in inner if element.tag != f"{_GRAPHML}data"]
    graph[:] = children
    return groups


def gml(file: FileGraph) -> Graph:
    # Published files often have parallel edges that they do not declare, and repeated labels.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", read_text(file), count=1)
    graph: Graph = nx.parse_gml(text, label="id")
    return graph


def node_link(file: FileGraph, whole_ids: bool = True) -> Graph:
    data = json.loads(read_text(file))
    for node in data["nodes"]:  # Some programs write the id 3 as 3.0.
        if whole_ids and isinstance(node.get("id"), float) and node["id"].is_integer():
            node["id"] = int(node["id"])
    edges = "links" if "links" in data else "edges"
    graph: Graph = nx.node_link_graph(data | {"multigraph": True}, edges=edges)
    if len(graph) != len(data["nodes"]):
        raise ValueError("the nodes' ids repeat, or a link names an id that no node has")
    return graph


def edge_list(file: FileGraph) -> Graph:
    text = re.sub(r"(?m)^[ \t]*#.*|(?<=\})[ \t]+#.*", "", read_text(file))
    found = ATTRIBUTES.search(text)
    separator = file.separator or (found[1] if found else " ")
    # NumPy 2 writes its numbers as calls, and Python's parser of literals knows no NaN.
    text = re.sub(r"np\.\w+\(([^()]*)\)|np\.(True|False)_", r"\1\2", text)
    text = re.sub(r"': (?:nan|-?inf)\b", "': None", text)
    graph: Graph = nx.parse_edgelist(
        text.split("\n"),
        comments=_NO_COMMENTS,
        delimiter=None if separator == " " else separator,
        create_using=nx.MultiDiGraph,
    )
    return graph


def adjacency_list(file: FileGraph) -> Graph:
    """Each line is a node and then its neighbours. A colon may follow the node."""
    lines = list(filter(str.strip, COMMENTS.sub("", read_text(file)).split("\n")))
    lines, longest = lines[bool(file.header) :], max(lines[-200:], key=len, default="")
    separator = find_separator(file, longest, [longest])
    lines = [re.sub(r"\s*:(\s+|$)", separator, line, count=1) for line in lines]
    rows = [row for line in lines if (row := list(filter(None, split(line, separator))))]
    graph: Graph = nx.parse_adjlist(map("\t".join, rows), _NO_COMMENTS, "\t", nx.DiGraph)
    for name in graph:
        if NO_NODE.fullmatch(name) or is_fraction(name) or name[0] == "{":
            raise ValueError(f"{name!r} is not a node. Each line needs a node and its neighbours")
    first = set(rows[0] if rows else ())
    apart = (
        len(rows) > 1 and all(map(first.isdisjoint, rows[1:])) and not any(map(is_number, first))
    )
    if file.header is None and apart and (is_number(rows[1][0]) or find(rows[0], NODE_NAMES) == 0):
        raise InputError(
            f"The first line of {file.path.name} may be a header, or a node and its neighbours. "
            "Set header = true for the first reading, or header = false for the second."
        )
    return graph


read_graphml = partial(read_with, graphml)
read_gml = partial(read_with, gml)
read_node_link = partial(read_with, node_link)
read_adjacency = partial(read_list, adjacency_list)
