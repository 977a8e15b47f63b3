"""Sheets of links, contacts or positions, which may or may not have a header."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushnet.coordinator.readers import columns
from hushnet.coordinator.readers.arrays import read_npy
from hushnet.coordinator.readers.cells import has_fractions, holds_numbers, is_number, read_names
from hushnet.coordinator.readers.sheet import (
    FAILED_FORMULA,
    PARQUET,
    HeaderTest,
    RaggedError,
    Sheet,
    read_delimited,
    read_parquet,
)
from hushnet.coordinator.readers.text import extension, fold, listing, read_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import LinkFile
from hushnet.protocol.errors import InputError

# An arrow, a missing value, a whole list of neighbours in one cell, or half of a pair of brackets.
NO_NODE = re.compile(
    r"(?i)[-<>=:?]+|nan|null|n/a|<na>|\d+([ ;,|]+\d+)+|\[.*,.*\]|[(\[{][^)\]}]*|[^(\[{]*[)\]}]|\{\}"
)
# A line that starts as a comment, and a comment after a link. "Room #3" is a name.
COMMENTS = re.compile(rf"(?m)^[ \t]*(?!{FAILED_FORMULA})(?:[#%]|```).*|[ \t]#(?:[ \t].*)?$")


def read_rows(file: LinkFile, is_usual: HeaderTest) -> Sheet:
    """The sheet has names only if a line has usual ones, or those that the scenario gives."""

    def is_header(cells: list[str]) -> bool:
        if file.source and file.target:
            found = {fold(file.source), fold(file.target)} <= set(map(fold, cells))
        else:  # `node1` may be a node's name too, and then it comes up again.
            numbered = (cell for cell in cells if columns.NUMBERED.fullmatch(columns.key(cell)))
            found = is_usual(cells) and all(text.count(cell) == 1 for cell in numbered)
        return found and file.header is not False

    def keep_header(comment: re.Match[str]) -> str:
        """numpy.savetxt and SNAP write the header as a comment. Prose has other words too."""
        words = re.findall(r"[^\s#,;|]+", comment[0])
        is_one = comment[0].startswith("# ") and all(map(columns.is_usual, words))
        return comment[0] if is_one and is_header(words) else ""

    if extension(file.path) in PARQUET:
        return read_parquet(file)
    if extension(file.path) == ".npy":
        values = [pa.chunked_array([column]) for column in read_npy(file.path).T]
        if file.columns and len(file.columns) != len(values):
            raise InputError(f"{file.path.name} needs {len(values)} names in columns.")
        return Sheet(file, file.columns or [], values, np.arange(len(values[0])) + 1)
    text = read_text(file)
    end = text.find("\n", max(0, *map(text.rfind, "#%`"))) + 1 or len(text)
    return read_delimited(file, is_header, COMMENTS.sub(keep_header, text[:end]) + text[end:])


def read_link_sheet(file: LinkFile, is_usual: HeaderTest) -> Sheet:
    """The rows, with a first row of unusual names as their header."""
    sheet = read_rows(file, is_usual)
    if len(sheet.columns) < 2:
        raise RaggedError(f"{file.path.name} has one value a line, and needs two. Set separator.")
    for line, cells in sheet.above:
        words = re.findall(r"[^\s,;|]+", " ".join(cells))
        adjoins = any(cells[1:]) and line + 1 == sheet.lines[0]
        if adjoins or (len(words) > 1 and sheet.mentions([*words[:2], *cells[:2]])):
            raise RaggedError(
                f"{file.path.name}, line {line} may be a title or a link. It has {len(cells)} "
                f"values, and the rows below have {len(sheet.columns)}. Start a title with #, or "
                "set header = false if there is no header."
            )
    if sheet.separator is None or (sheet.names and not file.columns):
        return sheet
    if _starts_with_names(sheet) if file.header is None else file.header:
        below = sheet.under_first_row().require_rows()
        return replace(below, names=file.columns or below.names)
    return sheet


def _starts_with_names(sheet: Sheet) -> bool:
    """A header has the blank corner of a data frame, or words that cannot be a link's."""
    first, rest = sheet.row(0), sheet.under_first_row()
    if not len(rest):
        return False
    if not first[0] and len(first) > 2:
        return True
    if not any(map(is_number, first)) and not rest.mentions(first):
        usual = columns.end_pairs(first) or columns.axes(first)
        if usual or any(holds_numbers(rest, k) for k, cell in enumerate(first) if cell):
            return True
        if any(len(cell) > 2 or len(cell) != len(rest.row(0)[0]) for cell in first):
            raise undecided(sheet, "a header")
    if not sheet.above and _may_be_counts(first, rest):
        raise undecided(sheet, "the counts of nodes and links")
    if first == ["0", "1"] and len(rest.row(0)[0]) > 1 and not rest.mentions(first):
        raise undecided(sheet, "the header of a data frame")
    return False


