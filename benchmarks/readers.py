"""Reading a million links or rows, against the library's own time: python -m benchmarks.readers

hushnet's time runs from the file to the distinct links, or to the rows of numbers. Each time is
the least CPU time of the tries that fit in two seconds. NetworkX is slow to read attributes and
GraphML, so those files have a tenth of the size, unless --whole is given.
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

from benchmarks.tables import table, write_csv
from hushnet.coordinator.readers.graph_files import read_network
from hushnet.coordinator.readers.observations import read_observations
from hushnet.protocol.config.files import FileGraph, TableProblem

Reader = Callable[[Path], Any]


def links_of(path: Path) -> Any:
    return read_network(FileGraph(path=path)).pairs


def rows_of(path: Path) -> Any:
    return read_observations(TableProblem(path=path, target="load", site="site"))


class Case(NamedTuple):
    name: str
    size: int
    write: Reader
    call: str
    theirs: Reader
    ours: Reader = links_of


def cases(size: int, slow_size: int) -> Iterator[Case]:
    nodes = size // 20
    ends = np.random.default_rng(0).integers(nodes, size=(size, 2))
    frame = pd.DataFrame(ends, columns=["source", "target"])

    def from_csv(path: Path) -> Any:
        return nx.from_pandas_edgelist(pd.read_csv(path))

    def write_graph(write: Callable[..., None], count: int, path: Path) -> None:
        write(nx.from_pandas_edgelist(frame[:count].assign(delivery=0.5), edge_attr=True), path)

    both = "read_csv, from_pandas_edgelist"
    for name, links in (("numbers.csv", frame), ("names.csv", "node" + frame.astype(str))):
        yield Case(name, size, partial(write_csv, links), both, from_csv)
    bare = partial(frame.to_csv, sep=" ", header=False, index=False)
    yield Case("bare.txt", size, bare, "read_edgelist", nx.read_edgelist)
    for name, count, write, read in (
        ("neighbours.adjlist", size, nx.write_adjlist, nx.read_adjlist),
        ("attributes.edgelist", slow_size, nx.write_edgelist, nx.read_edgelist),
        ("links.graphml", slow_size, nx.write_graphml, nx.read_graphml),
    ):
        yield Case(name, count, partial(write_graph, write, count), read.__name__, read)
    lower = scipy.sparse.coo_array((np.ones(size), (ends.max(1), ends.min(1))), (nodes, nodes))
    yield Case(
        "links.mtx",
        size,
        partial(scipy.io.mmwrite, a=lower, symmetry="symmetric"),
        "mmread, tocsr",
        lambda path: scipy.io.mmread(path, spmatrix=False).tocsr(),
    )
    rows = table(size)

    def write_commas(path: Path) -> None:
        write_csv(rows, path)
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))

    yield Case("rows.csv", size, partial(write_csv, rows), "read_csv", pd.read_csv, rows_of)
    read_commas = partial(pd.read_csv, sep=";", decimal=",")
    yield Case("decimal-commas.csv", size, write_commas, "read_csv", read_commas, rows_of)


def cpu_seconds(read: Reader, path: Path) -> float:
    times: list[float] = []
    while not times or (len(times) < 5 and sum(times) + min(times) < 2):
        gc.collect()
        start = time.process_time()
        read(path)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="links or rows in each file")
    parser.add_argument("--whole", action="store_true", help="give every file the full size")
    parser.add_argument("--only", default="", help="a part of the files' names")
    arguments = parser.parse_args()
    print("| File | Size | The library's call | Its seconds | hushnet's seconds | Ratio |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for case in cases(arguments.size, arguments.size // (1 if arguments.whole else 10)):
            if arguments.only in case.name:
                case.write(path := Path(folder, case.name))
                theirs, ours = cpu_seconds(case.theirs, path), cpu_seconds(case.ours, path)
                figures = f"{theirs:.2f} | {ours:.2f} | {ours / theirs:.2f}"
                print(f"| {case.name} | {case.size:,} | {case.call} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
