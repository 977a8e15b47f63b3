"""Sheets of links, contacts or positions, which may or may not have a header."""

import re
from collections.abc import Collection
from dataclasses import replace

import pyarrow.compute as pc

from coordinator.files.cells import holds_numbers, is_number
from coordinator.files.network import DELIVERY, LATITUDE
from coordinator.files.sheet import FAILED_FORMULA, PARQUET, Sheet, read_sheet
from coordinator.files.text import extension, fold, listing, read_text
from protocol.errors import InputError
from protocol.settings.files import LinkFile

ENDS = [
    ("source", "target"),
    ("source", "destination"),
    ("from", "to"),
    ("src", "dst"),
    ("src", "dest"),
    ("sender", "receiver"),
    ("tx", "rx"),
    ("node1", "node2"),
    ("node_a", "node_b"),
]
LETTERS = [("i", "j"), ("u", "v"), ("x", "y")]  # these can just as well be nodes
NO_NODE = re.compile(r"[-<>=:?]+|nan|null|n/a|<na>", re.IGNORECASE)
# A line that starts as a comment, and a comment after a link. "Room #3" is a name.
COMMENTS = re.compile(rf"^[ \t]*(?!{FAILED_FORMULA})[#%].*|[ \t]#(?:[ \t].*)?$", re.MULTILINE)


def read_link_sheet(file: LinkFile, pairs: Collection[tuple[str, ...]] = ENDS) -> Sheet:
    """A line with one of these groups of names is a header, and so may the first row be."""
    if file.source and file.target:
        pairs = [(fold(file.source), fold(file.target))]

    def is_header(cells: list[str]) -> bool:
        return file.header is not False and _has_pair(cells, pairs)

    text = None
    if extension(file.path) not in PARQUET:
        text = COMMENTS.sub("", read_text(file))
    sheet = read_sheet(file, is_header, text)
    if len(sheet.columns) < 2:
        raise InputError(
            f"{file.path.name} has one value a line ({listing(sheet.row(0))}), and a link needs "
            "two. Set separator, or leave lines out with skip_lines."
        )
    _check_titles(sheet)
    found = bool(sheet.names) and not file.columns
    if not found and (_starts_with_header(sheet) if file.header is None else file.header):
        below = sheet.under_first_row()
        sheet = replace(below, names=sheet.names or below.names)
    if not len(sheet):
        raise InputError(f"{file.path.name} has no rows of data.")
    return sheet


def _check_titles(sheet: Sheet) -> None:
    """What was passed over as a title must not be a link."""
    for line, cells in sheet.above:
        words = re.findall(r"[^\s,;|]+", " ".join(cells))
        adjoins = any(cells[1:]) and line + 1 == sheet.lines[0]
        if adjoins or (len(words) > 1 and _mentions(sheet, [*words[:2], *cells[:2]], 0)):
            raise InputError(
                f"{sheet.file.path.name}, line {line} has {len(cells)} values and may be a title "
                f"or a link; the rows below have {len(sheet.columns)}. Correct it, leave it out "
                f"with skip_lines = [{line}], or set header = false if there is no header."
            )


def end_columns(file: LinkFile, sheet: Sheet, besides: int | None = None) -> list[int]:
    """The columns with a link's two ends: as named, or else the first two."""
    if file.source and file.target:
        return [sheet.index(file.source), sheet.index(file.target)]
    for pair in ENDS + LETTERS[:2]:
        if _has_pair(sheet.names, [pair]):
            return [sheet.index(name) for name in pair]
    unnamed = bool(sheet.names) and not sheet.names[0]  # a data frame's index
    others = (besides, sheet.find(DELIVERY))
    ends = [k for k in range(unnamed, len(sheet.columns)) if k not in others][:2]
    # Both ends are nodes, so columns that share no value may well be something else.
    doubtful = len(sheet.columns) > 2 + (besides is not None) and bool(sheet.names)
    if (
        len(ends) < 2
        or (doubtful and not overlap(sheet, *ends) and sheet.find(["x", *LATITUDE]) is None)
        or (not sheet.names and _nodes_lie_further(sheet, ends, besides))
    ):
        raise InputError(
            f"Which columns of {file.path.name} are a link's ends? Set source and target to two "
            f"of {listing(sheet.names or sheet.row(0))}."
            + ("" if sheet.names else " First name the columns with columns = [...].")
        )
    return ends


