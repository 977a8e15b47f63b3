"""Delimited text and Parquet, as named columns that remember which line each row came from."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from coordinator.files.text import extension, fold, listing, read_bytes, read_text
from protocol.arrays import Array
from protocol.errors import InputError
from protocol.settings.files import SourceFile

# A comma is often part of a value in a file that uses one of the first three, and a space in any.
SEPARATORS = "\t;|, "
LINES_SEARCHED = 200
PARQUET = {".parquet", ".pq"}
# What a spreadsheet leaves in a cell whose formula failed. Such a line is data, not a comment.
FAILED_FORMULA = r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)"
COMMENT = re.compile(rf"\s*(?!{FAILED_FORMULA})(#|%|```)")

FIGURES = re.compile(r"[-+]?[.,]?\d[-+.,\deE]*")

HeaderTest = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Sheet:
    file: SourceFile
    names: list[str]  # empty if no header was found
    columns: list[pa.ChunkedArray]
    lines: Array
    separator: str | None = None  # None for Parquet
    above: Sequence[tuple[int, list[str]]] = ()  # titles and the like, with their lines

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

    def text(self, column: int) -> pa.ChunkedArray:
        try:
            return self.columns[column].cast(pa.string()).fill_null("")
        except pa.ArrowException as error:
            raise InputError(f"{self.file.path.name}, {self.title(column)}: {error}") from error

    def row(self, row: int) -> list[str]:
        return [str(column[row].as_py()) for column in self.columns]

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"

    def error(self, row: int, column: int, fault: str) -> InputError:
        place = f"{'line' if self.separator else 'row'} {self.lines[row]}, {self.title(column)}"
        value = listing([self.columns[column][row].as_py()])
        return InputError(f"{self.file.path.name}, {place}: {value} {fault}")

    def under_first_row(self) -> "Sheet":
        columns = [column[1:] for column in self.columns]
        return replace(self, names=self.row(0), columns=columns, lines=self.lines[1:])


def read_sheet(file: SourceFile, is_header: HeaderTest, text: str | None = None) -> Sheet:
    """Read the rows below the first line that `is_header`, or all rows if there is none."""
    if extension(file.path) in PARQUET:
        sheet = _read_parquet(file)
    else:
        sheet = _read_delimited(file, is_header, read_text(file) if text is None else text)
    if not len(sheet):
        raise InputError(f"{file.path.name} has no rows of data.")
    return sheet


def _read_parquet(file: SourceFile) -> Sheet:
    try:
        table = pyarrow.parquet.read_table(pa.BufferReader(read_bytes(file.path)))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path.name} is not valid Parquet: {error}") from error
    lines = np.setdiff1d(np.arange(1, len(table) + 1), file.skip_lines, assume_unique=True)
    return Sheet(file, table.column_names, table.take(lines - 1).columns, lines)


def _read_delimited(file: SourceFile, is_header: HeaderTest, text: str) -> Sheet:
    lines = text.split("\n")
    for number in file.skip_lines:
        if number > len(lines):
            raise InputError(f"skip_lines has {number}, past the end of {file.path.name}.")
        lines[number - 1] = ""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip("\t;|, "))
    head = dict(islice(filled, LINES_SEARCHED))
    separator, header, first, width = _layout(file, head, is_header)
    above = [(n, _cells(line, separator)) for n, line in head.items() if n < (header or first)]
    for line, cells in above:
        like_a_row = _mostly_figures(cells) and (not header or len(cells) == width)
        if like_a_row and not COMMENT.match(head[line]):
            raise InputError(
                f"{file.path.name}, line {line} has {len(cells)} values, and is above the header "
                f"or the rows of {width}. Correct it, or leave it out with skip_lines = [{line}]."
            )
    names = file.columns or (_header_cells(head[header], separator) if header else [])
    columns, numbers = _parse(file, lines[first - 1 :], first, separator, width)
    named = max((k + 1 for k, name in enumerate(names) if name), default=0)
    used = max(
        (k + 1 for k, c in enumerate(columns) if pc.any(pc.not_equal(c, "")).as_py()), default=0
    )
    if names and len(numbers) and (named > width or used > len(names)):
        raise InputError(
            f"{file.path.name} has {named} column names, but line {numbers[0]} has {width} values. "
            "Set separator, or quote the names and numbers that contain it."
        )
    width = max(named, used)
    names = [*names, *[""] * width][:width] if names else []
    return Sheet(file, names, columns[:width], numbers, separator, above)


def _cells(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    reader = csv.reader(
        [line[: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True
    )
    return [cell.strip() for cell in next(reader, [])]


def _header_cells(line: str, separator: str) -> list[str]:
    return _cells(line.removeprefix("# "), separator)  # as numpy.savetxt writes it


def _layout(
    file: SourceFile, head: dict[int, str], is_header: HeaderTest
) -> tuple[str, int | None, int, int]:
    """The separator, the header's line, the first line of data, and the cells in a row."""
    layouts = []
    for separator in file.separator or SEPARATORS:
        widths = {
            number: len(_cells(line, separator))
            for number, line in head.items()
            if not COMMENT.match(line)
        }
        titled = {
            number: cells
            for number, line in head.items()
            if not file.columns and is_header(cells := _header_cells(line, separator))
        }
        common = _most_common(widths.values())
        header = min(titled, default=None, key=lambda n: _unlike_a_header(titled[n], common))
        if header:
            below = [width for number, width in widths.items() if number > header]
            width, first = _most_common(below) if below else len(titled[header]), header + 1
            fits = len(titled[header]) == width
        else:
            # Tabs that part only some of the lines are just spaces.
            width, fits = common, separator not in "\t " or set(widths.values()) == {common}
            first = next((number for number in widths if widths[number] == width), 1)
        layouts.append(((width > 1, header is not None, fits), (separator, header, first, width)))
    return max(layouts, key=lambda layout: layout[0])[1]


