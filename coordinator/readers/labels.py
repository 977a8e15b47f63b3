"""Columns of class labels."""

import re
from collections.abc import Sequence

import numpy as np

from hushnet.coordinator.readers.cells import NO_VALUE
from hushnet.coordinator.readers.sheet import FAILED_FORMULA, Sheet
from hushnet.coordinator.readers.text import fold, listing
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.errors import InputError

_POSITIVE_AND_NEGATIVE = [("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no")]
MOST_CLASSES = 1_000


def read_labels(
    sheet: Sheet, columns: Sequence[int], table: TableProblem
) -> tuple[list[str], list[Array]]:
    """The softmax loss's classes, and each column as indices into them, or NaN for no label.

    The logistic loss has no such list. It gets 1 for the positive class, and 0 for any other.
    """
    absent = {_label(code) for code in [*NO_VALUE, *(table.missing or ())]} - {"none"}  # a class
    encoded = [sheet.text(column).combine_chunks().dictionary_encode() for column in columns]
    names: dict[str, str] = {}
    for column, cells in zip(columns, encoded, strict=True):
        for code, cell in enumerate(cells.dictionary.to_pylist()):
            if (label := _label(cell)) in absent:
                continue
            if re.fullmatch(FAILED_FORMULA, label.upper()):
                fault = "is no class. Correct it, or list it in missing = [...]."
                raise sheet.error(cells.indices.index(code).as_py(), column, fault)
            names.setdefault(label, label if _is_whole(label) else cell.strip())
    order = sorted(names, key=lambda label: (int(label) if _is_whole(label) else np.inf, label))
    holds = f"{sheet.file.path.name}, {sheet.title(columns[0])} holds {listing(order, 8)}."
    if table.loss == "logistic":
        usual = (pair[0] for pair in _POSITIVE_AND_NEGATIVE if set(order) <= set(pair))
        positive = next(usual, None) if table.positive is None else _label(table.positive)
        if order and (positive is None or (table.positive is not None and positive not in order)):
            raise InputError(f"{holds} Set positive to the one that the model should predict.")
        classes, index = [], {label: int(label == positive) for label in order}
    elif 2 <= len(order) <= MOST_CLASSES:
        classes, index = [names[label] for label in order], {c: k for k, c in enumerate(order)}
    else:
        raise InputError(f'{holds} loss = "softmax" needs from 2 to {MOST_CLASSES:,} classes.')
    return classes, [
        np.array([index.get(_label(cell), np.nan) for cell in cells.dictionary.to_pylist()], float)[
            np.asarray(cells.indices)
        ]
        for cells in encoded
    ]


def _label(value: object) -> str:
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", fold(str(value)))


def _is_whole(label: str) -> bool:
    return re.fullmatch(r"-?\d{1,18}", label) is not None
