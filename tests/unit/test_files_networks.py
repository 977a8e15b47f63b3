import gzip
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hushnet.coordinator.readers.contacts import read_contacts
from hushnet.coordinator.readers.graph_files import read_network
from hushnet.protocol.config.files import ContactsGraph, FileGraph
from hushnet.protocol.errors import InputError


@pytest.fixture
def saved(tmp_path):
    def save(content, name="net.txt"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def read(path, **keys):
    return read_network(FileGraph(path=path, **keys))


def arcs(network):
    return [(network.names[a], network.names[b]) for a, b in network.pairs]


def both_ways(*links):
    return {*links, *((b, a) for a, b in links)}


PATH = both_ways(("Cork", "Málaga"), ("Málaga", "Oslo"))
CLEAN = "source,target\nCork,Málaga\nMálaga,Oslo\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";") + ";\n;\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n\n"),
        CLEAN.replace("source,target", "FROM,To"),
        CLEAN.replace("Málaga", "Ma\u0301laga", 1),
        "Links of 3 May, surveyed\n\n" + CLEAN,
        "Backbone links\nCork,Málaga\nMálaga,Oslo",
        "# survey\n% of May\nCork   Málaga # leased\n\n  Málaga\tOslo\n",
        "Cork Málaga\nMálaga Cork\nCork Cork\nOslo Málaga\n",
        "Cork Málaga {}\nMálaga Oslo {'weight': 2}\n",
        "km,target,source\n1800,Málaga,Cork\n2900,Oslo,Málaga\n",
        "id,one,two\n1,Cork,Málaga\n2,Málaga,Oslo\n",
        "Line ID,To Node,From Node,start,end\n1,Málaga,Cork,8,9\n2,Oslo,Málaga,9,8\n",
        '"from" "to"\n"1" "Cork" "Málaga"\n"2" "Málaga" "Oslo"\n',
        "Cork Málaga 0.5\nMálaga Oslo 2.5\n",
        "Cork,Málaga,fibre\nMálaga,Oslo,radio\n",
        "here,there,km\nCork,Málaga,1800\nMálaga,Oslo,2900\n",
        ",0,1\n0,Cork,Málaga\n1,Málaga,Oslo\n",
    ],
)
def test_an_edge_list_reads_the_same_however_it_was_saved(saved, content):
    network = read(saved(content))
    assert network.names == ["Cork", "Málaga", "Oslo"]
    assert sorted(arcs(network)) == sorted(PATH)


def test_compressed_and_parquet_edge_lists(saved, tmp_path):
    assert set(arcs(read(saved(gzip.compress(CLEAN.encode()), "net.csv.gz")))) == PATH
    pd.read_csv(saved(CLEAN)).to_parquet(tmp_path / "net.parquet")
    assert set(arcs(read(tmp_path / "net.parquet"))) == PATH


@pytest.mark.parametrize(
    ("content", "key", "keys"),
    [
        (CLEAN.replace("source,target", "here,there"), "header = true", {"header": True}),
        (CLEAN.replace("Málaga", "MÁLAGA", 2) + "Cork,Málaga", "ignore_case", None),
        (CLEAN + "Oslo,Cork,Bern\nCork,Málaga", "line 4.*adjacency", {"skip_lines": [4]}),
        ("Cork Málaga\nMálaga Oslo 2\nOslo Málaga 3\n", "line 1 .* has 2 values", None),
        ("3 2\n0 1\n1 2\n", "counts of nodes and links", None),
        (
            "by,one,two,km\nAnn,Cork,Málaga,9\nBo,Málaga,Oslo,8\n",
            'source = "one" and target = "two"',
            {"source": "one", "target": "two"},
        ),
        ("name,x,y\na,0,0\nb,0,1\n", "set range", None),
        ("a 0 0.5\nb 4 1.5\n", "set range", None),
        ("1 21.5 23\n2 24.5 20\n", "set range", None),
        ('{"nodes": []}', "node-link", None),
        ("source a\na target\nsource target\na b\n", "title or a link", None),
        ("", "no rows", None),
    ],
)
def test_a_doubtful_edge_list_names_the_key_that_settles_it(saved, content, key, keys):
    with pytest.raises(InputError, match=key):
        read(saved(content))
    if keys:
        assert set(arcs(read(saved(content), **keys))) == PATH


def test_numbered_nodes_keep_their_order_and_a_count_declares_lone_ones(saved):
    assert read(saved("10 2\n2.0 1\n")).names == ["1", "2", "10"]
    assert read(saved("1.000e+01 2.000e+00\n")).names == ["2", "10"]
    counted = read(saved("4\n0 1\n3 1\n"))
    assert counted.names == ["0", "1", "2", "3"]
    assert set(arcs(counted)) == both_ways(("0", "1"), ("1", "3"))
    with pytest.raises(InputError, match="gives 2 nodes"):
        read(saved("2\n0 1\n3 1\n"))


