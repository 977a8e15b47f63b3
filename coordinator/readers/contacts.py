"""Time-stamped contacts, cut into windows of equal length."""

from dataclasses import dataclass

import numpy as np

from hushnet.coordinator.readers import columns, released
from hushnet.coordinator.readers.cells import holds_numbers, read_names, read_times
from hushnet.coordinator.readers.extracts import read_extract
from hushnet.coordinator.readers.link_sheet import end_columns, read_link_sheet, read_nodes, shared
from hushnet.coordinator.readers.network import Network
from hushnet.coordinator.readers.reading import Reading
from hushnet.coordinator.readers.sheet import Sheet
from hushnet.coordinator.readers.text import listing
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import ContactsGraph
from hushnet.protocol.errors import InputError

MOST_WINDOWS = 10**9


@dataclass(frozen=True)
class Contacts:
    network: Network  # every contact, with its time
    windows: Array  # ascending, from 0
    links: Array  # the two ends of each contact, in the same order
    window: float

    @property
    def window_count(self) -> int:
        return int(self.windows[-1]) + 1

    def during(self, window: int) -> Array:
        start, stop = np.searchsorted(self.windows, [window, window + 1])
        return self.links[start:stop]


def _read_file(file: ContactsGraph) -> Network:
    times = [columns.key(file.time)] if file.time else columns.TIMES

    def is_header(cells: list[str]) -> bool:
        # Letters alone may be nodes, but beside a time's name they are a header.
        timed = columns.find(cells, times) is not None
        return columns.names_ends(cells) or (timed and bool(file.time or columns.end_pairs(cells)))

    if released.is_copy(file.path):
        sheet, column, ends = released.contact_columns(file, is_header)
        names, links = read_names(sheet, ends)
    else:
        sheet = read_link_sheet(file, is_header)
        ends = end_columns(file, sheet, besides=(column := _time_column(file, sheet)))
        names, links = read_nodes(file, sheet, ends)
    reading = Reading(file.path.name, "contacts", sheet.labels([column, *ends]))
    seconds = read_times(sheet, column, file.time_format)
    return Network(names, links, bool(file.directed), times=seconds, reading=reading)


def _time_column(file: ContactsGraph, sheet: Sheet) -> int:
    if len(sheet.columns) < 3:
        raise InputError(f"{file.path.name} needs three columns: a time and two nodes.")
    if file.time:
        return sheet.index(file.time)
    if (named := columns.find(sheet.names, columns.TIMES)) is not None:
        return named
    if not sheet.names:
        _check_time_is_first(sheet)
        return 0
    ends = end_columns(file, sheet) if file.source or columns.end_pairs(sheet.names) else []
    if len(free := [k for k in columns.unusual(sheet.names) if k not in ends]) != 1:
        raise InputError(
            f"Which column of {file.path.name} is the time? Set time to one of "
            f"{listing(sheet.names)}."
        )
    return free[0]


def read_contacts(file: ContactsGraph) -> Contacts:
    extract = read_extract(file.path)
    network = extract.network(file.directed) if extract else _read_file(file)
    if (times := network.times) is None:
        raise InputError(f'{file.path.name} holds no times. Set kind = "file".')
    steps = np.diff(np.unique(times))
    window = file.window or (float(f"{steps.min():.6g}") if len(steps) else 1.0)
    # Decimal times are inexact, and one on a boundary belongs to the window that it opens.
    slack = 4 * np.spacing(np.abs(times).max())
    windows = np.floor((times - times.min() + slack) / window)
    if windows.max() >= MOST_WINDOWS:
        raise InputError(
            f"window = {window:g} makes over {MOST_WINDOWS:,} epochs. Set a longer one."
        )
    if file.skip_silence:
        windows = np.unique(windows, return_inverse=True)[1].astype(np.float64)
    order = np.argsort(windows, kind="stable")
    return Contacts(network, windows[order].astype(np.int64), network.links[order], window)


def _check_time_is_first(sheet: Sheet) -> None:
    """`t i j` and `i j t` are both in use, and the columns that hold nodes share their values."""

    def ascending(column: int) -> bool:
        if not holds_numbers(sheet, column):
            return False
        return bool((np.diff(read_times(sheet, column, None)) >= 0).all())

    nodes_first = shared(sheet, 0, 1) > 2 * shared(sheet, 1, 2)
    if nodes_first or (holds_numbers(sheet, 0) and not ascending(0) and ascending(2)):
        raise InputError(
            f"The lines of {sheet.file.path.name} may be `node node time` or `time node node`. Set "
            'columns = ["source", "target", "time"] or columns = ["time", "source", "target"].'
        )
