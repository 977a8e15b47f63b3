"""Charts, each defined once as a Vega-Lite specification, for live pages, reports and papers.

Users' text goes into a chart's data and titles, where it stays text, and never into an expression.
"""

from coordinator.charts.page import Page
from coordinator.charts.plots import Axis, Mark, Series, lines, panels, scatter
from coordinator.charts.rendering import FORMATS, render
from coordinator.charts.theme import Chart

__all__ = [
    "FORMATS",
    "Axis",
    "Chart",
    "Mark",
    "Page",
    "Series",
    "lines",
    "panels",
    "render",
    "scatter",
]
