"""What a sheet's cells mean: numbers in either decimal style, names, classes and times."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hushnet.coordinator.readers.sheet import FAILED_FORMULA, Sheet
from hushnet.coordinator.readers.text import fold
from hushnet.protocol.arrays import Array
from hushnet.protocol.errors import InputError

NO_VALUE = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?"]
TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}
GROUPING = {".": ", '\xa0\u202f", ",": ". '\xa0\u202f"}
NUMBER = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?$"
    for mark, group in GROUPING.items()
}
PLAIN = re.compile(r"[-+]?\d+(\.\d+)?")
# Whole numbers as NumPy writes them, and small ones as spreadsheets do. Large ones lose digits.
NUMPY_EXPONENT = re.compile(r"\d\.\d+e\+\d\d")
EXPONENT = re.compile(rf"{NUMPY_EXPONENT.pattern}|\d(\.\d+)?[eE]\+0[0-4]")
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?")
WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,30}))(?:\.0+)?")


def is_number(cell: str) -> bool:
    return any(re.match(pattern, cell.lower()) for pattern in NUMBER.values())


def is_fraction(cell: str) -> bool:
    """Whether a cell is a number but not a whole one, and so is hardly a node's name."""
    plain = re.fullmatch(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", cell.lower())
    return plain is not None and not float(cell.replace(",", ".")).is_integer()


def has_fractions(sheet: Sheet, column: int) -> bool:
    return any(is_fraction(str(cell)) for cell in sheet.columns[column][:1000].to_pylist())


def can_name_rows(sheet: Sheet, column: int) -> bool:
    return len(pc.unique(sheet.text(column))) == len(sheet) and not has_fractions(sheet, column)


def holds_numbers(sheet: Sheet, column: int) -> bool:
    """Whether a column is one of numbers, some of which may be mistyped."""
    if pa.types.is_nested(sheet.columns[column].type):
        return False
    for count in (4000, len(sheet)):  # A column may start with a long gap.
        if len(cells := _present(sheet.text(column, count)).drop_null()[:1000]) == 1000:
            break
    pattern = "|".join([*NUMBER.values(), f"^({'|'.join(TRUTHS)})$"])
    return 2 * _count(cells, pattern) > len(cells)


def read_numbers(
    sheet: Sheet, columns: Sequence[int], missing: Sequence[float | str] = ()
) -> list[Array]:
    """The columns' values, with NaN for a missing one. They share one decimal style."""
    # "-200" in quotes stands for the number too, however a cell spells it.
    codes = [float(code) for code in missing if not isinstance(code, str) or PLAIN.fullmatch(code)]
    words = [code for code in missing if isinstance(code, str)]
    typed = (pa.types.is_floating, pa.types.is_integer)
    written = [k for k in columns if not any(test(sheet.columns[k].type) for test in typed)]
    shown = sheet.decimal if len(written) < len(columns) else None
    mark = sheet.file.decimal or shown or _decimal_mark(sheet, written)
    result = []
    for column in columns:
        cells = sheet.columns[column]
        if column in written or words:
            cells = _parse(sheet, column, mark if column in written else ".", words)
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        values = np.where(np.isin(values, codes), np.nan, values) if codes else values
        if (huge := (values > 1e100) | (values < -1e100)).any():  # Its square must be finite too.
            raise _not_a_number(sheet, int(huge.argmax()), column, "is too large")
        result.append(values)
    return result


def _decimal_mark(sheet: Sheet, columns: Sequence[int]) -> str:
    """The mark with which the cells are numbers. If both marks fit, no cell may depend on it."""
    doubtful = ".," if sheet.separator == ";" else ","
    for count in (100, len(sheet)):
        texts = {k: sheet.text(k)[:count] for k in columns}
        rows = ((_first(pc.match_substring(texts[k], m)), k) for k in columns for m in doubtful)
        doubt = next(((row, k) for row, k in rows if row is not None), None)
        if doubt or count == 100:
            point, comma = (sum(_count(c, NUMBER[m]) for c in texts.values()) for m in ".,")
            if point != comma:
                return "." if point > comma else ","
    if doubt and is_number(sheet.row(doubt[0])[doubt[1]]):
        raise sheet.error(*doubt, 'may have decimals or thousands. Set decimal = "." or ",".')
    return "."


def _parse(sheet: Sheet, column: int, mark: str, words: Sequence[str]) -> pa.ChunkedArray:
    """Arrow reads plain numbers at once. Others first lose their gaps, and then their styling."""
    cells = sheet.text(column)
    for cleaned in (True,) if words else (False, True):
        cells = _present(cells, words) if cleaned else cells
        with suppress(pa.ArrowInvalid):
            return (cells if mark == "." else _swap_marks(cells)).cast(pa.float64())
    for word, value in TRUTHS.items():
        cells = pc.if_else(pc.equal(cells, word), str(value), cells)
    if (row := _first(pc.invert(pc.match_substring_regex(cells, NUMBER[mark])))) is not None:
        raise _not_a_number(sheet, row, column, f'is not a number with decimal = "{mark}"')
    cells = pc.replace_substring_regex(cells, f"[{GROUPING[mark]}]", "")
    return pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")


def _present(cells: pa.ChunkedArray, words: Sequence[str] = ()) -> pa.ChunkedArray:
    cells = pc.utf8_lower(cells)
    return pc.if_else(pc.is_in(cells, pa.array([*NO_VALUE, *map(str.lower, words)])), None, cells)


def _swap_marks(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Commas become points and points become commas. Arrow's own replacement is far slower."""
    table, chunks = bytes.maketrans(b",.", b".,"), []
    for chunk in cells.chunks:
        validity, offsets, characters = chunk.buffers()
        swapped = pa.py_buffer(bytes(characters or b"").translate(table))
        buffers = [validity, offsets, swapped]
        chunks.append(pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset))
    return pa.chunked_array(chunks, cells.type)


def _count(cells: pa.ChunkedArray, pattern: str) -> int:
    matches = pc.match_substring_regex(cells, pattern, ignore_case=True)
    return int(pc.sum(matches, min_count=0).as_py())


def _first(mask: pa.ChunkedArray) -> int | None:
    row = int(pc.index(mask, True).as_py())
    return row if row >= 0 else None


def _not_a_number(sheet: Sheet, row: int, column: int, fault: str) -> InputError:
    advice = "Correct it."
    # A line holds data if it has a number, or a name that another line has too.
    cells = sheet.row(row)
    others = replace(
        sheet, columns=[c.filter(sheet.lines != sheet.lines[row]) for c in sheet.columns]
    )
    if not any(re.match(r"\W*\d", cell) for cell in cells) and not others.mentions(cells):
        advice += f" If the line gives units or a remark, set skip_lines = [{sheet.lines[row]}]."
    if "missing" in type(sheet.file).model_fields:
        advice += " If it stands for no reading, list it in missing = [...]."
    return sheet.error(row, column, f"{fault}. {advice}")


def refuse_totals(sheet: Sheet, columns: Sequence[Array]) -> None:
    """A spreadsheet's last row may sum up the others."""
    last = len(sheet) - 1
    labelled = any(
        TOTAL.fullmatch(fold(cell)) and cell not in sheet.text(k)[-1000:-1].to_pylist()
        for k, cell in enumerate(sheet.row(last))
    )
    sums = ((values[-1], np.nansum(values[:-1])) for values in columns)
    adds_up = (
        last > 3 and len(columns) > 1 and all(own and np.isclose(own, rest) for own, rest in sums)
    )
    if labelled or adds_up:
        raise InputError(
            f"{sheet.file.path.name}, line {sheet.lines[last]} looks like a row of totals. "
            f"Leave it out with skip_lines = [{sheet.lines[last]}]."
        )


def tidy(name: str, exponent: re.Pattern[str] = EXPONENT) -> str:
    """One spelling for a name. Programs write the whole number 3 as 3.0 or 3.00e+00 too."""
    name = str(float(name)) if exponent.fullmatch(name) else name
    whole = WHOLE.fullmatch(name)
    return whole[1] if whole else unicodedata.normalize("NFC", name.strip())


def read_names(sheet: Sheet, columns: Sequence[int]) -> tuple[list[str], Array]:
    """The distinct names in the columns, and each cell as an index into them, (rows, columns).

    Whole numbers are put in order of size, and other names in order of first appearance.
    """
    cells = pa.chunked_array([chunk for k in columns for chunk in sheet.text(k).chunks])
    if len(columns) > 1:
        cells = cells.take(np.arange(len(cells)).reshape(len(columns), -1).T.ravel())
    encoded = cells.combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy().reshape(len(sheet), -1)
    spellings: dict[str, str] = {}
    tidied = []
    for code, written in enumerate(encoded.dictionary.to_pylist()):
        name = tidy(written, NUMPY_EXPONENT if sheet.released else EXPONENT)
        other = spellings.setdefault(fold(name).rstrip("."), name)
        blank = not name or (name[0] == "#" and re.fullmatch(FAILED_FORMULA, name))
        if blank or (other != name and sheet.file.ignore_case is None):
            row, place = np.argwhere(codes == code)[0]
            fault = f"may be {other!r}. Set ignore_case = true if so, or else false."
            if blank:
                fault = "is no name. Fill it in."
                ends = [fold(sheet.row(row)[k]) for k in columns]
                if len(ends) > 1 and all(not end or TOTAL.fullmatch(end) for end in ends):
                    fault += f" If the line is no link, set skip_lines = [{sheet.lines[row]}]."
            raise sheet.error(row, columns[place], fault)
        tidied.append(other if sheet.file.ignore_case else name)
    names = list(dict.fromkeys(tidied))
    if all(map(WHOLE.fullmatch, names)):
        names.sort(key=int)
    return names, pd.Index(names).get_indexer(pd.Index(tidied)).astype(np.int64)[codes]


def read_times(sheet: Sheet, column: int, time_format: str | None) -> Array:
    """Numbers as they are, and dates as seconds since the earliest."""
    if time_format is None and holds_numbers(sheet, column):
        (times,) = read_numbers(sheet, [column])
    else:
        cells = pd.Series(sheet.text(column).to_pandas())
        try:
            dates = pd.to_datetime(
                cells, format=time_format or "ISO8601", utc=True, errors="coerce"
            )
        except (ValueError, re.error) as error:
            raise InputError(f"time_format cannot be used: {error}") from error
        times = (dates - dates.min()).dt.total_seconds().to_numpy(dtype=np.float64)
    if np.isnan(times).any():
        raise sheet.error(
            int(np.isnan(times).argmax()),
            column,
            "is not a time. For dates that are not ISO 8601, set time_format, such as "
            '"%d/%m/%Y %H:%M"; if the time is in another column, set time or columns.',
        )
    return times
