"""Bytes to text, and the rule by which two spellings are one name."""

import unicodedata
from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa
import webencodings

from protocol.errors import InputError
from protocol.settings.files import SourceFile

COMPRESSED = {".gz", ".bz2", ".zst"}
SPREADSHEETS = {".xls", ".xlsx", ".xlsm", ".ods", ".numbers"}


def extension(path: Path) -> str:
    """The suffix that tells the format: `.csv` for both `a.CSV` and `a.csv.gz`."""
    return (Path(path.stem) if path.suffix in COMPRESSED else path).suffix.lower()


def read_bytes(path: Path) -> bytes:
    if extension(path) in SPREADSHEETS:
        raise InputError(f"{path.name} is a spreadsheet. Save it as CSV.")
    try:
        with pa.input_stream(path) as stream:
            return bytes(stream.read())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def read_text(file: SourceFile) -> str:
    """The file's text, with every kind of line end as a newline."""
    try:
        text, _ = webencodings.decode(read_bytes(file.path), file.encoding, errors="strict")
    except LookupError as error:
        raise InputError(f"encoding = {file.encoding!r} is not a known encoding.") from error
    except UnicodeError as error:
        raise InputError(
            f"{file.path.name} is not {file.encoding} text. Save it as UTF-8, or name its "
            'encoding, such as encoding = "windows-1252".'
        ) from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def fold(name: str) -> str:
    """A name without its letter case, spacing and Unicode form, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Iterable[object], limit: int = 20) -> str:
    shown = [repr(str(name)[:40]) for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" * (len(shown) > limit))