def _may_be_counts(first: list[str], rest: Sheet) -> bool:
    """`nodes links`, or `rows columns entries`, which no later node's number exceeds."""
    if not first[0].isdecimal() or first[-1] != str(len(rest)) or set(first[1:-1]) - {first[0]}:
        return False
    nodes = {name for k in (0, 1) for name in pc.unique(rest.text(k)).to_pylist()}
    return int(first[0]) > 2 and all(n.isdecimal() and int(n) <= int(first[0]) for n in nodes)


def undecided(sheet: Sheet, meaning: str) -> InputError:
    return InputError(
        f"{sheet.file.path.name}, line {sheet.lines[0]}: {listing(sheet.row(0))} may be {meaning}, "
        "or data. Set header = true for the first reading, or header = false for the second."
    )


def end_columns(file: LinkFile, sheet: Sheet, besides: int | None = None) -> list[int]:
    """The columns with a link's two ends. Their place counts only if there is no header."""
    if file.source and file.target:
        return [sheet.index(file.source), sheet.index(file.target)]
    if not sheet.names:
        return [k for k in range(3) if k != besides][:2]
    if len(pairs := columns.end_pairs(sheet.names)) == 1:
        return list(pairs[0])
    if not pairs:  # Under unusual names, the first two are the ends unless another pair can be.
        free = [k for k in columns.unusual(sheet.names) if k != besides][:12]
        whole = [k for k in free if not has_fractions(sheet, k)]
        overlaps = {pair: shared(sheet, *pair) for pair in combinations(whole, 2)}
        least = max(overlaps.values(), default=0) / 3
        pairs = [pair for pair, overlap in overlaps.items() if overlap >= least]
        if pairs == [tuple(free[:2])] and (least or len(free) == 2):
            return free[:2]
    pairs.sort(key=lambda pair: -shared(sheet, *pair))
    options = [f'source = "{sheet.names[a]}" and target = "{sheet.names[b]}"' for a, b in pairs[:2]]
    raise InputError(
        f"Which columns of {file.path.name} are a link's ends? It has {listing(sheet.names)}. "
        f"Set {', or '.join(options) or 'source and target'}."
    )


def shared(sheet: Sheet, one: int, other: int) -> float:
    """The share of two columns' distinct values that are in both."""
    ones, others = pc.unique(sheet.text(one)), pc.unique(sheet.text(other))
    both = int(pc.sum(pc.is_in(ones, others)).as_py())
    return both / (len(ones) + len(others) - both)


def read_nodes(file: LinkFile, sheet: Sheet, ends: Sequence[int]) -> tuple[list[str], Array]:
    """The names and the links. A repeated header, or another notation, must not become nodes."""
    names, links = read_names(sheet, ends)
    header = [sheet.names[k] for k in ends] if sheet.names and not file.columns else []
    if len("".join(header)) > 2 and set(header) <= set(names):
        row = int((links[:, 0] == names.index(header[0])).argmax())
        if [names[k] for k in links[row]] == header:
            advice = f"Leave the line out with skip_lines = [{sheet.lines[row]}]."
            raise sheet.error(row, ends[0], f"repeats the header. {advice}")
    if not file.source and (name := next(filter(NO_NODE.fullmatch, names), None)):
        row, place = np.argwhere(links == names.index(name))[0]
        advice = "Save one bare link a line, or name the ends with columns, source and target."
        raise sheet.error(row, ends[place], f"does not look like a node. {advice}")
    return names, links
