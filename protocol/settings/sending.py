"""The [trigger] and [codec] sections: when an agent speaks, and in how many bytes."""

from typing import Annotated, ClassVar

from pydantic import Field

from protocol.settings.base import Extensible, Kinded


class TriggerSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "auto"

    longest_silence: Annotated[int, Field(ge=0)] | None = None


class AutoTrigger(TriggerSettings, kind="auto"):
    """The algorithm's own trigger."""


class ClockTrigger(TriggerSettings, kind="clock"):
    """Speak in this share of the rounds, evenly spaced, whatever has changed."""

    share: Annotated[float, Field(gt=0, le=1)] = 0.1


class NeverTrigger(TriggerSettings, kind="never"):
    """Never speak, not even in round 1."""


class CodecSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "auto"


class AutoCodec(CodecSettings, kind="auto"):
    """The algorithm's own codec."""


class Float64Codec(CodecSettings, kind="float64"):
    pass


class Float32Codec(CodecSettings, kind="float32"):
    pass
