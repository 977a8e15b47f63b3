"""Refuses a file that is an edge list only by default, if it can be something else too.

These tests never choose a reader. Setting `format` turns all of them off.
"""

import re

import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hushnet.coordinator.readers import columns
from hushnet.coordinator.readers.cells import can_name_rows, has_fractions, holds_numbers
from hushnet.coordinator.readers.link_sheet import shared
from hushnet.coordinator.readers.matrices import is_entry
from hushnet.coordinator.readers.network import Network
from hushnet.coordinator.readers.sheet import Sheet
from hushnet.protocol.config.files import FileGraph
from hushnet.protocol.errors import InputError

ADJACENCY = 'an adjacency list (set format = "adjacency")'
_POSITIONS = "positions (set range to the distance within which nodes are linked)"
_OPENINGS = {
    r"<[\s\S]*graphml": 'Set format = "graphml"',
    r'\{\s*"': 'Set format = "node-link"',
    r"(Creator.*\s*)?graph\s*\[": 'Set format = "gml"',
    r"function\s": 'Set format = "matpower"',
    "%%MatrixMarket": 'Set format = "matrix"',
    # GEXF, Pajek, DOT, LEDA and graph6
    r"<\?xml|(?i:\*vertices)|(/\*.*\s*)?(strict )?(di)?graph\b.*\{|LEDA\.|>>": "Save it as GraphML",
}


def refuse_other_syntax(file: FileGraph, start: str) -> None:
    for opening, advice in _OPENINGS.items():
        if re.match(rf"\s*({opening})", start):
            raise InputError(f"{file.path.name} is not an edge list. {advice}.")


def refuse_other_layouts(sheet: Sheet) -> None:
    """A header that names the ends leaves one reading."""
    if columns.names_ends(sheet.names):
        return
    numbered = ["id", "source", "target", *map(str, range(4, len(sheet.columns) + 1))]
    names = ", ".join(f'"{name}"' for name in numbered[:12]) + ", …" * (len(numbered) > 12)
    matrix = _may_be_matrix(sheet)
    wide_matrix = matrix and len(sheet.columns) > 4  # Positions and contacts are narrower.
    further = not wide_matrix and _ends_may_lie_further(sheet)
    layouts = {
        'a matrix (set format = "matrix")': matrix,
        _POSITIONS: not wide_matrix and _may_be_positions(sheet, further),
        ADJACENCY: _may_be_adjacency(sheet),
        'contacts, as `time node node` (set kind = "contacts")': further,
        f"links that start with an id (set columns = [{names}])": further,
    }
    if others := [layout for layout, fits in layouts.items() if fits]:
        raise _ambiguous(sheet, others)


def _may_be_matrix(sheet: Sheet) -> bool:
    rows, width = len(sheet), len(sheet.columns)
    square = 2 < rows <= len(columns.unusual(sheet.names)) if sheet.names else rows <= width + 1
    numeric = all(map(is_entry, sheet.row(-1)[1:]))
    return width > 2 and square and rows >= width - 1 and numeric and not _has_weights(sheet)


def _may_be_positions(sheet: Sheet, further: bool) -> bool:
    if sheet.names:
        return bool(columns.axes(sheet.names))
    if has_fractions(sheet, 0) or has_fractions(sheet, 1):
        return True
    named = further or (_has_third(sheet) and can_name_rows(sheet, 0))
    return named and holds_numbers(sheet, 1) and holds_numbers(sheet, 2)


def _may_be_adjacency(sheet: Sheet) -> bool:
    """Each node has one line, and the third column holds nodes too."""
    one_line_each = _has_third(sheet) and not has_fractions(sheet, 2) and can_name_rows(sheet, 0)
    return one_line_each and bool(shared(sheet, 0, 2) or shared(sheet, 1, 2))


def _ends_may_lie_further(sheet: Sheet) -> bool:
    """The two ends of links share many values, and a node does not meet itself."""
    if not _has_third(sheet) or has_fractions(sheet, 1) or has_fractions(sheet, 2):
        return False
    meets_itself = pc.any(pc.equal(sheet.text(1), sheet.text(2))).as_py()
    overlap = shared(sheet, 1, 2)
    return overlap >= shared(sheet, 0, 1) or (overlap > 0 and not meets_itself)


def _has_third(sheet: Sheet) -> bool:
    """Whether there is a third column that neither a header nor its decimals explain."""
    return not sheet.names and len(sheet.columns) > 2 and not _has_weights(sheet)


def _has_weights(sheet: Sheet) -> bool:
    """A weight has decimals, and a node has none."""
    pointed = [
        pc.any(pc.match_substring_regex(sheet.text(k)[:1000], r"^-?\d*[.,]\d+(e.*)?$")).as_py()
        for k in range(3)
    ]
    return [False, False, True] in (pointed, [has_fractions(sheet, k) for k in range(3)])


def refuse_coordinates(sheet: Sheet, network: Network) -> None:
    """Taken as links, whole coordinates join nodes to themselves, or scatter them in parts."""
    wide = len(sheet.columns) > 2
    if sheet.names or (wide and not holds_numbers(sheet, 2)):
        return
    n, (ones, others) = len(network.names), network.links.T
    numbers = [int(name) for name in network.names if re.fullmatch(r"-?\d{1,30}", name)]
    gaps = len(numbers) == n and max(numbers) - min(numbers) >= n
    loops = len(set(ones[ones == others]))
    if gaps or (wide and holds_numbers(sheet, 1) and can_name_rows(sheet, 0)):
        adjacency = coo_array((ones + 1, (ones, others)), (n, n))
        if loops or connected_components(adjacency, directed=False)[0] > 1:
            raise _ambiguous(sheet, [_POSITIONS])
    elif len(numbers) == n and loops > max(1, n / 100):  # A grid's diagonal gives many.
        raise _ambiguous(sheet, [_POSITIONS])


def _ambiguous(sheet: Sheet, others: list[str]) -> InputError:
    line = "source and target" if columns.axes(sheet.names) else 'format = "edges"'
    return InputError(
        f"{sheet.file.path.name} has more than one reading. It may hold {'; or '.join(others)}; "
        f"or an edge list (set {line})."
    )
