"""Shows how a scenario's network and table were read, before any round is played."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hushnet.coordinator.graphs.graph import Graph
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.dispatch import Dispatch
from hushnet.protocol.config.files import SourceFile, TableProblem
from hushnet.protocol.formatting import counted, some

if TYPE_CHECKING:
    from scipy.sparse import csr_array

    from hushnet.plotting.charts import Chart

# A changing graph is examined for as many epochs as fit both limits.
_MOST_EPOCHS, _MOST_LINKS = 100_000, 5_000_000
_EPOCHS_AT_ONCE = 100
_MOST_DENSE = 1500
_DROP_REASONS = {
    "incomplete": "lack a value",
    "without_history": "lack the earlier rows that a lag needs",
    "not_reached": "lie beyond the last round",
}


def inspect(resolved: ResolvedScenario) -> dict[str, Any]:
    """What `hushnet inspect --json` prints."""
    topology, scenario = resolved.topology, resolved.scenario
    mixing, epochs = _mean_weights(resolved)
    found = _counts(resolved, _link_keys(resolved, mixing))
    graph: dict[str, Any] = {"kind": scenario.graph.kind, "weights": scenario.graph.weights}
    if isinstance(scenario.graph, SourceFile):
        graph |= _graph_file(resolved)
    found |= {
        "directed": topology.directed,
        "spectral_gap": 0.0 if found["components"] > 1 else _spectral_gap(mixing),
        "epochs_examined": epochs if topology.changing else None,
        "rounds": scenario.rounds,
        "names": resolved.names,
        "graph": graph,
    }
    if isinstance(scenario.problem, TableProblem):
        table = _table(resolved)
        found |= {"rows": table["rows"], "table": table}
    if isinstance(scenario.problem, Dispatch):
        generators = vars(resolved.adversary)["inspection"]
        found |= {"rows": scenario.agents, "dispatch": generators}
    return found


def one_line(resolved: ResolvedScenario) -> str:
    """What was read from files, or nothing if the scenario has none."""
    parts = []
    if isinstance(resolved.scenario.graph, SourceFile):
        keys = resolved.topology.possible_links()
        assert keys is not None
        sizes = _sizes(_counts(resolved, keys), resolved.topology.directed)
        parts.append(f"Read {_source(_graph_file(resolved))}: {sizes}.")
    if isinstance(resolved.scenario.problem, TableProblem):
        table = _table(resolved)
        parts.append(
            f"Read {table['file']} as {table['format']}: {counted(table['rows'], 'row')}, "
            f"{counted(len(table['features']), 'feature')}, {table['dropped']:,} dropped."
        )
    if isinstance(resolved.scenario.problem, Dispatch):
        parts.append(f"Read {_generators(vars(resolved.adversary)['inspection'])}.")
    return " ".join(parts)


def describe(found: dict[str, Any]) -> str:
    graph, gap, epochs = found["graph"], found["spectral_gap"], found["epochs_examined"]
    lines = {
        "Graph": _source(graph) if "file" in graph else graph["kind"],
        "Size": _sizes(found, found["directed"]) + ", over all epochs together" * bool(epochs),
        "Nodes": some(found["names"], 8),
    }
    reasons = ("self_loops", "out_of_service")
    if left_out := [f"{graph[k]:,} {k.replace('_', ' ')}" for k in reasons if graph.get(k)]:
        lines["Links dropped"] = ", ".join(left_out)
    lines["Spectral gap"] = (
        ("too small to compute" if gap is None else f"{gap:.4g}")
        + (
            " with the file's weights"
            if graph["weights"] == "file"
            else f" with {graph['weights']} weights"
        )
        + (f", for the mean W of {counted(epochs, 'epoch')}" if epochs else "")
    )
    if table := found.get("table"):
        dropped = "".join(
            f"; {table[k]:,} {reason}" for k, reason in _DROP_REASONS.items() if table[k]
        )
        held_out = f", and {table['held_out']:,} held out"
        each = f", which hold {table['observations']:,} observations"
        lines |= {
            "Table": f"{table['file']} as {table['format']}",
            "Target": table["target"],
            "Features": some(table["features"]) or "none",
            "Not used": some(table["unused_columns"]) or "none",
            "Rows": f"{table['rows']:,}{each * (table['observations'] != table['rows'])}",
            "Kept": f"{table['kept']:,}{held_out * bool(table['held_out'])}",
            "Dropped": f"{table['dropped']:,}{dropped}",
        }
    if generators := found.get("dispatch"):
        lines["Dispatch"] = _generators(generators)
    lines["Rounds"] = f"{found['rounds']:,}"
    return "\n".join(f"{label:<15}{value}" for label, value in lines.items())


def drawing(resolved: ResolvedScenario) -> "Chart":
    """Every link that the run can have, with the nodes at their positions if they have any."""
    from hushnet.plotting.views.network import NetworkSnapshot, network, places

    n, keys = resolved.topology.agents, _link_keys(resolved, _mean_weights(resolved)[0])
    graph, everyone = Graph.from_keys(n, keys, "uniform"), np.ones(n, bool)
    snapshot = NetworkSnapshot(1, graph, graph, publishing=everyone, alive=everyone)
    chart = network(snapshot, places(resolved.topology), resolved.names, side=480)
    chart["params"][0]["value"] = counted(n, "node")
    for layer in chart["layer"]:  # Before a run, nobody is publishing or down.
        for channel in layer["encoding"].values():
            if "legend" in channel:
                channel["legend"] = None
    return chart


def _source(graph: dict[str, Any]) -> str:
    columns = f" ({some(graph['columns'])})" if graph["columns"] else ""
    return f"{graph['file']} as {graph['format']}{columns}"


def _generators(found: dict[str, Any]) -> str:
    idle = f" ({found['out_of_service']:,} more out of service)" * bool(found["out_of_service"])
    return (
        f"{_source(found)}: {counted(found['generators'], 'generator')}{idle}, from "
        f"{found['minimum']:,.7g} to {found['maximum']:,.7g} together, "
        f"for a first demand of {found['demand']:,.7g}"
    )


def _sizes(counts: dict[str, Any], directed: bool) -> str:
    nouns = {
        "nodes": "node",
        "links": "directed link" if directed else "link",
        "components": "component",
    }
    return ", ".join(counted(counts[key], noun) for key, noun in nouns.items())


def _counts(resolved: ResolvedScenario, keys: Array) -> dict[str, Any]:
    """In a directed graph, a component is a set of nodes that can all reach one another."""
    from scipy.sparse import csr_array  # slow to import
    from scipy.sparse.csgraph import connected_components

    n = resolved.topology.agents
    adjacency = csr_array((np.ones(len(keys)), np.divmod(keys, n)), shape=(n, n))
    return {
        "nodes": n,
        "links": len(keys) if resolved.topology.directed else len(keys) // 2,
        "components": int(connected_components(adjacency, connection="strong")[0]),
    }


def _graph_file(resolved: ResolvedScenario) -> dict[str, Any]:
    network = vars(resolved.topology)["network"]
    loops = np.count_nonzero(network.links[:, 0] == network.links[:, 1])
    return {
        "file": network.reading.file,
        "format": network.reading.format,
        "columns": list(network.reading.columns),
        "self_loops": 0 if network.reading.format == "matrix" else int(loops),
        "out_of_service": network.reading.out_of_service,
    }


def _table(resolved: ResolvedScenario) -> dict[str, Any]:
    from hushnet.coordinator.problems.table.adversary import TableAdversary

    assert isinstance(resolved.adversary, TableAdversary)
    return resolved.adversary.inspection()


def _link_keys(resolved: ResolvedScenario, mixing: "csr_array") -> Array:
    topology = resolved.topology
    if topology.names and (keys := topology.possible_links()) is not None:
        return keys
    entries = mixing.tocoo()
    return np.sort(
        (entries.row.astype(np.int64) * topology.agents + entries.col)[entries.row != entries.col]
    )


def _mean_weights(resolved: ResolvedScenario) -> tuple["csr_array", int]:
    """The mean W of the run's first epochs, and their number."""
    from scipy.sparse import csr_array, diags_array  # slow to import

    topology, scenario, n = resolved.topology, resolved.scenario, resolved.topology.agents
    fitting = max(1, int(_MOST_LINKS / max(topology.links_per_round, n / 10)))
    epochs = min(-(-scenario.rounds // scenario.graph.epoch), _MOST_EPOCHS, fitting)
    epochs = epochs if topology.changing else 1
    total = csr_array((n, n))
    for first in range(0, epochs, _EPOCHS_AT_ONCE):
        links = [
            graph.links for graph in topology.draw(first, min(_EPOCHS_AT_ONCE, epochs - first))
        ]
        keys, weights = (
            np.concatenate([getattr(own, part) for own in links]) for part in ("keys", "weights")
        )
        total = total + csr_array((weights / epochs, np.divmod(keys, n)), shape=(n, n))
    return csr_array(total + diags_array(1 - total.sum(axis=1))), epochs


def _spectral_gap(mixing: "csr_array") -> float | None:
    """1 − ‖W − 11ᵀ/n‖₂, which is 1 − |λ₂| if W is symmetric. None if the solver cannot tell."""
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh

    n = mixing.shape[0]
    if n <= _MOST_DENSE:
        return max(0.0, 1 - float(np.linalg.norm(mixing.toarray() - 1 / n, 2)))

    def square(x: Array) -> Array:
        image = mixing @ x - x.mean()
        result: Array = mixing.T @ image - image.mean()
        return result + x  # Without the shift, a complete graph would give the solver zeros.

    start = np.random.default_rng(0).normal(size=n)
    try:
        operator = LinearOperator((n, n), square, dtype=np.float64)
        top = eigsh(operator, 1, which="LA", v0=start, ncv=40, tol=1e-10, maxiter=100)[0][0]
    except ArpackNoConvergence:
        return None
    return max(0.0, 1 - float(np.sqrt(max(top - 1, 0))))
