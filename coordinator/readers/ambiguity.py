"""Refuses a file that is an edge list only by default, if it can be something else too."""

import re
from collections.abc import Iterator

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
    "graphml": r"<[\s\S]*graphml",
    "node-link": r'\{\s*"',
    "gml": r"(Creator.*\s*)?graph\s*\[",
    "matpower": r"function\s",
    "matrix": "%%MatrixMarket",
}


def refuse_other_syntax(file: FileGraph, start: str) -> None:
    for kind, opening in _OPENINGS.items():
        if not file.format and re.match(rf"\s*({opening})", start):
            raise InputError(f'{file.path.name} is not an edge list. Set format = "{kind}".')


def refuse_other_layouts(sheet: Sheet) -> None:
    if not columns.end_pairs(sheet.names) and (others := [*dict.fromkeys(_other_layouts(sheet))]):
        raise _ambiguous(sheet, others)


def _other_layouts(sheet: Sheet) -> Iterator[str]:
    rows, width = len(sheet), len(sheet.columns)
    fractional = [has_fractions(sheet, k) for k in range(min(width, 3))]
    if columns.axes(sheet.names) or (any(fractional[:2]) and not sheet.names):
        yield _POSITIONS
    if width == 2 or _only_third_has_decimals(sheet):
        return
    square = 2 < rows <= len(columns.unusual(sheet.names)) if sheet.names else rows <= width + 1
    numeric = all(map(is_entry, sheet.row(-1)[1:]))
    if square and rows >= width - 1 and numeric and fractional != [False, False, True]:
        yield 'a matrix (set format = "matrix")'
    if sheet.names or fractional[1]:
        return
    distinct = can_name_rows(sheet, 0)
    first_two, next_two = shared(sheet, 0, 1), shared(sheet, 1, 2)
    # The two ends of links share many values, and a node does not meet itself.
    meets_itself = pc.any(pc.equal(sheet.text(1), sheet.text(2))).as_py()
    further = not fractional[2] and (first_two <= next_two or (next_two and not meets_itself))
    if (distinct or further) and holds_numbers(sheet, 1) and holds_numbers(sheet, 2):
        yield _POSITIONS
    if distinct and not fractional[2] and (next_two or shared(sheet, 0, 2)):
        yield ADJACENCY
    if further:
        yield 'contacts, as `time node node` (set kind = "contacts")'
        names = '", "'.join(["id", "source", "target", *map(str, range(4, width + 1))][:12])
        yield f'links that start with an id (set columns = ["{names}"{", …" * (width > 12)}])'


def _only_third_has_decimals(sheet: Sheet) -> bool:
    """A weight has decimals, and a node has none."""
    pointed = [
        pc.any(pc.match_substring_regex(sheet.text(k)[:1000], r"^-?\d*[.,]\d+(e.*)?$")).as_py()
        for k in range(3)
    ]
    return pointed == [False, False, True]


def refuse_coordinates(sheet: Sheet, network: Network) -> None:
    """Taken as links, whole coordinates join nodes to themselves, or scatter them in parts."""
    n, (ones, others) = len(network.names), network.links.T
    loops = len(set(ones[ones == others]))
    numbers = [int(name) for name in network.names if re.fullmatch(r"-?\d+", name)]
    gaps = len(numbers) == n and max(numbers) - min(numbers) >= n
    named = len(sheet.columns) > 2 and holds_numbers(sheet, 1) and can_name_rows(sheet, 0)
    if len(sheet.columns) > 2 and not holds_numbers(sheet, 2):
        return
    parts = connected_components(coo_array((ones + 1, (ones, others)), (n, n)), directed=False)[0]
    if (len(numbers) == n and loops > 1) or ((gaps or named) and (loops or parts > 1)):
        raise _ambiguous(sheet, [_POSITIONS])


def _ambiguous(sheet: Sheet, others: list[str]) -> InputError:
    line = "source and target" if columns.axes(sheet.names) else 'format = "edges"'
    return InputError(
        f"{sheet.file.path.name} has more than one reading. It may hold {'; or '.join(others)}; "
        f"or an edge list (set {line})."
    )
