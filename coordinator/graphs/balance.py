"""Doubly stochastic weights for a directed graph."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from protocol.arrays import Array

_SWEEPS = 20_000


def balanced_weights(agents: int, keys: Array) -> Array:
    """1/n where that is doubly stochastic, and otherwise Sinkhorn's scaling of A + I.

    No such weights exist if a link lies on no cycle. Then they stay 1/n: rows still sum to 1,
    and the summary reports that the columns do not.
    """
    receivers, senders = np.divmod(keys, agents)
    uniform = np.full(len(keys), 1 / agents)
    if np.array_equal(np.sort(senders), receivers):
        return uniform
    adjacency = csr_array((np.ones(len(keys)), (receivers, senders)), shape=(agents, agents))
    _, component = connected_components(adjacency, connection="strong")
    if (component[receivers] != component[senders]).any():
        return uniform
    transposed = adjacency.T.tocsr()
    column_scale = np.ones(agents)
    for _ in range(_SWEEPS):
        row_scale = 1 / (adjacency @ column_scale + column_scale)
        column_sums = transposed @ row_scale + row_scale
        if np.abs(column_sums * column_scale - 1).max() < 1e-13:
            break
        column_scale = 1 / column_sums
    row_scale = 1 / (adjacency @ column_scale + column_scale)
    weights: Array = row_scale[receivers] * column_scale[senders]
    return weights
