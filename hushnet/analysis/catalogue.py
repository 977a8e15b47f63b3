"""Describes the algorithms that a scenario can name."""

import inspect
from dataclasses import asdict
from typing import Any

from pydantic_core import to_jsonable_python

from hushnet.protocol.config.algorithms import AlgorithmSettings
from hushnet.protocol.config.ranges import Range
from hushnet.protocol.plugins.interface import Algorithm
from hushnet.results.text import printable

Entry = dict[str, Any]


def algorithms() -> list[Entry]:
    return [_entry(one) for kind in Algorithm.known_kinds() if (one := Algorithm.find(kind))]


def describe(entry: Entry) -> str:
    parameters = (f"{name} = {default}" for name, default in entry["parameters"].items())
    ranges = (
        f"{name} from {values['low']:g} to {values['high']:g}"
        if isinstance(values, dict)
        else f"{name} in {values}"
        for name, values in entry["ranges"].items()
    )
    details = {
        "Rule": entry["rule"],
        "Parameters": ", ".join(parameters),
        "Tuned over": ", ".join(ranges),
        "Assumes": ", ".join(entry["assumptions"]),
    }
    lines = [f"{entry['kind']}   {entry['citation']}".rstrip()]
    lines += [f"  {title + ':':12}{text}" for title, text in details.items() if text]
    return "\n".join(map(printable, lines))


def _entry(algorithm: type[Algorithm]) -> Entry:
    """`parameters` has the defaults of the keys that not every algorithm has. None if required."""
    defaults = {
        name: None if field.is_required() else field.get_default(call_default_factory=True)
        for name, field in algorithm.model_fields.items()
        if name not in AlgorithmSettings.model_fields
    }
    ranges = {
        name: asdict(values) if isinstance(values, Range) else list(values)
        for name, values in algorithm.declared("ranges").items()
    }
    rule = inspect.cleandoc(algorithm.__doc__ or "").partition("\n\n")[0].replace("\n", " ")
    entry = {"kind": algorithm.kind, "citation": algorithm.declared("citation"), "rule": rule}
    more = {
        "parameters": defaults,
        "ranges": ranges,
        "assumptions": list(algorithm.declared("assumptions")),
    }
    return entry | dict(to_jsonable_python(more, serialize_unknown=True))
