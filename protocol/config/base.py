"""What every section of a scenario shares: strict keys, and a choice between kinds."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
    model_validator,
)

from hushnet.protocol.errors import InputError

# hushnet's own code names these kinds. A plugin may take the name of any other built-in, so that a
# user's "dgd" keeps working when hushnet gains its own.
_RESERVED_KINDS = frozenset(
    (
        *("regression", "tracking", "table", "external", "primal-dual", "thrifty"),
        *("auto", "budget", "clock", "never", "float64", "float32", "quantised"),
    )
)


class Section(BaseModel):
    """A table of settings. Unknown keys are refused, and letter case does not matter."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def is_built_in(cls) -> bool:
        return cls.__module__.startswith("hushnet.")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        fields = cls.model_fields
        checked = {}
        for written, value in given.items():
            key = written if written in fields else str(written).lower()
            if key not in fields:
                raise ValueError(f"unknown key {written!r}. {suggest(key, fields)}")
            if key in checked:
                raise ValueError(f"{key!r} is given twice")
            annotation = fields[key].annotation
            options = (annotation, *get_args(annotation))
            if isinstance(value, bool) and bool not in options and {int, float} & set(options):
                raise ValueError(f"{key} needs a number, not {str(value).lower()}")
            if isinstance(value, str) and any(
                get_origin(option) is Literal and value.lower() in get_args(option)
                for option in options
            ):
                value = value.lower()
            checked[key] = value
        return checked


class Kinded(Section):
    """A section whose `kind` key chooses the subclass, and with it the other keys.

    A direct subclass is one part of a scenario. Its own subclasses register themselves with
    `class Ring(GraphSettings, kind="ring")`.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type[Any]]]
    default_kind: ClassVar[str | None] = None

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if Kinded in cls.__bases__:
            cls.kinds = {}
        if kind is None:
            return
        cls.kind = kind.lower()
        if cls.is_built_in():
            # It may be loaded after a user's class has taken its name.
            cls.kinds.setdefault(cls.kind, cls)
            return
        if cls.kind in _RESERVED_KINDS and cls.kind in cls.known_kinds():
            raise ValueError(f"the kind {cls.kind!r} is built in; choose another name")
        if cls.kind in cls.kinds and not cls.kinds[cls.kind].is_built_in():
            cls.kinds[cls.kind].check_replacement(cls)
        cls.kinds[cls.kind] = cls

    @classmethod
    def known_kinds(cls) -> list[str]:
        return list(cls.kinds)

    @classmethod
    def find(cls, kind: str) -> type[Any] | None:
        return cls.kinds.get(kind)

    @classmethod
    def declared(cls, name: str) -> Any:
        """A class attribute such as `shared`, even if a plugin's parameter or method hides it."""
        values = (vars(one)[name] for one in cls.__mro__ if name in vars(one))
        return next(value for value in values if not hasattr(value, "__get__"))

    @classmethod
    def check_replacement(cls, new: type[Any]) -> None:
        """Called when a new class takes the kind of this one, which is also a user's."""

    @classmethod
    def choose(cls, given: Any) -> Self:
        if isinstance(given, cls):
            # A scenario is copied and stored by its kinds, so the parent class would run instead.
            if "kind" not in vars(own := type(given)):
                raise ValueError(f'needs a kind of its own: class {own.__name__}(..., kind="mine")')
            return given
        if not isinstance(given, Mapping):
            if type(given).__module__.startswith("networkx"):
                raise ValueError("needs a table of settings: pass hushnet.from_networkx(graph)")
            raise ValueError(f"needs a table of settings, such as kind = {given!r}")
        rest = {key: value for key, value in given.items() if str(key).lower() != "kind"}
        kind = next((value for key, value in given.items() if key not in rest), cls.default_kind)
        if kind is None:
            raise InputError(f"needs a kind: {', '.join(cls.known_kinds())}")
        found = cls.find(str(kind).lower())
        if found is None:
            raise InputError(
                f"unknown kind {kind!r}. {suggest(str(kind), cls.known_kinds())}"
                + cls._hint_for_unknown_kind()
            )
        chosen: Self = found.model_validate(rest)
        return chosen

    @classmethod
    def _hint_for_unknown_kind(cls) -> str:
        return ""

    @model_serializer(mode="wrap")
    def _with_kind(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {"kind": self.kind, **serialize(self)}


class Extensible:
    """Marks a part of a scenario to which plugins may add kinds."""

    @classmethod
    def _hint_for_unknown_kind(cls) -> str:
        return " If it is your own, name its file with --plugin."


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    if close := difflib.get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"The choices are: {', '.join(choices) or 'none'}."


def explain(error: ValidationError) -> str:
    """Pydantic's errors as short lines, each naming its key."""
    lines = []
    for finding in error.errors():
        where = ".".join(map(str, finding["loc"]))
        what = finding["msg"].removeprefix("Value error, ")
        if finding["type"] not in ("value_error", "missing"):
            what += f" (got {finding['input']!r:.60})"
        lines.append(f"{where}: {what}" if where else what)
    return "\n".join(lines)
