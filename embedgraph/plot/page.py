"""A matplotlib figure that is cropped to fit its contents.

Positions are complex numbers, measured in typographic points.
"""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

MARGIN = 14.0
LINE_HEIGHT = 15.0
LEGEND_SIZE, CAPTION_SIZE, TITLE_SIZE = 9.0, 8.0, 13.0
INK, FAINT_INK, PAPER = "#22252a", "#6b7280", "#ffffff"


def as_pairs(places: np.ndarray) -> np.ndarray:
    """Convert complex numbers to (x, y) pairs along a new last axis."""
    return np.stack([places.real, places.imag], axis=-1)


class Page:
    def __init__(self, covered: np.ndarray) -> None:
        """Start a page that includes the places `covered`, and grows to include any text.

        The places should be centred on the origin, because the headings are.
        """
        self.figure = Figure(facecolor=PAPER)
        self.axes: Any = self.figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()
        self._covered = [covered]
        self._ruler = RendererAgg(1, 1, 72)

    def width(self, text: str, size: float) -> float:
        return self._ruler.get_text_width_height_descent(text, FontProperties(size=size), False)[0]

    def text(self, place: complex, text: str, size: float, **look: Any) -> None:
        look = {"ha": "center", "va": "center_baseline", "color": INK, "zorder": 6} | look
        self.axes.text(place.real, place.imag, text, size=size, **look)
        half = complex(self.width(text, size), size) / 2
        middle = place + half.real * (look["ha"] == "left")
        self._covered.append(np.array([middle - half, middle + half]))

    def dots(self, places: np.ndarray, areas: Any, colours: np.ndarray, **look: Any) -> None:
        self.axes.scatter(places.real, places.imag, areas, colours, **{"lw": 0} | look)

    def add_headings(self, title: str, caption: str) -> None:
        (_, bottom), (_, top) = self._extent()
        self.text(1j * (bottom - CAPTION_SIZE), caption, CAPTION_SIZE, color=FAINT_INK)
        if title:
            self.text(1j * (top + TITLE_SIZE / 2), title, TITLE_SIZE)

    def add_legend(self, entries: list[tuple[str, str]], colours: np.ndarray) -> None:
        """Add a legend on the right, with a row for each (name, remark) entry.

        matplotlib's own legend is not used, because it drops names that begin with an underscore.
        """
        _, (right, _) = self._extent()
        rows = (len(entries) - 1) / 2 - np.arange(len(entries))
        places = right + MARGIN + 1j * LINE_HEIGHT * rows
        self.dots(places, 45, colours[: len(entries)])
        width = max((self.width(name, LEGEND_SIZE) for name, _ in entries), default=0)
        for place, (name, remark) in zip(places, entries, strict=True):
            self.text(place + 9, name, LEGEND_SIZE, ha="left")
            self.text(place + 18 + width, remark, CAPTION_SIZE, ha="left", color=FAINT_INK)

    def cut_to_fit(self) -> None:
        low, high = self._extent()
        self.axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
        self.figure.set_size_inches(*(high - low) / 72)

    def _extent(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower left and upper right corners of the contents, margin included."""
        corners = as_pairs(np.concatenate(self._covered))
        return corners.min(axis=0) - MARGIN, corners.max(axis=0) + MARGIN
