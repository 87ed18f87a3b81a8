"""Drawing a scene's edges, points and names on a page."""

import numpy as np
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Circle
from matplotlib.path import Path

from embedgraph.plot.geodesics import geodesic_curves
from embedgraph.plot.page import INK, PAPER, Page, as_pairs
from embedgraph.plot.placing import MOST_POINTS_AVOIDED, REACHES, place_names
from embedgraph.plot.scene import Colouring, Scene, Structure

RADIUS = 250.0
NAME_SIZES = 7.0, 10.5
FEW_POINTS = 60  # A picture with at most this many points gets larger names.
MOST_VECTOR_MARKS = 5000  # More points or edges than this go into SVG and PDF as an image.
MOST_NETWORK_EDGES = 20_000
EDGES_PER_PATH = 2000
LINE_WEIGHTS = 6

PALETTE = """
    #2f6fb7 #e8821e #2e9a57 #d23f4a #8659b8 #1aa6b7 #d960ad #8c5a3c #a3a81f #233a77
    #f2c230 #86c5f0 #8fd17a #f59e94 #c3a6ea #0c5c4a #8a1538 #d6b48a #5f6b1c #4a4a52
""".split()  # noqa: SIM905
PALE, TRUNK, PLAIN, DISC = "#b9bec6", "#7b828e", "#6d9fd4", "#f8f8f5"


def _colours(colouring: Colouring) -> np.ndarray:
    """Return one RGBA colour for each group, followed by the colour for nodes in no group."""
    if not colouring.legend:
        return to_rgba_array(PLAIN)
    return to_rgba_array([*PALETTE[: len(colouring.legend)], PALE if colouring.rest else TRUNK])


def _fitted(places: np.ndarray) -> np.ndarray:
    """Centre and scale the places so that their longer side equals the disc's diameter."""
    pairs = as_pairs(places) / 2  # Halved, so that no span overflows.
    low, high = pairs.min(axis=0), pairs.max(axis=0)
    return (pairs - (low + high) / 2) / ((high - low).max() or 1) @ [RADIUS * 2, RADIUS * 2j]


