"""Decides which agent gets which row in which round, and counts the rows that are not used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hushnet.coordinator.readers.observations import Observations
from hushnet.coordinator.readers.text import fold, listing
from hushnet.protocol.arrays import Array
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.errors import InputError


@dataclass(frozen=True)
class Assignment:
    """The usable observations of one pass through the table, in the order of their rounds."""

    values: Array
    rounds: Array
    positions: Array  # agent * samples + sample
    length: int  # rounds in a pass
    rows_per_round: int
    names: Sequence[str] | None  # of the agents, where the sites supply them
    counts: dict[str, int]
    origins: Array  # each row's index among the observations

    def during(self, rounds: Array) -> tuple[Array, Array]:
        """The values of each agent's rows in these rounds, and whether each row is present."""
        within = (rounds - 1) % self.length + 1
        starts = self.rounds.searchsorted(within)
        sizes = self.rounds.searchsorted(within, side="right") - starts
        rows = np.arange(sizes.sum()) + np.repeat(starts - sizes.cumsum() + sizes, sizes)
        places = np.repeat(np.arange(len(rounds)), sizes), self.positions[rows]
        values = np.zeros((len(rounds), self.rows_per_round, self.values.shape[1]))
        present = np.zeros(values.shape[:2], bool)
        values[places], present[places] = self.values[rows], True
        return values, present


def rounds_in(table: TableProblem, observations: Observations, agents: int) -> int:
    each_round = table.samples * (1 if observations.sites or table.split else agents)
    return int(observations.position.max()) // each_round + 1


def assign_rows(
    table: TableProblem,
    observations: Observations,
    names: Sequence[str] | None,
    agents: int,
    rounds: int,
) -> Assignment:
    length = rounds_in(table, observations, agents)
    if rounds > length and not table.repeat:
        raise InputError(
            f"{table.path.name} has rows for {length} rounds of {agents} agents, not {rounds}. "
            "Leave rounds unset, or set problem.repeat = true to use the rows again."
        )
    if observations.sites is None and table.split is None:
        when, positions = np.divmod(observations.position, agents * table.samples)
    else:
        owners = np.arange(agents)
        if observations.sites:
            owners, names = _owners(table, observations.sites, names, agents)
        when, sample = np.divmod(observations.position, table.samples)
        positions = owners[observations.site] * table.samples + sample
    reached = np.flatnonzero(when < rounds)
    order = reached[np.lexsort((positions[reached], when[reached]))]
    values, too_early = (
        np.ascontiguousarray(observations.values[order]),
        observations.too_early[order],
    )
    complete = ~np.isnan(values).any(axis=1)
    if table.on_missing == "mean":
        for column in values.T[:-1]:
            _fill_with_running_mean(column)
    usable = ~np.isnan(values).any(axis=1) & ~too_early
    if not usable.any():
        raise InputError(
            f"Each row of {table.path.name} that the run reaches lacks a value, or the earlier "
            'rows that a lag needs. Use fewer features, or on_missing = "mean".'
        )
    when = when[order][usable]
    counts = {
        "used": int(usable.sum()),
        "filled": int((usable & ~complete).sum()),
        "incomplete": int((~usable & ~too_early).sum()),
        "without_history": int(too_early.sum()),
        "not_reached": len(observations.values) - len(order),
        "reused": int(((rounds - 1 - when) // length).sum()),
    }
    return Assignment(
        values[usable],
        when + 1,
        positions[order][usable],
        length,
        agents * table.samples,
        names,
        counts,
        order[usable],
    )


def _fill_with_running_mean(column: Array) -> None:
    absent = np.isnan(column)
    seen = np.cumsum(~absent)
    np.divide(np.nancumsum(column), seen, out=column, where=absent & (seen > 0))


def _owners(
    table: TableProblem, sites: list[str], names: Sequence[str] | None, agents: int
) -> tuple[Array, Sequence[str]]:
    """Each site's agent: the node of that name, or else the next in order."""
    if names is not None:
        index = {fold(name): k for k, name in enumerate(names)} | {
            n: k for k, n in enumerate(names)
        }
        owners = [index.get(site, index.get(fold(site), -1)) for site in sites]
        if min(owners) >= 0 and len(set(owners)) == len(owners):
            return np.array(owners), names
        if list(names) != [str(k) for k in range(len(sites))]:
            unmatched = [site for site, k in zip(sites, owners, strict=True) if k < 0] or sites
            raise InputError(
                f"The sites {listing(unmatched, 5)} of {table.path.name} have no node each. "
                f"The graph's nodes are {listing(names, 8)}."
            )
    if agents != len(sites):
        raise InputError(
            f"{table.path.name} has {len(sites)} sites, but agents = {agents}. Unset agents."
        )
    return np.arange(agents), sites
