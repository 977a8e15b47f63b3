"""The keys that every [algorithm] section has, and where the built-in kinds are found."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.base import Extensible, Kinded

FeedbackModel = Literal["two-point", "one-point", "gradient", "full"]
Delay = Annotated[int, Field(ge=0, le=1_000)]
Exponent = Annotated[float, Field(ge=0, le=20)]
Threshold = Annotated[float, Field(ge=0, le=1e100)]

_LIBRARY = "hushnet.agents.algorithms"


class AlgorithmSettings(Extensible, Kinded):
    default_kind: ClassVar[str | None] = "primal-dual"

    feedback: FeedbackModel = "two-point"
    constraint_feedback: FeedbackModel | None = None
    delay: Delay = 0
    constraint_delay: Delay | None = None

    def allowed_feedback(self) -> tuple[FeedbackModel, FeedbackModel]:
        """For the loss, and for the constraints."""
        return self.feedback, self.constraint_feedback or self.feedback

    def feedback_models(self) -> tuple[FeedbackModel, FeedbackModel]:
        """What the estimates are made from. Full feedback includes the gradient."""
        loss, constraints = self.allowed_feedback()
        return (
            "gradient" if loss == "full" else loss,
            "gradient" if constraints == "full" else constraints,
        )

    def delays(self) -> tuple[int, int]:
        return self.delay, self.delay if self.constraint_delay is None else self.constraint_delay

    @model_validator(mode="after")
    def _refuse_delayed_full_feedback(self) -> Self:
        if "full" in self.allowed_feedback() and any(self.delays()):
            raise ValueError("full feedback cannot be delayed; use gradient feedback")
        return self

    @classmethod
    def known_kinds(cls) -> list[str]:
        return sorted({*cls.kinds, *_library()})

    @classmethod
    def find(cls, kind: str) -> type[Any] | None:
        """A built-in is imported on first use, so that an agent loads only its own algorithm."""
        if kind not in cls.kinds and kind in _library():
            import_module(f"{_LIBRARY}.{_library()[kind]}")
        return cls.kinds.get(kind)


@cache
def _library() -> dict[str, str]:
    """The module of each built-in kind."""
    modules = Path(import_module(_LIBRARY).__path__[0]).glob("[a-z]*.py")
    return {module.stem.replace("_", "-"): module.stem for module in modules}
