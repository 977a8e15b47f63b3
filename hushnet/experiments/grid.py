"""Every combination of some keys' values, and of named settings."""

import json
import math
import os
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from hushnet.experiments.execution.trial import Settings
from hushnet.experiments.sample import check_size, listed
from hushnet.experiments.style import Style
from hushnet.protocol.config.base import suggest
from hushnet.protocol.config.scenario import Scenario, apply_changes
from hushnet.protocol.errors import InputError

# For each key, the position of a value in its list.
Cell = tuple[int, ...]
# For each name, the dotted keys that it changes.
NamedSettings = Mapping[str, Mapping[str, Any]]

# In a grid, this key's values are the names of settings.
NAMED = "setting"


class Grid:
    def __init__(self, values: Mapping[str, Iterable[Any]], named: NamedSettings) -> None:
        self._named = named
        if named:
            values = {NAMED: list(named), **values}
        self.values = {key: listed(key, given) for key, given in values.items()}
        self.keys = list(self.values)
        if len({key.lower() for key in self.keys}) < len(self.keys):
            raise InputError("a key is varied twice")
        check_size(math.prod(map(len, self.values.values())))
        self.cells: list[Cell] = list(product(*(range(len(v)) for v in self.values.values())))

    def scenario(self, base: Settings, cell: Cell) -> Scenario:
        changes = self._chosen(cell)
        try:
            if self._named:
                base = changed(base, self._named[changes.pop(NAMED)])
            return Scenario(**changed(base, changes))
        except InputError as error:
            raise InputError(f"with {self.label(cell)}: {error}" if cell else error) from None

    def columns(self, cell: Cell) -> dict[str, Any]:
        return {key: _plain(value) for key, value in self._chosen(cell).items()}

    def texts(self, cell: Cell) -> list[str]:
        return [as_text(value) for value in self._chosen(cell).values()]

    def label(self, cell: Cell, without: str | None = None, style: Style | None = None) -> str:
        """Keys are shortened to their last part where that leaves them distinct.

        A name, a kind and a value that the user has labelled need no key.
        """
        short = [key.rpartition(".")[2] for key in self.keys]
        labels, parts = style.labels if style else {}, []
        for key, name, text in zip(self.keys, short, self.texts(cell), strict=True):
            if key == without:
                continue
            shown = name if short.count(name) == 1 and name != "kind" else key
            alone = key == NAMED or (style and key == "algorithm.kind")
            parts.append(labels.get(text, text if alone else f"{labels.get(key, shown)} = {text}"))
        return ", ".join(parts)

    def baselines(self, baseline: Mapping[str, Any] | None) -> dict[Cell, Cell]:
        """Map each cell to the cell it is compared with, which has the baseline's values."""
        fixed = {} if baseline else dict.fromkeys(self.keys, 0)
        for key, value in (baseline or {}).items():
            if key not in self.values:
                raise InputError(f"the baseline's {key!r} is not varied. {suggest(key, self.keys)}")
            if value not in self.values[key]:
                raise InputError(f"the baseline's {key} = {as_text(value)} is not in the grid")
            fixed[key] = self.values[key].index(value)
        return {cell: tuple(map(fixed.get, self.keys, cell)) for cell in self.cells}

    def numeric_key(self) -> str | None:
        """The numeric key with the most values, for a chart's x axis."""
        keys = [
            key
            for key, values in self.values.items()
            if len(values) > 1 and all(type(value) in (int, float) for value in values)
        ]
        return max(keys, key=lambda key: len(self.values[key]), default=None)

    def _chosen(self, cell: Cell) -> dict[str, Any]:
        return {key: self.values[key][at] for key, at in zip(self.keys, cell, strict=True)}


def named_settings(given: object) -> NamedSettings:
    def is_table(value: object) -> bool:
        return isinstance(value, Mapping) and all(isinstance(key, str) and key for key in value)

    if given is None:
        return {}
    if not (isinstance(given, Mapping) and is_table(given) and all(map(is_table, given.values()))):
        raise InputError('settings map names to changes, such as {"eager": {"algorithm.tau0": 0}}')
    return given


def changed(base: Settings, changes: Mapping[str, Any]) -> Settings:
    """A whole section is set before the keys inside it."""
    return apply_changes(base, dict(sorted(changes.items(), key=lambda pair: pair[0].count("."))))


def as_text(value: Any) -> str:
    plain = _plain(value)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _plain(value: Any) -> str | float:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)
