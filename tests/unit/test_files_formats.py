"""Random graphs and tables go through each library's own writer, and come back the same."""

import json
import re
import tomllib
from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

from hushnet.coordinator.readers.graph_files import read_network
from hushnet.coordinator.readers.observations import read_observations
from hushnet.protocol.config.files import FileGraph, TableProblem
from hushnet.protocol.errors import InputError

SEEDS = range(12)


def read(path, **keys):
    return read_network(FileGraph(path=path, **keys))


def arcs(network):
    return {(network.names[a], network.names[b]) for a, b in network.pairs}


def random_graph(seed, names, lone_nodes):
    """Small graphs are the hard ones, because their files fit several formats."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 7 if seed % 2 else 25))
    graph = nx.gnp_random_graph(n, rng.uniform(0.2, 0.8), seed=seed, directed=seed % 3 == 0)
    graph.add_edges_from([(0, 1), (1, 2)])
    if not lone_nodes:
        graph.remove_nodes_from(list(nx.isolates(graph)))
    for *_, data in graph.edges(data=True):
        data |= {"weight": int(rng.integers(1, 9)), "delivery": int(rng.integers(1, 100)) / 100}
    return nx.relabel_nodes(graph, names)


matrix, sparse, frame = nx.to_numpy_array, nx.to_scipy_sparse_array, nx.to_pandas_edgelist
adjacency = partial(nx.to_pandas_adjacency, dtype=int)


def node_link(graph, path):
    path.write_text(json.dumps(nx.node_link_data(graph, edges="edges")))


def matpower(graph, path):
    buses = "".join(f"\t{node}\t1\t0;\n" for node in graph)
    branches = "".join(f"{a}, {b}, {'0.1, ' * 8}1; % line\n" for a, b in graph.edges)
    path.write_text(f"function mpc = c\nmpc.bus = [\n{buses}];\nmpc.branch = [ %\n{branches}];\n")


def matpower_struct(graph, path):
    branches = [[a, b, *[0.1] * 8, 1] for a, b in graph.edges]
    scipy.io.savemat(path, {"mpc": {"bus": [[k, 1, 0] for k in graph], "branch": branches}})


NAMES = {"0": int, "1": lambda k: k + 1, "words": lambda k: f"Mühle#{k}"}
# The file's name, its format, its writer, and the names that it can hold.
WRITERS = [
    ("g.graphml", "graphml", nx.write_graphml, NAMES),
    ("g.gml.gz", "gml", nx.write_gml, NAMES),
    ("g.json", "node-link", node_link, NAMES),
    ("g.adjlist", "adjacency", nx.write_adjlist, NAMES),
    ("comma.adjlist", "adjacency", partial(nx.write_adjlist, delimiter=","), NAMES),
    ("adjacency.txt", "adjacency", nx.write_adjlist, NAMES),
    ("g.edgelist", "edges", nx.write_edgelist, NAMES),
    ("tab.txt", "edges", partial(nx.write_edgelist, delimiter="\t"), NAMES),
    ("comma.csv", "edges", partial(nx.write_edgelist, delimiter=","), NAMES),
    ("bare.txt", "edges", partial(nx.write_edgelist, data=False), ["0", "1"]),
    ("weighted.txt", "edges", nx.write_weighted_edgelist, ["0", "1"]),
    ("index.csv", "edges", lambda g, p: frame(g).to_csv(p), NAMES),
    ("g.zip", "edges", lambda g, p: frame(g).to_csv(p, sep=";", decimal=",", index=False), NAMES),
    ("g.parquet", "edges", lambda g, p: frame(g).to_parquet(p), NAMES),
    ("savetxt.txt", "edges", lambda g, p: np.savetxt(p, list(g.edges)), ["0", "1"]),
    ("labelled.csv", "matrix", lambda g, p: nx.to_pandas_adjacency(g).to_csv(p), NAMES),
    ("header.csv", "matrix", lambda g, p: adjacency(g).to_csv(p, index=False), NAMES),
    ("matrix.txt", "matrix", lambda g, p: np.savetxt(p, matrix(g, weight="delivery")), ["0"]),
    ("whole.csv", "matrix", lambda g, p: np.savetxt(p, matrix(g), "%d", ","), ["0"]),
    ("far.csv", "matrix", lambda g, p: np.savetxt(p, matrix(g, nonedge=np.inf), "%g", ","), ["0"]),
    ("g.npy", "matrix", lambda g, p: np.save(p, matrix(g) > 0), ["0"]),
    ("g.npz", "matrix", lambda g, p: scipy.sparse.save_npz(p, sparse(g)), ["0"]),
    ("g.mat", "matrix", lambda g, p: scipy.io.savemat(p, {"n": 3, "A": sparse(g)}), ["0"]),
    ("g.mtx", "matrix", lambda g, p: scipy.io.mmwrite(p, sparse(g)), ["1"]),
    ("dense.mtx", "matrix", lambda g, p: scipy.io.mmwrite(p, matrix(g)), ["1"]),
    ("case.m", "matpower", matpower, ["1"]),
    ("case.mat", "matpower", matpower_struct, ["1"]),
]  # fmt: skip


@pytest.mark.parametrize(("name", "kind", "write", "namings"), WRITERS, ids=[w[0] for w in WRITERS])
def test_a_graph_comes_back_or_the_message_names_its_format(tmp_path, name, kind, write, namings):
    for seed, naming in ((seed, naming) for seed in SEEDS for naming in namings):
        graph = random_graph(seed, NAMES[naming], lone_nodes=kind != "edges")
        write(graph, path := tmp_path / name)
        keys = {"directed": True} if graph.is_directed() else {}
        networks = [read(path, format=kind, **keys)]
        try:
            networks.append(read(path, **keys))
        except InputError as error:
            assert name.endswith((".txt", ".csv"))
            assert re.search(f'format = "{kind}"|header = false', str(error))  # noqa: PT017
        for network in networks:
            assert sorted(network.names) == sorted(map(str, graph)), (seed, naming)
            assert arcs(network) == {(str(a), str(b)) for a, b in graph.to_directed().edges}
            assert (network.delivery is not None) == ("delivery" in network.reading.columns)
            if network.delivery is not None:
                named = nx.relabel_nodes(graph, str)
                ratios = [
                    named.edges[np.array(network.names)[p]]["delivery"] for p in network.pairs
                ]
                assert list(network.delivery) == ratios


def libsvm(table, path):
    rows = table.drop(columns="label").to_numpy().tolist()
    pairs = [" ".join(f"{k}:{v!r}" for k, v in enumerate(row, 1) if v) for row in rows]
    path.write_text("".join(f"{y!r} {own}\n" for y, own in zip(table.label, pairs, strict=True)))


TABLE_WRITERS = {
    "t.csv": pd.DataFrame.to_csv,
    "t.csv.gz": partial(pd.DataFrame.to_csv, sep=";", decimal=",", encoding="utf-16"),
    "t.zip": partial(pd.DataFrame.to_csv, sep="\t", index=False),
    "r.txt": partial(pd.DataFrame.to_csv, sep=" ", index_label=False, quoting=2),
    "t.parquet": pd.DataFrame.to_parquet,
    "t.txt": lambda table, path: np.savetxt(path, table, header=" ".join(table)),
    "t.libsvm": libsvm,
}


@pytest.mark.parametrize("name", TABLE_WRITERS)
def test_a_table_comes_back_with_the_same_bits(tmp_path, name):
    for rng in map(np.random.default_rng, SEEDS):
        shape = rng.integers(2, 40), rng.integers(2, 6)
        values = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 8, shape[1])
        values[1:] *= rng.random(values[1:].shape) < 0.7
        values += 0.0
        table = pd.DataFrame(values, columns=[*map(str, range(1, shape[1])), "label"])
        TABLE_WRITERS[name](table, tmp_path / name)
        found = read_observations(TableProblem(path=tmp_path / name, target="label"))
        assert_array_equal(found.values, values)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="net.txt"):
        (tmp_path / name).write_text(content)
        return tmp_path / name

    return save


def links(network):
    return {f"{a}-{b}" for a, b in arcs(network) if network.directed or a < b}


@pytest.mark.parametrize(
    ("content", "keys", "line", "expected"),
    [
        ("0 4 0\n4 0 7\n0 7 0\n", {}, 'format = "matrix"', "0-1 1-2"),
        ("a b c\nb c d\n", {"header": False}, 'format = "adjacency"', "a-b a-c b-c b-d"),
        ("1: 2 3\n2: 3\n4:\n", {}, 'format = "adjacency"', "1-2 1-3 2-3"),
        ("1,7,8\n2,8,9\n", {}, 'columns = ["id", "source", "target"]', "7-8 8-9"),
        ("1 2 3\n2 3 1\n", {}, 'format = "edges"', "1-2 2-3"),
        ("0 1 0\n0 0 1\n0 0 0\n", {"format": "matrix"}, "directed = true", "0-1 1-2"),
        ("0 0 0\n1 0 0\n0 1 0\n", {"format": "matrix"}, "directed = false", "0-1 1-2"),
        ("0 0 1\n4 0 1\n9 0 1\n", {"range": 4}, 'columns = ["x", "y", "z"]', "0-1"),
        ("x,y,tag,room\n0,0,a,p\n1,0,b,q\n", {"range": 1}, 'name = "room"', "p-q"),
        ("4 3\n1 2\n2 3\n2 4\n", {}, "header = true", "1-2 2-3 2-4"),
        ("src,dst,from,to\n1,2,3,4\n", {}, 'source = "from" and target = "to"', "3-4"),
        ("id,parent\n2,1\n3,1\n", {"source": "id", "target": "parent"}, "", "1-2 1-3"),
    ],
)
def test_the_line_that_a_message_offers_settles_the_file(saved, content, keys, line, expected):
    with pytest.raises(InputError, match=re.escape(line) or "Set source") as caught:
        read(saved(content), **(keys if line else {}))
    assert "skip_lines" not in str(caught.value)
    added = tomllib.loads(line.replace(" and ", "\n"))
    assert links(read(saved(content), **keys, **added)) == set(expected.split())


@pytest.mark.parametrize("third", ["9 9 9 9 9", "1 2 3 4 5"])
def test_contacts_and_positions_are_not_taken_for_links(saved, third):
    rows = zip([10, 10, 20, 30, 30], [2, 3, 1, 5, 4], third.split(), strict=True)
    with pytest.raises(InputError, match='kind = "contacts"'):
        read(saved("".join(f"{t} {a} {b}\n" for t, a, b in rows)))
    with pytest.raises(InputError, match="set range"):
        read(saved("".join(f"{k} {k - 1} {y}\n" for k, y in enumerate(third.split(), 1))))


@pytest.mark.parametrize("side", [30, 1000])
@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("numbered", [False, True])
def test_whole_positions_without_a_range_are_refused(tmp_path, side, axes, numbered):
    for rng in map(np.random.default_rng, SEEDS):
        points = pd.DataFrame(rng.integers(side, size=(rng.integers(6, 20), axes)))
        points.to_csv(path := tmp_path / "p.txt", sep=" ", header=False, index=numbered)
        with pytest.raises(InputError, match="set range"):
            read(path)


def test_letters_are_ends_unless_they_head_a_matrix(saved):
    assert links(read(saved(",w,i,j\n0,5,1,2\n1,5,2,3\n"))) == {"1-2", "2-3"}
    ring = adjacency(nx.cycle_graph("ghijk")).to_csv(index=False)
    with pytest.raises(InputError, match='format = "matrix"'):
        read(saved(ring))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (nx.write_gexf, "Save it as GraphML"),
        (nx.write_pajek, "Save it as GraphML"),
        (nx.write_graph6, "Save it as GraphML"),
        (nx.write_multiline_adjlist, "does not look like a node"),
    ],
)
def test_a_format_without_a_reader_is_refused(tmp_path, write, message):
    write(nx.cycle_graph(5), path := tmp_path / "g.txt")
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("n,b,a,c\na,2,0,0\nb,0,2,3\nc,3,0,0\n", "a-b b-c"),
        ('"V1" "V2" "V3"\n"1" 0 1 0\n"2" 1 0 1\n"3" 0 1 0\n', "1-2 2-3"),
        ("c,b,a,\n0,2,0,a\n3,0,2,b\n0,3,0,c\n", "a-b b-c"),
        ("Links,,\n,,\n0.0,1.0,2E+00\n0,1,0\n1,0,1\n0,1,0\n", "0-1 1-2"),
        (",5,\n5,,7\n,7,\n", "0-1 1-2"),
        ("1 -1 0\n-1 2 -1\n0 -1 1\n", "0-1 1-2"),
    ],
    ids=["reordered", "R", "names last", "title", "blanks", "Laplacian"],
)
def test_matrices_as_people_save_them(saved, content, expected):
    assert links(read(saved(content), format="matrix")) == set(expected.split())


def test_a_file_with_several_matrices_needs_a_variable(tmp_path):
    scipy.io.savemat(path := tmp_path / "w.mat", {"A": np.eye(3), "B": np.ones((2, 2))})
    with pytest.raises(InputError, match='variable = "A" or variable = "B"'):
        read(path)
    assert links(read(path, variable="B")) == {"0-1"}


def test_an_array_of_links_or_positions_and_no_pickles(tmp_path):
    np.save(path := tmp_path / "a.npy", [[0, 1], [1, 2], [7, 2]])
    with pytest.raises(InputError, match='format = "edges"'):
        read(path)
    assert links(read(path, format="edges")) == {"0-1", "1-2", "2-7"}
    assert links(read(path, range=2)) == {"0-1"}
    np.save(path, np.array([[{}, 1], [1, 0]], dtype=object))
    with pytest.raises(InputError, match="cannot be read as a NumPy array"):
        read(path)


def test_branches_out_of_service_are_no_links(saved):
    rest = "0 " * 8
    case = f"mpc.bus = [30 3; 10 1; 20 1; 40 4];\nmpc.branch = [\n10 30 {rest}1\n%20 30 {rest}1\n"
    case += f"10 20 ...\n{rest}0;\n30 40 {rest}1];\n"
    network = read(saved(case, "case.m"))
    assert (network.names, links(network)) == (["30", "10", "20", "40"], {"10-30"})
    assert network.reading.out_of_service == 2
    with pytest.raises(InputError, match="bus 50"):
        read(saved(case.replace("30 40", "30 50"), "case.m"))
    table = read(saved("name,from_bus,to_bus,in_service\n1,1,2,True\n2,2,3,False\n"))
    assert (table.names, links(table)) == (["1", "2", "3"], {"1-2"})


NESTED = """<graphml><key id="k" attr.name="pdr" attr.type="float"><default>0.25</default></key>
<graph edgedefault="undirected"><node id="a"/><node id="G"><graph><node id="b"/>
<node id="H"><graph><node id="c"/></graph></node><edge source="b" target="c"/></graph></node>
<edge source="a" target="b"><data key="k">1</data></edge></graph></graphml>"""


def test_graphml_groups_are_no_nodes_and_defaults_apply(saved):
    network = read(saved(NESTED, "g.graphml"))
    assert (network.names, links(network)) == (list("abc"), {"a-b", "b-c"})
    assert list(network.delivery) == [1, 1, 0.25, 0.25]
    with pytest.raises(InputError, match="ends at the group 'G'"):
        read(saved(NESTED.replace('target="b"', 'target="G"'), "g.graphml"))


def test_numpy_values_in_an_edge_list(saved):
    content = "a b {'pdr': np.float32(0.5), 'up': np.True_}\nb c {'pdr': np.float64(nan)}\n"
    assert list(read(saved(content)).delivery) == [0.5, 0.5, 1, 1]


@pytest.mark.parametrize(
    ("name", "keys"),
    [("g.gml", {"separator": ";"}), ("g.txt", {"name": "x"}), ("g.m", {"range": 1})],
)
def test_a_key_that_the_format_ignores_is_refused(saved, name, keys):
    with pytest.raises(InputError, match=f"{next(iter(keys))} has no effect"):
        read(saved("1 2\n", name), **keys)
