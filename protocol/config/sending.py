"""The [trigger] and [codec] sections: when an agent publishes, and how the value is encoded."""

from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.base import Extensible, Kinded
from hushnet.protocol.config.ranges import Ranges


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

    share: Annotated[float, Field(gt=0, le=1)] = 0.1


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

    bits: Annotated[int, Field(ge=2, le=16)] = 8
