"""The [problem] section."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from hushnet.protocol.config.base import Extensible, Kinded
from hushnet.protocol.errors import InputError

MAX_NUMBERS_PER_ROUND = 50_000_000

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


class External(ProblemSettings, kind="external"):
    """Each agent runs in a user's program, which measures the functions on a real system."""

    dimension: Dimension
    constraints: ConstraintCount = 0


def require_size(numbers_per_round: int) -> None:
    if numbers_per_round > MAX_NUMBERS_PER_ROUND:
        raise InputError(
            f"the problem needs {numbers_per_round:,} numbers in each round, and the limit is "
            f"{MAX_NUMBERS_PER_ROUND:,}; lower agents, dimension or samples"
        )
