"""Formats estimates as table cells, and tables as CSV and LaTeX with users' text escaped."""

import math
from collections.abc import Iterable, Sequence

import pandas as pd

from hushnet.experiments.statistics import CONFIDENCE, Estimate
from hushnet.results.text import Rows, printable, spreadsheet_text

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "#$%&_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        # After a line break, LaTeX reads either of these as an option.
        "[": "{[}",
        "*": "{*}",
        "±": r"$\pm$",
        "−": "$-$",
        "τ": r"$\tau$",
        "α": r"$\alpha$",
        "Δ": r"$\Delta$",
    }
)


def about_means(seeds: int) -> str:
    if seeds == 1:
        return "One seed, which gives no confidence interval."
    return f"Means over {seeds:,} seeds; ± is a {CONFIDENCE:.0%} confidence interval."


def percent(share: float) -> str:
    return f"{share:,.0%}" if share >= 0.995 else f"{100 * share:.2g}%"


def with_margin(found: Estimate, decimals: int | None = None, *, signed: bool = False) -> str:
    """By default, with as many decimals as give the margin two digits."""
    if not found.seeds:
        return "none"
    if found.margin > 1e-9 * abs(found.mean):
        decimals = decimals or max(0, 1 - math.floor(math.log10(found.margin)))
        return f"{number(found.mean, decimals, signed=signed)} ± {number(found.margin, decimals)}"
    return number(found.mean, decimals, signed=signed)


def column(title: str, estimates: Sequence[Estimate], *, signed: bool = False) -> list[str]:
    """A header and its cells. Large numbers are shown in millions or billions."""
    largest = max((abs(found.mean) for found in estimates if found.seeds), default=0)
    unit, name = (1e9, " (billions)") if largest >= 1e10 else (1e6, " (millions)")
    if largest < 1e7:
        unit, name = 1, ""
    return [title + name, *(with_margin(found.per(unit), signed=signed) for found in estimates)]


def beside(rows: Rows, columns: Iterable[Sequence[str]]) -> Rows:
    return [[*row, *cells] for row, *cells in zip(rows, *columns, strict=True)]


def number(value: float, decimals: int | None = None, *, signed: bool = False) -> str:
    if not math.isfinite(value):
        return "none"
    form = f".{decimals}f" if decimals is not None else ".0f" if abs(value) >= 1000 else ".4g"
    if abs(value) >= 1e15 or (decimals or 0) > 8:
        form = ".4g"
    return format(value, f"{'+' if signed and value else ''},{form}").replace("-", "−")


def latex_table(rows: Rows, left: int = 1) -> str:
    """A `tabular` that needs no package."""
    header, *body = (
        " & ".join(printable(cell).translate(_LATEX) for cell in row) + r" \\" for row in rows
    )
    columns = "l" * left + "r" * (len(rows[0]) - left)
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", header, r"\hline", *body, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def csv_table(frame: pd.DataFrame) -> str:
    def escaped(cell: object) -> object:
        return spreadsheet_text(cell) if isinstance(cell, str) else cell

    return frame.map(escaped).rename(columns=escaped).to_csv(index=False)
