"""Bytes to text, and the rule by which two spellings are one name."""

import bz2
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pyarrow as pa
import webencodings
from bs4 import UnicodeDammit

from hushnet.protocol.config.files import SourceFile
from hushnet.protocol.errors import InputError

_OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, "zstd"),
    ".zip": lambda path: _only_member(path).open("rb"),
}
_SPREADSHEETS = {".xls", ".xlsx", ".xlsm", ".ods", ".numbers"}
# A byte-order mark overrules these. Text in Windows-1252 is almost never valid UTF-8 by chance.
_ENCODINGS = ["utf-8", "windows-1252"]


def extension(path: Path) -> str:
    """The suffix that tells the format: `.csv` for `a.CSV`, `a.csv.gz` and a zip of `a.csv`."""
    if path.suffix.lower() in _OPENERS:
        path = Path(_only_member(path).name if path.suffix.lower() == ".zip" else path.stem)
    return path.suffix.lower()


def read_bytes(path: Path) -> bytes:
    if extension(path) in _SPREADSHEETS:
        raise InputError(f"{path.name} is a spreadsheet. Save it as CSV.")
    with _reading(path), _OPENERS.get(path.suffix.lower(), io.FileIO)(path) as stream:
        return bytes(stream.read())


def _only_member(path: Path) -> zipfile.Path:
    """The Finder on macOS adds hidden files to an archive. They do not count."""
    with _reading(path), zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if not re.search(r"(^|/)(\.[^/]*)?$", name)]
    if len(files) != 1:
        raise InputError(
            f"{path.name} holds {len(files)} files ({listing(files, 5)}). "
            "Unzip it, and set path to one of them."
        )
    return zipfile.Path(path, files[0])


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, BadZipFile, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error


def read_text(file: SourceFile) -> str:
    """The file's text, with newlines as line ends. A skipped line is left empty."""
    content = read_bytes(file.path)
    try:
        if file.encoding:
            text = webencodings.decode(content, file.encoding, errors="strict")[0]
        else:
            text = UnicodeDammit(content or b"\n", user_encodings=_ENCODINGS).unicode_markup or ""
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{file.path.name} cannot be read as {file.encoding}: {error}") from error
    if len(re.findall("[\0-\b\x0e-\x19]", text[:400])) > len(text[:400]) / 20:
        raise InputError(
            f"{file.path.name} is not text in UTF-8, UTF-16 or Windows-1252. Give it the "
            'suffix of its format, or name its encoding, such as encoding = "shift_jis".'
        )
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    lines = text.split("\n", max(file.skip_lines, default=0))
    for number in file.skip_lines:
        if number > len(lines):
            raise InputError(f"skip_lines has {number}, past the end of {file.path.name}.")
        lines[number - 1] = ""
    return "\n".join(lines)


def fold(name: str) -> str:
    """A name without its letter case, spacing and Unicode form, for comparing."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def listing(names: Iterable[object], limit: int = 20) -> str:
    shown = [repr(str(name)[:40]) for name in names]
    return ", ".join(shown[:limit]) + (f" and {len(shown) - limit} more" * (len(shown) > limit))
