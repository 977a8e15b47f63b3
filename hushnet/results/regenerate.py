"""Regenerates from the seed what is too large to store: functions, graphs and directions."""

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hushnet.coordinator.faults.history import History
from hushnet.coordinator.faults.injected import Faults, apply_known
from hushnet.coordinator.graphs.graph import Graph
from hushnet.coordinator.resolved import ResolvedScenario
from hushnet.coordinator.store.metrics import Metrics
from hushnet.coordinator.store.reader import RunReader
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.errors import RunError
from hushnet.protocol.model.streams import Directions, checksum
from hushnet.protocol.plugins.checking import WHOSE
from hushnet.results.padding import Layout, common_layouts

# A problem's array may not take these names. Other arrays and a tidy table's columns use them.
_RESERVED = ("x", "q", "u", "W", "round", "agent", "name")


class Regenerated:
    """Each block is checked against the stored run, with a tolerance for other platforms."""

    def __init__(self, record: RunReader) -> None:
        self._record = record
        self.resolved = ResolvedScenario.of(record.scenario())
        require_same_streams(record)

    def shapes(self, wanted: set[str] | None = None) -> dict[str, tuple[int, ...]]:
        """The arrays that can be regenerated, each with its shape in one round.

        Finding the shapes of the problem's arrays may need a pass over the whole run. So they are
        left out if `wanted` names none of them.
        """
        n, dimension = self.resolved.scenario.agents, self.resolved.adversary.spec.dimension
        shapes: dict[str, tuple[int, ...]] = {"u": (n, dimension), "W": (n, n)}
        if wanted is None or not wanted <= shapes.keys():
            shapes |= {name: layout.shape for name, (_, layout) in self._problem_arrays.items()}
        return shapes

    @cached_property
    def _problem_arrays(self) -> dict[str, tuple[str, Layout]]:
        """The key and layout of each problem array, under an unused name that MATLAB accepts."""
        adversary = self.resolved.adversary
        if adversary.reactive and "x" in self._record.arrays:
            # A user's `draw` may give other names, shapes and types in each round.
            layouts = common_layouts(functions for _, functions in self.functions())
        else:
            layouts = common_layouts([self._resolve_again().adversary.draw(1, 1)])
        taken, arrays = {*_RESERVED, *self._record.arrays}, {}
        for key, layout in layouts.items():
            if key != WHOSE:
                name = re.sub(r"\W", "_", key, flags=re.ASCII)
                while name in taken or not name[:1].isalpha():
                    name = f"problem_{name}"
                taken.add(name)
                arrays[name] = key, layout
        return arrays

    def blocks(self, name: str) -> Iterator[Array]:
        """One array, a few rounds at a time."""
        scenario, n = self.resolved.scenario, self.resolved.scenario.agents
        if name == "u":
            directions = Directions(
                scenario.seed, n, self.resolved.adversary.spec.dimension, range(n)
            )
            return (directions.at(t)[None] for t in range(1, self._record.rounds + 1))
        if name == "W":
            return (graph.matrix()[None] for graph in self.graphs())
        key, layout = self._problem_arrays[name]
        return (layout.padded(functions.get(key)) for _, functions in self.functions())

    def functions(self) -> Iterator[tuple[int, Arrays]]:
        """Each block's first round, and its arrays with the leading axes (rounds, agents)."""
        arrays, adversary = self._record.arrays, self._resolve_again().adversary
        metrics = Metrics(adversary.spec, adversary.agents)
        for first, count in self._spans():
            functions = adversary.draw(first, count)
            if "x" in arrays:
                # The same functions must give the recorded loss and violation again.
                x = arrays["x"][first - 1 : first]
                found = metrics.of(first, {k: v[:1] for k, v in functions.items()}, x)
                recorded = arrays["loss"][first - 1], arrays["violation"][first - 1]
                if not np.allclose(np.ravel(found), recorded, rtol=1e-6, atol=1e-9):
                    raise self._mismatch("functions", first)
                if adversary.reactive:
                    adversary.observe(first, np.array(x[0]))
            elif adversary.reactive:
                raise RunError("this adversary reacts to decisions, and the run did not keep them")
            yield first, functions

    def graphs(self) -> Iterator[Graph]:
        """Each round's graph, after the faults and failures that were known."""
        scenario, topology = self.resolved.scenario, self.resolved.topology
        history = History(self._record.events(), self._record.rounds)
        faults = Faults(scenario.faults, scenario.seed, topology)
        history.apply_to(faults)
        for first, count in self._spans():
            for t, graph in enumerate(
                topology.for_rounds(first, count, scenario.graph.epoch), first
            ):
                removed, _ = apply_known(faults.acting_in(t), t, graph, history.outage(t))
                if removed is not None:
                    graph = graph.keeping(~removed)
                if len(graph.receivers) != self._record.arrays["links"][t - 1]:
                    raise self._mismatch("graph", t)
                yield graph

    def _resolve_again(self) -> ResolvedScenario:
        # A reactive adversary remembers what it has seen, so each pass needs a new one.
        return (
            ResolvedScenario.of(self.resolved.scenario)
            if self.resolved.adversary.reactive
            else self.resolved
        )

    def _spans(self) -> Iterator[tuple[int, int]]:
        rounds, length = self._record.rounds, self.resolved.block_length
        return ((first, min(length, rounds - first + 1)) for first in range(1, rounds + 1, length))

    def _mismatch(self, what: str, t: int) -> RunError:
        return RunError(
            f"round {t}'s {what}, regenerated, did not match {self._record.path}: "
            "its scenario, its input files or a plugin changed after the run"
        )


def require_same_streams(record: RunReader) -> None:
    if checksum(record.settings["seed"]) != record.manifest["checksum"]:
        raise RunError(
            f"the random words do not match the checksum of {record.path}: its seed was edited, "
            "or this NumPy generates other words"
        )
