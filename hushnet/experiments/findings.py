"""What an experiment returns, and how that is written to its folder."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import pandas as pd

from hushnet.experiments.execution.runner import TrialRunner
from hushnet.experiments.tables import csv_table
from hushnet.plotting.charts import FORMATS, Chart, render
from hushnet.protocol.config.base import suggest
from hushnet.protocol.errors import InputError


class Svg(str):
    """An SVG document, which a notebook shows as a picture."""

    def _repr_svg_(self) -> str:
        return str(self)


@dataclass(repr=False, eq=False)
class Findings:
    title: str
    # The report, as the command prints it.
    text: str
    tables: dict[str, pd.DataFrame]
    latex: str
    charts: dict[str, Chart]
    path: Path | None = field(default=None, init=False)
    # Where the folder's previous results were moved to, if they differed.
    earlier: Path | None = field(default=None, init=False)
    # How many trials were run, and how many were found finished in the folder.
    ran: int = field(default=0, init=False)
    reused: int = field(default=0, init=False)

    @property
    def table(self) -> pd.DataFrame:
        return self.tables["table"]

    @property
    def curves(self) -> pd.DataFrame:
        return self.tables["curves"]

    def figure(self, name: str) -> Svg:
        if name not in self.charts:
            raise InputError(f"there is no figure {name!r}. {suggest(name, self.charts)}")
        return Svg(render(self.charts[name], "svg").decode())

    def published(self, runner: TrialRunner) -> Self:
        self.ran, self.reused = runner.ran, runner.reused
        if runner.folder:
            self.path = runner.folder.path
            with runner.folder.publishing() as draft:
                self._write(draft)
            self.earlier = runner.folder.earlier
        return self

    def __repr__(self) -> str:
        stored = f" Tables and figures are in {self.path}" if self.path else ""
        if self.earlier:
            stored += f"\nThe folder's earlier tables and figures are now in {self.earlier}"
        trials = f"Trials: {self.ran:,} run, {self.reused:,} reused."
        return f"{self.title}\n\n{self.text}\n\n{trials}{stored}"

    def _write(self, folder: Path) -> None:
        texts = {f"{name}.csv": csv_table(frame) for name, frame in self.tables.items()}
        for name, text in {
            **texts,
            "table.tex": self.latex,
            "report.txt": f"{self.title}\n\n{self.text}\n",
        }.items():
            (folder / name).write_text(text, "utf-8")
        for name, chart in self.charts.items():
            for kind in FORMATS:
                (folder / f"{name}.{kind}").write_bytes(render(chart, kind))