def _unlike_a_header(cells: list[str], width: int) -> tuple[bool, int]:
    """A title or a row of data can mention a column, too."""
    return _mostly_figures(cells), abs(sum(map(bool, cells)) - width)


def _mostly_figures(cells: list[str]) -> bool:
    figures = sum(FIGURES.fullmatch(cell) is not None for cell in cells)
    return figures > 1 and 2 * figures >= sum(map(bool, cells))


def _most_common(widths: Iterable[int]) -> int:
    """Ties go to the later rows, because titles come first."""
    return (Counter(reversed(list(widths))).most_common(1) or [(1, 0)])[0][0]


def _parse(
    file: SourceFile, lines: list[str], first: int, separator: str, width: int
) -> tuple[list[pa.ChunkedArray], Array]:
    skipped: list[int] = []
    ragged = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(SEPARATORS) and not COMMENT.match(row.text):
            ragged.append(row)
            return "error"
        skipped.append(row.number - 1)
        return "skip"

    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    names = [str(k) for k in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader("\n".join([*lines, ""]).encode() or b"\n"),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_other_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowException as error:
        if not ragged:
            raise InputError(f"{file.path.name}: {error}. Is a quote left open?") from error
        line = first + ragged[0].number - 1
        raise InputError(
            f"{file.path.name}, line {line}: {listing([ragged[0].text])} has "
            f"{ragged[0].actual_columns} values where other rows have {width}. Correct it, set "
            f"separator (taken as {separator!r}), or leave it out with skip_lines = [{line}]."
        ) from error
    numbers = first + np.delete(np.arange(len(table) + len(skipped)), skipped)
    if len(table) + len(skipped) < len(lines):  # some cell spans lines
        for column in table.columns:
            row = pc.index(pc.match_substring_regex(column, _whole_row(separator, width)), True)
            if row.as_py() >= 0:
                line = numbers[row.as_py()]
                raise InputError(f"{file.path.name}, line {line}: a quote is left open.")
    columns = [pc.utf8_trim(column, ' \t\n"\0\xa0') for column in table.columns]
    filled = np.logical_or.reduce([pc.not_equal(column, "").to_numpy() for column in columns])
    filled &= ~pc.match_substring_regex(columns[0], "^#( |$)").to_numpy()
    return [column.filter(filled) for column in columns], numbers[filled]


def _whole_row(separator: str, width: int) -> str:
    return rf"\n([^\n]*\x{ord(separator):02x}){{{min(width - 1, 20)}}}"
