"""Edge lists: one link a line."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushnet.coordinator.readers import ambiguity, columns, networkx_formats
from hushnet.coordinator.readers.cells import read_numbers, refuse_totals
from hushnet.coordinator.readers.link_sheet import end_columns, read_link_sheet, read_nodes
from hushnet.coordinator.readers.network import DELIVERY, MOST_NODES, Network, checked_ratios
from hushnet.coordinator.readers.sheet import PARQUET, RaggedError, Sheet
from hushnet.coordinator.readers.text import extension, read_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import FileGraph
from hushnet.protocol.errors import InputError


def read_edge_list(file: FileGraph) -> Network:
    """Unless the format is declared, an edge list must be the file's only reading."""
    start = "" if extension(file.path) in (*PARQUET, ".npy") else read_text(file)[:4096]
    if not file.format:
        ambiguity.refuse_other_syntax(file, start)
    if not file.source and not file.columns and networkx_formats.ATTRIBUTES.search(start):
        file.refuse(["header", "decimal", "ignore_case"], "NetworkX's edge list")
        return networkx_formats.read_list(networkx_formats.edge_list, file)
    try:
        sheet = read_link_sheet(file, columns.names_ends)
    except RaggedError as error:
        raise InputError(f"{error} Or the file may be {ambiguity.ADJACENCY}.") from error
    if not file.format:
        ambiguity.refuse_other_layouts(sheet)
    ends = end_columns(file, sheet, sheet.index(file.delivery) if file.delivery else None)
    network = with_ratios(file, sheet, ends, *read_nodes(file, sheet, ends))
    if not file.format:
        ambiguity.refuse_coordinates(sheet, network)
    others = [cells for k, cells in enumerate(sheet.columns) if k not in ends]
    refuse_totals(replace(sheet, columns=others), [])
    status = columns.find(sheet.names, columns.IN_SERVICE)
    if status is None or not re.search("(?i)bus", sheet.names[ends[0]]):
        return network
    working = read_numbers(sheet, [status])[0] != 0
    ratios = None if network.ratios is None else network.ratios[working]
    return replace(network, links=network.links[working], ratios=ratios).read_from(
        [*network.reading.columns, sheet.names[status]], int((~working).sum())
    )


def with_ratios(
    file: FileGraph, sheet: Sheet, ends: Sequence[int], names: list[str], links: Array
) -> Network:
    """The network, with its delivery ratios and the nodes that a first line counts."""
    used, ratios = list(ends), None
    column = sheet.index(file.delivery) if file.delivery else sheet.find(DELIVERY)
    if column is not None:
        ratios = checked_ratios(read_numbers(sheet, [column])[0], file.delivery_scale)
        used.append(column)
    # The count of the links may follow that of the nodes. Version 0.1.0 took the last line.
    above = sheet.above[-1:] if sheet.released else sheet.above
    counts = [
        (n, int(cells[0])) for n, cells in above if cells[0].isdecimal() and not any(cells[1:])
    ]
    line, count = counts[0] if counts else (0, len(names))
    if count != len(names):
        first = int(str(count) in names)
        numbered = [str(k + first) for k in range(min(count, MOST_NODES))]
        if count > MOST_NODES or not set(names) <= set(numbered):
            raise InputError(
                f"{file.path.name}, line {line} gives {count} nodes, but the links name "
                f"{len(names)}. If it is not a node count, start it with #."
            )
        names, links = numbered, (np.array(names, dtype=np.int64) - first)[links]
    return Network(names, links, bool(file.directed), ratios).read_from(sheet.labels(used))
