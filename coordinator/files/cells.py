"""What a sheet's cells mean: numbers in either decimal style, names, classes and times."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from coordinator.files.sheet import FAILED_FORMULA, Sheet
from coordinator.files.text import fold, listing
from protocol.arrays import Array
from protocol.errors import InputError

NO_VALUE = ["", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null", "none", "?"]
TRUTHS = {"true": 1, "false": 0, "yes": 1, "no": 0}
GROUPING = {".": ", '\xa0\u202f", ",": ". '\xa0\u202f"}
NUMBER = {
    mark: rf"^[-+−]?((\d+|[1-9]\d{{0,2}}([{group}]\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"(e[-+]?\d+)?$"
    for mark, group in GROUPING.items()
}
PLAIN = re.compile(r"[-+]?\d+(\.\d+)?")
EXPONENT = re.compile(r"\d\.\d+e\+\d\d")
TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt|average|mean):?")
WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,30}))(?:\.0+)?")


def is_number(cell: str) -> bool:
    return any(re.match(pattern, cell.lower()) for pattern in NUMBER.values())


def holds_numbers(sheet: Sheet, column: int) -> bool:
    """Whether a column is one of numbers, some of which may be mistyped."""
    if pa.types.is_nested(sheet.columns[column].type):
        return False
    cells = _present(sheet, column, ()).drop_null()[:1000].to_pylist()
    return 2 * sum(is_number(cell) or cell in TRUTHS for cell in cells) > len(cells)


def read_numbers(
    sheet: Sheet, columns: Sequence[int], missing: Sequence[float | str] = ()
) -> list[Array]:
    """The columns' values, with NaN for a missing one. They share one decimal style."""
    # "-200" in quotes stands for the number too, however a cell spells it.
    codes = [float(code) for code in missing if not isinstance(code, str) or PLAIN.fullmatch(code)]
    words = [code for code in missing if isinstance(code, str)]
    written = {k: _present(sheet, k, words) for k in columns if words or not _typed(sheet, k)}
    parsed = _parse_numbers(sheet, written)
    result = []
    for column in columns:
        cells = parsed.get(column, sheet.columns[column])
        values = cells.cast(pa.float64(), safe=False).to_numpy()
        values = np.where(np.isin(values, codes), np.nan, values)
        if (huge := np.abs(values) > 1e100).any():  # its square must be finite, too
            raise _not_a_number(sheet, int(huge.argmax()), column, "is too large")
        result.append(values)
    return result


def _typed(sheet: Sheet, column: int) -> bool:
    kind = sheet.columns[column].type
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _present(sheet: Sheet, column: int, words: Sequence[str]) -> pa.ChunkedArray:
    cells = pc.utf8_lower(sheet.text(column))
    absent = pc.is_in(cells, pa.array(NO_VALUE + [word.lower() for word in words]))
    return pc.if_else(absent, None, cells)


def _parse_numbers(sheet: Sheet, written: dict[int, pa.ChunkedArray]) -> dict[int, pa.ChunkedArray]:
    mark: str | None = sheet.file.decimal
    if mark == "." or (mark is None and sheet.separator != ";"):
        try:
            return {column: cells.cast(pa.float64()) for column, cells in written.items()}
        except pa.ArrowInvalid:
            pass  # not plain numbers, so their style has to be settled
    for word, value in TRUTHS.items():
        written = {k: pc.if_else(pc.equal(c, word), str(value), c) for k, c in written.items()}
    mark = mark or _decimal_mark(sheet, written)
    parsed = {}
    for column, cells in written.items():
        if (row := _first(_misfits(cells, mark))) is not None:
            raise _not_a_number(sheet, row, column, f'is not a number with decimal = "{mark}"')
        cells = pc.replace_substring_regex(cells, f"[{GROUPING[mark]}]", "")
        cells = pc.replace_substring(pc.replace_substring(cells, ",", "."), "−", "-")
        parsed[column] = cells.cast(pa.float64())
    return parsed


def _decimal_mark(sheet: Sheet, written: dict[int, pa.ChunkedArray]) -> str:
    misfits = {
        mark: sum(pc.sum(_misfits(cells, mark)).as_py() or 0 for cells in written.values())
        for mark in NUMBER
    }
    if not any(misfits.values()):
        for column, cells in written.items():
            doubtful = "[.,]" if sheet.separator == ";" else ","
            if (row := _first(pc.match_substring_regex(cells, doubtful))) is not None:
                raise sheet.error(
                    row, column, 'may have decimals or thousands. Set decimal = "." or ",".'
                )
    return min(misfits, key=misfits.__getitem__)


