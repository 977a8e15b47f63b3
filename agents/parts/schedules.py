"""The parameter sequences of Theorems 1 and 2 and Corollaries 1 and 2.

Each depends only on t and takes constant time to compute, so an agent can join in any round.
"""

import math
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.algorithms import Exponent, Threshold
from hushnet.protocol.model.domains import Domain
from hushnet.protocol.plugins.interface import NO_CONSTRAINTS, NOISY_STEP_DECAY, Algorithm, IdleKeys

_SCHEDULE_KEYS = {
    "theorem2": {"alpha0", "theta1", "theta2", "theta3", "tau0"},
    "theorem1": {"kappa", "tau0", "theta3", "thresholds"},
    "corollary1": {"kappa", "theta"},
    "corollary2": {"kappa", "c"},
    "scale-free": {"alpha0", "theta1", "theta2", "theta3", "tau0"},
}
# The schedules with the sequences of (17), whose steps do not depend on the thresholds.
_OWN_STEPS = ("theorem2", "scale-free")

# A threshold that grows (c < 1) stops at e to this power, so that Ψ_t stays finite.
_LARGEST_EXPONENT = 230.0
# Beyond this many terms, the Euler–Maclaurin formula gives Σ 1/k^θ to within rounding.
_ADDED_TERMS = 1024


class StepSizes(NamedTuple):
    alpha: float
    beta: float
    gamma: float


class Scheduled(Algorithm):
    """The keys that choose the sequences of Algorithm 1."""

    schedule: Literal["theorem2", "theorem1", "corollary1", "corollary2", "scale-free"] = "theorem2"
    alpha0: Annotated[float, Field(gt=0, le=1e12)] = 1.0
    tau0: Threshold = 400.0
    theta1: Exponent = 0.5
    theta2: Exponent = 0.5
    theta3: Exponent = 1.0
    kappa: Exponent = 0.5
    theta: Exponent = 1.0
    c: Annotated[float, Field(gt=0)] = 1.01
    thresholds: tuple[Threshold, ...] = ()
    exploration: Annotated[float, Field(gt=0, le=1)] = 1.0

    @cached_property
    def sequences(self) -> "Schedule":
        return Schedule(self)

    def threshold(self, t: int) -> float:
        return self.sequences.tau(t)

    def probe_schedule(self, t: int, radius: float) -> tuple[float, float]:
        xi = math.pow(t + 1, -self.exploration)
        # Only the probes need room, so wide ones do not keep the decision from the edge of X.
        return xi, super().probe_schedule(t, radius)[1] if self.probe_width else radius * xi

    def defaults_for(self, domain: Domain, *, noisy: bool) -> dict[str, Any]:
        written = self.model_fields_set
        noisy = noisy and "exploration" not in written
        defaults = super().defaults_for(domain, noisy=noisy)
        # The paper's numbers suit exact values on a set like its own. A given alpha0 has units.
        unlike_paper = (noisy or not domain.about_origin) and not written & {"schedule", "alpha0"}
        if unlike_paper or self.schedule == "scale-free":
            steps = {"alpha0": 1.0, "theta1": NOISY_STEP_DECAY}
            # Thresholds fall a little more slowly than the steps, so that traffic does not grow.
            thresholds = {"tau0": domain.outer_radius, "theta3": 0.6}
            if "tau0" in written and "theta3" not in written:
                thresholds = {}  # A given tau0 means tau0/t, as in the paper.
            return defaults | {"schedule": "scale-free"} | steps | thresholds
        if noisy and self.schedule == "theorem2" and not written & {"theta1", "theta3"}:
            # The thresholds keep their usual proportion to the steps.
            defaults |= {"theta1": NOISY_STEP_DECAY, "theta3": NOISY_STEP_DECAY + 0.5}
        return defaults

    def idle_keys(self, *, constrained: bool, no_threshold: str | None) -> IdleKeys:
        for key in self._unused_keys():
            yield f"algorithm.{key}", f"this {self.schedule} schedule does not use it"
        # In the other schedules the thresholds also set the steps.
        if no_threshold and self.schedule in _OWN_STEPS:
            yield "algorithm.tau0 algorithm.theta3", no_threshold
        if not self.tau0:
            yield "algorithm.theta3", "algorithm.tau0 is 0, so every threshold is 0"
        if not constrained:
            yield "algorithm.theta2 algorithm.kappa", NO_CONSTRAINTS

    def _used_keys(self) -> set[str]:
        return _SCHEDULE_KEYS[self.schedule] - ({"tau0", "theta3"} if self.thresholds else set())

    def _unused_keys(self) -> list[str]:
        """The keys that only another schedule reads."""
        return sorted(set().union(*_SCHEDULE_KEYS.values()) - self._used_keys())

    @model_validator(mode="after")
    def _refuse_unused_keys(self) -> Self:
        for key in self._unused_keys():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(
                    f"{key} has no effect here: this {self.schedule} schedule takes "
                    + ", ".join(sorted(self._used_keys()))
                )
        return self

    def unmet_conditions(self) -> list[str]:
        if self.schedule == "scale-free":
            return ["Theorems 1 and 2 do not cover the scale-free schedule"]
        conditions = {
            "ξ_t = 1/(t+1)": self.exploration == 1,
            "δ_t = r·ξ_t": not self.probe_width,
            "two-point feedback": self.feedback_models() == ("two-point", "two-point"),
            "feedback without delay": self.delays() == (0, 0),
        }
        if self.schedule == "theorem2":
            conditions["0 < theta1 < 1"] = 0 < self.theta1 < 1
            conditions["0 < theta2 < 1"] = 0 < self.theta2 < 1
            conditions["theta3 > theta1"] = self.tau0 == 0 or self.theta3 > self.theta1
        else:
            conditions["0 < kappa < 1"] = 0 < self.kappa < 1
        if self.schedule == "theorem1":
            thresholds = self.thresholds or (self.tau0,)
            conditions["τ_1 > 0, or every step is zero"] = thresholds[0] > 0
            conditions["non-increasing thresholds"] = all(a >= b for a, b in pairwise(thresholds))
        elif self.schedule == "corollary1":
            conditions["theta > 0"] = self.theta > 0
        elif self.schedule == "corollary2":
            conditions["c > 1"] = self.c > 1
        name = f"{self.schedule[:-1].capitalize()} {self.schedule[-1]}"
        return [f"{name} needs {condition}" for condition, met in conditions.items() if not met]