def test_a_first_link_apart_from_the_rest_is_kept(saved):
    assert read(saved("a b\nc d\n")).names == list("abcd")
    assert read(saved("Cork Oslo\nBern Graz\n"), header=False).names[0] == "Cork"


def test_naming_the_columns_does_not_make_the_header_a_link(saved):
    assert set(arcs(read(saved(CLEAN), columns=["from", "to"]))) == PATH


def test_directed_only_when_asked(saved):
    assert arcs(read(saved(CLEAN), directed=True)) == [("Cork", "Málaga"), ("Málaga", "Oslo")]


def test_each_direction_keeps_its_own_delivery_ratio(saved):
    content = "from;to;PDR\na;b;0,9\nb;a;0,5\nb;c;0,2\nb;c;0,4\nc;d;\n"
    network = read(saved(content))
    expected = {"ab": 0.9, "ba": 0.5, "bc": 0.3, "cb": 0.3, "cd": 1, "dc": 1}
    ratios = dict(zip(map("".join, arcs(network)), network.delivery, strict=True))
    assert ratios == pytest.approx(expected)
    percent = saved("from,to,heard\na,b,80\n")
    with pytest.raises(InputError, match="delivery_scale = 100"):
        read(percent, delivery="heard")
    assert list(read(percent, delivery="heard", delivery_scale=100).delivery) == [0.8, 0.8]


def test_a_link_with_a_mistyped_ratio_is_not_called_a_remark(saved):
    with pytest.raises(InputError, match=r"line 2.*Correct it\.$"):
        read(saved("from,to,pdr\nCork,Oslo,good\nOslo,Bern,0.5\n"))


def untidy_graph():
    graph = nx.MultiGraph()
    for node, name in [(7, "Évora"), (30, "Hub"), (2, "Hub"), (5, "Alone")]:
        graph.add_node(node, label=name, Longitude=float(node), Latitude=1.0)
    graph.add_edges_from([(7, 30), (7, 30), (30, 2), (2, 2)], delivery=0.5)
    return graph


GML = """graph [
  node [ id 7 label "Évora" Longitude 7 Latitude 1 ] node [ id 30 label "Hub" ]
  node [ id 2 label "Hub" ] node [ id 5 label "Alone" ]
  edge [ source 7 target 30 delivery 0.5 ] edge [ source 30 target 7 ]
  edge [ source 30 target 2 delivery 0.5 ] edge [ source 2 target 2 ]
]"""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("net.GraphML", "\n".join(nx.generate_graphml(untidy_graph()))),
        ("net.gml", GML),
        ("net.json", json.dumps(nx.node_link_data(untidy_graph(), edges="edges"))),
        ("net.json", json.dumps(nx.node_link_data(untidy_graph(), edges="links"))),
    ],
    ids=["graphml", "gml", "edges", "links"],
)
def test_graph_formats_collapse_parallel_edges_and_keep_names(saved, name, content):
    network = read(saved("\ufeff" + content, name))
    assert network.names == ["Évora", "Hub (30)", "Hub (2)", "Alone"]
    assert network.pairs.tolist() == [[0, 1], [1, 0], [1, 2], [2, 1]]
    assert list(network.delivery) == [0.5] * 4
    assert list(network.positions[0]) == [7, 1]
    with pytest.raises(InputError, match="cannot be read as a graph"):
        read(saved(content[:-20], name))


def test_a_json_link_to_an_unknown_id_is_refused(saved):
    content = {"nodes": [{"id": 0}, {"id": 1}], "links": [{"source": 0, "target": "1"}]}
    with pytest.raises(InputError, match="no node has"):
        read(saved(json.dumps(content), "net.json"))


@pytest.mark.parametrize(
    "content",
    [
        "name,x,y\na,0,0\nb,0.3,0.4\nc,2,0\n",
        "Y;X;Mote\n0;0;a\n0,4;0,3;b\n0;2;c\n",
        "Motes in the lab\n\nmote x y\na 0 0\nb 0.3 0.4\nc 2 0\n",
        "Motes,,\nname,x,y\na,0,0\nb,0.3,0.4\nc,2,0\n",
        "a 0 0\nb 0.3 0.4\nc 2 0\n",
        "name,x,y,z\na,0,0,0\nb,0,0,0.5\nc,0,0,9\n",
    ],
)
def test_positions_are_linked_within_range(saved, content):
    network = read(saved(content), range=0.5)
    assert network.names == list("abc")
    assert set(arcs(network)) == both_ways(("a", "b"))


def test_geographic_range_is_in_metres(saved):
    # A degree of longitude is 111.2 km at the equator, and half of that at 60° north.
    path = saved("name,lat,lon\na,0,0\nb,0,1\nc,60,179.5\nd,60,-179.5\n")
    assert len(read(path, range=55_000).pairs) == 0
    assert set(arcs(read(path, range=56_000))) == both_ways(("c", "d"))
    assert len(read(path, range=112_000).pairs) == 4


