"""Holds some of a table's rows out, and shares the rest between the agents."""

from dataclasses import replace

import numpy as np

from hushnet.coordinator.readers.observations import Observations
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.errors import InputError
from hushnet.protocol.model.streams import Stream

# A Dirichlet split of a numeric target takes this many ranges of it as the classes.
_TARGET_RANGES = 10


def groups_of(table: TableProblem, observations: Observations) -> int | None:
    """How many agents the table itself suggests: one for each site, or for each class."""
    if observations.sites:
        return len(observations.sites)
    if table.split == "label" and table.loss != "squared":
        return len(observations.classes) or 2
    return None


def held_out_rows(table: TableProblem, observations: Observations, seed: int) -> Array:
    """Whether each row is held out. Only complete rows are."""
    held = np.zeros(len(observations.values), bool)
    if not table.holdout:
        return held
    complete = np.flatnonzero(~np.isnan(observations.values).any(axis=1) & ~observations.too_early)
    count = round(table.holdout * len(complete))
    if not 0 < count < len(complete):
        raise InputError(
            f"holdout = {table.holdout:g} holds out {count:,} of the {len(complete):,} complete "
            f"rows of {table.path.name}. Agents need some rows, and so does the test."
        )
    if observations.too_early.any():
        # With lags, a row's target is a feature of later rows. So the latest rows are held out.
        sizes = np.bincount(observations.site)
        keys = (observations.position + 1) / sizes[observations.site]
    else:
        keys = Stream(seed, "holdout", len(held)).uniform(0, 1)[0]
    held[complete[np.argsort(keys[complete], kind="stable")[-count:]]] = True
    return held


def split_rows(
    table: TableProblem, observations: Observations, rows: Array, agents: int, seed: int
) -> tuple[Array, Observations]:
    """The given rows in a new order, and their observations with new sites and positions.

    After a split, a site is an agent, and has a name only if it is one value of the column.
    """
    if table.split is None and not table.holdout:
        return rows, observations
    sites, site = observations.sites, observations.site[rows]
    if table.split is None:
        position = _ranks(site)
    else:
        shuffle = np.argsort(Stream(seed, "split", len(rows)).uniform(0, 1)[0], kind="stable")
        rows, site = rows[shuffle], site[shuffle]
        if len(sites or ()) != agents:
            keys = site if sites else observations.values[rows, -1]
            sites, site = None, _agents(table, keys, agents, seed)
        # An agent with few rows gets them evenly over the pass, so that its end is like its start.
        sizes = np.bincount(site)
        position = _ranks(site) * sizes.max() // sizes[site]
    return rows, replace(
        observations,
        values=observations.values[rows],
        too_early=observations.too_early[rows],
        sites=sites,
        site=site,
        position=position,
    )


def _agents(table: TableProblem, keys: Array, agents: int, seed: int) -> Array:
    """Each row's agent, given its label or its value in the column that splits the table."""
    if table.split == "random":
        return np.arange(len(keys)) % agents
    # A row without a label is left out later, so it may join any group.
    group = np.unique(np.nan_to_num(keys, nan=np.nanmin(keys)), return_inverse=True)[1]
    count = int(group.max()) + 1
    if table.split == "dirichlet" and table.loss == "squared":
        group, count = group * min(count, _TARGET_RANGES) // count, min(count, _TARGET_RANGES)
    rank, sizes = _ranks(group), np.bincount(group)[group]
    if table.split != "dirichlet":
        # Each group has a range of agents. With more groups than agents, groups stay whole.
        first = group * agents // count
        return np.asarray(first + rank * ((group + 1) * agents // count - first) // sizes)
    ends = _dirichlet(table.concentration, count, agents, seed).cumsum(axis=1)
    ends = (ends / ends[:, -1:] + np.arange(count)[:, None]).ravel()
    return np.asarray(ends.searchsorted(group + (rank + 0.5) / sizes) - group * agents)


def _dirichlet(concentration: float, count: int, agents: int, seed: int) -> Array:
    """`count` draws of the agents' shares. Each is a row of gamma variables over its sum."""
    from scipy.special import gammaincinv, softmax  # slow to import

    first, second = Stream(seed, "dirichlet", agents).uniform(0, 2 * count).reshape(2, count, -1)
    # Gamma(a) is Gamma(a + 1)·U^(1/a). In logarithms, this does not underflow for a small a.
    logarithms = np.log(gammaincinv(concentration + 1, first)) + np.log(second) / concentration
    return np.asarray(softmax(logarithms, axis=1))


def _ranks(group: Array) -> Array:
    """How many earlier rows are in each row's group."""
    sizes, ranks = np.bincount(group), np.empty_like(group)
    starts = np.repeat(sizes.cumsum() - sizes, sizes)
    ranks[np.argsort(group, kind="stable")] = np.arange(len(group)) - starts
    return ranks
