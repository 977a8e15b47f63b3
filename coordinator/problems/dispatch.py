"""Economic dispatch: generators that together meet a demand at the least cost."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from hushnet.coordinator.problems.adversary import Adversary, spec_of
from hushnet.coordinator.problems.merit_order import MeritOrder
from hushnet.coordinator.problems.shared import with_sharing
from hushnet.coordinator.readers.generators import Generators, read_generators
from hushnet.coordinator.readers.text import fold, listing
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.dispatch import Dispatch
from hushnet.protocol.config.scenario import MAX_AGENTS, Scenario
from hushnet.protocol.errors import InputError
from hushnet.protocol.formatting import counted
from hushnet.protocol.model.generation import GenerationModel

# A demand may pass the sum of the limits by this share, which is only rounding.
_ROUNDING = 1e-12
_ROUNDS_AT_ONCE = 1_000_000


class DispatchAdversary(Adversary):
    """Each generator answers for an equal share of the demand."""

    measures = (
        ("least_cost", "least possible cost"),
        ("supply", "supply"),
        ("demand", "demand"),
        ("optimal_price", "optimal price"),
    )

    def __init__(self, settings: Dispatch, scenario: Scenario, nodes: Sequence[str] | None) -> None:
        found = read_generators(settings)
        self.extract, file = found.extract, found.extract.reading.file
        order = _order(found, scenario, nodes)
        self.names = nodes if nodes and not _numbered(nodes) else found.names
        self._quadratic, self._linear, minimum, maximum = (
            column[order]
            for column in (found.quadratic, found.linear, found.minimum, found.maximum)
        )
        self.merit_order = MeritOrder(self._quadratic, self._linear, minimum, maximum)
        demand = found.demand if settings.demand is None else settings.demand
        if demand is None:
            raise InputError(f"{file} gives no demand. Set problem.demand, in the file's units.")
        self._levels, self._swing = np.atleast_1d(demand), settings.swing
        self._period = settings.period or scenario.rounds
        if len(self._levels) > self._period:
            raise InputError(
                f"problem.demand has {len(self._levels):,} values, for a period of only "
                f"{self._period:,g} rounds. Raise problem.period or rounds."
            )
        self._require_feasible(scenario.rounds, minimum.sum(), maximum.sum(), file)
        # Every agent sees its share in round 1, so this scale tells it nothing more.
        share = abs(float(self._levels[0])) / len(order)
        spec, limits = spec_of(settings, 1, 1, GenerationModel()), np.array([minimum, maximum])
        spec = with_sharing(spec, settings, limits[..., None], share or None)
        super().__init__(spec, len(order), scenario.rounds, 3)
        self.inspection = asdict(found.extract.reading) | {
            "generators": len(order),
            "minimum": float(minimum.sum()),
            "maximum": float(maximum.sum()),
            "demand": float(self._levels[0]),
        }

    def demand(self, first: int, count: int) -> Array:
        elapsed, levels = np.arange(first - 1, first - 1 + count) % self._period, self._levels
        level = levels[(elapsed * len(levels) // self._period).astype(int) % len(levels)]
        return np.asarray(level * (1 + self._swing * np.sin(2 * np.pi * elapsed / self._period)))

    def draw(self, first: int, count: int) -> Arrays:
        return {
            "quadratic": np.tile(self._quadratic, (count, 1)),
            "linear": np.tile(self._linear, (count, 1)),
            "share": np.tile(self.demand(first, count)[:, None] / self.agents, self.agents),
        }

    def measure(self, first: int, functions: Arrays, x: Array) -> Arrays:
        demand = self.demand(first, len(x))
        _, cost, price = self.merit_order.solve(demand)
        supply = x.sum(axis=(1, 2))
        return {"least_cost": cost, "supply": supply, "demand": demand, "optimal_price": price}

    def _require_feasible(self, rounds: int, least: float, most: float, file: str) -> None:
        margin = _ROUNDING * max(abs(least), abs(most))
        for first in range(1, rounds + 1, _ROUNDS_AT_ONCE):
            demand = self.demand(first, min(_ROUNDS_AT_ONCE, rounds - first + 1))
            if (unmet := (demand < least - margin) | (demand > most + margin)).any():
                t = first + int(unmet.argmax())
                raise InputError(
                    f"The demand of {demand[unmet][0]:,.10g}{f' in round {t:,}' * (t > 1)} cannot "
                    f"be met: the generators of {file} supply from {least:,.10g} to {most:,.10g}."
                )


def _order(generators: Generators, scenario: Scenario, nodes: Sequence[str] | None) -> Array:
    """Each agent's row of the file: the one with its node's name, or else the next in order."""
    count, file = len(generators.linear), generators.extract.reading.file
    has = f"{file} has {counted(count, 'generator')}"
    if count > MAX_AGENTS:
        raise InputError(f"{has}, and the limit is {MAX_AGENTS:,}.")
    if nodes is not None and len(nodes) != count:
        raise InputError(f"{has}, but the graph has {len(nodes):,} nodes. Each needs one node.")
    if "agents" in scenario.model_fields_set and scenario.agents != count:
        raise InputError(f"{has}, but agents = {scenario.agents}. Leave agents unset.")
    if nodes is None or generators.names is None:
        return np.arange(count)
    rows = {fold(name): row for row, name in enumerate(generators.names)}
    if rows.keys() == set(map(fold, nodes)) and len(rows) == count:
        return np.array([rows[fold(node)] for node in nodes])
    if not _numbered(nodes):
        raise InputError(
            f"The generators of {file} are {listing(generators.names, 8)}, but the graph's nodes "
            f"are {listing(nodes, 8)}. Give them the same names."
        )
    return np.arange(count)


def _numbered(nodes: Sequence[str]) -> bool:
    return list(nodes) == [str(k) for k in range(len(nodes))]
