"""Sheets of positions. Their nodes have no links until a range is applied."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushnet.coordinator.readers import columns
from hushnet.coordinator.readers.cells import (
    can_name_rows,
    holds_numbers,
    read_names,
    read_numbers,
    refuse_totals,
)
from hushnet.coordinator.readers.link_sheet import read_link_sheet
from hushnet.coordinator.readers.network import LONGITUDE, Network, as_links
from hushnet.coordinator.readers.sheet import Sheet
from hushnet.protocol.config.files import FileGraph
from hushnet.protocol.errors import InputError


def read_positions(file: FileGraph) -> Network:
    if file.range is None:
        raise InputError("Positions need range, the distance within which nodes are linked.")
    sheet = read_link_sheet(file, lambda cells: bool(columns.axes(cells)))
    if not sheet.names and len(sheet.columns) == 3 and _may_start_with_x(sheet):
        raise InputError(
            f"The first column of {file.path.name} may be a name or x. "
            'Set columns = ["name", "x", "y"] or columns = ["x", "y", "z"].'
        )
    sheet = with_default_names(sheet)
    if not (axes := columns.axes(sheet.names)):
        raise InputError(
            f"range needs columns x and y, or latitude and longitude, in {file.path.name}. "
            'Name all of its columns, such as columns = ["name", "x", "y", "z"].'
        )
    return positions_in(sheet, _name_column(file, sheet, axes), axes)


def with_default_names(sheet: Sheet) -> Sheet:
    """Without a header, the columns are `x y` or `name x y`."""
    default = {2: ["x", "y"], 3: ["name", "x", "y"]}.get(len(sheet.columns), [])
    return replace(sheet, names=sheet.names or default)


def _may_start_with_x(sheet: Sheet) -> bool:
    """Numbers that name the rows are whole, and count up or stand beside decimals."""
    if not holds_numbers(sheet, 0):
        return False
    firsts, seconds = (sheet.text(k).to_pylist() for k in (0, 1))
    if not can_name_rows(sheet, 0) or not all(map(str.isdecimal, firsts)):
        return True
    has_gaps = np.ptp(np.array(firsts, float)) >= len(firsts)
    return bool(has_gaps) and all(cell.lstrip("-").isdecimal() for cell in seconds)


def _name_column(file: FileGraph, sheet: Sheet, axes: Sequence[int]) -> int | None:
    if file.name is not None:
        return sheet.index(file.name) if file.name else None
    if (usual := columns.find(sheet.names, columns.NODE_NAMES)) is not None:
        return usual
    free = [k for k in columns.unusual(sheet.names) if k not in axes and can_name_rows(sheet, k)]
    # A column of numbers after the coordinates is a measurement.
    if len(free := [k for k in free if k < min(axes) or not holds_numbers(sheet, k)]) > 1:
        options = " or ".join(f'name = "{sheet.names[k]}"' for k in free)
        raise InputError(
            f"Which column of {file.path.name} names the nodes? Set {options}, "
            'or name = "" to number the rows.'
        )
    # A data frame's index is the last choice.
    return free[0] if free else 0 if 0 not in axes and can_name_rows(sheet, 0) else None


def positions_in(sheet: Sheet, label: int | None, axes: Sequence[int]) -> Network:
    names, order = [str(k) for k in range(len(sheet))], np.arange(len(sheet))
    if label is not None:
        names, codes = read_names(sheet, [label])
        order = np.unique(codes, return_index=True)[1]
        if len(names) < len(sheet):
            row = np.setdiff1d(np.arange(len(sheet)), order)[0]
            raise sheet.error(row, label, "has a position already. Correct it, or set name.")
    refuse_totals(sheet, coordinates := read_numbers(sheet, axes))
    geographic = columns.key(sheet.names[axes[0]]) in LONGITUDE
    network = Network(names, as_links([])).placed(np.column_stack(coordinates)[order], geographic)
    return network.read_from(sheet.labels(axes if label is None else [label, *axes]))
