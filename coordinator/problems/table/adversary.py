"""Online least squares, logistic and softmax regression on the rows of a table."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hushnet.coordinator.problems.adversary import Adversary, spec_of
from hushnet.coordinator.problems.table.assignment import assign_rows, rounds_in
from hushnet.coordinator.problems.table.constraints import Constraints
from hushnet.coordinator.problems.table.notes import describe
from hushnet.coordinator.problems.table.scaling import Scaling
from hushnet.coordinator.problems.table.scores import MEASURES, errors, score
from hushnet.coordinator.problems.table.splitting import groups_of, held_out_rows, split_rows
from hushnet.coordinator.readers.observations import read_observations
from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.files import TableProblem
from hushnet.protocol.config.scenario import Scenario
from hushnet.protocol.model.functions import LinearModel

# Step sizes for whitened rows, times the dimension. The logistic loss is the flatter of the two.
_STEPS = {"squared": 1.0, "logistic": 6.0, "softmax": 30.0}
# With gradients, the softmax loss takes this step whatever the dimension.
_SOFTMAX_STEP = 3.0
_THRESHOLD = 2.0
# A short training set is repeated for this many rounds.
_FEWEST_ROUNDS = 1000
# The held-out rows are scored at least this often in a run.
_FEWEST_TESTS = 20
# In `row_agents`, the rows that no agent gets.
HELD_OUT, UNUSED = -1, -2


class TableAdversary(Adversary):
    """Every agent has the same constraints, and its loss is the mean over its own rows."""

    def __init__(
        self,
        table: TableProblem,
        scenario: Scenario,
        nodes: Sequence[str] | None = None,
        most_rounds: int | None = None,
    ) -> None:
        observations = read_observations(table.model_copy(update={"site": table.grouping_column()}))
        agents, rounds, seed = scenario.agents, scenario.rounds, scenario.seed
        if "agents" not in scenario.model_fields_set:
            agents = groups_of(table, observations) or agents
        held = held_out_rows(table, observations, seed)
        origins, training = split_rows(table, observations, np.flatnonzero(~held), agents, seed)
        if "rounds" not in scenario.model_fields_set:
            rounds = rounds_in(table, training, agents)
            if table.is_sample() and table.repeat:
                rounds = max(rounds, _FEWEST_ROUNDS)
            rounds = min(rounds, most_rounds or rounds)
        self._table, self._features = table, observations.features
        self._classes, self._held_out = observations.classes, observations.values[held]
        self.extract = observations.extract
        self._constraints = Constraints(table, self._features)
        width, norms = len(self._features) + table.intercept, self._constraints.norms
        self._outputs = len(self._classes) or 1
        orders = tuple(norm.order for norm in norms)
        model = LinearModel(kind=table.loss, scale=1 / table.samples, norms=orders)
        spec = spec_of(table, self._outputs * width, self._constraints.count, model)
        rows = table.samples + spec.constraints + len(norms) * width
        super().__init__(spec, agents, rounds, rows * (width + self._outputs))
        # A block also holds each round's scaling, and each agent's weights for every class.
        self.numbers_per_round += width**2 + agents * (spec.dimension - width)

        self._assignment = assignment = assign_rows(table, training, nodes, agents, rounds)
        with threadpool_limits(1):
            self._scaling = Scaling(table, assignment.values, assignment.rounds)
        self.row_agents = np.where(held, HELD_OUT, UNUSED)
        self.row_agents[origins[assignment.origins]] = assignment.positions // table.samples
        self._row_counts: dict[str, Any] = {
            "rows": observations.rows,
            "observations": len(observations.values),
            **assignment.counts,
            "held_out": len(self._held_out),
            "missing_values": observations.missing_values,
            "missing_by_column": observations.missing,
            "unused_columns": observations.unused_columns,
        }
        self.names = assignment.names
        step = _STEPS[table.loss] / spec.dimension
        if table.loss == "softmax" and scenario.algorithm.feedback == "gradient":
            step = _SOFTMAX_STEP
        # A step above 1/λ would overshoot the penalty's minimum.
        step /= 1 + step * table.regularisation
        self.step_settings = {"alpha0": step, "tau0": _THRESHOLD}
        *own, self._test = MEASURES[table.loss]
        self.measures = (*own, self._test) if table.holdout else tuple(own)
        # At this interval, the held-out rows cost about as much time as the network loss (1).
        self._test_every = math.ceil(
            min(len(self._held_out) / assignment.rows_per_round, rounds / _FEWEST_TESTS)
        )

    def inspection(self) -> dict[str, Any]:
        """How the file was read, and how many of its rows are used or dropped."""
        reading, row_counts = self.extract.reading, self._row_counts
        return {
            "file": reading.file,
            "format": reading.format,
            "columns": list(reading.columns),
            "target": self._table.target,
            "features": self._features,
            "kept": row_counts["used"],
            "dropped": row_counts["observations"] - row_counts["used"] - row_counts["held_out"],
            **row_counts,
        }

    def draw(self, first: int, count: int) -> Arrays:
        table, rounds = self._table, np.arange(first, first + count)
        values, present = self._assignment.during(rounds)
        inputs, targets = self._scaling.apply(rounds, values)
        if table.loss == "logistic":
            targets = 2 * targets - 1
        elif table.loss == "softmax":
            targets = (targets[..., None] == np.arange(self._outputs)).astype(float)
        inputs[~present], targets[~present] = 0, 0
        shape = count, self.agents, table.samples
        shared = self._constraints.scaled(*self._scaling.to_model(rounds))
        if table.loss == "softmax":
            shared["B"] = np.empty((count, 0, self.spec.dimension))
        functions = {
            "A": inputs.reshape(*shape, -1),
            "theta": targets.reshape(*shape, *targets.shape[2:]),
            **{name: part[:, None].repeat(self.agents, axis=1) for name, part in shared.items()},
        }
        if table.regularisation:
            # Each row carries the penalty, so the losses add up to a central fit's objective.
            penalised = np.tile(np.arange(inputs.shape[2]) < len(self._features), self._outputs)
            filled = present.reshape(shape).mean(axis=2, keepdims=True)
            functions["ridge"] = table.regularisation * filled * penalised
        return functions

    def measure(self, first: int, functions: Arrays, x: Array) -> Arrays:
        """Each agent's error on its rows before it learns from them, and on the held-out rows.

        The first is NaN in a round without rows, and the second between tests.
        """
        rounds = np.arange(first, first + len(x))
        values, present = self._assignment.during(rounds)
        # The scaling is unknown until a row has been seen, so there is no prediction before that.
        present[rounds <= self._assignment.rounds[0]] = False
        models, loss = self._models(rounds, x), self._table.loss
        rows = np.where(present.any(axis=1), present.sum(axis=1), np.nan)
        by_agent = values.reshape(*x.shape[:2], self._table.samples, -1)
        found = {
            name: error.reshape(present.shape).sum(axis=1, where=present) / rows
            for name, error in errors(loss, by_agent, models).items()
        }
        if self._table.holdout:
            found[self._test[0]] = scores = np.full(len(x), np.nan)
            for row in np.flatnonzero((self.rounds - rounds) % self._test_every == 0):
                scores[row] = np.mean([score(loss, self._held_out, m) for m in models[row]])
        return found

    def findings(self, t: int, x: Array) -> dict[str, Any]:
        models, loss = self._models(np.array([t]), x[None])[0], self._table.loss
        model = models.mean(axis=0)
        fit = {k: float(v.mean()) for k, v in errors(loss, self._assignment.values, model).items()}
        if loss == "squared":
            fit = {"rmse": fit["squared_error"] ** 0.5, "hindsight_rmse": self._hindsight_rmse}
        if self._table.holdout:
            fit[self._test[0]] = score(loss, self._held_out, model)
        found = {
            "table": self._row_counts,
            "model": {
                **self._named(model),
                "spread": self._named(models.std(axis=0)),
                "constraints": self._constraints.at(model[0]),
                **fit,
            },
        }
        at_edge = (self.spec.decision_set().project(x, 0.05) != x).any(axis=1).mean() > 0.5
        file = self.extract.reading.file
        notes = describe(self._table, file, found, t < self.rounds, bool(at_edge))
        return {**found, "notes": notes}

    def _models(self, rounds: Array, x: Array) -> Array:
        """Decisions as models in the table's units: (rounds, n, outputs, features + 1).

        A decision was made before its round's rows were seen, so it uses the scaling of the round
        before.
        """
        matrices, offsets = self._scaling.to_model(np.maximum(rounds - 1, 1))
        models: Array = x.reshape(len(x), -1, matrices.shape[2]) @ matrices.mT + offsets[:, None]
        return models.reshape(*x.shape[:2], self._outputs, -1)

    def _named(self, model: Array) -> dict[str, Any]:
        """With classes, each coefficient and the intercept has a value for each class."""
        *coefficients, intercept = (
            dict(zip(self._classes, weights, strict=True)) if self._classes else weights[0]
            for weights in model.T.tolist()
        )
        return {
            "coefficients": dict(zip(self._features, coefficients, strict=True)),
            "intercept": intercept,
        }

    @cached_property
    def _hindsight_rmse(self) -> float:
        """The RMS error of the single model that fits all the rows best, without constraints."""
        inputs, targets = self._scaling.apply(
            np.array([self.rounds]), self._assignment.values[None]
        )
        best = np.linalg.lstsq(inputs[0], targets[0])[0]
        model = self._models(np.array([self.rounds + 1]), best[None, None])[0, 0]
        return score("squared", self._assignment.values, model)
