"""A column with the labels of several classes."""

import re
from collections.abc import Sequence

import numpy as np

from hushnet.coordinator.readers.cells import NO_VALUE, _label
from hushnet.coordinator.readers.sheet import FAILED_FORMULA, Sheet
from hushnet.coordinator.readers.text import listing
from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError

MOST_CLASSES = 1_000


def read_labels(
    sheet: Sheet, columns: Sequence[int], missing: Sequence[float | str]
) -> tuple[list[str], list[Array]]:
    """The classes in order, and each column as indices into them, with NaN for a missing label."""
    absent = {_label(code) for code in [*NO_VALUE, *missing]} - {"none"}  # a common class
    encoded = [sheet.text(column).combine_chunks().dictionary_encode() for column in columns]
    names: dict[str, str] = {}
    for column, cells in zip(columns, encoded, strict=True):
        for code, cell in enumerate(cells.dictionary.to_pylist()):
            if (label := _label(cell)) in absent:
                continue
            if re.fullmatch(FAILED_FORMULA, label.upper()):
                raise sheet.error(cells.indices.index(code).as_py(), column, "is no class.")
            names.setdefault(label, label if _is_whole(label) else cell.strip())
    order = sorted(names, key=lambda label: (int(label) if _is_whole(label) else np.inf, label))
    if not 2 <= len(order) <= MOST_CLASSES:
        raise InputError(
            f"{sheet.file.path.name}, {sheet.title(columns[0])} holds {listing(order, 8)}. "
            f'loss = "softmax" needs from 2 to {MOST_CLASSES:,} classes.'
        )
    index = {label: k for k, label in enumerate(order)}
    return [names[label] for label in order], [
        np.array([index.get(_label(cell), np.nan) for cell in cells.dictionary.to_pylist()], float)[
            np.asarray(cells.indices)
        ]
        for cells in encoded
    ]


def _is_whole(label: str) -> bool:
    return re.fullmatch(r"-?\d{1,18}", label) is not None
