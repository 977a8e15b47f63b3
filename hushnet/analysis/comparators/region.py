"""A convex set made of half-spaces and bounds on norms."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hushnet.protocol.arrays import Array, Arrays
from hushnet.protocol.config.agent_config import ProblemSpec
from hushnet.protocol.model.domains import Box, Simplex, lengths


class Norm(NamedTuple):
    """‖matrix·x + offset‖ ≤ limit, with a matrix whose longest row has length 1."""

    order: int
    matrix: Array
    offset: Array
    limit: float

    @classmethod
    def scaled(cls, order: int, matrix: Array, limit: float) -> Self:
        size = lengths(matrix).max() or abs(limit) or 1.0
        return cls(order, matrix / size, np.zeros(len(matrix)), limit / size)

    def excess(self, x: Array) -> float:
        return float(np.linalg.norm(self.matrix @ x + self.offset, self.order) - self.limit)


@dataclass(frozen=True)
class Region:
    """normals·x ≤ limits, and the norms. Normals have length 1, so an excess is a distance."""

    normals: Array
    limits: Array
    norms: tuple[Norm, ...] = ()

    @classmethod
    def of_domain(cls, spec: ProblemSpec) -> Self:
        domain, axes, ones = spec.decision_set(), np.eye(spec.dimension), np.ones(spec.dimension)
        if isinstance(domain, Box):
            limits = np.concatenate((ones * domain.upper, ones * -domain.lower))
            return cls(np.vstack((axes, -axes)), limits)
        if isinstance(domain, Simplex):
            return cls.of_half_spaces(np.vstack((ones, -ones, -axes)), np.r_[1, -1, 0 * ones])
        return cls(axes[:0], np.empty(0), (Norm(2, axes, ones * -domain.centre, domain.radius),))

    @classmethod
    def of_half_spaces(cls, slopes: Array, limits: Array, norms: tuple[Norm, ...] = ()) -> Self:
        sizes = lengths(slopes)
        if not sizes.all():
            # 0·x ≤ b holds everywhere or nowhere.
            binding = (sizes > 0) | (limits < 0)
            slopes, limits, sizes = slopes[binding], limits[binding], sizes[binding]
            sizes = np.where(sizes > 0, sizes, -limits)
        return cls(slopes / sizes[:, None], limits / sizes, norms)

    @classmethod
    def of_functions(cls, functions: Arrays, orders: tuple[int, ...]) -> Self:
        """Where g ≤ 0 for all agents, in one round or in a block of rounds."""
        norms = []
        for j, order in enumerate(orders):
            # Agents share their norm constraints, and so do most consecutive rounds.
            matrices, bounds = functions["C"][..., 0, j, :, :], functions["c"][..., 0, j].ravel()
            matrices = matrices.reshape(len(bounds), *matrices.shape[-2:])
            new = np.diff(matrices, axis=0).any(axis=(1, 2)) | (np.diff(bounds) != 0)
            norms += [
                Norm.scaled(order, matrices[k], bounds[k]) for k in np.r_[True, new].nonzero()[0]
            ]
        slopes = functions["B"].reshape(-1, functions["B"].shape[-1])
        return cls.of_half_spaces(slopes, functions["b"].ravel(), tuple(norms))

    def __and__(self, other: Self) -> Self:
        return type(self)(
            np.concatenate((self.normals, other.normals)),
            np.concatenate((self.limits, other.limits)),
            self.norms + other.norms,
        )

    def excesses(self, x: Array) -> Array:
        """How far x is outside each constraint: the half-spaces, and then the norms."""
        beyond: Array = self.normals @ x - self.limits
        return np.append(beyond, [norm.excess(x) for norm in self.norms]) if self.norms else beyond

    def excess(self, x: Array) -> float:
        return float(self.excesses(x).max(initial=0.0))

    def only(self, chosen: Array) -> Self:
        """The constraints with these indices in `excesses`."""
        planes = len(self.limits)
        rows = chosen[chosen < planes]
        norms = tuple(self.norms[k - planes] for k in chosen[chosen >= planes])
        return type(self)(self.normals[rows], self.limits[rows], norms)

    def tightest(self, x: Array, count: int) -> Self:
        """The constraints that x violates most, or is closest to violating."""
        return self.only(largest(self.excesses(x), count))

    def through(self, x: Array, axes: Array, margin: float) -> Self:
        """The z for which x + axes·z is no further outside than x is, plus a margin."""
        limits = np.maximum(self.limits - self.normals @ x, 0.0) + margin
        norms = tuple(
            Norm(
                norm.order,
                norm.matrix @ axes,
                norm.matrix @ x + norm.offset,
                norm.limit + max(norm.excess(x), 0.0) + margin,
            )
            for norm in self.norms
        )
        return type(self)(self.normals @ axes, limits, norms)


def largest(values: Array, count: int) -> Array:
    """The indices of the largest values, in no order."""
    if len(values) <= count:
        return np.arange(len(values))
    return values.argpartition(-count)[-count:]
