"""LIBSVM tables: a label on each line, and then `index:value` for each feature that is not 0."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from hushnet.coordinator.readers.sheet import Sheet
from hushnet.coordinator.readers.text import listing, read_text
from hushnet.protocol.config.files import SourceFile
from hushnet.protocol.errors import InputError

_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_LINE = rf"^{_NUMBER}(\s+\d{{1,9}}:({_NUMBER}|(?i:nan)))*$"


def read_libsvm(file: SourceFile, features: Sequence[str] | None, most: int) -> Sheet:
    """The columns are `label` and the features' indices: those asked for, or else all."""
    text = read_text(file)
    for remark in ("#.*", r"qid:\d+"):
        text = re.sub(remark, "", text)
    lines = pc.ascii_trim_whitespace(
        pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    )
    numbers = np.flatnonzero(pc.not_equal(lines, "")) + 1
    lines = lines.take(numbers - 1)
    if (row := pc.index(pc.match_substring_regex(lines, _LINE), False).as_py()) >= 0:
        raise InputError(
            f"{file.path.name}, line {numbers[row]}: {listing([lines[row].as_py()])} is not a "
            "label followed by index:value pairs, as in LIBSVM."
        )
    words = pc.ascii_split_whitespace(pc.replace_substring(lines, ":", " "))
    values, starts = words.flatten().cast(pa.float64()).to_numpy(), words.offsets.to_numpy()
    pairs = np.delete(values, starts[:-1])
    indices, bounds = pairs[::2].astype(np.int64), (starts - np.arange(len(starts))) // 2
    # The format counts features from 1, and scikit-learn writes them from 0.
    every = range(indices.min(initial=1), indices.max(initial=0) + 1)
    if features is None and len(every) > most:
        raise InputError(
            f"{file.path.name} has {len(every):,} features, and the limit is {most}. Choose some "
            "with features = [1, 2, 3]."
        )
    wanted = (
        every
        if features is None
        else sorted({int(k) for k in features if k.isdecimal() and int(k) in every})
    )
    matrix = csr_array((pairs[1::2], indices, bounds), shape=(len(lines), every.stop))
    matrix.sum_duplicates()
    if matrix.nnz < len(indices):
        raise InputError(f"A line of {file.path.name} gives one feature twice.")
    dense = [values[starts[:-1]], *matrix[:, list(wanted)].toarray(order="F").T]
    columns = [pa.chunked_array([column]) for column in dense]
    return Sheet(file, ["label", *map(str, wanted)], columns, numbers).require_rows()
