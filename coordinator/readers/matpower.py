"""MATPOWER cases. The file is read as data, and none of its code is run."""

import re

import numpy as np

from hushnet.coordinator.readers.arrays import read_mat
from hushnet.coordinator.readers.network import Network, as_links
from hushnet.coordinator.readers.text import extension, read_text
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import FileGraph, SourceFile
from hushnet.protocol.errors import InputError

# Columns of the two tables, counted from 0.
_BUS_NUMBER, _BUS_TYPE, _BRANCH_STATUS = 0, 1, 10
ISOLATED = 4


def is_case(file: SourceFile) -> bool:
    """Whether a .mat file holds a case."""
    return {"bus", "branch"} <= {name.rpartition(".")[2] for name in read_mat(file.path)}


def read_tables(file: SourceFile, *names: str) -> list[Array]:
    """Some of a case's tables, such as `bus` and `branch`."""
    if extension(file.path) == ".mat":
        found = {name.rpartition(".")[2]: value for name, value in read_mat(file.path).items()}
    else:
        code = re.sub(r"(?ms)^\s*%\{\s*$.*?^\s*%\}\s*$", "", read_text(file))
        code = re.sub(r"[%#].*|\.\.\..*\n", "", code)
        found = dict(re.findall(r"(?m)^[ \t]*(?:\w+\.)?(\w+)\s*=\s*\[([^\]]*)\]", code))
    tables = []
    for name in names:
        if name not in found:
            raise InputError(f"{file.path.name} is not a MATPOWER case: it has no mpc.{name}.")
        table = found[name]
        try:
            if isinstance(table, str):
                rows = table.replace(",", " ").replace(";", "\n").splitlines()
                # A case may give a value that no network needs as a formula, such as 12/sqrt(3).
                table = np.genfromtxt(rows, ndmin=2) if table.strip() else []
            tables.append(np.array(table, dtype=np.float64, ndmin=2))
        except (ValueError, TypeError) as error:
            detail = " ".join(str(error).split())[:200]
            raise InputError(f"{file.path.name}, mpc.{name} is not a table: {detail}") from error
    return tables


def read_case(file: FileGraph) -> Network:
    """The buses are the nodes, and the branches in service are the links."""
    buses, branches = read_tables(file, "bus", "branch")
    if buses.shape[1] <= _BUS_TYPE or branches.shape[1] <= _BRANCH_STATUS:
        raise InputError(f"{file.path.name}: mpc.bus needs 2 columns or more, and mpc.branch 11.")
    numbers, ends, status = buses[:, _BUS_NUMBER], branches[:, :2], branches[:, _BRANCH_STATUS]
    if len(set(numbers)) < len(numbers) or not np.isfinite([*numbers, *status]).all():
        raise InputError(
            f"{file.path.name}: each bus needs its own number, and each branch a status."
        )
    if len(unknown := np.setdiff1d(ends, numbers)):
        raise InputError(
            f"{file.path.name}: a branch names bus {unknown[0]:g}, which mpc.bus lacks."
        )
    order = np.argsort(numbers)
    links = as_links(order[numbers.searchsorted(ends, sorter=order)])
    working = (status != 0) & (buses[links, _BUS_TYPE] != ISOLATED).all(axis=1)
    network = Network([f"{number:.0f}" for number in numbers], links[working], bool(file.directed))
    return network.read_from(["fbus", "tbus", "status"], int((~working).sum()))
