"""Settings for networks and problems that come from the user's own files."""

from collections.abc import Iterable
from pathlib import Path
from string import punctuation
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from hushnet.protocol.config.base import Kinded, Section
from hushnet.protocol.config.graphs import GraphSettings, Probability
from hushnet.protocol.config.problems import ProblemSettings
from hushnet.protocol.errors import InputError
from hushnet.protocol.paths import from_home


def _name(given: Any) -> Any:
    """A column or a site may be called 2020."""
    return str(given) if type(given) is int else given


def _listed(given: Any) -> Any:
    """A single value is read as a list with one item."""
    return [given] if isinstance(given, str | int | float) else given


def _separator(given: str) -> str:
    character = "\t" if given.lower() in ("tab", "\\t") else given
    if len(character) != 1 or character not in f"\t {punctuation}" or character == '"':
        raise ValueError('needs one ASCII punctuation mark other than a quote, " " or "tab"')
    return character


GraphFormat = Literal[
    "edges", "matrix", "adjacency", "positions", "graphml", "gml", "node-link", "matpower"
]
_SPLIT_RULES = ("random", "label", "dirichlet")
Name = Annotated[str, BeforeValidator(_name)]
Names = Annotated[list[Name], BeforeValidator(_listed)]


class SourceFile(Section):
    """A file, and the keys that say how to read it where that is ambiguous."""

    # The keys that only say how to read the file. A run's stored extract needs none of them.
    layout: ClassVar[tuple[str, ...]] = (
        "encoding",
        "separator",
        "decimal",
        "skip_lines",
        "columns",
    )

    path: Annotated[Path, AfterValidator(from_home)]
    encoding: str | None = Field(None, description="If not UTF-8, UTF-16 or Windows-1252.")
    separator: Annotated[str, AfterValidator(_separator)] | None = None
    decimal: Literal[".", ","] | None = None
    skip_lines: Annotated[list[PositiveInt], BeforeValidator(_listed)] = Field(
        [], description="Lines to leave out, counted from 1."
    )
    columns: Names | None = Field(None, description="Names for a file that has no header.")
    ignore_case: bool | None = Field(None, description="Whether Cork and CORK are one name.")

    def refuse(self, keys: Iterable[str], reading: str) -> None:
        """Stop if the scenario sets one of these keys, which this reading of the file ignores."""
        for key in keys:
            if getattr(self, key) != type(self).model_fields[key].default:
                raise InputError(
                    f"{key} has no effect on {self.path.name}, which is read as {reading}. "
                    "Leave the key out, or set format."
                )


class NamedGraph(GraphSettings):
    """A graph whose nodes give the number and the names of the agents."""

    names_agents: ClassVar[bool] = True


class LinkFile(NamedGraph, SourceFile):
    layout = (*SourceFile.layout, "ignore_case", "header", "source", "target")

    header: bool | None = Field(None, description="Whether the first row names the columns.")
    source: Name | None = Field(None, description="The column with one end of each link.")
    target: Name | None = Field(None, description="The column with the other end.")
    directed: bool | None = Field(None, description="By default, only if the file says so.")

    @model_validator(mode="after")
    def _names_both_ends(self) -> Self:
        if (self.source is None) != (self.target is None):
            raise ValueError("source and target go together")
        return self


class FileGraph(LinkFile, kind="file"):
    layout = (*LinkFile.layout, "format", "name", "variable", "delivery", "delivery_scale")

    format: GraphFormat | None = Field(
        None, description="By default, chosen from the suffix or the header."
    )
    # "file" takes the matrix in the file as W.
    weights: Literal["uniform", "metropolis", "file"] = "uniform"  # type: ignore[assignment]
    name: Name | None = Field(None, description="The column that names each position's node.")
    variable: str | None = Field(None, description="Which matrix of a .mat or .npz file to read.")
    range: PositiveFloat | None = Field(None, description="Link the nodes that are this close.")
    delivery: Name | None = Field(None, description="The column with each link's delivery ratio.")
    delivery_scale: PositiveFloat = Field(
        1.0, description="A perfect link's ratio: 100 for percent."
    )


class ContactsGraph(LinkFile, kind="contacts"):
    layout = (*LinkFile.layout, "time", "time_format")

    time: Name | None = Field(None, description="The column with each contact's time.")
    time_format: str | None = Field(None, description="A strptime format, if not ISO 8601.")
    window: PositiveFloat | None = Field(None, description="The time that one epoch covers.")
    skip_silence: bool = Field(False, description="Leave out the windows with no contact.")
    repeat: bool = Field(False, description="Start again when the recording ends.")


