"""The settings of economic dispatch."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hushnet.protocol.config.files import SourceFile
from hushnet.protocol.config.problems import OptionalPoint, Positive, ProblemSettings


class Dispatch(ProblemSettings, SourceFile, kind="dispatch"):
    """One agent for each generator. Together they meet the demand at the least cost."""

    shared = "=="
    layout = (*SourceFile.layout, "format")

    format: Literal["csv", "parquet", "matpower"] | None = Field(
        None, description="By default, chosen from the suffix."
    )
    # The values of a list hold in turn, each for an equal part of the period.
    demand: OptionalPoint = None
    # The demand rises and falls by this share of itself, once in a period.
    swing: Annotated[float, Field(ge=0, le=1)] = 0.0
    period: Positive | None = Field(None, description="In rounds. By default, the whole run.")

    @model_validator(mode="after")
    def _limits_come_from_the_file(self) -> Self:
        for key in ("domain", "radius", "lower", "upper", "centre", "ignore_case"):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} has no effect here: the file gives the generators")
        if not isinstance(self.start, str):
            raise ValueError(
                'start is "uniform" or "zero", since each generator has its own limits'
            )
        if self.demand == ():
            raise ValueError("demand needs at least one value")
        return self
