"""Generators, from a table or from a MATPOWER case."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hushnet.coordinator.readers.cells import read_names, read_numbers, refuse_totals
from hushnet.coordinator.readers.columns import find, key
from hushnet.coordinator.readers.extracts import Extract, read_extract
from hushnet.coordinator.readers.matpower import ISOLATED, read_tables
from hushnet.coordinator.readers.reading import Reading
from hushnet.coordinator.readers.sheet import PARQUET, read_delimited, read_parquet
from hushnet.coordinator.readers.text import extension, read_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.dispatch import Dispatch
from hushnet.protocol.errors import InputError

_COLUMNS = ["quadratic", "linear", "minimum", "maximum"]
_NAME_COLUMNS = ["name", "generator", "unit"]
_FORMATS = dict.fromkeys(PARQUET, "parquet") | dict.fromkeys([".m", ".mat"], "matpower")
_LARGEST = 1e12
# Columns of a case's tables, counted from 0.
_BUS_TYPE, _BUS_DEMAND = 1, 2
_STATUS, _MAXIMUM, _MINIMUM = 7, 8, 9
_COST_MODEL, _COST_TERMS = 0, 3
_POLYNOMIAL = 2


@dataclass(frozen=True)
class Generators:
    quadratic: Array
    linear: Array
    minimum: Array
    maximum: Array
    names: list[str] | None
    # Only a case has a demand.
    demand: float | None
    extract: Extract


def read_generators(file: Dispatch) -> Generators:
    kind = file.format or _FORMATS.get(extension(file.path), "csv")
    stored = read_extract(file.path)
    if kind != "csv":
        file.refuse(["separator", "decimal", "columns"], kind)
    if kind == "matpower":
        file.refuse(["skip_lines"], kind)
        extract = _read_case(file)
    else:
        extract = _read_table(file, kind, stored is not None)
    table = extract.table
    quadratic, linear, minimum, maximum = (table[name].to_numpy() for name in _COLUMNS)
    return Generators(
        quadratic,
        linear,
        minimum,
        maximum,
        names=table["name"].to_pylist() if "name" in table.column_names else None,
        demand=table["demand"][0].as_py() if "demand" in table.column_names else None,
        extract=replace(extract, reading=stored.reading) if stored else extract,
    )


def _read_table(file: Dispatch, kind: str, stored: bool) -> Extract:
    def is_header(cells: list[str]) -> bool:
        return not set(_COLUMNS).isdisjoint(map(key, cells))

    is_parquet = kind == "parquet"
    sheet = read_parquet(file) if is_parquet else read_delimited(file, is_header, read_text(file))
    # A header may give a unit, as in "maximum (MW)".
    sheet = replace(sheet, names=[key(n) if key(n) in _COLUMNS else n for n in sheet.names])
    wanted = _COLUMNS + ["demand"] * (stored and "demand" in sheet.names)
    places = [sheet.index(name) for name in wanted]
    values = read_numbers(sheet, places)
    refuse_totals(sheet, values)
    if fault := _first_fault(values):
        row, column, what = fault
        raise sheet.error(row, places[column], what)
    columns = dict(zip(wanted, values, strict=True))
    if (named := find(sheet.names, _NAME_COLUMNS)) is not None:
        names, codes = read_names(sheet, [named])
        columns["name"] = np.array(names)[codes[:, 0]]
        places.append(named)
    unused = [name for k, name in enumerate(sheet.names) if name and k not in places]
    return Extract(pa.table(columns), Reading(file.path.name, kind, sheet.labels(places), unused))


def _read_case(file: Dispatch) -> Extract:
    name = file.path.name
    buses, generators, costs = read_tables(file, "bus", "gen", "gencost")
    if buses.shape[1] <= _BUS_DEMAND or generators.shape[1] <= _MINIMUM:
        raise InputError(f"{name}: mpc.bus needs 3 columns or more, and mpc.gen 10.")
    # A second half of the rows gives the costs of reactive power.
    if len(costs) not in (len(generators), 2 * len(generators)) or costs.shape[1] <= _COST_TERMS:
        raise InputError(f"{name}: mpc.gencost needs a cost for each row of mpc.gen.")
    live = buses[buses[:, _BUS_TYPE] != ISOLATED]
    rows = np.flatnonzero((generators[:, _STATUS] > 0) & np.isin(generators[:, 0], live[:, 0]))
    if not len(rows):
        raise InputError(f"{name} has no generator in service.")
    terms = np.array([_terms(costs[row], f"{name}, mpc.gencost, row {row + 1}") for row in rows])
    values = [*terms.T, generators[rows, _MINIMUM], generators[rows, _MAXIMUM]]
    if fault := _first_fault(values):
        row, column, what = fault
        place = f"{name}, generator {rows[row] + 1}"
        raise InputError(f"{place}, {_COLUMNS[column]}: {values[column][row]:g} {what}")
    if not np.isfinite(demand := live[:, _BUS_DEMAND].sum()):
        raise InputError(f"{name}: a demand in mpc.bus is not a number.")
    columns = dict(zip(_COLUMNS, values, strict=True)) | {"demand": np.full(len(rows), demand)}
    reading = Reading(name, "matpower", ["gen", "gencost"], [], len(generators) - len(rows))
    return Extract(pa.table(columns), reading)


def _terms(cost: Array, place: str) -> Array:
    """The quadratic and the linear term. A constant term changes no decision, and is left out."""
    count, terms = cost[_COST_TERMS], cost[_COST_TERMS + 1 :]
    if cost[_COST_MODEL] != _POLYNOMIAL:
        raise InputError(
            f"{place}: dispatch needs a polynomial cost (model 2), not a piecewise one."
        )
    if count not in range(1, len(terms) + 1):
        raise InputError(f"{place} announces {count:g} terms, and has {len(terms)}.")
    terms = np.append([0.0, 0.0], terms[: int(count)])
    if terms[:-3].any():
        raise InputError(f"{place}: dispatch needs a cost of degree 2 or less.")
    return terms[-3:-1]


def _first_fault(values: list[Array]) -> tuple[int, int, str] | None:
    """A value that dispatch cannot use: its row, its place in _COLUMNS, and what is wrong."""
    quadratic, _, minimum, maximum = values[:4]
    checks = [
        *((k, np.isnan(cells), "is not a number. Fill it in.") for k, cells in enumerate(values)),
        *((k, np.abs(cells) > _LARGEST, "is beyond ±1e12.") for k, cells in enumerate(values)),
        (0, quadratic < 0, "is negative, so the cost is not convex."),
        (2, minimum > maximum, "is above the generator's maximum."),
    ]
    return next(((int(bad.argmax()), k, what) for k, bad, what in checks if bad.any()), None)