def _along(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sample random points along the curves' control polygons, for names to avoid.

    Each curve is sampled in proportion to its length times its weight.
    """
    rng = np.random.default_rng(0)
    starts = curves[:, :-1].ravel()
    steps = np.diff(curves).ravel()
    weighted_lengths = np.abs(steps) * weights.repeat(curves.shape[1] - 1)
    count = min(MOST_POINTS_AVOIDED, 40 * len(curves))
    pieces = rng.choice(len(steps), count, p=weighted_lengths / weighted_lengths.sum())
    return starts[pieces] + rng.random(count) * steps[pieces]


class Marks:
    def __init__(self, scene: Scene) -> None:
        self.scene = scene
        self.colours = _colours(scene.colouring)
        self.places = RADIUS * scene.places if scene.on_disc else _fitted(scene.places)
        self.page = Page(RADIUS * np.array([1 + 1j, -1 - 1j]) if scene.on_disc else self.places)
        self.avoided = self.places  # The points that names should not cover.
        # The logarithm of each node's subtree size, scaled to lie between 0 and 1.
        self.heft = np.zeros(len(self.places))
        if scene.structure:
            sizes = scene.structure.sizes
            self.heft = np.log(sizes) / np.log(max(sizes.max(), 100))
        least_area = (150 if scene.on_disc else 450) / np.sqrt(len(self.places))
        self.areas = np.clip(least_area, 1.2, 30) + 40 * self.heft**2
        if scene.on_disc:
            rim = Circle((0, 0), RADIUS, facecolor=DISC, edgecolor=PALE, lw=0.8, zorder=0)
            self.page.axes.add_patch(rim)

    def draw_edges(self, structure: Structure) -> None:
        edges = structure.edges
        if not structure.tree and len(edges) > MOST_NETWORK_EDGES:
            edges = np.random.default_rng(0).choice(edges, MOST_NETWORK_EDGES, replace=False)
        # Skip the edges that are so short that the dots at their ends would hide them.
        edges = edges[np.abs(np.diff(self.places[edges])[:, 0]) > 0.5]
        if not len(edges):
            return
        if self.scene.on_disc:
            curves = RADIUS * geodesic_curves(*self.scene.places[edges].T)
        else:
            curves = self.places[edges]
        hefts = self.heft[edges[:, 0]]
        groups, other_groups = self.scene.colouring.groups[edges].T
        if structure.tree:
            self.avoided = np.r_[self.avoided, _along(curves, 1 + 8 * hefts)]
        else:
            groups = np.where(groups == other_groups, groups, -1)
        self._stroke(curves, hefts, groups, 1.0 if self.scene.on_disc and structure.tree else 0.6)

    def _stroke(
        self, curves: np.ndarray, hefts: np.ndarray, groups: np.ndarray, boldness: float
    ) -> None:
        """Draw the curves, joining those of equal colour and width into a few paths.

        One path for each edge would be slow.
        """
        code = Path.CURVE4 if self.scene.on_disc else Path.LINETO
        codes = np.r_[Path.MOVETO, [code] * (curves.shape[1] - 1)]
        clarity = np.clip(30 * boldness / np.sqrt(len(curves)), 0.05, 1)
        hefts = np.rint(LINE_WEIGHTS * hefts) / LINE_WEIGHTS * boldness
        paths, colours, widths = [], [], []
        for heft in np.unique(hefts):
            for group in np.unique(groups[hefts == heft]):
                alike = curves[(hefts == heft) & (groups == group)]
                for part in np.array_split(alike, 1 + len(alike) // EDGES_PER_PATH):
                    paths.append(Path(as_pairs(part.ravel()), np.tile(codes, len(part))))
                    colours.append((*self.colours[group, :3], min(0.6 * clarity + heft, 0.85)))
                    widths.append(0.3 + 0.35 * clarity + 1.6 * heft**2)
        lines = PathCollection(paths, facecolors="none", edgecolors=colours, linewidths=widths)
        lines.set(rasterized=len(curves) > MOST_VECTOR_MARKS, joinstyle="bevel", zorder=1)
        self.page.axes.add_collection(lines, autolim=False)

    def draw_points(self) -> None:
        groups = self.scene.colouring.groups
        # Shuffle, so that no group is always drawn over another. Nodes with small subtrees, and
        # then nodes in no group, go underneath.
        order = np.random.default_rng(0).permutation(len(groups))
        top_first = order[np.lexsort((groups[order] < 0, -self.heft[order]))]
        _, tops_of_piles = np.unique(np.rint(2 * self.places[top_first]), return_index=True)
        shown = top_first[np.sort(tops_of_piles)[::-1]]
        look = {"rasterized": len(shown) > MOST_VECTOR_MARKS, "zorder": 2, "alpha": 0.9}
        self.page.dots(self.places[shown], self.areas[shown], self.colours[groups[shown]], **look)

    def draw_names(self, names: list[str]) -> int:
        """Draw the names beside their nodes, and return the number that fitted."""
        nodes = self.scene.named
        least, most = NAME_SIZES
        sizes = least + (most - least) * self.heft[nodes] ** 2
        sizes += 2 * (len(self.places) <= FEW_POINTS)
        boxes = np.array(list(map(self.page.width, names, sizes))) + 1j * sizes
        placed = place_names(self.places[nodes], boxes, self.avoided)
        # An outline around each letter would turn the text of an SVG file into shapes.
        backing = {"boxstyle": "round,pad=0.12", "fc": PAPER, "lw": 0, "alpha": 0.7}
        for at, middle in zip(placed.names, placed.middles, strict=True):
            self.page.text(middle, names[at], sizes[at], bbox=backing)

        nodes = nodes[placed.names]
        anchors = self.places[nodes]
        is_apart = np.abs(placed.tips - anchors) > REACHES[0] + 1
        leaders = as_pairs(np.column_stack([anchors, placed.tips])[is_apart])
        lines = LineCollection(list(leaders), colors=INK, lw=0.5, zorder=3)
        self.page.axes.add_collection(lines, autolim=False)
        colours = self.colours[self.scene.colouring.groups[nodes]]
        areas = np.maximum(self.areas[nodes], 12)
        self.page.dots(anchors, areas, colours, lw=0.5, edgecolors=INK, zorder=4)
        return len(nodes)
