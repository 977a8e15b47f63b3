"""Networks from adjacency, weight and mixing matrices."""

from contextlib import suppress
from typing import Any

import numpy as np
import scipy.io
from scipy.sparse import coo_array, csr_array, issparse

from hushnet.coordinator.readers import columns
from hushnet.coordinator.readers.arrays import parsing, read_mat, read_npy, read_npz
from hushnet.coordinator.readers.cells import (
    NO_VALUE,
    TRUTHS,
    is_fraction,
    is_number,
    read_numbers,
    tidy,
)
from hushnet.coordinator.readers.link_sheet import read_rows, undecided
from hushnet.coordinator.readers.network import MOST_NODES, Network, as_links
from hushnet.coordinator.readers.sheet import Sheet
from hushnet.coordinator.readers.text import extension, listing, read_bytes
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import FileGraph
from hushnet.protocol.errors import InputError

_NO_LINK = ["inf", "-"]  # as a table of distances marks it


def read_matrix(file: FileGraph) -> Network:
    suffix = extension(file.path)
    if suffix not in (".mat", ".npz"):
        suffix = ".mtx" if read_bytes(file.path).startswith(b"%%MatrixMarket") else suffix
        file.refuse(["variable"], "one matrix")
    if suffix not in (".mat", ".npz", ".npy", ".mtx"):
        return _read_text(file)
    file.refuse(["separator", "skip_lines", "header", "decimal"], f"a {suffix} file")
    if suffix == ".npy":
        return from_matrix(file, read_npy(file.path))
    if suffix == ".mtx":
        with parsing(file.path, "Matrix Market") as stream:
            symmetric = b"general" not in stream.readline().lower()
            stream.seek(0)
            matrix = scipy.io.mmread(stream, spmatrix=False)
        return from_matrix(file, matrix, first=1, symmetric=symmetric)
    found = (read_mat if suffix == ".mat" else read_npz)(file.path)
    matrices = {name: value for name, value in found.items() if _is_matrix(value)}
    square = [name for name, value in matrices.items() if value.shape[0] == value.shape[1]]
    if file.variable not in matrices and (file.variable or len(square) != 1):
        options = " or ".join(f'variable = "{name}"' for name in square)
        raise InputError(
            f"{file.path.name} holds {listing(found) or 'nothing'}. "
            + (f"Set {options}." if square else "None of them is a square matrix.")
        )
    name = file.variable or square[0]
    return from_matrix(file, matrices[name]).read_from([name])


def _is_matrix(value: Any) -> bool:
    is_array = issparse(value) or isinstance(value, np.ndarray)
    return is_array and value.ndim == 2 and value.dtype.kind in "biufc"


def is_entry(cell: str) -> bool:
    return is_number(cell) or cell.lower() in (*_NO_LINK, *NO_VALUE, *TRUTHS)


def _row_names(sheet: Sheet) -> int | None:
    """The first or the last column, if it has a row for each of the header's other names."""
    for k in (0, len(sheet.names) - 1) if 1 < len(sheet) < len(sheet.names) else ():
        names = set(map(tidy, sheet.text(k).to_pylist())) - {""}
        others = {tidy(name) for j, name in enumerate(sheet.names) if j != k}
        if len(names & others) == len(sheet) and not any(map(is_fraction, names)):
            return k
    return None


def header_names_rows(file: FileGraph) -> bool:
    """Only a matrix has such a header. A few links under numbered columns can look the same."""
    with suppress(InputError):
        sheet = read_rows(file, columns.names_ends)
        is_small = len(sheet.columns) < 5 and is_number((sheet.names or sheet.row(0))[-1])
        return file.header is not False and not is_small and _has_labels(sheet)
    return False


