"""Uses a mixing matrix from the user's file as W."""

import numpy as np

from hushnet.coordinator.graphs.graph import Graph
from hushnet.coordinator.readers.network import Network
from hushnet.protocol.errors import InputError
from hushnet.protocol.plugins.interface import Algorithm

# How far a sum may be from 1. This allows for entries that were saved with a few decimals.
_ROUNDING = 2e-3


def graph_with_weights(network: Network, algorithm: Algorithm) -> Graph:
    """The entries off the diagonal are used as they are. The diagonal makes each row sum to 1."""
    file, names, weights = network.reading.file, network.names, network.weights
    if weights is None:
        raise InputError(f'weights = "file" needs a mixing matrix, and {file} was not read as one.')
    n, (senders, receivers) = len(names), network.links.T
    between = senders != receivers
    rows, columns = np.bincount(receivers, weights, n), np.bincount(senders, weights, n)
    given = np.bincount(receivers[between], weights[between], n)
    lowest = np.zeros(n)
    np.minimum.at(lowest, receivers, weights)
    mean = "Each agent mixes with a weighted mean."
    checks = [
        (lowest < 0, "row", "has the entry", lowest, mean),
        (abs(rows - 1) > _ROUNDING, "row", "sums to", rows, f"{mean} Each row must sum to 1."),
    ]
    if "doubly stochastic weights" in algorithm.declared("assumptions"):
        needs = f"{algorithm.kind} needs a doubly stochastic W with a positive diagonal."
        diagonal = np.minimum(rows, 1) - given
        checks += [
            (abs(columns - 1) > _ROUNDING, "column", "sums to", columns, needs),
            (diagonal < 1e-12, "row", "has on the diagonal", diagonal, needs),
        ]
    for wrong, line, finding, values, reason in checks:
        if wrong.any():
            node = wrong.argmax()
            raise InputError(
                f"{file} cannot be W: the {line} of node {names[node]!r} {finding} "
                f'{values[node]:.4g}. {reason} To use only its links, set weights = "metropolis".'
            )
    keys = (receivers * n + senders)[between]
    order = np.argsort(keys)
    return Graph.from_keys(n, keys[order], weights[between][order])
