"""The adversary for a problem that is written for all agents at once, built in or a user's."""

from typing import Any

import numpy as np

from hushnet.coordinator.problems.adversary import Adversary, spec_of
from hushnet.coordinator.problems.shared import own_limits, with_own_sharing
from hushnet.protocol.arrays import Array, Arrays, merge_rounds
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.errors import InputError, RunError
from hushnet.protocol.model.domains import Box, Domain
from hushnet.protocol.model.functions import LinearModel
from hushnet.protocol.plugins.batch_family import BatchFamily, in_round
from hushnet.protocol.plugins.batch_problem import BatchProblem, BlockContext, LeastSquares
from hushnet.protocol.plugins.checking import WHOSE, numeric_arrays

# A user's streams and metrics get this prefix, so that their names cannot be hushnet's own.
USERS_PREFIX = "problem_"
_FUNCTIONS = ("loss", "constraints", "loss_gradient", "constraint_gradient")


class BatchAdversary(Adversary):
    def __init__(self, problem: BatchProblem, scenario: Scenario) -> None:
        self._problem, self._seed, self.agents = problem, scenario.seed, scenario.agents
        self._prefix = "" if problem.is_built_in() else USERS_PREFIX
        self._previous: Array | None = None
        self._memory: dict[Any, Any] = {}
        self.measures = tuple((self._prefix + k, label) for k, label in problem.metrics.items())
        # Round 1 is drawn now, to learn its shapes and whether the problem reacts to decisions.
        now = self._context(1, 1)
        now.history = None, self._memory
        first = self._draw(now)
        self.reactive, self._shapes = now.used_history, _shapes(first)
        self._first = first if self.reactive else None
        if not self.reactive and not problem.is_built_in():
            self._require_independent_of_blocks()
        p, limits = problem.dimension, own_limits(problem, scenario)
        if isinstance(problem, LeastSquares):
            m = _count_linear_constraints(problem, self._shapes)
            spec = spec_of(problem, p, m, LinearModel(scale=problem.scale))
        else:
            spec = spec_of(problem, p, 0, None)
            domain = spec.decision_set() if limits is None else Box(limits[0], limits[1], p)
            m = _try_functions(problem, merge_rounds(first), domain)
            spec = spec.model_copy(update={"constraints": m})
        if problem.shared:
            spec = with_own_sharing(spec, problem, limits, first, self.agents)
        numbers = sum(values[0, 0].size for values in first.values())
        super().__init__(spec, self.agents, scenario.rounds, max(p, numbers))

    def draw(self, first: int, count: int) -> Arrays:
        if first == 1 and self._first is not None:
            return self._first
        now = self._context(first, count)
        if self.reactive:
            now.history = self._previous, self._memory
        if (shapes := _shapes(functions := self._draw(now))) != self._shapes:
            raise RunError(f"round {first}: draw gave {shapes}, and at first {self._shapes}")
        return functions

    def observe(self, t: int, x: Array) -> None:
        if self.reactive:
            self._previous = np.broadcast_to(x, x.shape)

    def measure(self, first: int, functions: Arrays, x: Array) -> Arrays:
        if not self.measures:
            return {}
        data = {name: np.broadcast_to(a, a.shape) for name, a in functions.items() if name != WHOSE}
        with in_round(first):
            found = self._problem.measure(self._context(first, len(x)), x.copy(), data)
            found = numeric_arrays(found, "measure")
            wanted = dict.fromkeys(self._problem.metrics, (len(x),))
            if (shapes := {name: values.shape for name, values in found.items()}) != wanted:
                raise RunError(f"measure gave the shapes {shapes}, not {wanted}")
        return {self._prefix + name: found[name].astype(float) for name in wanted}

    def _require_independent_of_blocks(self) -> None:
        """Otherwise a resumed run, or regret, would get other functions than the agents did."""
        together, alone = self.draw(1, 2), self.draw(2, 1)
        for name, values in alone.items():
            if not np.allclose(together[name][1:], values, equal_nan=True):
                raise RunError(
                    f"draw gave {name!r} two different values for round 2. Take the rounds from "
                    "now.t, and random numbers from now.uniform, now.normal or now.sphere."
                )

    def _context(self, first: int, count: int) -> BlockContext:
        return BlockContext(self._seed, self._prefix, self.agents, first, count)

    def _draw(self, now: BlockContext) -> Arrays:
        block = now.rounds, now.agents
        with in_round(now.t[0, 0]):
            functions = numeric_arrays(self._problem.draw(now), "draw")
            for name, values in functions.items():
                leading = values.shape[:2] if values.ndim else (1, 1)
                if len(leading) < 2 or not all(np.equal(leading, 1) | np.equal(leading, block)):
                    raise RunError(
                        f"draw gave {name!r} the shape {values.shape}. It must begin with (rounds, "
                        f"agents), which is {block} here. Either may be 1"
                    )
                # A user's `draw` may fill the same array again, so that is copied.
                copy = None if self._problem.is_built_in() else True
                whole = np.broadcast_to(values, (*block, *values.shape[2:]))
                functions[name] = np.array(whole, order="C", copy=copy)
        if not isinstance(self._problem, LeastSquares):
            return functions | {WHOSE: np.stack(np.broadcast_arrays(now.agent, now.t), axis=-1)}
        none = {"B": np.empty((*block, 0, self._problem.dimension)), "b": np.empty((*block, 0))}
        if none.keys().isdisjoint(functions):
            functions |= none
        return {name: values.astype(float, copy=False) for name, values in functions.items()}


def _shapes(functions: Arrays) -> dict[str, tuple[int, ...]]:
    """Each array's shape for one agent in one round."""
    return {name: values.shape[2:] for name, values in functions.items() if name != WHOSE}


def _count_linear_constraints(problem: LeastSquares, shapes: dict[str, tuple[int, ...]]) -> int:
    for name in _FUNCTIONS:
        if getattr(type(problem), name) is not getattr(BatchProblem, name):
            raise InputError(f"{problem.kind!r} has its own {name}, so it must be a BatchProblem")
    q, m, p = shapes.get("A", ())[:1], shapes.get("B", ())[:1], problem.dimension
    if not q or shapes != {"A": (*q, p), "theta": q, "B": (*m, p), "b": m} or not m:
        raise InputError(
            f"After (rounds, agents), {problem.kind!r} must draw A of the shape (q, {p}) and theta "
            f"(q,), and may draw B (m, {p}) and b (m,). It drew {shapes}"
        )
    return m[0]


def _try_functions(problem: BatchProblem, data: Arrays, domain: Domain) -> int:
    """Check that each agent and each point has a value of its own, and count the constraints."""
    n, p = len(data[WHOSE]), problem.dimension
    # With as many points as agents or coordinates, a result on the wrong axis would pass.
    count = min({3, 4, 5} - {n, p})
    points = np.stack([domain.draw(seed, range(n), p) for seed in range(count)], axis=1)
    family, last = BatchFamily(problem, None), {name: rows[-1:] for name, rows in data.items()}
    for name, function in {"loss": family.loss, "constraints": family.constraints}.items():
        together = function(data, points)
        own = together[-1:]
        for mixed, alone, expected in (
            ("agents", function(last, points[-1:]), own),
            ("points", function(last, points[-1:, -1:]), own[:, -1:]),
        ):
            if not np.allclose(alone, expected, 1e-5, 1e-5 * np.abs(own).max(initial=0.0)):
                raise RunError(
                    f"The {name} of {problem.kind!r} mixes the {mixed}: a value changes when the "
                    f"other {mixed} are left out. x has the axes (agents, points, coordinates)."
                )
    return int(together.shape[2])