def _has_labels(sheet: Sheet) -> bool:
    """The first row and column of a symmetric matrix agree too, but may be mere entries."""
    below = sheet if sheet.names else sheet.under_first_row()
    if (k := _row_names(below)) is None or not is_entry(below.row(0)[1]):
        return False
    if not all(map(is_entry, below.names)):
        return True
    blank_corner, blank_diagonal = not below.names[k], not below.row(0)[int(k == 0)]
    counts_up = any(_counts_from(start, below.names[1:]) for start in (0, 1))
    if blank_corner and (counts_up or not blank_diagonal):
        return True
    if blank_corner or (counts_up and len(below) > 2):
        raise undecided(sheet, "the nodes' numbers")
    return False


def _counts_from(start: int, cells: list[str]) -> bool:
    return list(map(tidy, cells)) == [str(start + k) for k in range(len(cells))]


def _read_text(file: FileGraph) -> Network:
    sheet = read_rows(file, lambda cells: False)
    if not sheet.names and (_has_header(sheet) if file.header is None else file.header):
        sheet = sheet.under_first_row()
    n, header = len(sheet), list(map(tidy, sheet.names))
    extra, label = len(sheet.columns) - n, _row_names(sheet)
    names = list(map(tidy, sheet.text(label or 0).to_pylist())) if extra else header
    if (label is None and extra not in (0, 1)) or len(set(names)) < len(names) or not n:
        raise InputError(
            f"{file.path.name} has {n:,} rows of {len(sheet.columns):,} values, and is not a "
            "square matrix of numbers. If its first row names the nodes, set header = true."
        )
    # The columns may be in another order than the rows.
    place = {name: k for k, name in enumerate(header) if k != label}
    entries = range(extra, extra + n) if label is None else [place[name] for name in names]
    values = np.column_stack(read_numbers(sheet, entries, _NO_LINK))
    return from_matrix(file, np.nan_to_num(values), names)


def _has_header(sheet: Sheet) -> bool:
    first = sheet.row(0)
    return len(sheet) > len(first) or not all(map(is_entry, first[1:])) or _has_labels(sheet)


def from_matrix(
    file: FileGraph,
    matrix: Any,
    names: list[str] | None = None,
    first: int = 0,
    symmetric: bool = False,
) -> Network:
    """Every finite entry that is not zero is a link. Nodes without names count from `first`."""
    n = matrix.shape[0]
    if matrix.shape != (n, n) or not 0 < n <= MOST_NODES:
        raise InputError(
            f"{file.path.name} has the shape {matrix.shape}, and a network's matrix is square with "
            f'up to {MOST_NODES:,} rows. For rows of links set format = "edges", and for rows of '
            "positions set range."
        )
    entries = coo_array(matrix, dtype=np.result_type(matrix.dtype, np.float64))
    if file.weights == "file":
        entries.sum_duplicates()
    kept = (entries.data != 0) & (np.isfinite(entries.data) | (file.weights == "file"))
    rows, columns, values = entries.row[kept], entries.col[kept], entries.data[kept]
    names = names or [str(k + first) for k in range(n)]
    if file.weights == "file":
        if np.iscomplexobj(values) or not np.isfinite(values).all():
            raise InputError(f"{file.path.name} has entries that are not real, finite numbers.")
        # W[i, j] is the weight that i gives to what it hears from j.
        directed = bool(abs(entries - entries.T).max() > 1e-12)
        if file.directed is False and directed:
            raise InputError(f"directed = false needs a symmetric matrix, unlike {file.path.name}.")
        return Network(
            names, as_links(np.c_[columns, rows]), directed or bool(file.directed), weights=values
        )
    if file.directed is None and not symmetric and not _is_symmetric(n, rows, columns):
        raise InputError(
            f"The matrix {file.path.name} is not symmetric. Set directed = true if row i, column j "
            "is a link from i to j alone, or directed = false if every link goes both ways."
        )
    return Network(names, as_links(np.c_[rows, columns]), bool(file.directed))


def _is_symmetric(n: int, rows: Array, columns: Array) -> bool:
    pattern = csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(n, n))
    return not (pattern > pattern.T).nnz
