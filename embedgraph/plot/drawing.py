"""Writing a scene as a picture file."""

import logging
import warnings
from typing import Any, BinaryIO

import matplotlib.style

from embedgraph.plot.lettering import fonts_for, printable
from embedgraph.plot.marks import Marks
from embedgraph.plot.scene import Scene

log = logging.getLogger(__name__)

LONGEST_NAME, LONGEST_TITLE = 36, 120
STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A name with two dollar signs must not be read as a formula.
    "text.hinting": "none",  # So that text has the same width in every format.
    "svg.fonttype": "none",
    "svg.hashsalt": "embedgraph",
    "pdf.fonttype": 42,
}
# Dates are left out, so that repeating a run gives an identical file.
METADATA: dict[str, Any] = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def draw(scene: Scene, stream: BinaryIO, file_format: str, dpi: int) -> int:
    """Write the picture to `stream`, and return the number of names that fitted in it."""
    names = [printable(scene.name_of(node), LONGEST_NAME) for node in scene.named]
    title = printable(scene.title, LONGEST_TITLE)
    legend = [(printable(name, LONGEST_NAME), f"{size:,}") for name, size in scene.colouring.legend]
    legend += [(scene.colouring.rest, "")] if scene.colouring.rest else []
    fonts, missing = fonts_for([*names, *(name for name, _ in legend), title])
    if missing and file_format != "svg":
        log.warning(
            f"no installed font has {' '.join(sorted(missing)[:8])}; install one for that script, "
            "such as Noto Sans, or write an .svg, whose viewer supplies the fonts."
        )
    # Start from the default style, because the user's matplotlibrc might send the names to TeX.
    style: Any = ["default", STYLE | {"font.family": [*fonts, "sans-serif"]}]
    with matplotlib.style.context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        marks = Marks(scene)
        if scene.structure:
            marks.draw_edges(scene.structure)
        marks.draw_points()
        shown = marks.draw_names(names)
        page = marks.page
        page.add_headings(title, scene.caption)
        page.add_legend(legend, marks.colours)
        page.cut_to_fit()
        page.figure.savefig(stream, format=file_format, dpi=dpi, metadata=METADATA[file_format])
    return shown