def _misfits(cells: pa.ChunkedArray, mark: str) -> pa.ChunkedArray:
    return pc.invert(pc.match_substring_regex(cells, NUMBER[mark]))


def _first(mask: pa.ChunkedArray) -> int | None:
    row = int(pc.index(mask, True).as_py())
    return row if row >= 0 else None


def _not_a_number(sheet: Sheet, row: int, column: int, fault: str) -> InputError:
    advice = f"Correct it, or leave its row out with skip_lines = [{sheet.lines[row]}]."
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
    sums = [(values[-1], np.nansum(values[:-1])) for values in columns]
    adds_up = (
        last > 3 and len(sums) > 1 and all(own and np.isclose(own, rest) for own, rest in sums)
    )
    if labelled or adds_up:
        raise InputError(
            f"{sheet.file.path.name}, line {sheet.lines[last]} looks like a row of totals. "
            f"Leave it out with skip_lines = [{sheet.lines[last]}]."
        )


def read_names(sheet: Sheet, columns: Sequence[int]) -> tuple[list[str], Array]:
    """The distinct names in the columns, and each cell as an index into them, (rows, columns).

    Whole numbers are put in order of size, and other names in order of first appearance.
    """
    cells = pa.chunked_array([chunk for k in columns for chunk in sheet.text(k).chunks])
    by_row = np.arange(len(cells)).reshape(len(columns), -1).T.ravel()
    encoded = cells.take(by_row).combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy().reshape(len(sheet), -1)
    spellings: dict[str, str] = {}
    tidied = []
    for code, written in enumerate(encoded.dictionary.to_pylist()):
        if EXPONENT.fullmatch(written):  # as numpy.savetxt writes whole numbers
            written = str(float(written))
        whole = WHOLE.fullmatch(written)
        name = whole[1] if whole else unicodedata.normalize("NFC", written.strip())
        other = spellings.setdefault(fold(name).rstrip("."), name)
        blank = not name or re.fullmatch(FAILED_FORMULA, name)
        if blank or (other != name and sheet.file.ignore_case is None):
            row, place = np.argwhere(codes == code)[0]
            if blank:
                what = "is no name" if name else "is empty"
                fault = f"{what}. Fill it in, or set skip_lines = [{sheet.lines[row]}]."
            else:
                fault = f"may be {other!r}. Set ignore_case = true if so, or else false."
            raise sheet.error(row, columns[place], fault)
        tidied.append(other if sheet.file.ignore_case else name)
    names = list(dict.fromkeys(tidied))
    if all(map(WHOLE.fullmatch, names)):
        names.sort(key=int)
    return names, pd.Index(names).get_indexer(pd.Index(tidied)).astype(np.int64)[codes]


def read_classes(
    sheet: Sheet, column: int, positive: str | int | None, missing: Sequence[float | str]
) -> Array:
    """1 for the positive class, 0 for any other, and NaN for a missing label."""
    encoded = sheet.text(column).combine_chunks().dictionary_encode()
    labels = [_label(cell) for cell in encoded.dictionary.to_pylist()]
    absent = {_label(code) for code in [*NO_VALUE, *missing]} - {"none"}  # a common class
    classes = [label for label in dict.fromkeys(labels) if label not in absent]
    for code, label in enumerate(labels):
        if label not in absent and re.fullmatch(FAILED_FORMULA, label.upper()):
            raise _not_a_number(
                sheet, pc.index(encoded.indices, code).as_py(), column, "is no class"
            )
    if positive is None:
        usual = [("1", "0"), ("1", "-1"), ("true", "false"), ("yes", "no")]
        positive = next((pair[0] for pair in usual if set(classes) <= set(pair)), None)
        settled = positive is not None
    else:
        settled = _label(positive) in classes
    if classes and not settled:
        raise InputError(
            f"{sheet.file.path.name}, {sheet.title(column)} holds {listing(classes, 8)}. "
            "Set positive to the one that the model should predict."
        )
    values = [np.nan if label in absent else label == _label(positive) for label in labels]
    return np.array(values, dtype=np.float64)[np.asarray(encoded.indices, dtype=np.int64)]


def _label(value: object) -> str:
    return re.sub(r"^\+?(-?\d+)([.,]0+)?$", r"\1", fold(str(value)))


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
