"""The [algorithm] section."""

from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.base import Extensible, Kinded
from hushnet.protocol.config.ranges import Ranges
from hushnet.protocol.config.sending import (
    AutoCodec,
    AutoTrigger,
    BudgetTrigger,
    CodecSettings,
    QuantisedCodec,
    TriggerSettings,
)

FeedbackModel = Literal["two-point", "one-point", "gradient"]
Delay = Annotated[int, Field(ge=0, le=1_000)]
Exponent = Annotated[float, Field(ge=0, le=20)]
Threshold = Annotated[float, Field(ge=0, le=1e100)]

_SCHEDULE_KEYS = {
    "theorem2": {"alpha0", "theta1", "theta2", "theta3", "tau0"},
    "theorem1": {"kappa", "tau0", "theta3", "thresholds"},
    "corollary1": {"kappa", "theta"},
    "corollary2": {"kappa", "c"},
}


class AlgorithmSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "primal-dual"
    ranges: ClassVar[Ranges] = {}

    feedback: FeedbackModel = "two-point"
    constraint_feedback: FeedbackModel | None = None
    delay: Delay = 0
    constraint_delay: Delay | None = None

    def feedback_models(self) -> tuple[FeedbackModel, FeedbackModel]:
        """For the loss, and for the constraints."""
        return self.feedback, self.constraint_feedback or self.feedback

    def delays(self) -> tuple[int, int]:
        return self.delay, self.delay if self.constraint_delay is None else self.constraint_delay

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        """The scenario's trigger, with `auto` replaced if the algorithm has its own."""
        return chosen

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        """The scenario's codec, with `auto` replaced if the algorithm has its own."""
        return chosen

    def unmet_conditions(self) -> list[str]:
        """The conditions of the algorithm's guarantee that these settings break."""
        return []


class PrimalDualSettings(AlgorithmSettings, kind="primal-dual"):
    schedule: Literal["theorem2", "theorem1", "corollary1", "corollary2"] = "theorem2"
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

    def _used_keys(self) -> set[str]:
        return _SCHEDULE_KEYS[self.schedule] - ({"tau0", "theta3"} if self.thresholds else set())

    def unused_keys(self) -> list[str]:
        """The keys that only another schedule reads."""
        return sorted(set().union(*_SCHEDULE_KEYS.values()) - self._used_keys())

    @model_validator(mode="after")
    def _refuse_unused_keys(self) -> Self:
        for key in self.unused_keys():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(
                    f"{key} has no effect here: this {self.schedule} schedule takes "
                    + ", ".join(sorted(self._used_keys()))
                )
        return self

    def unmet_conditions(self) -> list[str]:
        conditions = {
            "ξ_t = 1/(t+1)": self.exploration == 1,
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


class ThriftySettings(AlgorithmSettings, kind="thrifty"):
    schedule: Literal["adaptive", "strongly-convex"] = "adaptive"
    # Whether a strictly feasible point is known to exist.
    slater: bool = False

    def trigger_for(self, chosen: TriggerSettings) -> TriggerSettings:
        return BudgetTrigger() if isinstance(chosen, AutoTrigger) else chosen

    def codec_for(self, chosen: CodecSettings) -> CodecSettings:
        return QuantisedCodec(bits=6) if isinstance(chosen, AutoCodec) else chosen