def _nodes_lie_further(sheet: Sheet, ends: list[int], besides: int | None) -> bool:
    """As in `a -> b` and `e 1 2`, a row number before the ends, or a list of neighbours."""
    further = [k for k in range(len(sheet.columns)) if k not in (*ends, besides)]
    words = [k for k in ends if not holds_numbers(sheet, k)]
    if further and len(sheet) > 2 and any(len(pc.unique(sheet.text(k))) == 1 for k in words):
        return True
    return any(
        overlap(sheet, k, end) for k in further if not holds_numbers(sheet, k) for end in words
    )


def check_nodes(file: LinkFile, sheet: Sheet, ends: list[int], names: list[str]) -> None:
    """What is left of another notation, or of a missing value, must not become a node."""
    headers = {sheet.names[k] for k in ends} if sheet.names and not file.columns else set()
    repeated = headers if headers <= set(names) and max(map(len, headers), default=0) > 1 else ()
    for name in names:
        unpaired = any(name.count(left) != name.count(right) for left, right in ("()", "[]"))
        if name in repeated or (not file.source and (unpaired or NO_NODE.fullmatch(name))):
            for column in ends:
                if (row := pc.index(sheet.text(column), name).as_py()) >= 0:
                    advice = (
                        f"Correct it, or leave it out with skip_lines = [{sheet.lines[row]}]."
                        if name in repeated
                        else "Save one bare link a line or, if it is a node, set source and target."
                    )
                    raise sheet.error(row, column, f"does not look like a node. {advice}")


def overlap(sheet: Sheet, one: int, other: int) -> int:
    """How many distinct values two columns share."""
    return int(pc.sum(pc.is_in(pc.unique(sheet.text(one)), sheet.text(other))).as_py())


def _has_pair(cells: Collection[str], pairs: Collection[tuple[str, ...]]) -> bool:
    names = set(map(fold, cells))
    return any(names.issuperset(pair) for pair in pairs)


def _mentions(sheet: Sheet, cells: Collection[str], from_row: int) -> bool:
    return any(
        pc.index(column[from_row:], cell).as_py() >= 0
        for column in sheet.columns[:3]
        for cell in cells
        if cell
    )


def _starts_with_header(sheet: Sheet) -> bool:
    first, rest = sheet.row(0), sheet.under_first_row()
    if not len(rest):
        return False
    counts = first[0].isdecimal() and first[1:] == [str(len(rest))]
    if counts and int(first[0]) > 2 and not _mentions(sheet, first[:1], 1) and not sheet.above:
        raise _undecided(sheet, "the counts of nodes and links")
    if not first[0] and len(first) > 2:  # a data frame with its index
        return True
    words = [k for k, cell in enumerate(first) if cell and not is_number(cell)]
    if _mentions(sheet, [first[k] for k in words], 1):
        return False
    if len(words) == len(first):
        if any(holds_numbers(rest, k) for k in words) or _has_pair(first, ENDS + LETTERS):
            return True
        if any(len(cell) > 2 or len(cell) != len(rest.row(0)[0]) for cell in first):
            raise _undecided(sheet, "a header")
    return False


def _undecided(sheet: Sheet, meaning: str) -> InputError:
    return InputError(
        f"{sheet.file.path.name}, line {sheet.lines[0]}: {listing(sheet.row(0))} may be {meaning}, "
        "or a link between nodes that have no other. Set header = true to leave it out, or "
        "header = false to keep it."
    )
