"""Plots, rendered as PNG and PDF."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from experiments.report.bootstrap import Estimate

type Curve = Mapping[Any, float]  # y by x, in plotting order

STYLE: Any = {
    "text.parse_math": False,  # `$x$` in a run name is not a formula
    "text.usetex": False,
    "pdf.fonttype": 42,  # many publishers reject the default, Type 3 fonts
    "axes.spines.top": False,
    "axes.spines.right": False,
}
METADATA: dict[str, dict[str, Any]] = {"png": {}, "pdf": {"CreationDate": None}}  # a date would change the bytes


@dataclass(frozen=True)
class LinePlot:
    """A plot in a report.

    Attributes:
        name: The stem of its files.
        description: Its alternative text, in Markdown.
        curves: The curves by legend label. Those of one label, such as a model's seeds, share a colour.
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
        adjust_axes: Called once the curves are drawn.
        title: Text above the axes. A plot of perplexities gives `Coverage.describe()`.
    """

    name: str
    description: str
    curves: Mapping[str, Sequence[Curve]]
    x_label: str
    y_label: str
    adjust_axes: Callable[[Axes], object] = lambda _: None
    title: str = ""

    def render_images(self) -> dict[str, bytes]:
        """Return the contents of the plot's files by suffix. Equal plots give equal bytes."""
        return _render_images(self._draw, list(self.curves))

    def _draw(self, axes: Axes) -> list[Artist]:
        handles: list[Artist] = []
        for index, group in enumerate(self.curves.values()):
            handles += [axes.plot(list(curve), list(curve.values()), **_choose_style(index))[0] for curve in group][:1]
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.set_title(self.title, fontsize="medium")
        axes.grid(alpha=0.3)
        self.adjust_axes(axes)
        return handles


@dataclass(frozen=True)
class IntervalPlot:
    """A plot of estimates and their intervals, with a row for each category.

    Attributes:
        name: The stem of its files.
        description: Its alternative text, in Markdown.
        estimates: The estimates by legend label, and then by category.
        x_label: The label of the horizontal axis.
    """

    name: str
    description: str
    estimates: Mapping[str, Mapping[str, Estimate]]
    x_label: str

    def render_images(self) -> dict[str, bytes]:
        """Return the contents of the plot's files by suffix. Equal plots give equal bytes."""
        row_count = sum(map(len, self.estimates.values()))
        return _render_images(self._draw, list(self.estimates), height=max(4, 0.12 * row_count))

    def _draw(self, axes: Axes) -> list[Artist]:
        categories = list(dict.fromkeys(category for row in self.estimates.values() for category in row))
        handles: list[Artist] = []
        axes.axvline(0, color="black", linewidth=0.8)
        for index, estimates in enumerate(self.estimates.values()):
            offset, style = 0.7 * ((index + 0.5) / len(self.estimates) - 0.5), _choose_style(index)
            positions = [categories.index(category) + offset for category in estimates]
            lows, highs = zip(*(estimate.interval for estimate in estimates.values()), strict=True)
            axes.hlines(positions, lows, highs, color=style["color"])
            handles += axes.plot([estimate.value for estimate in estimates.values()], positions, linestyle="", **style)
        axes.set_yticks(range(len(categories)), categories)
        axes.set(xlabel=self.x_label, ylim=(len(categories) - 0.5, -0.5))
        axes.grid(alpha=0.3, axis="x")
        return handles


def set_particle_axis(axes: Axes) -> None:
    """Make the horizontal axis logarithmic, with a tick at each plotted particle count."""
    axes.set(xscale="log", xticks=sorted({x for line in axes.lines for x in np.asarray(line.get_xdata())}))
    axes.minorticks_off()
    axes.xaxis.set_major_formatter(ScalarFormatter())


def _choose_style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": "os^"[index // 10 % 3], "markersize": 4}


def _render_images(draw: Callable[[Axes], list[Artist]], labels: list[str], height: float = 4) -> dict[str, bytes]:
    """Return the files, by suffix, of the figure that `draw` draws. It returns the legend's handle for each label."""
    with mpl.rc_context(STYLE):
        figure = Figure(figsize=(8, height), layout="constrained")
        figure.legend(draw(figure.subplots()), labels, loc="outside right upper", frameon=False)
        streams = {suffix: io.BytesIO() for suffix in METADATA}
        for suffix, stream in streams.items():
            figure.savefig(stream, format=suffix, dpi=110, metadata=METADATA[suffix])
    return {suffix: stream.getvalue() for suffix, stream in streams.items()}
