"""Users' own code, in a form that reaches a worker."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cloudpickle

from protocol.errors import InputError
from protocol.plugin_files import LOADED, load_plugin
from protocol.scenario import Scenario
from protocol.settings.base import Kinded


@dataclass(frozen=True)
class Plugins:
    files: tuple[Path, ...] = ()
    # The kinds that come from no plugin file, but from a notebook, a script or a module. Pickled.
    classes: bytes = b""

    @classmethod
    def needed_by(cls, scenarios: Iterable[Scenario]) -> Self:
        used = {type(part): None for scenario in scenarios for _, part in scenario}
        own = [
            kind
            for kind in used
            if issubclass(kind, Kinded)
            and not kind.__module__.startswith(("protocol.", "hushnet_plugin_"))
        ]
        try:
            return cls(tuple(LOADED), cloudpickle.dumps(own) if own else b"")
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"cannot send {', '.join(kind.__name__ for kind in own)} to the workers: {error}. "
                "Put it in a file of its own, and name that with hushnet.load_plugin(FILE)"
            ) from None

    def __bool__(self) -> bool:
        return bool(self.files or self.classes)

    def load(self) -> None:
        for file in self.files:
            load_plugin(file)
        for kind in pickle.loads(self.classes) if self.classes else ():
            kind.kinds[kind.kind] = kind
