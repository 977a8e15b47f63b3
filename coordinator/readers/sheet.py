"""Delimited text and Parquet, as named columns that remember which line each row came from."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from hushnet.coordinator.readers.text import fold, listing, read_bytes
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import SourceFile
from hushnet.protocol.errors import InputError

# A comma is often part of a value in a file that uses one of the first three, and a space in any.
SEPARATORS = "\t;|, "
PARQUET = {".parquet", ".pq"}
# What a spreadsheet leaves in a cell whose formula failed. Such a line is data, not a comment.
FAILED_FORMULA = r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)"
_COMMENT = re.compile(rf"\s*(?!{FAILED_FORMULA})(#|%|```)")
_FIGURES = re.compile(r"[-+]?[.,]?\d[-+.,\deE]*")
_SPACES = " \t\0\xa0"
_LINE = re.compile(r"(.*)\n?")
_LINES_SEARCHED = 200

HeaderTest = Callable[[list[str]], bool]


class RaggedError(InputError):
    """The lines do not all have the same number of values."""


@dataclass(frozen=True)
class Sheet:
    file: SourceFile
    names: list[str]  # empty if no header was found
    columns: list[pa.ChunkedArray]
    lines: Array
    separator: str | None = None  # None for Parquet
    above: Sequence[tuple[int, list[str]]] = ()  # titles and the like, with their lines
    decimal: str | None = None  # the mark of the columns that were parsed as numbers
    released: bool = False  # The file is in a run that version 0.1.0 stored.

    def __len__(self) -> int:
        return len(self.lines)

    def find(self, names: Iterable[str]) -> int | None:
        """The column with the first of these names that the header has."""
        for name in names:
            found = [k for k, own in enumerate(self.names) if own == name]
            found = found or [k for k, own in enumerate(self.names) if fold(own) == fold(name)]
            if len(found) > 1:
                raise InputError(f"{self.file.path.name} has several columns named {name!r}.")
            if found:
                return found[0]
        return None

    def index(self, name: str) -> int:
        found = self.find([name])
        if found is not None:
            return found
        raise InputError(
            f"{self.file.path.name} has no column {name!r}. It starts with "
            f"{listing(self.names or self.row(0))}. If it has no header, name its columns with "
            "columns = [...]; if they are split wrongly, set separator."
        )

    def text(self, column: int, count: int | None = None) -> pa.ChunkedArray:
        try:
            cells = self.columns[column][:count].cast(pa.string())
            return cells.fill_null("") if cells.null_count else cells
        except pa.ArrowException as error:
            raise InputError(f"{self.file.path.name}, {self.title(column)}: {error}") from error

    def row(self, row: int) -> list[str]:
        return [str(column[row].as_py()) for column in self.columns]

    def mentions(self, cells: Iterable[str]) -> bool:
        """Whether one of these cells is in the first three columns, where names usually are."""
        wanted = pa.array(filter(None, cells), pa.string())
        texts = (column for column in self.columns[:3] if pa.types.is_string(column.type))
        return any(pc.any(pc.is_in(column, wanted)).as_py() for column in texts)

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"

    def labels(self, columns: Iterable[int]) -> list[str]:
        return [self.names[k] or "index" if self.names else f"column {k + 1}" for k in columns]

    def error(self, row: int, column: int, fault: str) -> InputError:
        place = f"{'line' if self.separator else 'row'} {self.lines[row]}, {self.title(column)}"
        value = listing([self.columns[column][row].as_py()])
        return InputError(f"{self.file.path.name}, {place}: {value} {fault}")

    def under_first_row(self) -> "Sheet":
        columns = [column[1:] for column in self.columns]
        return replace(self, names=self.row(0), columns=columns, lines=self.lines[1:])

    def require_rows(self) -> "Sheet":
        if not len(self):
            raise InputError(f"{self.file.path.name} has no rows of data.")
        return self


def read_parquet(file: SourceFile) -> Sheet:
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(read_bytes(file.path)))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path.name} is not valid Parquet: {error}") from error
    lines = np.setdiff1d(np.arange(1, len(table) + 1), file.skip_lines, assume_unique=True)
    return Sheet(file, table.column_names, table.take(lines - 1).columns, lines).require_rows()


def find_separator(file: SourceFile, line: str, rows: Sequence[str]) -> str:
    """The separator of one line, among those that at least half of the rows have."""
    sniffer = csv.Sniffer()
    sniffer.preferred = [s for s in SEPARATORS if 2 * sum(s in row for row in rows) >= len(rows)]
    unquoted = re.sub(r'"[^"]*"|["\']', "q", line[:2000].strip(" "))
    try:
        return file.separator or sniffer.sniff(unquoted, "".join(sniffer.preferred)).delimiter
    except csv.Error:  # The line holds one value, or tabs and spaces are mixed.
        return " "


def split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
    return [cell.strip() for cell in next(cells, [])]


def read_delimited(
    file: SourceFile, is_header: HeaderTest, text: str, words: Collection[str] | None = None
) -> Sheet:
    """The rows below the line that `is_header`, or all rows if there is no such line.

    The cells are text. If `words` lists the columns that must be text, others may be numbers.
    """
    lines = enumerate((found[1] for found in _LINE.finditer(text)), 1)
    head = dict(islice(((n, line) for n, line in lines if line.strip(SEPARATORS)), _LINES_SEARCHED))
    header, separator = _find_header(file, head, is_header)
    rows = {n: split(line, separator) for n, line in head.items() if not _COMMENT.match(line)}
    body = [n for n in rows if n > header]
    while not header and len(body) > 1 and _is_title(rows[body[0]], apart=body[1] > body[0] + 1):
        del body[0]
    # A tie goes to the later rows, because titles come first.
    width = mode(len(rows[n]) for n in reversed(body)) if body else 1
    first = header + 1 if header else next((n for n in body if len(rows[n]) == width), 1)
    # R's write.table gives the row names no field in the header. It quotes names by default.
    if not header and len(top := rows.get(first - 1, [])) == width - 1 > 1:
        labels = [rows[n][0] for n in body if n >= first]
        header = first - 1 if head[first - 1][0] == '"' or top[: len(labels)] == labels else 0
    above = [(n, cells) for n, cells in rows.items() if n < (header or first)]
    for line, cells in above:
        if _mostly_figures(cells) and (not header or len(cells) == width):
            raise RaggedError(
                f"{file.path.name}, line {line} has {len(cells)} values, and is above the header "
                f"or the rows of {width}. Correct it or move it."
            )
    names = file.columns or (split(head[header].removeprefix("# "), separator) if header else [])
    mark, floats = _plain_decimals(file, [rows[n] for n in body if len(rows[n]) == width])
    # R's row names move each name by one column.
    texts = {
        k + j
        for k, name in enumerate(names)
        if fold(name) in (words or ())
        for j in (0, width - len(names))
    }
    floats = floats - texts if header and words is not None else set()
    try:
        columns, numbers = _parse(file, text, first, separator, width, floats, mark)
    except InputError:  # Parsing numbers at once is quicker, but only text can show a cell's fault.
        columns, numbers = _parse(file, text, first, separator, width, floats := set(), mark)
    sheet = Sheet(
        file, [], columns, numbers, separator, above, mark if floats else None
    ).require_rows()
    used = next(k for k in range(width, 0, -1) if pc.any(_filled(columns[k - 1])).as_py())
    like_r = header and (separator != "," or head[header][0] == '"')
    if like_r and used == len(names) + 1 and len(pc.unique(columns[0])) == len(sheet):
        names = ["", *names]
    named = max((k + 1 for k, name in enumerate(names) if name), default=0)
    if names and (named > width or used > len(names)):
        raise InputError(
            f"{file.path.name} has {named} column names, but line {numbers[0]} has {width} values. "
            "Set separator, or quote the names and numbers that contain it."
        )
    return replace(sheet, names=names[: max(named, used)], columns=columns[: max(named, used)])


def _find_header(file: SourceFile, head: dict[int, str], is_header: HeaderTest) -> tuple[int, str]:
    """The number of the line that names the wanted columns, or else 0, and the separator."""
    last = [line for line in head.values() if not _COMMENT.match(line)][-5:] or [""]
    found = []
    for number, line in () if file.columns else head.items():
        separator = find_separator(file, line, last)
        # numpy.savetxt writes the header as a comment.
        if is_header(cells := split(line.removeprefix("# "), separator)):
            # A title, a comment or a row can mention a column too, so the best fit is the header.
            width = mode(len(split(row, separator)) for row in reversed(last))
            misfit, commented = abs(width - sum(map(bool, cells))), line.startswith("# ")
            rank = _mostly_figures(cells), commented, not any(cells[1:]), separator == " ", misfit
            if not (commented and misfit):
                found.append((rank, number, separator))
            if not any(rank):
                break
    if found:
        return min(found)[1:]
    separator = mode(find_separator(file, row, last) for row in reversed(last))
    mixed = any("\t" not in row and len(row.split()) == len(last[-1].split()) for row in last)
    return 0, file.separator or (" " if separator == "\t" and mixed else separator)


def _is_title(cells: list[str], apart: bool) -> bool:
    """A spreadsheet pads a title to the width of the rows."""
    is_text = not any(cells[1:]) and not _FIGURES.match(cells[0])
    return is_text and (apart or cells[0].startswith("sep="))


def _mostly_figures(cells: list[str]) -> bool:
    figures = sum(_FIGURES.fullmatch(cell) is not None for cell in cells)
    return figures > 1 and 2 * figures >= sum(map(bool, cells))


def _plain_decimals(file: SourceFile, rows: list[list[str]]) -> tuple[str, set[int]]:
    """A decimal mark, and the columns that start with numbers in which it cannot mean thousands."""
    starts = ["\n".join(["", *cells]) for cells in zip(*rows[:20], strict=True)]
    for mark in file.decimal or ".,":
        plain, shows = (
            rf"(\n(NA|[-+]?\d+([{mark}]\d+)?([eE][-+]?\d+)?)?)+",
            rf"(?m)[{mark}](?!\d{{3}}$)\d",
        )
        found = {k for k, s in enumerate(starts) if re.fullmatch(plain, s) and re.search(shows, s)}
        if found:
            break
    return mark, found


def _filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(column, "") if column.type == pa.string() else column.is_valid()


def _parse(
    file: SourceFile, text: str, first: int, separator: str, width: int, floats: set[int], mark: str
) -> tuple[list[pa.ChunkedArray], Array]:
    """The cells from line `first` on, and the line of each row that is not empty."""
    odd: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        odd.append(row)
        return "error" if row.text.strip(SEPARATORS) and not _COMMENT.match(row.text) else "skip"

    text = text if text.endswith("\n") else text + "\n"
    text = _single_spaced(text) if separator == " " else text
    # A large file is not copied again, and only its rows are searched.
    start = next(islice((line.start() for line in _LINE.finditer(text)), first - 1, None))

    def rows_have(characters: str) -> bool:
        return any(text.find(character, start) >= 0 for character in characters)

    types = {str(k): pa.float64() if k in floats else pa.string() for k in range(width)}
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(memoryview(text.encode())[len(text[:start].encode()) :] or b"\n"),
            pyarrow.csv.ReadOptions(column_names=[*types], use_threads=False, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=rows_have('"'),
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=types, check_utf8=False, decimal_point=mark, null_values=["", "NA"]
            ),
        )
    except pa.ArrowException as error:
        if not odd:
            raise InputError(f"{file.path.name}: {error}. Is a quote left open?") from error
        row, line = odd[-1], first + odd[-1].number - 1
        is_prose = row.actual_columns == 1 and " " in row.text and not _FIGURES.match(row.text)
        raise RaggedError(
            f"{file.path.name}, line {line}: {listing([row.text])} has {row.actual_columns} values "
            f"where other rows have {width}. Correct it, or set separator (taken as {separator!r})."
            + (f" If it is a remark, set skip_lines = [{line}]." if is_prose else "")
        ) from error
    columns, texts = table.columns, [k for k in range(width) if k not in floats]
    numbers = first + np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd])
    if spans_lines := rows_have('"') and len(table) + len(odd) < text.count("\n", start):
        whole_row = rf"\n([^\n]*\x{ord(separator):02x}){{{min(width - 1, 20)}}}"
        for k in texts:
            if len(lines := numbers[pc.match_substring_regex(columns[k], whole_row).to_numpy()]):
                raise InputError(f"{file.path.name}, line {lines[0]}: a quote is left open.")
    if spans_lines or rows_have(_SPACES.replace(separator, "")):
        for k in texts:
            columns[k] = pc.utf8_trim(columns[k], _SPACES + '\n"')
    kept = _filled(columns[0]).to_numpy()
    for column in columns[1:] if not kept.all() else ():
        kept |= _filled(column).to_numpy()
    if 0 in texts and rows_have("#"):
        kept &= ~pc.match_substring_regex(columns[0], "^#( |$)").to_numpy()
    return columns if kept.all() else [column.filter(kept) for column in columns], numbers[kept]


def _single_spaced(text: str) -> str:
    text = text.replace("\t", " ").replace("\xa0", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    return text.replace(" \n", "\n").replace("\n ", "\n").removeprefix(" ")
