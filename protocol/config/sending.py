"""The [trigger] and [codec] sections: when an agent publishes, and how the value is encoded."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.base import Extensible, Kinded
from hushnet.protocol.config.ranges import Range, Ranges


class TriggerSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "auto"
    ranges: ClassVar[Ranges] = {}

    longest_silence: Annotated[int, Field(ge=0)] | None = None


class AutoTrigger(TriggerSettings, kind="auto"):
    """The algorithm's own trigger."""


class BudgetTrigger(TriggerSettings, kind="budget"):
    """Publish the largest changes, within a share of the rounds or bytes per agent per round.

    If neither is set, the budget is a hundredth of the bytes of sending float64 in every round.
    """

    ranges: ClassVar[Ranges] = {"share": Range(1e-3, 1)}

    share: Annotated[float, Field(gt=0, le=1)] | None = None
    bytes: Annotated[float, Field(gt=0, le=1e12)] | None = None
    # How many publications an agent may be ahead of its budget.
    burst: Annotated[int, Field(ge=1, le=10**6)] = 5

    @model_validator(mode="after")
    def _check_budget(self) -> Self:
        if self.share is not None and self.bytes is not None:
            raise ValueError("a budget is either a share or bytes, not both")
        return self


class ClockTrigger(TriggerSettings, kind="clock"):
    """Publish in this share of the rounds, evenly spaced, whatever has changed."""

    ranges: ClassVar[Ranges] = {"share": Range(1e-3, 1)}

    share: Annotated[float, Field(gt=0, le=1)] = 0.1


class DynamicTrigger(TriggerSettings, kind="dynamic"):
    """The algorithm's threshold, raised by 1/theta of what earlier rounds left unused."""

    ranges: ClassVar[Ranges] = {"theta": Range(1.2, 100)}

    theta: Annotated[float, Field(ge=1, le=1e100)] = 4.0
    # The share of the unused amount that is kept for the next round.
    memory: Annotated[float, Field(gt=0, lt=1)] = 0.9

    @model_validator(mode="after")
    def _check_reserve(self) -> Self:
        if self.theta * self.memory < 1:
            raise ValueError("theta times memory must be at least 1, or the threshold could fall")
        return self


class NeverTrigger(TriggerSettings, kind="never"):
    """Never publish, not even in round 1."""


class CodecSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "auto"
    ranges: ClassVar[Ranges] = {}


class AutoCodec(CodecSettings, kind="auto"):
    """The algorithm's own codec."""


class Float64Codec(CodecSettings, kind="float64"):
    pass


class Float32Codec(CodecSettings, kind="float32"):
    pass


class QuantisedCodec(CodecSettings, kind="quantised"):
    """This many bits for each number, and two bytes for their common scale."""

    ranges: ClassVar[Ranges] = {"bits": Range(2, 16)}

    bits: Annotated[int, Field(ge=2, le=16)] = 8


class StochasticCodec(QuantisedCodec, kind="stochastic"):
    """The same levels, but each number is rounded up or down at random, so its mean is exact."""


class TopKCodec(CodecSettings, kind="top-k"):
    """This share of the numbers, the largest in size, each as an index and a float32."""

    ranges: ClassVar[Ranges] = {"share": Range(0.02, 1)}

    share: Annotated[float, Field(gt=0, le=1)] = 0.25