class LinksGraph(NamedGraph, kind="links"):
    """A network written out in the scenario. Links name their ends by index."""

    names: list[str] = Field(min_length=1)
    links: list[tuple[int, int]]
    directed: bool = False
    delivery: list[Probability] | None = None
    positions: list[tuple[float, float]] | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if len(set(self.names)) != len(self.names):
            raise ValueError("names must differ from one another")
        if any(not 0 <= end < len(self.names) for link in self.links for end in link):
            raise ValueError(f"links must join indices from 0 to {len(self.names) - 1}")
        if self.delivery is not None and len(self.delivery) != len(self.links):
            raise ValueError("delivery needs one ratio for each link")
        if self.positions is not None and len(self.positions) != len(self.names):
            raise ValueError("positions needs one point for each name")
        return self


class Constraint(Kinded):
    default_kind: ClassVar[str | None] = "linear"


AnyConstraint = Annotated[SerializeAsAny[Constraint], BeforeValidator(Constraint.choose)]


class LinearConstraint(Constraint, kind="linear"):
    """min ≤ Σ weight · coefficient ≤ max, in the table's own units."""

    weights: dict[str, float] = Field(min_length=1)
    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("a linear constraint needs min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        if not any(self.weights.values()):
            raise ValueError("every weight is zero")
        return self


class NormConstraint(Constraint, kind="norm"):
    """‖coefficients‖ ≤ max, in the table's own units and without the intercept."""

    max: PositiveFloat
    order: Literal[1, 2] = 2


class TableProblem(ProblemSettings, SourceFile, kind="table"):
    layout = (*SourceFile.layout, "format")

    format: Literal["csv", "parquet", "libsvm"] | None = Field(
        None, description="By default, chosen from the suffix."
    )
    start: Literal["uniform", "zero"] = "zero"
    target: Name
    features: Names | None = Field(None, description="By default, every other numeric column.")
    loss: Literal["squared", "logistic", "softmax"] = "squared"
    regularisation: float = Field(0.0, ge=0, le=1e12, description="λ in λ/2·‖w‖².")
    positive: str | bool | int | None = Field(None, description="The class to predict.")
    intercept: bool = True
    site: Name | None = Field(None, description="The column that says whose row it is.")
    sites: Names | None = Field(None, min_length=1, description="What {site} stands for.")
    split: Name | None = Field(None, description='"random", "label", "dirichlet" or a column.')
    concentration: float = Field(0.5, ge=1e-6, le=1e6, description="Of the Dirichlet split.")
    holdout: float = Field(0.0, ge=0, lt=1, description="The share of the rows kept for testing.")
    samples: int = Field(1, ge=1, le=10_000, description="Rows for each agent in each round.")
    repeat: bool = Field(False, description="Start again when the rows run out.")
    missing: Annotated[list[float | str], BeforeValidator(_listed)] | None = Field(
        None, description="Values that mean no reading."
    )
    on_missing: Literal["skip", "mean", "error"] = "skip"
    scaling: Literal["whiten", "standard", "none"] = "whiten"
    constraints: Annotated[tuple[AnyConstraint, ...], Field(max_length=500)] = ()

    @field_validator("split")
    @classmethod
    def _fold_rule(cls, split: str | None) -> str | None:
        rule = (split or "").lower()
        return None if rule == "none" else rule if rule in _SPLIT_RULES else split

    def defaults(self) -> dict[str, object]:
        """The defaults that depend on other keys."""
        defaults: dict[str, object] = {}
        if self.loss == "softmax":
            # Two values a round say too little about a weight for each class and feature.
            defaults["algorithm.feedback"] = "gradient"
            if (self.site, self.sites) == (None, None):
                defaults["problem.split"] = "random"
        if self.is_sample():
            defaults |= {"problem.repeat": True, "problem.samples": 8}
        if self.loss == "softmax" or self.regularisation:
            defaults["problem.scaling"] = "standard"
        return defaults

    def is_sample(self) -> bool:
        """Whether the rows are a training set to pass over many times, and not a stream."""
        return self.loss == "softmax" or self.split is not None

    def grouping_column(self) -> str | None:
        return self.site if self.split in (None, *_SPLIT_RULES) else self.split

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.split is not None and (self.site, self.sites) != (None, None):
            raise ValueError("split decides who gets which row, so leave site and sites out")
        if self.loss == "softmax" and self.constraints:
            raise ValueError('loss = "softmax" takes no constraints; try regularisation')
        if self.site is not None and self.sites is not None:
            raise ValueError(
                "give site (a column of site names) or sites (a column each), not both"
            )
        if (self.sites is not None) != ("{site}" in self.target):
            raise ValueError('sites goes with a target that contains {site}, such as "{site}"')
        if self.sites is not None and self.features is None:
            raise ValueError('sites needs features, such as ["{site}[-1]"]')
        if self.positive is not None and self.loss != "logistic":
            raise ValueError('positive needs loss = "logistic"')
        if self.features == [] and not self.intercept:
            raise ValueError("there is nothing to fit without features or an intercept")
        return self
