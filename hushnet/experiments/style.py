"""The labels and scales of an experiment's figures."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from hushnet.experiments.sample import LATE, QUALITY, TITLES
from hushnet.plotting.charts import Axis, Chart, panels
from hushnet.protocol.config.base import suggest
from hushnet.protocol.errors import InputError

_SHORT_NAMES = {"loss": "average_loss", "violation": "average_violation"}


@dataclass(frozen=True)
class Style:
    labels: Mapping[str, str] = field(default_factory=dict)
    # The logarithmic axes. With None, each figure chooses.
    log: Sequence[str] | None = None

    @classmethod
    def checked(
        cls,
        labels: Mapping[str, str] | None,
        log: Iterable[str] | None,
        names: Iterable[str],
        keys: Iterable[str] = (),
    ) -> Self:
        """`names` are the figures and their series. `keys` are the settings that may be axes."""
        axes = [*TITLES, *keys]
        known = [*axes, *names, "subtitle", "overview", "detail"]
        if not isinstance(labels, Mapping | None):
            raise InputError('labels map names to text, such as {"loss": "Cost"}')
        texts = {_one_of(known, name, "label"): str(text) for name, text in (labels or {}).items()}
        if log is None:
            return cls(texts)
        asked = [log] if isinstance(log, str) else log
        return cls(texts, [_one_of(axes, name, "make logarithmic") for name in asked])

    def text(self, name: str, default: str | None = None) -> str:
        return self.labels.get(name, TITLES.get(name, name) if default is None else default)

    def axis(self, name: str, *, log: bool = False) -> Axis:
        """`log` applies unless the user has chosen the logarithmic axes."""
        title, log = self.text(name), log if self.log is None else name in self.log
        if name == "round":
            return Axis(title, log=log, whole=True)
        if name in (*QUALITY, *LATE) or name not in TITLES:
            return Axis(title, log=log)
        return Axis(title, log=log, zero=True, format="~s")

    def figure(
        self, name: str, charts: Sequence[Chart], title: str, subtitle: str
    ) -> dict[str, Chart]:
        subtitle = self.text("subtitle", subtitle)
        return {name: panels(charts, self.text(name, title), subtitle=subtitle)}


def _one_of(known: Sequence[str], name: str, verb: str) -> str:
    full = name if name in known else _SHORT_NAMES.get(name)
    if full is None:
        raise InputError(f"there is no {name!r} to {verb}. {suggest(str(name), known)}")
    return full