def test_range_needs_one_position_for_each_node(saved):
    with pytest.raises(InputError, match="none for 'b'"):
        read(saved("name,x,y\na,0,0\nb,,1\n"), range=1)
    with pytest.raises(InputError, match="row of totals"):
        read(saved("name,x,y\na,0,1\nb,2,1\nTotal,2,2\n"), range=1)
    with pytest.raises(InputError, match="has a position already"):
        read(saved("name,x,y\na,0,0\na,1,1\n"), range=1)


def windows(path, **keys):
    contacts = read_contacts(ContactsGraph(path=path, **keys))
    return [
        ["-".join(np.array(contacts.network.names)[link]) for link in contacts.during(window)]
        for window in range(contacts.window_count)
    ]


@pytest.mark.parametrize(
    "content",
    [
        "100 7 9\r\n120 9 12\r\n120 7 12\r\n180 7 9\r\n",
        "0.1 7 9 A\n0.2 9 12 B\n0.2 7 12 A\n0.5 7 9 A\n",
        "t i j\n180 7 9\n100 7 9\n120 9 12\n120 7 12\n",
        "from,to,Time\n7,9,2024-01-31 23:59\n9,12,2024-02-01\n7,12,2024-02-01\n"
        "7,9,2024-02-01 00:03",
    ],
)
def test_contacts_are_cut_at_their_resolution_and_keep_silences(saved, content):
    assert windows(saved(content)) == [["7-9"], ["9-12", "7-12"], [], [], ["7-9"]]


def test_contact_windows_can_be_longer_and_skip_silence(saved):
    path = saved("100 7 9\n120 9 12\n180 7 9\n")
    assert windows(path, window=40) == [["7-9", "9-12"], [], ["7-9"]]
    assert windows(path, window=40, skip_silence=True) == [["7-9", "9-12"], ["7-9"]]


def test_doubtful_times_are_not_guessed(saved):
    last = saved("7 9 100\n9 12 120\n")
    with pytest.raises(InputError, match="columns"):
        windows(last)
    assert windows(last, columns=["source", "target", "time"]) == [["7-9"], ["9-12"]]
    dated = saved("time,from,to\n01/02/2024,a,b\n02/02/2024,b,c\n")
    with pytest.raises(InputError, match="time_format"):
        windows(dated)
    assert windows(dated, time_format="%d/%m/%Y", window=86_400) == [["a-b"], ["b-c"]]


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "#REF!"])
def test_a_failed_formula_is_not_taken_for_a_comment(saved, cell):
    with pytest.raises(InputError, match="line 4"):
        read(saved(f"{CLEAN}{cell},Oslo\n"))
    with pytest.raises(InputError, match="line 3"):
        read_contacts(ContactsGraph(path=saved(f"time,i,j\n1,a,b\n{cell},b,c\n3,a,c\n4,a,b\n")))


@pytest.mark.parametrize(
    ("time", "keys"), [("Time", {}), ("t", {}), ("second", {"time": "second"})]
)
def test_contacts_under_a_title(saved, time, keys):
    path = saved(f"Badge report,,\n,,\n{time},i,j\n1,elm,oak\n2,oak,fir\n")
    contacts = read_contacts(ContactsGraph(path=path, **keys))
    assert contacts.network.names == ["elm", "oak", "fir"]
    assert contacts.links.tolist() == [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + CLEAN, r"line 4.*skip_lines = \[4\]"),
        ("id,from,to\n1,1,2\n2,2,3\nTotal,3,5\n", "row of totals"),
        (CLEAN + "Oslo,NaN\n", "line 4.*'NaN' does not look like a node"),
        ("(0, 1)\n(1, 2)\n(2, 0)\n", "one bare link a line"),
        ("| source | target |\n|---|---|\n| a | b |\n", "line 2"),
        ("0 -- 1\n1 -- 2\n", "more than one reading"),
        ("a -> b\nb -> c\nc -> d\n", "more than one reading"),
        ("node,near\n1,2 3\n2,1 3\n", "'2 3' does not look like a node"),
        ("e 1 2\ne 2 3\ne 3 4\n", "more than one reading"),
        ("0,a,b\n1,b,c\n2,c,d\n", "more than one reading"),
        ("a b c\nb a c\nc a b\n", "more than one reading"),
    ],
)
def test_another_notation_is_not_read_as_nodes(saved, content, cause):
    with pytest.raises(InputError, match=cause):
        read(saved(content))


def test_naming_the_ends_settles_another_notation(saved):
    keys = {"columns": ["one", "arrow", "other"], "source": "one", "target": "other"}
    network = read(saved("a -> b\nb -> null\nnull -> a\n"), **keys)
    assert set(arcs(network)) == both_ways(("a", "b"), ("b", "null"), ("null", "a"))
