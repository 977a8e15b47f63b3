"""Runs stored by hushnet 0.1.0, whose `inputs/` holds whole copies of the user's files.

Such a run did not record its files' layout, but it did record its nodes' names. The layout that
gives those names is the one that it used, even where that was not what the user meant.
"""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import networkx as nx

from hushnet.coordinator.readers import columns, networkx_formats
from hushnet.coordinator.readers.cells import holds_numbers, read_names
from hushnet.coordinator.readers.edge_lists import with_ratios
from hushnet.coordinator.readers.link_sheet import COMMENTS
from hushnet.coordinator.readers.network import DELIVERY, LATITUDE, LONGITUDE, Network
from hushnet.coordinator.readers.networkx_formats import Graph, Parser, read_list, read_with
from hushnet.coordinator.readers.positions import positions_in, with_default_names
from hushnet.coordinator.readers.sheet import (
    PARQUET,
    SEPARATORS,
    HeaderTest,
    Sheet,
    read_delimited,
    read_parquet,
)
from hushnet.coordinator.readers.text import extension, fold, read_bytes, read_text
from hushnet.coordinator.store import INPUTS, MANIFEST, SCENARIO
from hushnet.protocol.config.files import ContactsGraph, FileGraph, LinkFile, SourceFile
from hushnet.protocol.errors import InputError

# The names that 0.1.0 knew for a link's ends, in its order of preference.
_ENDS = ["source target", "source destination", "from to", "src dst", "src dest"]
_ENDS += ["sender receiver", "tx rx", "node1 node2", "node_a node_b", "i j", "u v"]


def is_copy(path: Path) -> bool:
    """Only 0.1.0 stored an encoding in the scenario, because an extract needs none."""
    if path.parent.parent.name != INPUTS or not (path.parents[2] / MANIFEST).is_file():
        return False
    with suppress(OSError, ValueError, LookupError, TypeError):
        section = json.loads((path.parents[2] / SCENARIO).read_bytes())[path.parent.name]
        return Path(section["path"]).name == path.name and section["encoding"] is not None
    return False


def read_table(file: SourceFile, is_header: HeaderTest) -> Sheet:
    for sheet in _sheets(file, is_header):
        if sheet.names:
            return sheet
    raise _changed(file)


def read_network(file: FileGraph) -> tuple[str, Network]:
    if (suffix := extension(file.path)) in _PARSERS:
        return _PARSERS[suffix][0], read_with(_PARSERS[suffix][1], file, composed=False)
    whole = file.model_copy(update={"skip_lines": []})
    if suffix not in PARQUET and re.search(r"(?m)^\S+ \S+ \{.*\}$", read_text(whole)[:4096]):
        return "edges", read_list(_edge_list, whole)
    for sheet in _link_sheets(file, lambda row: columns.names_ends(row) or bool(columns.axes(row))):
        with suppress(InputError):
            if file.range is None:
                ends = _ends(file, sheet, None)
                kind, network = "edges", with_ratios(file, sheet, ends, *read_names(sheet, ends))
            else:
                kind, network = "positions", _positions(with_default_names(sheet))
            if _recorded(file, network.names):
                return kind, network
    raise _changed(file)


def contact_columns(file: ContactsGraph, is_header: HeaderTest) -> tuple[Sheet, int, list[int]]:
    """The sheet, the column of the times, and those of the ends."""
    for sheet in _link_sheets(file, is_header):
        with suppress(InputError):
            time = sheet.index(file.time) if file.time else sheet.find(columns.TIMES) or 0
            if _recorded(file, read_names(sheet, ends := _ends(file, sheet, time))[0]):
                return sheet, time, ends
    raise _changed(file)


def _sheets(file: SourceFile, is_header: HeaderTest) -> Iterator[Sheet]:
    """The file as each separator splits it."""
    if extension(file.path) in PARQUET:
        yield replace(read_parquet(file), released=True)
        return
    text = COMMENTS.sub("", read_text(file)) if isinstance(file, LinkFile) else read_text(file)
    for separator in file.separator or [None, *SEPARATORS]:
        with suppress(InputError):
            declared = file.model_copy(update={"separator": separator})
            yield replace(read_delimited(declared, is_header, text), released=True)


def _link_sheets(file: LinkFile, is_usual: HeaderTest) -> Iterator[Sheet]:
    """A line with known names is the header. Or the first row is data, or else a header."""

    def is_header(cells: list[str]) -> bool:
        return fold(file.source) in map(fold, cells) if file.source else is_usual(cells)

    for sheet in chain(_sheets(file, is_header), _sheets(file, lambda cells: False)):
        found = sheet.separator is None or (bool(sheet.names) and not file.columns)
        if found or not file.header:
            yield sheet
        if not found and len(sheet) > 1:
            yield replace(sheet.under_first_row(), names=sheet.names or sheet.row(0))


def _ends(file: LinkFile, sheet: Sheet, besides: int | None) -> list[int]:
    if file.source and file.target:
        return [sheet.index(file.source), sheet.index(file.target)]
    for pair in map(str.split, _ENDS):
        if all(sheet.find([name]) is not None for name in pair):
            return list(map(sheet.index, pair))
    start, taken = int(sheet.names[:1] == [""]), (besides, sheet.find(DELIVERY))
    if len(ends := [k for k in range(start, len(sheet.columns)) if k not in taken][:2]) < 2:
        raise _changed(file)
    return ends


def _positions(sheet: Sheet) -> Network:
    for wanted in ([LONGITUDE, LATITUDE], [["x"], ["y"], ["z"]], [["x"], ["y"]]):
        axes = [k for axis in wanted if (k := sheet.find(axis)) is not None]
        if len(axes) == len(wanted):
            label = sheet.find(["name", "label", "node", "id", "site", "station"])
            if label is None:
                others = (k for k in range(len(sheet.columns)) if k not in axes)
                label = next((k for k in others if k == 0 or not holds_numbers(sheet, k)), None)
            return positions_in(sheet, label, axes)
    raise _changed(sheet.file)


def _graphml(file: FileGraph) -> Graph:
    graph: Graph = nx.read_graphml(io.BytesIO(read_bytes(file.path)), force_multigraph=True)
    for _, _, data in graph.edges(data=True):
        data.update(graph.graph["edge_default"] | data)
    return graph


def _edge_list(file: FileGraph) -> Graph:
    graph: Graph = nx.parse_edgelist(read_text(file).split("\n"), create_using=nx.MultiDiGraph)
    return graph


_PARSERS: dict[str, tuple[str, Parser]] = {
    **dict.fromkeys([".graphml", ".xml"], ("graphml", _graphml)),
    ".gml": ("gml", networkx_formats.gml),
    ".json": ("node-link", partial(networkx_formats.node_link, whole_ids=False)),
}


def _recorded(file: SourceFile, names: list[str]) -> bool:
    """Nodes that are numbered from 0 took the names of a table's sites, if it had any."""
    manifest = json.loads((file.path.parents[2] / MANIFEST).read_bytes())
    problem = json.loads((file.path.parents[2] / SCENARIO).read_bytes())["problem"]
    numbered = [str(k) for k in range(len(manifest["names"]))]
    has_sites = bool(problem.get("site") or problem.get("sites"))
    return names == manifest["names"] or (has_sites and names == numbered)


def _changed(file: SourceFile) -> InputError:
    return InputError(f"{file.path} no longer holds what its run read. Was it edited?")
