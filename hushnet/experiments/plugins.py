"""Users' own code, in a form that reaches a worker."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from protocol.plugin_files import LOADED, load_plugin


@dataclass(frozen=True)
class Plugins:
    files: tuple[Path, ...] = ()
    # Kinds that were defined in a notebook or a script, pickled.
    classes: bytes = b""

    @classmethod
    def in_use(cls) -> Self:
        return cls(tuple(LOADED))

    def __bool__(self) -> bool:
        return bool(self.files or self.classes)

    def load(self) -> None:
        for file in self.files:
            load_plugin(file)
