"""Run on any NetworkX graph. Its nodes keep their names in the results."""

import networkx as nx

import hushnet

graph = hushnet.from_networkx(nx.florentine_families_graph(), weights="metropolis")
run = hushnet.simulate(hushnet.Scenario(graph=graph, rounds=200))
print(run.per_agent().nlargest(3, "bytes")[["name", "messages", "bytes"]])
