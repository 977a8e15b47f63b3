"""A scenario: everything that decides a run's result."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import webencodings
from pydantic import (
    BeforeValidator,
    Field,
    SerializeAsAny,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from hushnet.protocol.config.base import Section, explain
from hushnet.protocol.config.choices import AnyAlgorithm, AnyCodec, AnyProblem, AnyTrigger
from hushnet.protocol.config.faults import Fault
from hushnet.protocol.config.graphs import GraphSettings, PaperGraph
from hushnet.protocol.config.problems import ProblemSettings
from hushnet.protocol.config.sending import AutoCodec, AutoTrigger
from hushnet.protocol.errors import InputError
from hushnet.protocol.paths import from_home
from hushnet.protocol.plugins.interface import Algorithm
from hushnet.protocol.problems import Regression

# Messages have 16 bits for an agent's number, and 32 bits for a round.
MAX_AGENTS = 60_000
MAX_ROUNDS = 100_000_000
MAX_FAULTS = 10_000
MAX_FILE_BYTES = 10_000_000
SHARED_DEFAULT = "shared-primal-dual"

AnyGraph = Annotated[SerializeAsAny[GraphSettings], BeforeValidator(GraphSettings.choose)]
AnyFault = Annotated[SerializeAsAny[Fault], BeforeValidator(Fault.choose)]
Seconds = Annotated[float, Field(ge=0.05, le=10**7)]


class NetworkSettings(Section):
    delivery: Literal["on-trigger", "catch-up"] = "on-trigger"
    # The shortest time that an agent waits for a message before the link counts as down.
    deadline: Seconds = 2.0
    # How long a round waits for an agent that is alive and still working.
    patience: Seconds = 600.0


class Scenario(Section):
    """The settings of a run. With no arguments, the paper's example.

    Sections are given as dictionaries: `Scenario(agents=20, algorithm={"tau0": 800})`.
    """

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    agents: Annotated[int, Field(ge=1, le=MAX_AGENTS)] = 100
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 1000
    problem: AnyProblem = Field(default_factory=Regression)
    graph: AnyGraph = Field(default_factory=PaperGraph)
    algorithm: AnyAlgorithm = Field(default_factory=dict, validate_default=True)
    trigger: AnyTrigger = Field(default_factory=AutoTrigger)
    codec: AnyCodec = Field(default_factory=AutoCodec)
    network: NetworkSettings = Field(default_factory=NetworkSettings)
    faults: Annotated[tuple[AnyFault, ...], Field(max_length=MAX_FAULTS)] = ()

    def __init__(self, /, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            raise InputError(explain(error)) from None

    @field_validator("algorithm", mode="before")
    @classmethod
    def _choose_algorithm(cls, given: Any, info: ValidationInfo) -> Algorithm:
        """A problem with shared constraints has its own algorithms, and its own default."""
        problem = info.data.get("problem")
        shared = bool(problem and problem.declared("shared"))
        if shared and isinstance(given, Mapping):
            given = {_find(given, "kind"): SHARED_DEFAULT, **given}
        algorithm = Algorithm.choose(given)
        if problem and algorithm.declared("shared") != shared:
            raise ValueError(_describe_mismatch(algorithm, problem))
        return algorithm

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read TOML, or a run's scenario.json. Paths inside are relative to the file."""
        return cls(**read_settings(from_home(path)))

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """A copy with dotted keys changed: `with_settings({"algorithm.tau0": 0})`."""
        return type(self)(**apply_changes(self.model_dump(exclude_unset=True), changes))

    def written(self) -> dict[str, Any]:
        """The keys that were given, as dotted keys, with the sections and faults that hold them."""
        return dict(_dotted(self.model_dump(exclude_unset=True), ""))

    def is_resolved(self) -> bool:
        """Whether it lists every key, as a run's scenario.json does, whoever chose the value."""
        return all(
            part.model_fields_set == type(part).model_fields.keys() for part in (self, self.network)
        )


def _describe_mismatch(algorithm: Algorithm, problem: ProblemSettings) -> str:
    if algorithm.declared("shared"):
        return (
            f"{algorithm.kind} is for shared constraints, but in {problem.kind!r} the agents must "
            "agree on one decision. Leave algorithm.kind unset, or see `hushnet algorithms`."
        )
    kinds = [
        k for k in Algorithm.known_kinds() if (one := Algorithm.find(k)) and one.declared("shared")
    ]
    return (
        f"{algorithm.kind} makes the agents agree on one decision, but in {problem.kind!r} each "
        f"has its own, and they share constraints. Choose from: {', '.join(kinds)}."
        + " If it is meant for these, set shared = True in its class."
        * (not algorithm.is_built_in())
    )


def _dotted(table: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield f"{prefix}{key}", value
        if key == "faults" and not prefix:
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")


def read_settings(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"a scenario is limited to {MAX_FILE_BYTES:,} bytes")
        text, _ = webencodings.decode(content, "utf-8", errors="strict")
        settings = json.loads(text) if path.suffix == ".json" else tomllib.loads(text)
        if not isinstance(settings, dict):
            raise ValueError("it is not a table of settings")
    except OSError as error:
        raise InputError(f"cannot read the scenario {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a valid scenario: {error}") from None
    for section in settings.values():
        if isinstance(section, dict) and isinstance(
            section.get(key := _find(section, "path")), str
        ):
            section[key] = str((path.parent / from_home(section[key])).absolute())
    return settings


def input_paths(settings: dict[str, Any]) -> dict[str, Path]:
    """The file that each section reads."""
    return {
        part: Path(section["path"])
        for part, section in settings.items()
        if isinstance(section, dict) and isinstance(section.get("path"), str)
    }


def apply_changes(settings: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of nested settings with dotted keys set. A number in a key is a list index."""
    for dotted, value in changes.items():
        settings = _changed(settings, dotted.split("."), value, dotted)
    return settings


def _changed(place: Any, steps: list[str], value: Any, dotted: str) -> Any:
    if not steps:
        return value
    step, *rest = steps
    if isinstance(place, dict):
        key = _find(place, step)
        absent: object = [] if key.lower() == "faults" else {}
        return {**place, key: _changed(place.get(key, absent), rest, value, dotted)}
    if isinstance(place, list | tuple) and step.isdecimal() and int(step) <= len(place):
        index = int(step)
        item = place[index] if index < len(place) else {}
        return [*place[:index], _changed(item, rest, value, dotted), *place[index + 1 :]]
    raise InputError(f"cannot set {dotted}: there is no {step!r} to set there")


def _find(table: Mapping[str, Any], key: str) -> str:
    return next((written for written in table if written.lower() == key.lower()), key)
