"""The [problem] section."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from hushnet.protocol.config.base import Extensible, Kinded

Dimension = Annotated[int, Field(ge=1, le=10_000)]
ConstraintCount = Annotated[int, Field(ge=0, le=1_000)]
Magnitude = Annotated[float, Field(ge=-1e12, le=1e12)]
Positive = Annotated[float, Field(ge=1e-12, le=1e12)]


def _expecting(what: str) -> WrapValidator:
    """Gives one error for a key that takes several types, in place of one for each type."""

    def validate(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        with suppress(ValidationError):
            if not isinstance(given, bool):
                return handler(given)
        raise ValueError(f"needs {what}, within ±1e12 (got {given!r:.60})")

    return WrapValidator(validate)


# One number for every coordinate, or one for each.
Point = Magnitude | tuple[Magnitude, ...]
OptionalPoint = Annotated[Point | None, _expecting("a number or a list of numbers")]
Start = Annotated[Literal["uniform", "zero"] | Point, _expecting('"uniform", "zero" or a point')]
DomainKind = Literal["box", "ball", "simplex"]
Relation = Literal["<=", "=="]


class ProblemSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "regression"
    # If set, each agent has its own decision, and this is how Σ_i g_i(x_i) must compare with zero.
    shared: ClassVar[Relation | Sequence[Relation] | None] = None

    domain: DomainKind = "box"
    radius: Positive = 5.0
    lower: OptionalPoint = None
    upper: OptionalPoint = None
    centre: OptionalPoint = None
    start: Start = "uniform"
    measurement_noise: Annotated[float, Field(ge=0, le=1e12)] = 0.0


class Regression(ProblemSettings, kind="regression"):
    """Section IV. A list of constraint counts gives m_i, and repeats if it is short."""

    dimension: Dimension = 10
    samples: Annotated[int, Field(ge=1, le=10_000)] = 4
    constraints: ConstraintCount | Annotated[tuple[ConstraintCount, ...], Field(min_length=1)] = 2
    drift: Magnitude = 0.0
    period: Positive = 1000.0
    spread: Magnitude = 0.0
    slack: Magnitude = 0.0
    scale: Positive = 1.0
    constraint_scale: Positive = 1.0


class Tracking(ProblemSettings, kind="tracking"):
    """Sensors follow a moving target from inside a fence. Lengths are in metres."""

    dimension: Dimension = 3
    amplitude: Annotated[float, Field(ge=0, le=1e12)] = 3.0
    period: Positive = 2000.0
    noise: Annotated[float, Field(ge=0, le=1e12)] = 0.5
    fence: Positive = 3.5
    scale: Positive = 1.0
    constraint_scale: Positive = 1.0


class External(ProblemSettings, kind="external"):
    """Each agent runs in a user's program, which measures the functions on a real system."""

    dimension: Dimension
    constraints: ConstraintCount = 0
