"""A table as observations: features and a target, each with the site that it belongs to."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from hushnet.coordinator.readers import released
from hushnet.coordinator.readers.cells import holds_numbers, read_names, read_numbers, refuse_totals
from hushnet.coordinator.readers.extracts import Extract, read_extract
from hushnet.coordinator.readers.labels import read_labels
from hushnet.coordinator.readers.libsvm import read_libsvm
from hushnet.coordinator.readers.reading import Reading
from hushnet.coordinator.readers.sheet import PARQUET, Sheet, read_delimited, read_parquet
from hushnet.coordinator.readers.text import extension, fold, listing, read_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.errors import InputError

LAGGED = re.compile(r"(.+?)\s*\[-(\d{1,9})\]")
NO_READING_CODES = [-99, -99.9, -99.99, -200, -999, -999.9, -9999, -99999, -32768]
NO_READING_CODES += [999, 999.9, 9999, 9999.9, 99999, 32767, 65535]
LIBSVM_LINE = re.compile(r"\A(#.*\n|\n)*[-+\d.]+( qid:\d+)? \d+:[-+\d.e]+( \d+:| *\n)")
MOST_FEATURES = 500
_FORMATS = dict.fromkeys(PARQUET, "parquet") | dict.fromkeys(
    [".libsvm", ".svm", ".svmlight"], "libsvm"
)
_UNUSED_KEYS = {
    "csv": [],
    "parquet": ["separator", "columns"],
    "libsvm": ["separator", "decimal", "columns"],
}

Term = tuple[int, int]  # a column, and how many rows back


@dataclass(frozen=True)
class Observations:
    features: list[str]
    values: Array  # the features and then the target, with NaN for what is missing
    classes: list[str]  # that the target is an index into, for the softmax loss
    too_early: Array  # a lag reaches back before the first row
    sites: list[str] | None
    site: Array  # all zero without sites
    position: Array  # among the observations of its site
    rows: int  # of the file
    missing: dict[str, int]  # how many values each used column lacks, most first
    extract: Extract  # the columns that were used

    @property
    def unused_columns(self) -> list[str]:
        return list(self.extract.reading.unused_columns)

    @property
    def missing_values(self) -> int:
        return sum(self.missing.values())


def read_observations(table: TableProblem) -> Observations:
    streams: list[str] = table.sites or [""]
    if len(set(map(fold, streams))) < len(streams):
        raise InputError("problem.sites names a site twice.")
    stored = read_extract(table.path)
    kind = table.format or _FORMATS.get(extension(table.path), "csv")
    sheet = _read_sheet(table, kind, table.target.replace("{site}", streams[0]))
    targets = [_term(sheet, table.target, site) for site in streams]
    features = _other_columns(sheet, table) if table.features is None else table.features
    if len(features) > MOST_FEATURES:
        raise InputError(f"{len(features)} features are more than the limit of {MOST_FEATURES}.")
    if len(set(map(fold, features))) < len(features):
        raise InputError("problem.features names a column twice.")
    terms = [[_term(sheet, feature, site) for feature in features] for site in streams]
    if any(target in own for target, own in zip(targets, terms, strict=True)):
        raise InputError(
            f"The target {table.target!r} is also a feature. "
            f'For its value one row earlier, write "{table.target}[-1]".'
        )
    columns, classes = _read_columns(
        sheet, table, {k for own in terms for k, _ in own}, {k for k, _ in targets}
    )

    sites, site = table.sites, np.zeros(len(sheet), np.int64)
    if table.site is not None:
        sites, codes = read_names(sheet, [sheet.index(table.site)])
        site = codes[:, 0]
    # NumPy sorts small integers in linear time.
    order = np.argsort(site.astype(np.min_scalar_type(site.max())), kind="stable")
    counts, position = np.bincount(site), np.empty_like(site)
    position[order] = np.arange(len(site)) - np.repeat(counts.cumsum() - counts, counts)
    rows = pd.Series(np.arange(len(sheet))).groupby(site)
    lags = {lag for own in [*terms, targets] for _, lag in own}
    earlier = {lag: rows.shift(lag, fill_value=-1).to_numpy(np.int64) for lag in lags if lag}
    # Each column lies together in memory, which makes it quick to fill.
    values = np.empty((len(features) + 1, len(streams), len(sheet)))
    for stream, (own, target) in enumerate(zip(terms, targets, strict=True)):
        for place, (column, lag) in enumerate([*own, target]):
            cells = columns[column]
            values[place, stream] = np.append(cells, np.nan)[earlier[lag]] if lag else cells
    if table.sites is not None:
        site, position = np.divmod(np.arange(len(streams) * len(sheet)), len(sheet))
    extract = _extract(sheet, table, kind, columns, {k for k, _ in targets})
    missing = Counter[str]()
    for column, cells in columns.items():
        missing += Counter({sheet.names[column]: int(np.count_nonzero(np.isnan(cells)))})
    return Observations(
        features=features,
        values=values.reshape(len(features) + 1, -1).T,
        classes=classes,
        too_early=position < max(lags),
        sites=sites,
        site=site,
        position=position,
        rows=len(sheet),
        missing=dict(missing.most_common()),
        extract=replace(extract, reading=stored.reading) if stored else extract,
    )


def _read_sheet(table: TableProblem, kind: str, target: str) -> Sheet:
    wanted = {fold(target), fold(_split_lag(target)[0])}

    def is_header(cells: list[str]) -> bool:
        return not wanted.isdisjoint(map(fold, cells))

    if released.is_copy(table.path):
        return released.read_table(table, is_header)
    table.refuse(_UNUSED_KEYS[kind], kind)
    if kind == "libsvm":
        named = table.features and [_split_lag(name)[0] for name in table.features]
        return read_libsvm(table, named, MOST_FEATURES)
    if kind == "parquet":
        return read_parquet(table)
    text = read_text(table)
    if table.format is None and LIBSVM_LINE.search(text[:4096]):
        raise InputError(
            f'{table.path.name} may be a LIBSVM file. Set format = "libsvm" and target = "label" '
            'if it is, or else format = "csv".'
        )
    # Sites and classes keep their spelling. With `sites`, each site has a target of its own.
    labels = [table.target.replace("{site}", site) for site in table.sites or [""]]
    words = [table.site or "", *labels * (table.loss != "squared")]
    return read_delimited(table, is_header, text, [fold(_split_lag(w)[0]) for w in words])


def _extract(
    sheet: Sheet, table: TableProblem, kind: str, numbers: dict[int, Array], targets: set[int]
) -> Extract:
    """Numbers are kept as they were parsed. Classes and sites are kept as text."""
    texts = set(targets) if table.loss != "squared" else set()
    if table.site is not None:
        texts.add(sheet.index(table.site))
    # NaN is stored as null, because NaN is not equal to itself when two extracts are compared.
    used = {
        sheet.names[k]: sheet.text(k)
        if k in texts
        else pa.array(numbers[k], from_pandas=bool(np.isnan(numbers[k].sum())))
        for k in sorted({*numbers, *texts})
    }
    unused = [name for name in sheet.names if name and name not in used]
    return Extract(pa.table(used), Reading(table.path.name, kind, list(used), unused))


def _split_lag(name: str) -> tuple[str, int]:
    lagged = LAGGED.fullmatch(name)
    return (lagged[1], int(lagged[2])) if lagged else (name, 0)


def _term(sheet: Sheet, template: str, site: str) -> Term:
    name = template.replace("{site}", site) if site else template
    if (column := sheet.find([name])) is not None:  # a header may end in a unit like [-1]
        return column, 0
    name, lag = _split_lag(name)
    return sheet.index(name), lag


def _other_columns(sheet: Sheet, table: TableProblem) -> list[str]:
    taken = {_term(sheet, name, "")[0] for name in (table.target, table.site) if name}
    features = [
        name
        for k, name in enumerate(sheet.names)
        if name
        and not name.startswith("__index_level")
        and k not in taken
        and holds_numbers(sheet, k)
    ]
    if not features:
        raise InputError(
            f"{table.path.name} has no numeric column to predict from, among "
            f"{listing(sheet.names)}. Set features."
        )
    return features


def _read_columns(
    sheet: Sheet, table: TableProblem, features: set[int], targets: set[int]
) -> tuple[dict[int, Array], list[str]]:
    labelled = targets if table.loss != "squared" else set()
    numeric = sorted((features | targets) - labelled)
    columns = dict(zip(numeric, read_numbers(sheet, numeric, table.missing or ()), strict=True))
    refuse_totals(sheet, list(columns.values()))
    if table.missing is None:
        for column, values in columns.items():
            _refuse_codes(sheet, column, values)
    classes, labels = read_labels(sheet, sorted(labelled), table) if labelled else ([], [])
    columns |= zip(sorted(labelled), labels, strict=True)
    for column, values in columns.items():
        absent = np.isnan(values)
        if absent.all():
            raise InputError(f"{table.path.name}, {sheet.title(column)} has no values.")
        if absent.any() and table.on_missing == "error":
            raise sheet.error(int(absent.argmax()), column, 'is missing, and on_missing = "error".')
    return columns, classes


def _refuse_codes(sheet: Sheet, column: int, values: Array) -> None:
    """Loggers write -200 or 9999 for no reading. Such a value, far from all others, is in doubt."""
    for code in {np.fmin.reduce(values), np.fmax.reduce(values)}.intersection(NO_READING_CODES):
        others = values[(values != code) & ~np.isnan(values)]
        if len(others) and (others / code).max() < 0.5:
            raise sheet.error(
                int((values == code).argmax()),
                column,
                f"looks like a code for no reading. Set missing = [{code:g}] if it is, or "
                "missing = [] if it is a measurement.",
            )