class Schedule:
    def __init__(self, settings: Scheduled) -> None:
        self._settings = settings
        # Unless the thresholds are listed or geometric, τ_t = scale/t^decay.
        self._scale, self._decay = (
            (1.0, settings.theta)
            if settings.schedule == "corollary1"
            else (settings.tau0, settings.theta3)
        )
        terms = 0 if settings.schedule in _OWN_STEPS else len(settings.thresholds) or _ADDED_TERMS
        self._first_sums = list(accumulate(map(self.tau, range(1, terms + 1)), initial=0.0))

    def at(self, t: int) -> StepSizes:
        settings = self._settings
        if settings.schedule in _OWN_STEPS:  # (17)
            alpha, exponent = settings.alpha0 / t**settings.theta1, settings.theta2
        else:  # (10)
            alpha, exponent = math.sqrt(self.psi(t) / t), settings.kappa
        return StepSizes(alpha, t**-exponent, t ** (exponent - 1))

    def tau(self, t: int) -> float:
        settings = self._settings
        if settings.schedule == "corollary2":
            return math.exp(min(-t * math.log(settings.c), _LARGEST_EXPONENT))
        if settings.thresholds:
            return settings.thresholds[min(t, len(settings.thresholds)) - 1]
        return self._scale / math.pow(t, self._decay)

    def psi(self, t: int) -> float:
        """Ψ_t = τ_1 + … + τ_t."""
        settings, added = self._settings, len(self._first_sums) - 1
        if t <= added:
            return self._first_sums[t]
        if settings.schedule == "corollary2":
            return _geometric_sum(-math.log(settings.c), t)
        if settings.thresholds:
            return self._first_sums[-1] + (t - added) * settings.thresholds[-1]
        return self._first_sums[-1] + self._scale * _power_sum(self._decay, added, t)


def _geometric_sum(rate: float, t: int) -> float:
    """Σ exp(rate·k) for k from 1 to t, with each exponent limited to _LARGEST_EXPONENT."""
    if not rate:
        return float(t)
    unlimited_terms = min(t, int(_LARGEST_EXPONENT / rate)) if rate > 0 else t
    unlimited = (
        math.exp(rate) * math.expm1(rate * unlimited_terms) / math.expm1(rate)
        if unlimited_terms
        else 0.0
    )
    return unlimited + (t - unlimited_terms) * math.exp(_LARGEST_EXPONENT)


def _power_sum(decay: float, after: int, t: int) -> float:
    """Σ 1/k^decay for k from after + 1 to t."""
    power, log_ratio = 1 - decay, math.log(t / after)
    integral = (
        math.pow(after, power) * math.expm1(power * log_ratio) / power if power else log_ratio
    )
    end, start = (math.pow(k, -decay) * (1 / 2 - decay / (12 * k)) for k in (t, after))
    return integral + end - start
