"""Plain arrays on matplotlib axes, in which users' text stays text."""

import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np

from akaike.show.table import printable

_GREY = "0.5"  # legible on light and dark backgrounds
_MOST_TICKS = 25
_MOST_BINS = 80
_MANY_POINTS = 1000


def _literal(value: object, width: int = 60) -> str:
    """Wrap a name, and keep matplotlib from reading it as mathematics."""
    return textwrap.fill(printable(value), width).replace("$", r"\$")


def _new_axes() -> Any:
    try:
        from matplotlib import pyplot
    except ImportError:
        raise ImportError("Plots need matplotlib: pip install matplotlib") from None
    ax = pyplot.subplots(figsize=(6.4, 4.0), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


class Chart:
    """Axes to draw on, new if ``ax`` is None. `finish` adds the legend and returns them."""

    def __init__(self, ax: Any, title: object, x: object, y: object = "") -> None:
        self.ax = _new_axes() if ax is None else ax
        self.ax.set(title=_literal(title), xlabel=_literal(x), ylabel=_literal(y, 40))
        self._legend: list[tuple[Any, str]] = []

    def _name(self, artist: Any, label: str | None) -> None:
        if label is not None:
            self._legend.append((artist, label))

    def points(self, x: Any, y: Any, label: str | None = None) -> None:
        """Draw observations: in grey, or with a label in a colour of their own."""
        many = len(x) > _MANY_POINTS
        style = {"markersize": 2 if many else 4, "alpha": 0.3 if many else 0.8, "rasterized": many}
        colour = _GREY if label is None else None
        self._name(self.ax.plot(x, y, "o", color=colour, markeredgewidth=0, **style)[0], label)

    def curve(
        self, x: Any, y: Any, label: str | None = None, band: Any = None, marked: bool = False
    ) -> None:
        """Draw a line below those drawn before it, and perhaps a (low, high) band around it."""
        depth = 2 + 1 / (2 + len(self._legend))
        (line,) = self.ax.plot(x, y, marker="o" * marked, markersize=4, zorder=depth)
        if band is not None:
            self.ax.fill_between(x, *band, color=line.get_color(), alpha=0.2, linewidth=0)
        self._name(line, label)

    def steps(self, x: Any, y: Any, label: str) -> None:
        self._name(self.ax.step(x, y, where="post", color=_GREY)[0], label)

    def level(self, y: float, label: str | None = None) -> None:
        self._name(self.ax.axhline(y, color=_GREY, linestyle=":", linewidth=1), label)

    def diagonal(self, through: float) -> None:
        self.ax.axline((through, through), slope=1, color=_GREY, linestyle=":", linewidth=1)

    def histogram(self, values: np.ndarray, weights: Any = None, whole: bool = False) -> None:
        """Draw a histogram of area 1. For ``whole`` numbers, bins hold equally many of them."""
        bins: Any = min(len(np.histogram_bin_edges(values, "sqrt")) + 2, _MOST_BINS)
        if whole:
            width = np.ptp(values) // _MOST_BINS + 1
            bins = np.arange(values.min(), values.max() + width + 1, width) - 0.5
            self.whole_x()
        self.ax.hist(values, bins, weights=weights, density=True, color=_GREY, alpha=0.35)

    def bars(self, names: Sequence[str], shares: Any, notes: Sequence[str]) -> None:
        """Draw a share from 0 to 1 for each name, with a note beside it."""
        bars = self.ax.barh(self.rows(names), shares, height=0.65)
        self.ax.bar_label(bars, [_literal(note) for note in notes], padding=4, fontsize="small")
        self.ax.set(xlim=(0, 1.25), xticks=np.linspace(0, 1, 6))

    def intervals(
        self, at: Any, centre: Any, low: Any, high: Any, across: bool = True, label: Any = None
    ) -> None:
        """Draw points with their intervals, ``across`` the page or up it."""
        (dots,) = self.ax.plot(*((centre, at) if across else (at, centre)), "o", markersize=4)
        (self.ax.hlines if across else self.ax.vlines)(at, low, high, color=dots.get_color())
        self._name(dots, label)

    def stack(self, shares: np.ndarray, names: Sequence[str]) -> None:
        """Pile up names x positions shares, which sum to at most 1."""
        edges, tops = np.arange(shares.shape[1] + 1) - 0.5, shares.cumsum(0)
        for name, top, share in zip(names, tops, shares, strict=True):
            filled = self.ax.fill_between(
                edges, *(np.append(v, v[-1]) for v in (top - share, top)), step="post", linewidth=0
            )
            self._name(filled, name)
        self.ax.set(xlim=edges[[0, -1]], ylim=(0, 1))

    def rows(self, names: Sequence[str]) -> np.ndarray:
        """List names down the side, and return their positions."""
        size = "small" if len(names) > 8 else None
        labels = [_literal(name, 36) for name in names]
        self.ax.set_yticks(range(len(names)), labels, fontsize=size)
        self.ax.set_ylim(len(names) - 0.4, -0.6)
        return np.arange(len(names))

    def columns(self, names: Sequence[Any]) -> None:
        """Name the positions 0, 1, ... along the bottom, or some of them if there are many."""
        at = range(0, len(names), 1 if len(names) <= _MOST_TICKS else len(names) // 8)
        labels = [_literal(f"{v:.3g}" if isinstance(v := names[i], float) else v, 20) for i in at]
        slanted = sum(map(len, labels)) > 40
        self.ax.set_xticks(at, labels, **{"rotation": 45, "ha": "right"} if slanted else {})

    def whole_x(self) -> None:
        self.ax.locator_params("x", integer=True)

    def compress_y(self, linear_to: float) -> None:
        """Make the scale logarithmic above a value."""
        self.ax.set_yscale("symlog", linthresh=linear_to, linscale=1.5)
        ticks = np.outer(10.0 ** np.arange(8), [1, 2, 5]).ravel() * linear_to
        ticks = np.r_[np.linspace(0, linear_to, 6)[:-1], ticks]
        self.ax.set_yticks(ticks[ticks <= self.ax.get_ylim()[1]])
        self.ax.yaxis.set_major_formatter("{x:,.0f}")

    def finish(self, outside: bool = False) -> Any:
        if self._legend:
            artists, labels = zip(*self._legend, strict=True)
            place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if outside else {}
            legend = self.ax.legend(artists, ["."] * len(labels), frameon=False, **place)
            # Set afterwards, since a legend may skip a label that begins with an underscore.
            for text, label in zip(legend.get_texts(), labels, strict=True):
                text.set(text=_literal(label, 36), fontsize="small")
        return self.ax
